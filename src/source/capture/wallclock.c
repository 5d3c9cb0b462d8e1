#include "source/capture/wallclock.h"

#include <stdlib.h>

/* The two clocks are slewed together, so only a step moves their offset by more than this. */
enum { NOISE_NSEC = 100000 };

void wallclock_sample(struct wallclock *clock, uint64_t before, uint64_t wall, uint64_t after)
{
    uint64_t doubt = after - before;
    uint64_t offset = wall - (before + doubt / 2);

    if (clock->offset == 0) {
        clock->offset = offset;
    } else if (doubt < NOISE_NSEC && llabs((long long)(offset - clock->offset)) > NOISE_NSEC) {
        clock->earlier_offset = clock->offset;
        clock->offset = offset;
        clock->stepped_at = before;
    }
}
