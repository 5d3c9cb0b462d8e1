/* array.h - counting fixed arrays, and growing others. */
#ifndef KTRACE_ARRAY_H
#define KTRACE_ARRAY_H

#include <stdlib.h>

#define ARRAY_COUNT(array) (sizeof(array) / sizeof((array)[0]))

/* Returns items with room for one more, or NULL, in which case items is still valid.
 * The capacity is implied: the array must have been allocated by this call alone. */
static inline void *grow(void *items, size_t count, size_t size)
{
    return count & (count - 1) ? items : reallocarray(items, count ? 2 * count : 1, size);
}

#endif
