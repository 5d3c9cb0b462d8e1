/* lanes.h - shapes spans for a gantt chart.  The bars that it puts in a ring never overlap within
 * a lane, and come in order there.  Not thread-safe. */
#ifndef KTRACE_ENGINE_SPANS_LANES_H
#define KTRACE_ENGINE_SPANS_LANES_H

#include "engine/ring.h"
#include "engine/spans/opens.h"

struct lanes;

/* Borrows both.  Returns NULL if there is no memory. */
struct lanes *lanes_new(const struct plan *plan, struct ring *ring);
void lanes_free(struct lanes *lanes); /* accepts NULL */

/* The span in the lane that such a start would take, if lanes go by CPU; or NULL. */
struct open *lanes_cpu_holder(const struct lanes *lanes, const struct half *half, int32_t cpu);
/* Tries to hold a lane for a span that has none, from the time up to which it has been shown. */
void lanes_claim(struct lanes *lanes, struct open *open);
void lanes_release(struct lanes *lanes, struct open *open);
/* Adds a span or a piece, whose bytes may be changed.  With no lane it goes in the last. */
void lanes_add(struct lanes *lanes, const struct rule *rule, struct pmev_event *bar);
/* Sends the bars that were waiting for neighbours. */
void lanes_flush(struct lanes *lanes);

#endif
