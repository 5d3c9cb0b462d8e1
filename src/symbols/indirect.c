#include "symbols/indirect.h"

#include <dwarf.h>
#include <string.h>

#ifdef __x86_64__
#define CHOOSER_SIZE_MAX 4096
#else
#define CHOOSER_SIZE_MAX 0
#endif

static int32_t word_at(const uint8_t *bytes)
{
    int32_t word;

    memcpy(&word, bytes, sizeof(word));
    return word;
}

/* Where symbols have been stripped, .eh_frame_hdr still lists where each function starts, and its
 * entry in .eh_frame how long it is.  This reads the one form that linkers write. */
static uint64_t unwound_size(const struct elf_file *file, uint64_t address)
{
    enum { TABLE_FORM = 3, TABLE_AT = 12, ROW_SIZE = 8, START_AT = 8, SIZE_AT = 12 };
    struct elf_section index;

    if (!elf_file_section(file, ".eh_frame_hdr", &index) || index.size < TABLE_AT)
        return 0;
    const uint8_t *bytes = index.bytes;
    if (bytes[TABLE_FORM] != (DW_EH_PE_datarel | DW_EH_PE_sdata4))
        return 0;
    for (size_t at = TABLE_AT; at + ROW_SIZE <= index.size; at += ROW_SIZE) {
        if (index.address + word_at(bytes + at) != address)
            continue;
        uint64_t place = index.address + word_at(bytes + at + 4);
        const uint8_t *entry = elf_file_bytes(file, place, SIZE_AT + 4);
        if (entry && place + START_AT + word_at(entry + START_AT) == address)
            return (uint32_t)word_at(entry + SIZE_AT);
    }
    return 0;
}

/* 0 unless a function starts there, which makes it safe to have guessed at an instruction. */
static uint64_t function_size(struct elf_file *file, uint64_t address)
{
    const struct elf_symbol *symbol = elf_file_function_at(file, address);

    if (!symbol)
        return unwound_size(file, address);
    return symbol->address == address && symbol->kind == ELF_FUNCTION ? symbol->size : 0;
}

/* What "lea OFFSET(%rip), REGISTER" or "mov $ADDRESS, REGISTER" loads, if the bytes are one. */
static uint64_t loaded_address(const uint8_t *code, size_t size, uint64_t address)
{
    if (size >= 7 && (code[0] & 0xfb) == 0x48 && code[1] == 0x8d && (code[2] & 0xc7) == 0x05)
        return address + 7 + word_at(code + 3);
    if (size >= 7 && code[0] == 0x48 && code[1] == 0xc7 && (code[2] & 0xf8) == 0xc0)
        return (uint32_t)word_at(code + 3);
    if (size >= 5 && (code[0] & 0xf8) == 0xb8)
        return (uint32_t)word_at(code + 1);
    return 0;
}

size_t indirect_choices(struct elf_file *file, const struct elf_symbol *chooser,
                        struct elf_symbol out[INDIRECT_CHOICES_MAX])
{
    const uint8_t *code = elf_file_bytes(file, chooser->address, chooser->size);
    size_t count = 0;

    if (!code || chooser->size > CHOOSER_SIZE_MAX)
        return 0;
    for (size_t at = 0; at < chooser->size && count < INDIRECT_CHOICES_MAX; at++) {
        struct elf_symbol choice = *chooser;

        choice.kind = ELF_FUNCTION;
        choice.address = loaded_address(code + at, chooser->size - at, chooser->address + at);
        if (choice.address && (choice.size = function_size(file, choice.address)))
            out[count++] = choice;
    }
    return count;
}
