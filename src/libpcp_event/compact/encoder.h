/* encoder.h - a block that is being gathered; shared by encoder.c and seal.c. */
#ifndef KTRACE_LIBPCP_EVENT_COMPACT_ENCODER_H
#define KTRACE_LIBPCP_EVENT_COMPACT_ENCODER_H

#include "libpcp_event/compact/compact.h"

#include <zstd.h>

#define ENCODER_RECENT 1024

struct column {
    struct buffer bytes;
    uint64_t previous;
};

/* What a task of the dense form has been found to stand for. */
struct recent {
    const char *place;
    uint32_t shape, task;
};

struct pmev_encoder {
    struct block_head head;
    struct pmev_contents contents;
    struct buffer shapes, tasks; /* the arrays of the contents */
    struct numbered *shape_table, *task_table;
    struct buffer columns; /* of struct column, whose memory is kept from block to block */
    uint32_t ncolumns;
    size_t size;   /* more than the block's bytes */
    uint32_t task; /* of the last row */
    bool failed;   /* memory ran out */
    struct buffer key, plain;
    struct sealed sealed;
    ZSTD_CCtx *compressor;
    struct recent recent[ENCODER_RECENT];
    struct pmev_param params[COMPACT_FIELDS_MAX];
};

HOT struct column *encoder_column(const struct pmev_encoder *encoder, uint32_t column)
{
    return (struct column *)encoder->columns.data + column;
}

HOT void buffer_number(struct buffer *buffer, uint64_t number)
{
    if (unlikely(buffer->capacity - buffer->size <= DENSE_NUMBER_MAX)) {
        if (!buffer_extend(buffer, DENSE_NUMBER_MAX))
            return;
        buffer->size -= DENSE_NUMBER_MAX;
    }
    buffer->size = (size_t)(dense_put_number(buffer->data + buffer->size, number) - buffer->data);
}

#endif
