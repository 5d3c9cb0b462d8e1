/* The input is read as a section of notes, and as a list of operands for each processor. */
#include "source/dynamic/sdt.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

static void check_operands(const struct arch *arch, const char *operands)
{
    char text[FETCH_TEXT_MAX + 1];
    struct sdt_operand operand;
    struct why why;

    while (sdt_next_operand(arch, &operands, &operand)) {
        if (operand.unsupported)
            continue;
        int result = fetch_render(&operand.fetch, text, &why);
        assert(result == 0);
        assert(!text[strspn(text, "abcdefghijklmnopqrstuvwxyz0123456789%+-():\\")]);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = strndup((const char *)data, size);
    struct sdt_note note;

    for (size_t at = 0; sdt_next_note(data, size, &at, &note) > 0;) {
        assert(strlen(note.provider) + strlen(note.name) + strlen(note.operands) < size);
        check_operands(&arch_x86_64, note.operands);
    }
    check_operands(&arch_x86_64, text);
    check_operands(&arch_arm64, text);
    free(text);
    return 0;
}
