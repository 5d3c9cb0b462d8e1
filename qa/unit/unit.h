/* unit.h - what every unit test program shares.  A program defines unit_add_tests(). */
#ifndef KTRACE_UNIT_H
#define KTRACE_UNIT_H

#include <check.h>
#include <stdint.h>

void unit_add_tests(TCase *tests);

/* Call from unit_add_tests() in place of adding a test that cannot run here. */
void unit_skip(const char *test, const char *reason);

/* A seeded generator (splitmix64), so that a failure can be run again. */
static inline uint64_t unit_random(uint64_t *seed)
{
    uint64_t bits = *seed += 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
}

static inline uint64_t unit_below(uint64_t *seed, uint64_t bound)
{
    return unit_random(seed) % bound;
}

#endif
