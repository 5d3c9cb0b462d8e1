/* number.h - whole numbers as people write them: -5, 0x1f, 0644, 1.5ms, 4KiB. */
#ifndef KTRACE_NUMBER_H
#define KTRACE_NUMBER_H

#include "base/array.h"
#include "spec/units.h"

#include <stdbool.h>
#include <stdint.h>

#define NUMBER_MSEC UINT64_C(1000000)
#define NUMBER_SEC (1000 * NUMBER_MSEC)
#define NUMBER_DAY (86400 * NUMBER_SEC)

struct number {
    uint64_t magnitude; /* in bytes or nanoseconds, if it has a unit */
    bool negative;      /* never with a magnitude of 0 */
    bool hex;
    enum number_unit unit;
};

/* Reads a whole word, whose unit must be among units.  Returns NULL, or what is wrong with the
 * word as the rest of a sentence: "is too large". */
const char *number_parse(const char *word, unsigned units, struct number *number);
/* The same for an amount, which cannot be negative. */
const char *number_parse_amount(const char *word, unsigned units, struct number *number);

#endif
