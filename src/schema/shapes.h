/* shapes.h - packed records taken apart, and their schemas.  A shape is a kind of record, a probe's
 * name and a list of fields: "| select" gives one probe several. */
#ifndef KTRACE_SCHEMA_SHAPES_H
#define KTRACE_SCHEMA_SHAPES_H

#include <pcp/event_compact.h>
#include <uthash.h>

#include "schema/arrays.h"
#include "schema/record.h"

#define SHAPES_MAX 50000
#define SHAPES_FIELDS_MAX 1024
#define SHAPES_FLAGS 32 /* the PMID of the anonymous event.flags; event.missed is the next */

/* Metrics with no values, whose help text describes the records of an archive that we wrote. */
#define SHAPES_NOTES "trace.archive."
#define SHAPES_LIST SHAPES_NOTES "shapes"      /* there is one of the next for every shape */
#define SHAPES_SHAPE SHAPES_NOTES "shape."     /* the probe; the kind, and each field */
#define SHAPES_FORMAT SHAPES_NOTES "format."   /* the probe; the text of its format file */
#define SHAPES_SPEC SHAPES_NOTES "spec."       /* the spec that was recorded */
#define SHAPES_DEVICE SHAPES_NOTES "device."   /* MAJOR:MINOR; the name of that block device */
#define SHAPES_ORIGIN SHAPES_NOTES "origin."   /* the time of 0 on an imported file's clock */
#define SHAPES_BLOCKS SHAPES_NOTES "directory" /* has values, if the archive is compact */
#define SHAPES_LIMITED SHAPES_NOTES "limited"  /* its oldest volumes may be removed */

struct shape_field {
    pmID pmid;
    int type;
};

struct shape {
    enum record_kind kind;
    const char *probe; /* NULL for the END record of a span */
    const struct shape_field *fields;
    size_t count;
    size_t duration; /* of a span: which field that is.  Those before it are identifiers. */
    void *user;      /* NULL at first */
    UT_hash_handle hh;
};

struct shaped {
    struct pmev_record head;
    uint64_t nsec;       /* of the record, or exactly if it has the common parameter */
    struct shape *shape; /* NULL for a gap */
    struct pmev_param common[PMEV_COMMONS]; /* -1 and "" where the record has none */
    bool native;                            /* it has all of those */
    size_t count, leading; /* of fields, and of those that come before the common ones */
    struct pmev_param fields[SHAPES_FIELDS_MAX];
};

struct shapes { /* set common, and leave the rest zero */
    pmID common[PMEV_COMMONS];
    struct shape *table, *last;
    struct shape span_end; /* is in no table */
};

/* The metric of a leading parameter, with the agent's PMID. */
const struct pmev_metric *shapes_common(enum pmev_common which);

/* Finds or adds the shape that is like model, whose probe has that length.  PM_ERR_TOOBIG: there
 * are too many.  PM_ERR_CONV: it is a span with no duration. */
int shapes_find(struct shapes *shapes, const struct shape *model, size_t length,
                struct shape **out);
/* The same for a shape of a compact archive's block. */
int shapes_of_block(struct shapes *shapes, const struct pmev_shape *shape, struct shape **out);
/* Returns 1 and the cursor's next record, or 0 at the end.  foreign is the probe to give another
 * agent's records, or NULL for ours. */
int shapes_read(struct shapes *shapes, struct pmev_cursor *cursor, const char *foreign,
                struct shaped *record);
/* Packs it again. */
int shapes_pack(const struct shaped *record, struct pmev_packer *packer);
/* Packs the END record of a span.  id is NULL if the span has none. */
int shapes_pack_end(const struct shapes *shapes, const struct pmev_param *id, uint64_t nsec,
                    struct pmev_packer *packer);
/* free_user may be NULL. */
void shapes_clear(struct shapes *shapes, void (*free_user)(void *user));

/* The second record of a span, which adds nothing to the first. */
static inline bool shapes_is_span_end(const struct shaped *record)
{
    return record->shape && !record->shape->probe;
}

static inline bool shapes_is_duration(const struct shape *shape, size_t field)
{
    return shape->kind == RECORD_SPAN && field == shape->duration;
}

/* 0 unless it is a span. */
static inline uint64_t shapes_duration(const struct shaped *record)
{
    return record->shape->kind == RECORD_SPAN ? record->fields[record->shape->duration].atom.ull
                                              : 0;
}

/* A shape's kind and fields as text, which the caller frees, and back again. */
char *shapes_describe(const struct shape *shape);
int shapes_declare(struct shapes *shapes, const char *probe, const char *description);
bool shapes_states_kind(const char *description);

#endif
