/* kernel_functions.h - kernel functions by name or glob, and whether each can be probed. */
#ifndef KTRACE_SYMBOLS_KERNEL_FUNCTIONS_H
#define KTRACE_SYMBOLS_KERNEL_FUNCTIONS_H

#include "symbols/kallsyms.h"
#include "symbols/wildcard.h"

#include <stdio.h>

struct kernel_function {
    char *name;          /* owns the other two strings */
    const char *module;  /* "" for the kernel proper */
    const char *alias;   /* what the kernel's own lists call this address */
    uint64_t address;    /* 0 where the kernel hides addresses */
    const char *refusal; /* why it cannot be probed, to follow "because"; or NULL */
};

/* Sorted by name, so static functions that share a name are neighbours. */
struct kernel_functions {
    struct kernel_function *items;
    size_t count;
    uint64_t text_start; /* the address of _stext */
};

/* Reads kallsyms once, and keeps only the matches; of aliases, the first that matches.  Fails
 * with the nearest names if there is none.  The caller clears *out, whatever the result. */
int kernel_functions_find(const char *kallsyms, struct wildcard module, struct wildcard name,
                          struct kernel_functions *out, struct why *why);
void kernel_functions_clear(struct kernel_functions *functions);
/* How many functions, from first on, share its name. */
size_t kernel_functions_namesakes(const struct kernel_functions *functions, size_t first);

enum kernel_list {
    KERNEL_BLACKLIST, /* kprobes/blacklist: short */
    KERNEL_TRACEABLE, /* available_filter_functions: as slow to read as kallsyms */
};

/* NULL if this kernel does not offer the list.  The caller closes it. */
FILE *kernel_list_open(enum kernel_list list);
/* Sets the refusal of each function that the list rules out. */
void kernel_functions_screen(struct kernel_functions *functions, enum kernel_list list, FILE *file);

#endif
