/* query.h - what a spec may ask of a collection. */
#ifndef KTRACE_SOURCE_OBJECTS_QUERY_H
#define KTRACE_SOURCE_OBJECTS_QUERY_H

#include "engine/plan/plan.h"

/* Finishes a plan of objects that nobody else holds yet.  Refuses what only events can do, and
 * words that a field never has, and resolves paths as the process viewer sees them. */
int query_prepare(struct plan *plan, bool definition, int viewer, struct why *why);

#endif
