/* seal.c - compresses a block's columns, and writes its directory. */
#include "libpcp_event/compact/encoder.h"

#define LEVEL 1
#define FRAME_BYTES 4096 /* smaller columns share a frame, as each costs time and bytes */

static void put_text(struct buffer *out, const char *text)
{
    buffer_bytes(out, text, strlen(text) + 1);
}

/* Returns the size of the frame that it has added to out. */
static size_t compress(struct pmev_encoder *encoder, const struct buffer *plain, struct buffer *out)
{
    size_t room = ZSTD_compressBound(plain->size);
    char *to = buffer_extend(out, room);
    size_t size = to ? ZSTD_compress2(encoder->compressor, to, room, plain->data, plain->size) : 0;

    encoder->failed |= !to || plain->failed || ZSTD_isError(size);
    if (encoder->failed)
        return 0;
    out->size -= room - size;
    return size;
}

static void put_shape(struct buffer *out, const struct pmev_shape *shape)
{
    const uint32_t numbers[] = { shape->form, shape->flags, shape->rows, shape->count,
                                 shape->leading };

    for (size_t i = 0; i < sizeof(numbers) / sizeof(numbers[0]); i++)
        buffer_number(out, numbers[i]);
    put_text(out, shape->probe);
    for (const struct pmev_column *field = shape->fields; field < shape->fields + shape->count;
         field++) {
        buffer_number(out, field->pmid);
        buffer_number(out, (uint64_t)field->type);
        if (field->type > PM_TYPE_U64)
            continue;
        buffer_number(out, dense_fold_sign(field->least));
        buffer_number(out, field->greatest - field->least);
    }
}

static void put_contents(struct buffer *out, const struct pmev_encoder *encoder)
{
    const struct block_head *head = &encoder->head;
    const struct pmev_contents *contents = &encoder->contents;
    const uint64_t numbers[] = { head->is_last,     head->ordinal,     contents->events,
                                 contents->first,   contents->last,    contents->latest,
                                 contents->rows,    contents->nshapes, contents->ntasks,
                                 encoder->ncolumns, head->metric };

    for (size_t i = 0; i < sizeof(numbers) / sizeof(numbers[0]); i++)
        buffer_number(out, numbers[i]);
    for (int i = 0; i < PMEV_COMMONS; i++)
        buffer_number(out, head->common[i]);
    for (uint32_t i = 0; i < contents->nshapes; i++)
        put_shape(out, &contents->shapes[i]);
    for (uint32_t i = 0; i < contents->ntasks; i++) {
        const struct pmev_task *task = &contents->tasks[i];

        buffer_number(out, dense_fold_sign((uint64_t)task->cpu));
        buffer_number(out, dense_fold_sign((uint64_t)task->pid));
        buffer_number(out, dense_fold_sign((uint64_t)task->tid - (uint64_t)task->pid));
        put_text(out, task->comm);
    }
}

static bool is_large(const struct pmev_encoder *encoder, uint32_t column)
{
    return encoder_column(encoder, column)->bytes.size >= FRAME_BYTES;
}

/* Compresses the columns from first on that make one frame.  Returns the one after them. */
static uint32_t put_frame(struct pmev_encoder *encoder, uint32_t first, struct buffer *directory)
{
    struct buffer *pool = &encoder->key;
    const struct buffer *plain = &encoder_column(encoder, first)->bytes;
    uint32_t past = first + 1;

    if (!is_large(encoder, first)) {
        pool->size = 0;
        for (past = first; past < encoder->ncolumns && !is_large(encoder, past) &&
                           pool->size < (size_t)8 * FRAME_BYTES;
             past++) {
            plain = &encoder_column(encoder, past)->bytes;
            buffer_bytes(pool, plain->data, plain->size);
            pool->failed |= plain->failed;
        }
        plain = pool;
    }
    buffer_number(directory, past - first);
    buffer_number(directory, compress(encoder, plain, &encoder->sealed.columns));
    for (uint32_t i = first; i < past; i++)
        buffer_number(directory, encoder_column(encoder, i)->bytes.size);
    return past;
}

const struct sealed *encoder_seal(struct pmev_encoder *encoder, bool is_last)
{
    const char head[] = { 0, 0, 0, 0, 'K', 'T', 'C', PMEV_COMPACT_VERSION };
    struct sealed *sealed = &encoder->sealed;

    ZSTD_CCtx_setParameter(encoder->compressor, ZSTD_c_compressionLevel, LEVEL);
    ZSTD_CCtx_setParameter(encoder->compressor, ZSTD_c_checksumFlag, 1);
    encoder->head.is_last = is_last;
    encoder->plain.size = sealed->directory.size = sealed->columns.size = 0;
    buffer_bytes(&sealed->directory, head, sizeof(head));
    buffer_bytes(&sealed->columns, head, WIRE_TAG_SIZE);
    put_contents(&encoder->plain, encoder);
    for (uint32_t column = 0; column < encoder->ncolumns && !encoder->failed;)
        column = put_frame(encoder, column, &encoder->plain);
    compress(encoder, &encoder->plain, &sealed->directory);
    return encoder->failed ? NULL : sealed;
}
