/* router.h - hands the events of one source to the pipelines that want their probes.
 * Not thread-safe. */
#ifndef KTRACE_ROUTER_H
#define KTRACE_ROUTER_H

#include "engine/pipeline.h"

struct router;

struct router *router_new(void); /* NULL if there is no memory */
/* Has the pipelines locked, and their time budgeted, by a producer, which it borrows. */
void router_set_producer(struct router *router, struct producer *producer);
void router_free(struct router *router);

/* rules are a plan's for one probe.  Both are borrowed until they are removed. */
int router_add(struct router *router, struct pipeline *pipeline, const struct rule *rules);
/* Undoes one router_add(), if there was one. */
void router_remove(struct router *router, const struct pipeline *pipeline,
                   const struct rule *rules);
/* Moves all of a probe's routes to a router that has none for it.  On failure nothing changes. */
int router_move(struct router *from, struct router *to, uint32_t probe);

/* Lends the probe with that id, or NULL if no pipeline wants it. */
const struct probe *router_probe(const struct router *router, uint32_t probe);
void router_deliver(const struct router *router, uint32_t probe, const struct pmev_event *event);
/* The source lost count events of unknown probes: marks the gap once in every pipeline. */
void router_lose(const struct router *router, uint64_t nsec, uint64_t count);
/* The source is missing events from now until nsec, when it will call router_lose(). */
void router_blind(const struct router *router, uint64_t nsec);
/* As router_lose(), where the probe is known. */
void router_lose_probe(const struct router *router, uint32_t probe, uint64_t nsec, uint64_t count);

#endif
