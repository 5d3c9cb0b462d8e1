/* debug_info.h - from an address to what DWARF says of the code there.
 * It needs no .debug_aranges, which most compilers but gcc leave out.  Use it in a confined child.
 */
#ifndef KTRACE_SYMBOLS_DEBUG_INFO_H
#define KTRACE_SYMBOLS_DEBUG_INFO_H

#include <elfutils/libdw.h>
#include <stdbool.h>

#define DEBUG_INLINES_MAX 32

struct debug_info;

struct debug_line {
    const char *inlined; /* the function's symbol or name; NULL for the one that holds the rest */
    const char *file;    /* NULL if it is not known */
    int line;
};

/* Borrows dwarf.  NULL if there is no memory. */
struct debug_info *debug_info_new(Dwarf *dwarf);
void debug_info_free(struct debug_info *info); /* accepts NULL */
/* What libdw has found wrong so far, or NULL. */
const char *debug_info_damage(const struct debug_info *info);

bool debug_info_function(struct debug_info *info, uint64_t address, Dwarf_Die *out);
/* Gives the functions that are inlined at address, innermost first, then their host.  Returns how
 * many, which is at least 1. */
size_t debug_info_lines(struct debug_info *info, uint64_t address,
                        struct debug_line out[DEBUG_INLINES_MAX + 1]);

#endif
