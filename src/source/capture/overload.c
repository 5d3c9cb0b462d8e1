#include "source/capture/overload.h"

/* Past this the delay is itself a harm to the others, however empty the buffers are. */
#define MOST_LAG_NSEC (250 * CLOCK_MSEC)

void overload_judge(struct overload_sample *last, const struct overload_sample *sample,
                    struct producer *producer)
{
    uint64_t used = sample->cpu - last->cpu;
    bool pressed =
        sample->lag > MOST_LAG_NSEC || (sample->lag > OVERLOAD_LEAST_LAG_NSEC && sample->filling);
    bool losing = last->lag && pressed && sample->lag > last->lag;
    bool shed = producer->timing && producer_shed(producer, losing ? used - used / 4 : UINT64_MAX);

    if (losing && !shed)
        producer_start_timing(producer);
    *last = *sample;
}
