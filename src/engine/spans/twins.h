/* twins.h - gives a span once, though several clauses make it from the same two events. */
#ifndef KTRACE_ENGINE_SPANS_TWINS_H
#define KTRACE_ENGINE_SPANS_TWINS_H

#include "engine/spans/span.h"

/* Whether none of the join's twins has just given the span of these two halves.  If so, the join
 * is taken to give it now.  given has a number for each twin in the plan, which starts as 0. */
bool twins_claim(uint64_t *given, const struct join *join, const struct pmev_event *start,
                 const struct pmev_event *end);

#endif
