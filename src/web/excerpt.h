/* excerpt.h - the events of a range: those that start in it, as with -S and -T. */
#ifndef KTRACE_WEB_EXCERPT_H
#define KTRACE_WEB_EXCERPT_H

#include "web/timeline.h"

#define EXCERPT_ABSENT UINT64_MAX

struct excerpt {
    struct timeline *timeline;
    struct period period;
    struct track *track; /* NULL for all */
    struct stretch *stretches;
    size_t count;
    uint64_t total;
    /* Spans that began before it and reach into it, in order of start.  They are listed first, but
     * are in no total. */
    uint32_t *earlier;
    size_t nearlier;
};

/* It is valid until the timeline changes.  Clear it even if this fails. */
int excerpt_init(struct excerpt *excerpt, struct timeline *timeline, struct period period,
                 struct track *track);
void excerpt_clear(struct excerpt *excerpt);

/* Where an event is in the list, or EXCERPT_ABSENT. */
uint64_t excerpt_place(struct excerpt *excerpt, uint32_t id);
/* Gives up to limit events from that place in the list on, and returns how many. */
size_t excerpt_list(struct excerpt *excerpt, uint64_t place, uint32_t *ids, size_t limit);
/* Returns a bit for each of the timeline's events, for the caller to free, or NULL. */
uint64_t *excerpt_members(const struct excerpt *excerpt, bool earlier_too);
/* Moves an index on to the next bit that is set, if it is not at one.  False if there is none. */
bool excerpt_next_member(const struct events *events, const uint64_t *members, uint64_t *index);

/* Writes the member "columns": for each equal part of the range, its first time from origin, and
 * then pairs of a bucket and a count.  Bucket N has the durations of N bits, as in "| hist". */
void excerpt_write_latency(const struct excerpt *excerpt, uint64_t origin, uint32_t columns,
                           struct output *out);

#endif
