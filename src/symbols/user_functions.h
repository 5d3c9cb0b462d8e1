/* user_functions.h - the functions of an ELF file by name or glob, and where to probe them.
 * Use it in a confined child. */
#ifndef KTRACE_SYMBOLS_USER_FUNCTIONS_H
#define KTRACE_SYMBOLS_USER_FUNCTIONS_H

#include "symbols/elf_file.h"
#include "symbols/wildcard.h"

struct user_function {
    const struct elf_symbol *symbol;
    uint64_t offset;
    const char *name; /* in the form in which it was asked for */
    bool is_copy;     /* made by the optimiser, which may have changed its arguments */
    bool is_choice;   /* one of an indirect function's implementations */
};

#define USER_FUNCTIONS_SORTED_MAX 100000

/* Sorted by name, unless they are more than that, so functions that share a name are neighbours.
 * No offset is repeated. */
struct user_functions {
    struct user_function *items;
    size_t count;
    void **owned; /* private */
    size_t nowned;
};

/* name may end in @VERSION; without that it means the current version.  A plain name that no
 * function has is tried as a glob.  A glob leaves out what cannot be probed (at its return, if
 * returns is set), and a plain name fails with the reason.  What is found borrows from the file
 * and the name.  The caller clears *out, whatever the result. */
int user_functions_find(struct elf_file *file, struct wildcard name, bool returns,
                        struct user_functions *out, struct why *why);
void user_functions_clear(struct user_functions *functions);
/* How many functions, from first on, share its name. */
size_t user_functions_namesakes(const struct user_functions *functions, size_t first);

#endif
