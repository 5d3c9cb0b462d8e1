/* array.h - counting, growing and searching arrays. */
#ifndef KTRACE_BASE_ARRAY_H
#define KTRACE_BASE_ARRAY_H

#include <stdbool.h>
#include <stdlib.h>

#define ARRAY_COUNT(array) (sizeof(array) / sizeof((array)[0]))

/* Returns items with room for one more, or NULL, in which case items is still valid.
 * The capacity is implied: the array must have been allocated by this call alone. */
static inline void *grow(void *items, size_t count, size_t size)
{
    return count & (count - 1) ? items : reallocarray(items, count ? 2 * count : 1, size);
}

/* The first index from low up to high that is not before what is sought, or high. */
static inline size_t bisect(size_t low, size_t high,
                            bool (*is_before)(const void *sought, size_t index), const void *sought)
{
    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if (is_before(sought, middle))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

#endif
