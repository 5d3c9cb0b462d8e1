/* sdt.h - the notes that describe SystemTap SDT markers, and their operands.  No I/O. */
#ifndef KTRACE_SOURCE_DYNAMIC_SDT_H
#define KTRACE_SOURCE_DYNAMIC_SDT_H

#include "source/dynamic/fetch.h"

#define SDT_OPERAND_MAX 256

/* One site of a marker.  The strings point into the section. */
struct sdt_note {
    uint64_t address, base, semaphore; /* at link time; semaphore is 0 if there is none */
    const char *provider, *name, *operands;
};

/* Reads the note at *at in a .note.stapsdt section, and moves on.
 * Returns 1, or 0 at the end, or -ENOEXEC if the section is damaged. */
int sdt_next_note(const void *section, size_t size, size_t *at, struct sdt_note *note);

struct sdt_operand {
    char text[SDT_OPERAND_MAX];
    const char *unsupported; /* why the kernel cannot read it; if NULL, the rest is set */
    struct fetch fetch;
    /* If this is not "", the value lies fetch.offset past the symbol, and there is no base. */
    char symbol[SDT_OPERAND_MAX];
};

/* Parses the operand at *operands, and moves on.  False at the end. */
bool sdt_next_operand(const struct arch *arch, const char **operands, struct sdt_operand *operand);

#endif
