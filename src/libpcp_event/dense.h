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

HOT uint64_t dense_fold_sign(uint64_t value)
{
    return value << 1 ^ -(value >> 63);
}

HOT uint64_t dense_unfold_sign(uint64_t number)
{
    return number >> 1 ^ -(number & 1);
}

#endif
