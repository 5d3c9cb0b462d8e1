/* kallsyms.h - the kernel's code symbols, modules included.  Not thread-safe. */
#ifndef KTRACE_SYMBOLS_KALLSYMS_H
#define KTRACE_SYMBOLS_KALLSYMS_H

#include "base/why.h"

#include <stdbool.h>
#include <stdint.h>

#define KALLSYMS_PATH "/proc/kallsyms"
#define KALLSYMS_NAME_MAX 512
#define KALLSYMS_FRAME_MAX ((size_t)2 * KALLSYMS_NAME_MAX)

struct kernel_symbol {
    uint64_t address; /* 0 where the kernel hides addresses */
    const char *name;
    const char *module; /* "" for the kernel proper */
};

/* Borrows the symbol for the call.  An error ends the walk. */
typedef int kallsyms_visit_fn(void *context, const struct kernel_symbol *symbol, struct why *why);
/* Reads the file once, in its own order, and keeps nothing. */
int kallsyms_walk(const char *path, kallsyms_visit_fn *visit, void *context, struct why *why);

/* A table by address.  It takes a few megabytes, from the first lookup until it is dropped. */
struct kallsyms;

/* Borrows path.  On success the caller owns *out. */
int kallsyms_new(const char *path, struct kallsyms **out, struct why *why);
void kallsyms_free(struct kallsyms *table); /* accepts NULL */
/* Loads now, which takes tens of milliseconds, so that no lookup has to. */
int kallsyms_load(struct kallsyms *table, struct why *why);
/* Gives the memory back.  The next lookup loads again, and so sees new modules. */
void kallsyms_drop(struct kallsyms *table);
/* Writes "name+0x1f", "name+0x1f [module]" or the bare address.  Returns the length written. */
size_t kallsyms_describe(struct kallsyms *table, uint64_t address, char *text, size_t size);
/* The same as a line of a stack, which in a sample has no offset.  Needs KALLSYMS_FRAME_MAX.
 * An address is never shown, as a definition can be open to users who may not know any. */
size_t kallsyms_frame(struct kallsyms *table, uint64_t address, bool is_sample, char *to);
/* Makes such a description into that line, in place. */
size_t kallsyms_make_frame(char *to, bool is_sample);

#endif
