/* block.h - a block that has been read; shared by the files that open, decode and expand it.
 * Once its directory has been accepted, every count and place here is within its array. */
#ifndef KTRACE_LIBPCP_EVENT_COMPACT_BLOCK_H
#define KTRACE_LIBPCP_EVENT_COMPACT_BLOCK_H

#include "libpcp_event/compact/compact.h"

#include <zstd.h>

struct frame {
    size_t packed_at, packed_size, at, size;
    bool is_open;
};

struct stored_column {
    struct frame *frame;
    size_t at, size;
    uint32_t rows;
    bool is_bytes;
    uint64_t *values; /* NULL until they are wanted */
};

struct pmev_block {
    struct block_head head;
    struct pmev_contents contents;
    char *directory;
    struct pmev_column *fields;
    struct stored_column *columns;
    struct frame *frames;
    uint32_t ncolumns;
    char *packed, *bytes;
    size_t packed_size, size;
    ZSTD_DCtx *decompressor;
    uint32_t row, *shape_rows; /* how many have been packed */
    int damage;
    char place[PMEV_ERROR_SIZE];
};

#endif
