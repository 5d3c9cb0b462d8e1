/* columns.c - decompresses and checks the columns of a block, each when it is first wanted. */
#include "libpcp_event/compact/block.h"

#include <stdlib.h>

int block_load(struct pmev_block *block, const char *columns, size_t size)
{
    if (size != block->packed_size)
        return PM_ERR_LOGREC;
    block->packed = malloc(size + 1);
    block->bytes = malloc(block->size + 1); /* only the frames that are wanted are touched */
    block->shape_rows = calloc(block->contents.nshapes + 1, sizeof(*block->shape_rows));
    if (!block->packed || !block->bytes || !block->shape_rows)
        return -ENOMEM;
    memcpy(block->packed, columns, size);
    return 0;
}

static bool open_frame(struct pmev_block *block, struct frame *frame)
{
    if (!frame->is_open)
        frame->is_open = ZSTD_decompressDCtx(block->decompressor, block->bytes + frame->at,
                                             frame->size, block->packed + frame->packed_at,
                                             frame->packed_size) == frame->size;
    return frame->is_open;
}

static bool read_numbers(const char *at, const struct stored_column *column, uint64_t *values)
{
    const char *end = at + column->size;
    uint8_t all = 0;

    if (column->size == column->rows) { /* as most are, and quicker without the branches */
        for (size_t i = 0; i < column->size; i++)
            all |= (uint8_t)(values[i] = (uint8_t)at[i]);
        return all < 0x80;
    }
    for (uint32_t i = 0; i < column->rows; i++)
        if (unlikely(!dense_take_number(&at, end, &values[i])))
            return false;
    return at == end;
}

static bool read_bytes(const char *bytes, const struct stored_column *column, uint64_t *values)
{
    const char *at = bytes + column->at, *end = at + column->size;

    for (uint32_t i = 0; i < column->rows; i++) {
        uint64_t size;

        if (unlikely(!dense_take_number(&at, end, &size) || size > (uint64_t)(end - at)))
            return false;
        values[i] = size << 32 | (uint64_t)(at - bytes);
        at += size;
    }
    return at == end;
}

static void add_up_changes(uint64_t *values, uint32_t count)
{
    uint64_t value = 0;

    for (uint32_t i = 0; i < count; i++)
        values[i] = value += dense_unfold_sign(values[i]);
}

static bool are_below(const uint64_t *values, uint32_t count, uint64_t limit)
{
    bool any_above = false;

    for (uint32_t i = 0; i < count; i++)
        any_above |= values[i] >= limit;
    return !any_above;
}

/* Each shape must have as many rows as its columns have values. */
static bool check_shapes(struct pmev_block *block, const uint64_t *shapes)
{
    const struct pmev_contents *contents = &block->contents;
    uint32_t *rows = block->shape_rows;
    bool agree = are_below(shapes, contents->rows, contents->nshapes);

    if (contents->nshapes == 1)
        rows[0] = contents->rows;
    for (uint32_t i = 0; agree && contents->nshapes > 1 && i < contents->rows; i++)
        rows[shapes[i]]++;
    for (uint32_t i = 0; i < contents->nshapes; i++) {
        agree &= rows[i] == contents->shapes[i].rows;
        rows[i] = 0;
    }
    return agree;
}

static bool decode(struct pmev_block *block, uint32_t number, uint64_t *values)
{
    const struct stored_column *column = &block->columns[number];

    if (!open_frame(block, column->frame))
        return false;
    if (column->is_bytes)
        return read_bytes(block->bytes, column, values);
    if (!read_numbers(block->bytes + column->at, column, values))
        return false;
    if (number == PMEV_COLUMN_SHAPE)
        return check_shapes(block, values);
    if (number == PMEV_COLUMN_TASK)
        return are_below(values, column->rows, block->contents.ntasks ? block->contents.ntasks : 1);
    add_up_changes(values, column->rows);
    return true;
}

const uint64_t *pmev_block_column(struct pmev_block *block, uint32_t number)
{
    if (block->damage || number >= block->ncolumns)
        return NULL;
    struct stored_column *column = &block->columns[number];
    if (column->values)
        return column->values;
    if (!(column->values = reallocarray(NULL, column->rows + 1, sizeof(*column->values))))
        block->damage = -ENOMEM;
    else if (!decode(block, number, column->values))
        block->damage = PM_ERR_LOGREC;
    return block->damage ? NULL : column->values;
}

const char *pmev_block_bytes(const struct pmev_block *block)
{
    return block->bytes;
}

int pmev_block_damage(const struct pmev_block *block, char error[PMEV_ERROR_SIZE])
{
    if (block->damage == -ENOMEM)
        return archive_no_memory(error);
    return block->damage ? archive_fail(error, block->damage, "%s is corrupt", block->place) : 0;
}
