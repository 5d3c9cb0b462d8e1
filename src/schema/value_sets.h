/* value_sets.h - the text that the sets of names are made from. */
#ifndef KTRACE_SCHEMA_VALUE_SETS_H
#define KTRACE_SCHEMA_VALUE_SETS_H

#include <stddef.h>
#include <stdint.h>

#define VALUE_BITS 0           /* as a mask: each name is a flag */
#define VALUE_WHOLE UINT64_MAX /* as a mask: each name is a whole value */

/* Some names of a set.  The rows of one set are together, and their order is that of the text. */
struct value_row {
    const char *set;
    uint64_t mask; /* one of the above, or the bits that hold one of these values */
    const char *prefix;
    /* A word has the value after the last word's, or the next flag, unless it has "=VALUE".  "-"
     * skips a value. */
    const char *words;
    char base;     /* of what has no name: 'x', 'o', or 0 for decimal unless other bits are named */
    unsigned abis; /* a bit for each ABI that has these values, or 0 for all */
};

extern const struct value_row value_rows[];
extern const size_t value_row_count;

#endif
