/* clock.h - times as whole nanoseconds. */
#ifndef KTRACE_BASE_CLOCK_H
#define KTRACE_BASE_CLOCK_H

#include <stdint.h>
#include <time.h>

#define CLOCK_MSEC 1000000ULL
#define CLOCK_SEC 1000000000ULL

static inline uint64_t clock_now(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * CLOCK_SEC + (uint64_t)now.tv_nsec;
}

static inline struct timespec clock_timespec(uint64_t nsec)
{
    return (struct timespec){ (time_t)(nsec / CLOCK_SEC), (long)(nsec % CLOCK_SEC) };
}

#endif
