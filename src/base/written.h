/* written.h - the length of a text that snprintf may have cut short. */
#ifndef KTRACE_BASE_WRITTEN_H
#define KTRACE_BASE_WRITTEN_H

#include <stddef.h>

static inline size_t written(int wanted, size_t size)
{
    if (wanted < 0 || size == 0)
        return 0;
    return (size_t)wanted < size ? (size_t)wanted : size - 1;
}

#endif
