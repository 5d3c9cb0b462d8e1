/* elf_unwound.c - where functions start and end, by the tables that are kept for unwinding.
 * They survive strip.  This reads the one form of them that linkers write. */
#include "base/array.h"
#include "symbols/elf_file.h"

#include <dwarf.h>
#include <string.h>

enum { TABLE_FORM = 3, TABLE_AT = 12, ROW_SIZE = 8 }; /* in .eh_frame_hdr */
enum { START_AT = 8, SIZE_AT = 12, ENTRY_SIZE = 16 }; /* in an entry of .eh_frame */

struct search {
    struct elf_section index;
    uint64_t address;
};

static int32_t word_at(const void *bytes, size_t offset)
{
    int32_t word;

    memcpy(&word, (const char *)bytes + offset, sizeof(word));
    return word;
}

static uint64_t cell(const struct elf_section *index, size_t row, size_t column)
{
    return index->address + word_at(index->bytes, TABLE_AT + row * ROW_SIZE + 4 * column);
}

static bool starts_by(const void *sought, size_t row)
{
    const struct search *search = sought;

    return cell(&search->index, row, 0) <= search->address;
}

bool elf_file_extent_at(const struct elf_file *file, uint64_t address, uint64_t *start,
                        uint64_t *size)
{
    struct search search = { .address = address };
    const struct elf_section *index = &search.index;

    if (!elf_file_section(file, ".eh_frame_hdr", &search.index) || index->size < TABLE_AT ||
        ((const uint8_t *)index->bytes)[TABLE_FORM] != (DW_EH_PE_datarel | DW_EH_PE_sdata4))
        return false;
    size_t end = bisect(0, (index->size - TABLE_AT) / ROW_SIZE, starts_by, &search);
    const void *entry = end ? elf_file_bytes(file, cell(index, end - 1, 1), ENTRY_SIZE) : NULL;
    if (!entry)
        return false;
    *start = cell(index, end - 1, 0);
    *size = (uint32_t)word_at(entry, SIZE_AT);
    return cell(index, end - 1, 1) + START_AT + word_at(entry, START_AT) == *start &&
           address - *start < *size;
}
