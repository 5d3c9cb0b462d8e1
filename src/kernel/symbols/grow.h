/* grow.h - arrays that double as they fill. */
#ifndef KTRACE_GROW_H
#define KTRACE_GROW_H

#include <stdlib.h>

/* Returns items with room for one more, or NULL, in which case items is still valid.
 * The capacity is implied: the array must have been built by this call alone. */
static inline void *grow(void *items, size_t count, size_t size)
{
    return count & (count - 1) ? items : reallocarray(items, count ? 2 * count : 1, size);
}

#endif
