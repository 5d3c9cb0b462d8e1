/* pool.h - the tracefs instances, and making them fit what is wanted.
 *
 * A probe that is wanted system-wide is on in just one instance, shared by all who want it.
 * The probes that a plan is first to want get an instance to themselves while there are any
 * left, so that its flood overruns nobody else.  A flight recorder has its own, as has a plan
 * with a process tree or stacks, unless another has just the same ones and the same probes.
 * One thread uses the pool, without the capture's lock held. */
#ifndef KTRACE_SOURCE_TRACEFS_POOL_H
#define KTRACE_SOURCE_TRACEFS_POOL_H

#include "source/capture/capture.h"

/* A plan that the kernel is to serve. */
struct demand {
    struct plan *plan;
    int tree;          /* a process, or 0 */
    struct tap **taps; /* by the index of each probe's first rule; the pool fills them in */
    struct resolved_probes
        *resolved;            /* of a definition, so that snapshots get the probes that it has */
    bool broken;              /* one of its probes has left the kernel; under the capture's lock */
    size_t users;             /* under the capture's lock */
    bool recording;           /* a flight recorder, whose instance is not drained */
    struct flight *flight;    /* what has been read from that */
    struct object_scan *scan; /* if the plan is of objects; the pool never sees such a demand */
    struct demand *next;
};

struct pool;

/* Turns on the lifecycle's probes.  On success the caller owns *out. */
int pool_new(struct capture *capture, const struct lifecycle *lifecycle, struct pool **out,
             struct why *why);
void pool_free(struct pool *pool); /* accepts NULL */

/* Works out what each instance should record.  Call it whenever the demands change, before
 * anything else.  Only the last may be new; if this fails, leave that one out and call again. */
int pool_reconcile(struct pool *pool, const struct demand *demands, struct why *why);
/* The kernel can take a minute over many probes, so these stop at a monotonic deadline.  The first
 * widens for one demand, and returns 1 if there is more to do; the second does all the rest. */
int pool_serve(struct pool *pool, const struct demand *demand, uint64_t deadline, struct why *why);
void pool_settle(struct pool *pool, uint64_t deadline);
bool pool_is_settled(const struct pool *pool);

/* Puts back what other tools have undone, marks the gaps, and reports each instance that has one.
 */
void pool_repair(struct pool *pool, void (*report)(void *context, const struct tap *tap),
                 void *context);
/* Moves a probe that has flooded since the last call away from others' quiet ones, marking a
 * gap for its own subscribers. */
void pool_isolate_flood(struct pool *pool, const struct demand *demands);
/* Does one slow thing that could wait, such as removing an instance.  False if none is left.
 * Settle first. */
bool pool_tidy(struct pool *pool);

size_t pool_buffer_kib(const struct demand *demand); /* for each CPU */

/* Marks a gap for all who want a probe.  This one needs the capture's lock. */
void pool_lose(const struct pool *pool, const struct probe *probe, uint64_t nsec, uint64_t count);

struct pool_counts {
    uint32_t instances, probes;
};

struct pool_counts pool_counts(const struct pool *pool); /* from any thread */

#endif
