/* route_index.h - finds the few of many routes whose filters an event could pass, so that the
 * cost of an event does not grow with the number of selective subscribers. */
#ifndef KTRACE_ROUTE_INDEX_H
#define KTRACE_ROUTE_INDEX_H

#include "engine/pipeline.h"

struct route {
    struct pipeline *pipeline;
    const struct rule *rules;
};

struct route_index;

/* Copies the routes, which are for one probe.  Returns NULL if there is no memory. */
struct route_index *route_index_new(const struct route *routes, size_t count);
void route_index_free(struct route_index *index); /* accepts NULL */
/* Offers the event to every route that might want it, once. */
void route_index_deliver(const struct route_index *index, struct producer *producer,
                         const struct pmev_event *event);

#endif
