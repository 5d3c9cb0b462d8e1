/* A block of a compact archive.  The input is a length of two bytes, a directory of that length,
 * and the columns, none of them compressed, as checksums would turn nearly every input away. */
// NOLINTBEGIN(bugprone-suspicious-include): the library does not export these
#include "libpcp_event/archive/archive.c"
#include "libpcp_event/compact/columns.c"
#include "libpcp_event/compact/directory.c"
#include "libpcp_event/compact/expand.c"
// NOLINTEND(bugprone-suspicious-include)

/* All that it packs must be readable. */
static void expand(struct pmev_block *block)
{
    static uint64_t buffer[1 << 14];
    struct pmev_packer packer;
    struct pmev_cursor cursor;
    struct pmev_record record;
    uint64_t latest = 0;
    int rows;

    do {
        pmev_packer_init(&packer, buffer, sizeof(buffer));
        rows = pmev_block_pack(block, &packer, &latest);
        pmValueSet set = { 0, 1, PM_VAL_SPTR, { { 0, { .pval = pmev_packer_finish(&packer) } } } };
        int code = pmev_cursor_init(&cursor, &set, 0);
        if (code < rows)
            abort();
        while ((code = pmev_cursor_record(&cursor, &record)) > 0)
            continue;
        if (code < 0)
            abort();
    } while (rows > 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    size_t length = size < 2 ? 0 : (size_t)(data[0] | data[1] << 8);
    struct pmev_block *block = NULL;

    if (block_open((const char *)data, size, "as it is", &block) >= 0)
        pmev_block_free(block);
    if (size < 2 + length || !(block = calloc(1, sizeof(*block))))
        return 0;
    char *text = block->directory = malloc(length + 1);
    memcpy(text, data + 2, length);
    if (read_directory(block, &(struct scan){ text, text + length }) == 0 &&
        block->size <= size - 2 - length) {
        block->bytes = memcpy(malloc(block->size + 1), data + 2 + length, block->size);
        block->shape_rows = calloc(block->contents.nshapes + 1, sizeof(*block->shape_rows));
        for (uint32_t i = 0; i < block->ncolumns; i++)
            block->columns[i].frame->is_open = true;
        expand(block);
    }
    pmev_block_free(block);
    return 0;
}
