/* event_compact.h - event records in compressed blocks of columns.  See pmev_compact(3) for the
 * calls and ktrace-compact(5) for the bytes.  pmev_reader_next() expands blocks by itself, so only
 * a program that writes them, or wants to skip some, needs any of this. */
#ifndef PCP_EVENT_COMPACT_H
#define PCP_EVENT_COMPACT_H

#include <pcp/event_archive.h>

#ifdef __cplusplus
extern "C" {
#endif

#define PMEV_COMPACT_VERSION 1

/* What a row of a block stands for. */
enum pmev_form {
    PMEV_FORM_EVENT, /* a record with the common parameters after its leading fields */
    PMEV_FORM_SPAN,  /* the same, and an END record that its first and next fields imply */
    PMEV_FORM_BARE,  /* a record of fields alone */
    PMEV_FORM_GAP,   /* its one field is the count */
};

struct pmev_column {
    pmID pmid;
    int type;
    uint64_t least, greatest; /* of an integer, sign-extended if the type has a sign */
};

struct pmev_shape {
    enum pmev_form form;
    uint32_t flags;
    const char *probe; /* empty unless it has the common parameters */
    uint32_t rows;
    uint32_t count, leading; /* of fields, and of those before the common parameters */
    const struct pmev_column *fields;
    uint32_t column; /* the number of its first field's */
};

struct pmev_task {
    int32_t cpu, pid, tid;
    const char *comm;
};

struct pmev_contents {
    uint32_t rows, nshapes, ntasks;
    const struct pmev_shape *shapes;
    const struct pmev_task *tasks;
    uint64_t first, last; /* the least and greatest times of the rows */
    uint64_t latest;      /* the greatest of all, with those of END records */
    uint64_t events;      /* the rows, but with each gap as the number that it lacks */
};

/* Encoder: gathers records into one block at a time. */

struct pmev_encoder;

/* events is the metric that the records are of.  On success the caller owns *out. */
int pmev_encoder_new(pmID events, const pmID common[PMEV_COMMONS], struct pmev_encoder **out);
void pmev_encoder_free(struct pmev_encoder *encoder); /* accepts NULL */
/* Returns 0 once it has taken all of the cursor's records, or 1 if the block is full. */
int pmev_encoder_add(struct pmev_encoder *encoder, struct pmev_cursor *cursor);
/* Lends what the block has so far, until it changes. */
const struct pmev_contents *pmev_encoder_contents(const struct pmev_encoder *encoder);
/* Writes the block, with the time and the other sets of result, and starts an empty one.  The
 * metric and the parameters have been described.  An archive ends with a block that is_last. */
int pmev_writer_block(struct pmev_writer *writer, struct pmev_encoder *encoder,
                      const struct pmev_result *result, bool is_last, char error[PMEV_ERROR_SIZE]);

/* Block: one that has been read.  It does not depend on its reader. */

struct pmev_block;

/* These columns have a value for each row.  A field's has one for each row of its shape. */
enum { PMEV_COLUMN_SHAPE, PMEV_COLUMN_TASK, PMEV_COLUMN_TIME, PMEV_COLUMN_FIELDS };

typedef bool pmev_choose_fn(void *context, const struct pmev_contents *contents);

/* As pmev_reader_next(), but it does not expand blocks.  For each it gives a result with an array
 * of any gap that comes first.  If choose wants the block, it is read, and the caller owns *block.
 * Otherwise *block is NULL. */
int pmev_reader_next_block(struct pmev_reader *reader, pmev_choose_fn *choose, void *context,
                           struct pmev_result *result, struct pmev_block **block,
                           char error[PMEV_ERROR_SIZE]);
void pmev_block_free(struct pmev_block *block); /* accepts NULL */

/* These lend what they return for the life of the block. */
const struct pmev_contents *pmev_block_contents(const struct pmev_block *block);
/* Decompresses a column.  A value is an integer, the bits of a real number, or for a string or an
 * aggregate its size << 32 | its offset in pmev_block_bytes().  Returns NULL if it is damaged. */
const uint64_t *pmev_block_column(struct pmev_block *block, uint32_t column);
const char *pmev_block_bytes(const struct pmev_block *block);

/* Packs as many more rows as fit, raises *latest to the time of each record, and returns how many.
 * PM_ERR_TOOBIG: the next does not fit.  Damage is found before the first is packed. */
int pmev_block_pack(struct pmev_block *block, struct pmev_packer *packer, uint64_t *latest);
/* Returns why a column could not be had, or 0. */
int pmev_block_damage(const struct pmev_block *block, char error[PMEV_ERROR_SIZE]);

#ifdef __cplusplus
}
#endif

#endif
