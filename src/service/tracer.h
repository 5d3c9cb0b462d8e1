/* tracer.h - live subscriptions to the running kernel.
 *
 * Whatever can be slow is an order, which a thread of the tracer's carries out in turn, so that
 * callers wait only as long as they choose.  A long order is done in parts, and others pass it.
 *  Every call but the first four needs the lock. */
#ifndef KTRACE_SERVICE_TRACER_H
#define KTRACE_SERVICE_TRACER_H

#include "service/feed.h"
#include "source/catalog.h"

struct tracer;

/* memory bounds all the rings together.  Call mount_tracefs() first. */
int tracer_new(const struct catalog_namer *namer, size_t memory, struct tracer **out,
               struct why *why);
void tracer_free(struct tracer *tracer); /* accepts NULL; all feeds and orders have gone */
void tracer_lock(struct tracer *tracer);
void tracer_unlock(struct tracer *tracer);
/* Lets go of the lock until the condition is signalled, or a monotonic deadline passes. */
void tracer_wait(struct tracer *tracer, pthread_cond_t *condition, uint64_t deadline);

/* reader is the process that will fetch, or 0.  Returns NULL if there is no memory. */
struct feed *tracer_open(struct tracer *tracer, int reader);
void tracer_close(struct tracer *tracer, struct feed *feed); /* accepts NULL; release its order */
/* Takes a feed off its plan, if it is running, and marks the gap.  What it holds is kept. */
void tracer_stop(struct tracer *tracer, struct feed *feed);
/* Gives feed the same events as another that has started, from now on.  Needs no order. */
int tracer_follow(struct tracer *tracer, struct feed *feed, const struct feed *leader);
/* As pipeline_take(), with what the kernel holds now. */
pmValueBlock *tracer_take(struct tracer *tracer, struct feed *feed);
int tracer_take_lanes(struct tracer *tracer, struct feed *feed, pmValueBlock **arrays, size_t lanes,
                      size_t gap_lane);
/* Every event and gap up to this wall time has reached its feeds. */
uint64_t tracer_horizon(struct tracer *tracer);

enum order_kind {
    ORDER_START,    /* moves the feed to the request's plan; if it fails nothing changes */
    ORDER_SNAPSHOT, /* adds to the feed what a flight recorder has that the feed has not had */
    ORDER_CHECK,    /* only makes the plan */
    ORDER_LIST,     /* describes the probes that match request.text */
};

struct order {
    enum order_kind kind;
    struct plan_request request;
    int viewer;            /* the process whose paths and pids the request means, or 0 */
    const char *container; /* the name of the one that it is confined to, or NULL */
    struct feed *feed;
    size_t probe_bound;    /* a plan must have fewer probes than this, unless it is 0 */
    struct demand *demand; /* for a snapshot, the recorder's; a start makes its own */

    bool done; /* what follows is valid once this is set */
    int code;
    struct why why;
    struct plan *plan;
    char *listing;

    struct resolved_probes *resolved;
    bool overdue; /* set it if the reader believes that the feed has started, to mark a gap */
    bool abandoned;
    struct order *next;
};

/* Copies the members before done, with their texts.  Returns NULL if there is no memory. */
struct order *tracer_order(struct tracer *tracer, const struct order *wanted);
/* Lets go of the lock until the order is done, or a monotonic deadline.  Returns order->done. */
bool tracer_await(struct tracer *tracer, const struct order *order, uint64_t deadline);
/* Accepts NULL.  An order that is not done will have no effect. */
void tracer_release(struct tracer *tracer, struct order *order);

struct tracer_counts {
    struct capture_counts capture;
    struct pool_counts pool;
    struct ring_account rings;
    uint64_t probe_misses;
};

struct tracer_counts tracer_counts(const struct tracer *tracer);

#endif
