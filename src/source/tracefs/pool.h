/* pool.h - the tracefs instances, and making them fit what is wanted.
 *
 * A probe that is wanted system-wide is on in just one instance, shared by all who want it.
 * The probes that a plan is first to want get an instance to themselves while there are any
 * left, so that its flood overruns nobody else.  A flight recorder has its own, as has a plan
 * with a process tree or stacks, unless another has just the same ones and the same probes.
 * One thread at a time uses the pool, without the capture's lock held. */
#ifndef KTRACE_SOURCE_TRACEFS_POOL_H
#define KTRACE_SOURCE_TRACEFS_POOL_H

#include "source/capture/capture.h"
#include "source/source.h"

/* What tracefs keeps of a plan that it serves. */
struct tracefs_run {
    struct source_run run; /* the pool fills in its taps */
    struct capture_needs needs, early_needs;
    struct flight *flight;     /* what has been read from a flight recorder */
    struct reserved *reserved; /* if that persists */
    struct tracefs_run *prev, *next;
};

struct pool;

/* Turns on the lifecycle's probes.  On success the caller owns *out. */
int pool_new(struct source_host *host, const struct lifecycle *lifecycle, struct pool **out,
             struct why *why);
void pool_free(struct pool *pool); /* accepts NULL */

/* Works out what each instance should record.  Call it whenever the runs change, before
 * anything else.  Only the last may be new; if this fails, leave that one out and call again. */
int pool_reconcile(struct pool *pool, const struct tracefs_run *runs, struct why *why);
/* The kernel can take a minute over many probes, so these stop at a monotonic deadline.  The first
 * widens for one run, and returns 1 if there is more to do; the second does all the rest. */
int pool_serve(struct pool *pool, const struct tracefs_run *run, uint64_t deadline,
               struct why *why);
void pool_settle(struct pool *pool, uint64_t deadline);
bool pool_is_settled(const struct pool *pool);

/* Puts back what other tools have undone, marks the gaps, and reports each instance that has one.
 */
void pool_repair(struct pool *pool, void (*report)(void *context, const struct tap *tap),
                 void *context);
/* Moves a probe that has flooded since the last call away from others' quiet ones, marking a
 * gap for its own subscribers. */
void pool_isolate_flood(struct pool *pool, const struct tracefs_run *runs);
/* Does one slow thing that could wait, such as removing an instance.  False if none is left.
 * Settle first. */
bool pool_tidy(struct pool *pool);

size_t pool_recorder_kib(const struct plan *plan); /* for each CPU */

/* Marks a gap for all who want a probe. */
void pool_lose(const struct pool *pool, const struct probe *probe, uint64_t count);

#endif
