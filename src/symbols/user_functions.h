/* user_functions.h - the functions of an ELF file by name or glob, and where to probe them. */
#ifndef KTRACE_SYMBOLS_USER_FUNCTIONS_H
#define KTRACE_SYMBOLS_USER_FUNCTIONS_H

#include "symbols/elf_file.h"
#include "symbols/wildcard.h"

struct user_function {
    const struct elf_symbol *symbol; /* lent by the file */
    uint64_t offset;
};

/* Sorted by name, so static functions that share a name are neighbours.  No offset is repeated. */
struct user_functions {
    struct user_function *items;
    size_t count;
};

/* name may end in @VERSION; without that it means the current version.  A glob leaves out what
 * cannot be probed (at its return, if returns is set), and a plain name fails with the reason.
 * The caller frees out->items, whatever the result. */
int user_functions_find(struct elf_file *file, struct wildcard name, bool returns,
                        struct user_functions *out, struct why *why);
/* How many functions, from first on, share its name. */
size_t user_functions_namesakes(const struct user_functions *functions, size_t first);

#endif
