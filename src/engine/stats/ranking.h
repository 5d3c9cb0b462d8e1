/* ranking.h - copies of the few events that have the greatest values.  Among equals the earlier
 * stay.  Not thread-safe. */
#ifndef KTRACE_ENGINE_STATS_RANKING_H
#define KTRACE_ENGINE_STATS_RANKING_H

#include "engine/ring.h"

struct ranking { /* set the first two, and leave the rest zero */
    size_t most;
    struct ring *payer; /* is charged for the memory; may be NULL */
    struct ranked **heap;
    size_t count;
    uint64_t offered;
};

/* Values compare as unsigned.  Returns false if the event deserves a place, and there is no
 * memory. */
bool ranking_offer(struct ranking *ranking, uint64_t value, const void *tag,
                   const struct pmev_event *event);
/* Pushes them all with their tags, the greatest first. */
void ranking_push(struct ranking *ranking, struct ring *ring);
void ranking_clear(struct ranking *ranking); /* which leaves it ready for more */

#endif
