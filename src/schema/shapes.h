/* shapes.h - packed records taken apart, and the kinds that they come in.  A shape is a probe's
 * name with a list of fields: "| select" gives one probe several. */
#ifndef KTRACE_SCHEMA_SHAPES_H
#define KTRACE_SCHEMA_SHAPES_H

#include <pcp/event.h>
#include <uthash.h>

#include "schema/arrays.h"

#define SHAPES_MAX 50000
#define SHAPES_FIELDS_MAX 1024
#define SHAPES_FLAGS 32 /* the PMID of the anonymous event.flags; event.missed is the next */

/* Metrics with no values, whose help text describes the records of an archive that we wrote. */
#define SHAPES_NOTES "trace.archive."
#define SHAPES_LIST SHAPES_NOTES "shapes"    /* there is one of the next for every shape */
#define SHAPES_SHAPE SHAPES_NOTES "shape."   /* the probe; the fields' PMIDs and types */
#define SHAPES_FORMAT SHAPES_NOTES "format." /* the probe; the text of its format file */
#define SHAPES_SPEC SHAPES_NOTES "spec."     /* the spec that was recorded */

struct shape_field {
    pmID pmid;
    int type;
};

struct shape {
    const char *probe;
    const struct shape_field *fields;
    size_t count;
    void *user; /* NULL at first */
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

/* Finds or adds a shape.  PM_ERR_TOOBIG: there are too many. */
int shapes_find(struct shapes *shapes, const char *probe, size_t length,
                const struct shape_field *fields, size_t count, struct shape **out);
/* Returns 1 and the cursor's next record, or 0 at the end.  foreign is the probe to give another
 * agent's records, or NULL for ours. */
int shapes_read(struct shapes *shapes, struct pmev_cursor *cursor, const char *foreign,
                struct shaped *record);
/* Packs it again. */
int shapes_pack(const struct shaped *record, struct pmev_packer *packer);
/* free_user may be NULL. */
void shapes_clear(struct shapes *shapes, void (*free_user)(void *user));

/* The second record of a span, which adds nothing to the first. */
static inline bool shapes_is_span_end(const struct shaped *record)
{
    return record->shape && !record->shape->probe;
}

/* A shape's fields as text, which the caller frees, and back again. */
char *shapes_describe(const struct shape *shape);
int shapes_declare(struct shapes *shapes, const char *probe, const char *description);

#endif
