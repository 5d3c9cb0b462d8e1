/* clock.h - times as whole nanoseconds. */
#ifndef KTRACE_BASE_CLOCK_H
#define KTRACE_BASE_CLOCK_H

#include <stdint.h>
#include <time.h>

#define CLOCK_MSEC 1000000ULL
#define CLOCK_SEC 1000000000ULL

/* What our time namespace adds to the host's clocks, once that has been learnt. */
extern uint64_t clock_boot_offset, clock_monotonic_offset;
void clock_learn_offsets(void);

/* CLOCK_BOOTTIME is the host's, with which the kernel stamps events. */
static inline uint64_t clock_now(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * CLOCK_SEC + (uint64_t)now.tv_nsec -
           (clock == CLOCK_BOOTTIME ? clock_boot_offset : 0);
}

static inline struct timespec clock_timespec(uint64_t nsec)
{
    return (struct timespec){ (time_t)(nsec / CLOCK_SEC), (long)(nsec % CLOCK_SEC) };
}

#endif
