/* excerpt.h - a timeline's events in full, as JSON.  Times count from origin. */
#ifndef KTRACE_WEB_EXCERPT_H
#define KTRACE_WEB_EXCERPT_H

#include "web/timeline.h"

#define EXCERPT_SAMPLES 100000 /* of more spans than this, the histogram is an estimate */

struct excerpt {
    uint64_t origin;
    struct period period;
    const struct track *track; /* NULL for all */
    uint32_t limit;
};

/* Writes an object.  Its fields' values are strings, as pmktrace watch shows them. */
void excerpt_write_event(struct timeline *timeline, uint64_t origin, uint32_t id,
                         struct output *out);
/* Writes the members "total", "events" (the first that touch the period), "estimated" and
 * "histogram", whose buckets end before 2, 5, 10, 20, 50 ns and so on. */
int excerpt_write(struct timeline *timeline, const struct excerpt *excerpt, struct output *out);

#endif
