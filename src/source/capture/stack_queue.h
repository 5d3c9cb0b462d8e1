/* stack_queue.h - events that wait for the names of their stacks, and all that came after them.
 *
 * Each leaves once and in order.  One that has waited too long, or whose room is needed, leaves
 * with a stack that says that it was not named.  Not thread-safe. */
#ifndef KTRACE_SOURCE_CAPTURE_STACK_QUEUE_H
#define KTRACE_SOURCE_CAPTURE_STACK_QUEUE_H

#include "engine/producer.h"
#include "engine/router.h"
#include "source/capture/stacks.h"

#define STACK_QUEUE_PATIENCE_NSEC (10 * CLOCK_SEC)

struct stack_queue;

/* Borrows all three.  NULL if there is no memory. */
struct stack_queue *stack_queue_new(struct stacks *stacks, struct producer *producer,
                                    struct ring_account *account);
void stack_queue_free(struct stack_queue *queue); /* accepts NULL */

/* These stand for router_deliver(), router_lose() and router_blind().  kinds is the router's, as in
 * struct plan; without user stacks nothing waits.  sample may point into the event. */
void stack_queue_deliver(struct stack_queue *queue, const struct router *router, unsigned kinds,
                         uint32_t probe, const struct pmev_event *event,
                         const struct stack_sample *sample);
void stack_queue_lose(struct stack_queue *queue, const struct router *router, unsigned kinds,
                      uint64_t nsec, uint64_t count);
void stack_queue_blind(struct stack_queue *queue, const struct router *router, unsigned kinds,
                       uint64_t nsec);

/* Passes on at most so many of those that are ready.  Returns whether more may be. */
bool stack_queue_flush(struct stack_queue *queue, size_t most);
/* Drops what waits for a router that has no routes left. */
void stack_queue_forget(struct stack_queue *queue, const struct router *router);
/* Nothing waits that happened by this wall time. */
uint64_t stack_queue_horizon(const struct stack_queue *queue);

#endif
