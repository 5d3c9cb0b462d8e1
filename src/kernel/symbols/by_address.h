/* by_address.h - searching tables that are sorted by address. */
#ifndef KTRACE_BY_ADDRESS_H
#define KTRACE_BY_ADDRESS_H

#include <stddef.h>
#include <stdint.h>

/* How many items start at or below address.  Each has a uint64_t address at offset. */
static inline size_t count_up_to(uint64_t address, const void *items, size_t count, size_t size,
                                 size_t offset)
{
    size_t low = 0, high = count;

    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (*(const uint64_t *)((const char *)items + middle * size + offset) <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

#endif
