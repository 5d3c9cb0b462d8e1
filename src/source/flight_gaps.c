#include "source/flight_gaps.h"

#include "base/clock.h"

#include <string.h>
#include <sys/param.h>

static void append(struct flight_gaps *gaps, uint64_t count)
{
    if (gaps->count == FLIGHT_GAPS_MAX) {
        gaps->each[1].count += gaps->each[0].count;
        memmove(gaps->each, gaps->each + 1, --gaps->count * sizeof(struct flight_gap));
    }
    gaps->each[gaps->count++] = (struct flight_gap){ clock_now(CLOCK_BOOTTIME), count };
    gaps->total += count;
}

void flight_gaps_note(struct flight_gaps *gaps, uint64_t count)
{
    pthread_mutex_lock(&gaps->lock);
    append(gaps, count);
    pthread_mutex_unlock(&gaps->lock);
}

void flight_gaps_note_total(struct flight_gaps *gaps, uint64_t total)
{
    pthread_mutex_lock(&gaps->lock);
    if (total > gaps->total)
        append(gaps, total - gaps->total);
    pthread_mutex_unlock(&gaps->lock);
}

void flight_gaps_copy(struct flight_gaps *gaps, uint64_t after, uint64_t until,
                      struct snapshot_gaps *copy)
{
    copy->count = copy->next = 0;
    pthread_mutex_lock(&gaps->lock);
    for (struct flight_gap *gap = gaps->each; gap < gaps->each + gaps->count; gap++) {
        gap->noticed = MIN(gap->noticed, until);
        if (gap->noticed > after)
            copy->each[copy->count++] = *gap;
    }
    pthread_mutex_unlock(&gaps->lock);
}
