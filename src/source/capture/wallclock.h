/* wallclock.h - turns the trace clock, which counts from boot through any suspend, into wall
 * time, and follows steps of the wall clock.  No I/O. */
#ifndef KTRACE_SOURCE_CAPTURE_WALLCLOCK_H
#define KTRACE_SOURCE_CAPTURE_WALLCLOCK_H

#include <stdint.h>

struct wallclock { /* all zero to start with */
    uint64_t offset, earlier_offset, stepped_at;
};

/* Tells it of a wall time that was read between two boot times. */
void wallclock_sample(struct wallclock *clock, uint64_t before, uint64_t wall, uint64_t after);

/* Events from before the last step keep the wall time that they had then. */
static inline uint64_t wallclock_convert(const struct wallclock *clock, uint64_t boot)
{
    return boot + (boot < clock->stepped_at ? clock->earlier_offset : clock->offset);
}

#endif
