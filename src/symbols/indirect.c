#include "symbols/indirect.h"

#include "symbols/code/decoder.h"

#include <string.h>
#include <unistd.h>

#if defined(__x86_64__) || defined(__aarch64__)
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

/* 0 unless a function starts there, which makes it safe to have guessed at an instruction. */
static uint64_t function_size(struct elf_file *file, uint64_t address)
{
    const struct elf_symbol *symbol = elf_file_function_at(file, address);
    uint64_t start, size;

    if (!symbol)
        return elf_file_extent_at(file, address, &start, &size) && start == address ? size : 0;
    return symbol->address == address && symbol->kind == ELF_FUNCTION ? symbol->size : 0;
}

#ifdef __aarch64__
/* What an "add" makes, if it is at that offset, of the page that the last "adrp" loaded. */
static uint64_t loaded_address(const uint8_t *code, const struct elf_symbol *chooser, size_t at)
{
    uint32_t add = at % 4 == 0 && at + 4 <= chooser->size ? word_at(code + at) : 0;

    while ((add & 0xffc00000) == 0x91000000 && at) {
        uint32_t word = word_at(code + (at -= 4));

        if ((word & 0x9f00001f) == (0x90000000 | (add >> 5 & 31)))
            return arm64_page(word, chooser->address + at) + (add >> 10 & 0xfff);
    }
    return 0;
}
#else
/* What "lea OFFSET(%rip), REGISTER" or "mov $ADDRESS, REGISTER" loads, if one is at that offset. */
static uint64_t loaded_address(const uint8_t *code, const struct elf_symbol *chooser, size_t at)
{
    size_t size = chooser->size - at;

    code += at;
    if (size >= 7 && (code[0] & 0xfb) == 0x48 && code[1] == 0x8d && (code[2] & 0xc7) == 0x05)
        return chooser->address + at + 7 + word_at(code + 3);
    if (size >= 7 && code[0] == 0x48 && code[1] == 0xc7 && (code[2] & 0xf8) == 0xc0)
        return (uint32_t)word_at(code + 3);
    if (size >= 5 && (code[0] & 0xf8) == 0xb8)
        return (uint32_t)word_at(code + 1);
    return 0;
}
#endif

size_t indirect_choices(struct elf_file *file, const struct elf_symbol *chooser,
                        struct elf_symbol out[INDIRECT_CHOICES_MAX])
{
    uint8_t code[CHOOSER_SIZE_MAX + 1];
    uint64_t offset;
    size_t count = 0;

    /* A mapping of the file would have the breakpoints of other probes in it. */
    if (chooser->size > CHOOSER_SIZE_MAX || !elf_file_offset_of(file, chooser->address, &offset) ||
        pread(elf_file_fd(file), code, chooser->size, (off_t)offset) != (ssize_t)chooser->size)
        return 0;
    for (size_t at = 0; at < chooser->size && count < INDIRECT_CHOICES_MAX; at++) {
        struct elf_symbol choice = *chooser;

        choice.kind = ELF_FUNCTION;
        choice.address = loaded_address(code, chooser, at);
        if (choice.address && (choice.size = function_size(file, choice.address)))
            out[count++] = choice;
    }
    return count;
}
