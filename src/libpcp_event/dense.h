/* dense.h - the constants of the dense form, whose bytes pmev_dense(3) describes. */
#ifndef PCP_EVENT_DENSE_H
#define PCP_EVENT_DENSE_H

#include "wire.h"

#include <endian.h>

#define DENSE_PMID 1024 /* 0.1.0 */
#define DENSE_HEADER (2 * WIRE_WORD)
#define DENSE_NUMBER_MAX 10
#define DENSE_FIELD (WIRE_WORD + 1)

enum { DENSE_GAP, DENSE_LAYOUT, DENSE_TASK }; /* no place is so low */

/* The words of a layout after its size, and of a task. */
enum { DENSE_PROBE_SIZE, DENSE_FIELDS, DENSE_COMMON, DENSE_LAYOUT_WORDS = 2 + PMEV_COMMONS };
enum { DENSE_TASK_LAYOUT, DENSE_CPU, DENSE_PID, DENSE_TID, DENSE_TASK_WORDS };
#define DENSE_LAYOUT_HEAD (DENSE_LAYOUT_WORDS * WIRE_WORD)
#define DENSE_TASK_SIZE (DENSE_TASK_WORDS * WIRE_WORD + PMEV_COMM_SIZE)

HOT uint32_t dense_word(const char *words, size_t index)
{
    return le32toh(wire_load(words + index * WIRE_WORD));
}

HOT char *dense_put_number(char *out, uint64_t number)
{
    for (; number > 0x7f; number >>= 7)
        *out++ = (char)(number | 0x80);
    *out++ = (char)number;
    return out;
}

/* Returns false, and leaves *next where it was, if the bytes end first. */
HOT bool dense_take_number(const char **next, const char *end, uint64_t *number)
{
    const char *at = *next;
    uint64_t value = 0;

    for (unsigned shift = 0; at < end && shift < 64; shift += 7) {
        uint8_t byte = (uint8_t)*at++;

        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80) {
            *next = at;
            *number = value;
            return true;
        }
    }
    return false;
}

HOT uint64_t dense_fold_sign(uint64_t value)
{
    return value << 1 ^ -(value >> 63);
}

HOT uint64_t dense_unfold_sign(uint64_t number)
{
    return number >> 1 ^ -(number & 1);
}

#endif
