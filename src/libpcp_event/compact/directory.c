/* directory.c - reads what a block says of itself, trusting no number in it. */
#include "libpcp_event/compact/block.h"

#include <stdlib.h>

static uint64_t take(struct scan *scan, uint64_t most)
{
    uint64_t number = 0;

    scan->failed |=
        !dense_take_number((const char **)&scan->at, scan->end, &number) || number > most;
    return scan->failed ? 0 : number;
}

static uint64_t take_signed(struct scan *scan)
{
    return dense_unfold_sign(take(scan, UINT64_MAX));
}

static const char *take_text(struct scan *scan)
{
    const char *text = scan_bytes(scan, strnlen(scan->at, (size_t)(scan->end - scan->at)) + 1);

    return text ? text : "";
}

/* Each item takes a byte of the directory at least, which bounds what a count can claim. */
static uint32_t take_count(struct scan *scan, uint32_t most)
{
    size_t left = (size_t)(scan->end - scan->at);

    return (uint32_t)take(scan, left < most ? left : most);
}

static void read_head(struct pmev_block *block, struct scan *scan)
{
    struct pmev_contents *contents = &block->contents;

    block->head.is_last = take(scan, 1);
    block->head.ordinal = take(scan, INT64_MAX);
    contents->events = take(scan, (uint64_t)COMPACT_ROWS_MAX * UINT32_MAX);
    contents->first = take(scan, UINT64_MAX);
    contents->last = take(scan, UINT64_MAX);
    contents->latest = take(scan, UINT64_MAX);
    contents->rows = (uint32_t)take(scan, COMPACT_ROWS_MAX);
    contents->nshapes = take_count(scan, contents->rows);
    contents->ntasks = take_count(scan, contents->rows);
    block->ncolumns = take_count(scan, COMPACT_COLUMNS_MAX);
    block->head.metric = (pmID)take(scan, UINT32_MAX);
    for (int i = 0; i < PMEV_COMMONS; i++)
        block->head.common[i] = (pmID)take(scan, UINT32_MAX);
    scan->failed |= block->ncolumns < PMEV_COLUMN_FIELDS;
}

static bool suits_form(const struct pmev_shape *shape, const struct pmev_contents *contents)
{
    if (shape->form == PMEV_FORM_GAP)
        return shape->count == 1 && shape->fields->type == PM_TYPE_U32;
    if (shape->flags & PM_EVENT_FLAG_MISSED || (compact_has_task(shape->form) && !contents->ntasks))
        return false;
    return shape->form != PMEV_FORM_SPAN ||
           (shape->leading < shape->count && shape->fields[shape->leading].type == PM_TYPE_U64 &&
            (!(shape->flags & PM_EVENT_FLAG_ID) || shape->fields->type == PM_TYPE_U64));
}

/* shape->column is set already. */
static void read_shape(struct pmev_block *block, struct scan *scan, struct pmev_shape *shape)
{
    uint32_t room = block->ncolumns - shape->column;

    shape->form = (enum pmev_form)take(scan, PMEV_FORM_GAP);
    shape->flags = (uint32_t)take(scan, UINT32_MAX);
    shape->rows = (uint32_t)take(scan, block->contents.rows);
    shape->count = (uint32_t)take(scan, room < COMPACT_FIELDS_MAX ? room : COMPACT_FIELDS_MAX);
    shape->leading = (uint32_t)take(scan, shape->count);
    shape->probe = take_text(scan);
    shape->fields = &block->fields[shape->column];
    for (uint32_t i = shape->column; i < shape->column + shape->count; i++) {
        struct pmev_column *field = &block->fields[i];

        field->pmid = (pmID)take(scan, UINT32_MAX);
        field->type = (int)take(scan, PM_TYPE_AGGREGATE_STATIC);
        if (field->type <= PM_TYPE_U64) {
            field->least = take_signed(scan);
            field->greatest = field->least + take(scan, UINT64_MAX);
        }
        block->columns[i].rows = shape->rows;
        block->columns[i].is_bytes = compact_is_bytes(field->type);
    }
    scan->failed |= !suits_form(shape, &block->contents);
}

static void read_frames(struct pmev_block *block, struct scan *scan)
{
    struct frame *frame = block->frames;

    for (uint32_t next = 0; next < block->ncolumns && !scan->failed; frame++) {
        uint64_t count = take(scan, block->ncolumns - next);

        frame->packed_at = block->packed_size;
        frame->packed_size = take(scan, PMEV_ARRAY_MAX - block->packed_size);
        frame->at = block->size;
        scan->failed |= count == 0;
        for (; count > 0; count--) {
            struct stored_column *column = &block->columns[next++];

            column->frame = frame;
            column->at = block->size;
            column->size = take(scan, COMPACT_BYTES_MAX - block->size);
            block->size += column->size;
            scan->failed |= column->size < column->rows;
        }
        frame->size = block->size - frame->at;
        block->packed_size += frame->packed_size;
    }
}

static int read_directory(struct pmev_block *block, struct scan *scan)
{
    struct pmev_contents *contents = &block->contents;
    uint32_t column = PMEV_COLUMN_FIELDS;

    read_head(block, scan);
    if (scan->failed)
        return PM_ERR_LOGREC;
    struct pmev_shape *shapes = calloc(contents->nshapes + 1, sizeof(*shapes));
    struct pmev_task *tasks = calloc(contents->ntasks + 1, sizeof(*tasks));
    contents->shapes = shapes;
    contents->tasks = tasks;
    if (!shapes || !tasks || !(block->fields = calloc(block->ncolumns, sizeof(*block->fields))) ||
        !(block->columns = calloc(block->ncolumns, sizeof(*block->columns))) ||
        !(block->frames = calloc(block->ncolumns, sizeof(*block->frames))))
        return -ENOMEM;
    for (int i = 0; i < PMEV_COLUMN_FIELDS; i++)
        block->columns[i].rows = contents->rows;
    for (uint32_t i = 0; i < contents->nshapes; column += shapes[i++].count) {
        shapes[i].column = column;
        read_shape(block, scan, &shapes[i]);
    }
    for (struct pmev_task *task = tasks; task < tasks + contents->ntasks; task++) {
        task->cpu = (int32_t)take_signed(scan);
        task->pid = (int32_t)take_signed(scan);
        task->tid = (int32_t)(take_signed(scan) + (uint64_t)task->pid);
        task->comm = take_text(scan);
    }
    read_frames(block, scan);
    return scan->failed || column != block->ncolumns || scan->at != scan->end ? PM_ERR_LOGREC : 0;
}

static int open_directory(struct pmev_block *block, const char *frame, size_t size)
{
    unsigned long long length = ZSTD_getFrameContentSize(frame, size);

    if (length > COMPACT_BYTES_MAX) /* as are the numbers that mean an error */
        return PM_ERR_LOGREC;
    if (!(block->directory = malloc(length + 1)) || !(block->decompressor = ZSTD_createDCtx()))
        return -ENOMEM;
    if (ZSTD_decompressDCtx(block->decompressor, block->directory, length, frame, size) != length)
        return PM_ERR_LOGREC;
    return read_directory(block,
                          &(struct scan){ block->directory, block->directory + length, 0, false });
}

int block_open(const char *directory, size_t size, const char *place, struct pmev_block **out)
{
    if (size < COMPACT_HEAD || memcmp(directory, COMPACT_MAGIC, strlen(COMPACT_MAGIC)) != 0)
        return PM_ERR_LOGREC;
    if (directory[COMPACT_HEAD - 1] != PMEV_COMPACT_VERSION)
        return PM_ERR_FEATURE;
    struct pmev_block *block = calloc(1, sizeof(*block));
    int code =
        block ? open_directory(block, directory + COMPACT_HEAD, size - COMPACT_HEAD) : -ENOMEM;

    if (code < 0) {
        pmev_block_free(block);
        return code;
    }
    pmstrncpy(block->place, sizeof(block->place), place);
    *out = block;
    return 0;
}

void pmev_block_free(struct pmev_block *block)
{
    if (!block)
        return;
    for (uint32_t i = 0; block->columns && i < block->ncolumns; i++)
        free(block->columns[i].values);
    free((void *)block->contents.shapes);
    free((void *)block->contents.tasks);
    free(block->directory);
    free(block->fields);
    free(block->columns);
    free(block->frames);
    free(block->packed);
    free(block->bytes);
    free(block->shape_rows);
    ZSTD_freeDCtx(block->decompressor);
    free(block);
}

const struct block_head *block_head(const struct pmev_block *block)
{
    return &block->head;
}

const struct pmev_contents *pmev_block_contents(const struct pmev_block *block)
{
    return &block->contents;
}
