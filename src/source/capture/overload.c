#include "source/capture/overload.h"

/* Past this the delay is itself a harm to the others, however empty the buffers are. */
#define MOST_LAG_NSEC (250 * CLOCK_MSEC)
/* One window is not enough: a virtual CPU that stalls in a reader's filter looks like its cost. */
#define STRIKES 4

void overload_judge(struct overload_sample *last, const struct overload_sample *sample,
                    struct producer *producer)
{
    uint64_t used = sample->cpu - last->cpu;
    bool pressed =
        sample->lag > MOST_LAG_NSEC || (sample->lag > OVERLOAD_LEAST_LAG_NSEC && sample->filling);
    bool losing = last->lag && pressed && sample->lag > last->lag;
    unsigned strikes = last->strikes;

    if (producer->timing && losing)
        strikes = producer_is_busy(producer, used - used / 4) ? strikes + 1 : 0;
    producer->timing = false;
    *last = *sample;
    if (strikes == STRIKES)
        producer_shed(producer);
    else if (losing)
        producer_start_timing(producer);
    last->strikes = strikes % STRIKES;
}
