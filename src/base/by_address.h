/* by_address.h - searching tables that are sorted by address. */
#ifndef KTRACE_BASE_BY_ADDRESS_H
#define KTRACE_BASE_BY_ADDRESS_H

#include "base/array.h"

#include <stddef.h>
#include <stdint.h>

struct by_address {
    uint64_t address;
    const char *items;
    size_t size, offset;
};

static inline bool is_at_or_below(const void *sought, size_t index)
{
    const struct by_address *by = sought;

    return *(const uint64_t *)(by->items + index * by->size + by->offset) <= by->address;
}

/* How many items start at or below address.  Each has a uint64_t address at offset. */
static inline size_t count_up_to(uint64_t address, const void *items, size_t count, size_t size,
                                 size_t offset)
{
    return bisect(0, count, is_at_or_below, &(struct by_address){ address, items, size, offset });
}

#endif
