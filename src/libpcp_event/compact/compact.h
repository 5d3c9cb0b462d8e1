/* compact.h - what the two sides of ktrace-compact(5) share, and what an archive needs of each. */
#ifndef KTRACE_LIBPCP_EVENT_COMPACT_COMPACT_H
#define KTRACE_LIBPCP_EVENT_COMPACT_COMPACT_H

#include "libpcp_event/archive/archive.h"
#include "libpcp_event/dense.h"

#include <pcp/event_compact.h>

#define COMPACT_MAGIC "KTC"
#define COMPACT_HEAD 4 /* the magic and the version */
#define COMPACT_PMID(item) (229U << 22 | 63U << 10 | (item))
#define COMPACT_DIRECTORY COMPACT_PMID(0)
#define COMPACT_COLUMNS COMPACT_PMID(1)
#define COMPACT_NOTICE COMPACT_PMID(2)

#define COMPACT_ROWS_MAX 65536
#define COMPACT_FIELDS_MAX 4096
#define COMPACT_COLUMNS_MAX (32 * COMPACT_FIELDS_MAX)
#define COMPACT_BYTES_MAX ((size_t)15 << 20) /* of a directory, and of all the columns */

HOT bool compact_is_signed(int type)
{
    return type == PM_TYPE_32 || type == PM_TYPE_64;
}

HOT bool compact_is_bytes(int type)
{
    return type >= PM_TYPE_STRING;
}

HOT bool compact_has_task(enum pmev_form form)
{
    return form <= PMEV_FORM_SPAN;
}

/* A block's parts, each with room for a value's tag before it. */
struct sealed {
    struct buffer directory, columns;
};

/* Lends the block's bytes until the next call.  The block itself stays as it is. */
const struct sealed *encoder_seal(struct pmev_encoder *encoder, bool is_last);
void encoder_start_block(struct pmev_encoder *encoder);
pmID encoder_metric(const struct pmev_encoder *encoder);
const pmID *encoder_common(const struct pmev_encoder *encoder);

struct block_head {
    bool is_last;
    uint64_t ordinal; /* the events of all earlier blocks */
    pmID metric, common[PMEV_COMMONS];
};

/* place says where the bytes are from, for messages.  PM_ERR_FEATURE: it is of a later version.
 * On success the caller owns *out. */
int block_open(const char *directory, size_t size, const char *place, struct pmev_block **out);
const struct block_head *block_head(const struct pmev_block *block);
/* Copies the compressed columns. */
int block_load(struct pmev_block *block, const char *columns, size_t size);

#endif
