/* capture.h - drains tracefs instances into their routers, in one order of time.
 *
 * A thread of its own drains whether or not anyone fetches.  The capture's lock guards the
 * routers and all that they reach; every call below the lock's own needs it held. */
#ifndef KTRACE_SOURCE_CAPTURE_CAPTURE_H
#define KTRACE_SOURCE_CAPTURE_CAPTURE_H

#include "engine/router.h"
#include "source/tasks/lifecycle.h"
#include "source/tasks/task_history.h"
#include "source/tracefs/instance.h"

#include <pthread.h>

/* An instance, and where its events go. */
struct tap {
    struct instance *instance;
    struct router *router;
    const struct lifecycle *lifecycle; /* set in the one that feeds the task table */
    unsigned stacks;                   /* as in struct plan */
    bool active;                       /* whether anything but the task table's events is on */
    uint32_t busiest;                  /* the probe that has most of the events, if one has */
    uint64_t lead; /* at least its events less all others', since this was last zeroed */
    struct tap *next;
};

struct capture_counts {
    uint64_t events, overruns, late, tasks;
};

struct capture;

int capture_new(struct capture **out, struct why *why);
void capture_free(struct capture *capture); /* accepts NULL; all taps have been removed */

void capture_lock(struct capture *capture);
void capture_unlock(struct capture *capture);
void capture_yield(struct capture *capture); /* lets one who waits for the lock have it first */

/* Lets go of the lock until the condition is signalled, or a monotonic deadline passes. */
void capture_wait(struct capture *capture, pthread_cond_t *condition, uint64_t deadline);

/* Borrows the tap until it is removed. */
int capture_add(struct capture *capture, struct tap *tap);
void capture_remove(struct capture *capture, struct tap *tap);
void capture_set_active(struct capture *capture, struct tap *tap, bool active);
/* Call once the lifecycle's probes are on.  Lets go of the lock meanwhile. */
void capture_seed(struct capture *capture);
/* Keep what filters need (FILTER_USES_*) and what stacks need, for only as long as they do.
 * Both may let go of the lock meanwhile. */
int capture_track(struct capture *capture, unsigned uses, struct why *why);
int capture_name_frames(struct capture *capture, unsigned kinds, struct why *why);

/* Keeps the past of the task table, which flight recorders need, and gives a copy of it. */
int capture_remember(struct capture *capture, bool wanted, struct why *why);
struct roster *capture_roster(const struct capture *capture);

/* Routes what the kernel holds now, or a few milliseconds' work of it.  Never waits. */
void capture_drain(struct capture *capture);
/* Drains until all that has happened so far has been routed, letting go of the lock meanwhile. */
void capture_catch_up(struct capture *capture);
uint64_t capture_wall(const struct capture *capture, uint64_t boot);
/* Every event up to this wall time has been routed. */
uint64_t capture_horizon(const struct capture *capture);
struct capture_counts capture_counts(const struct capture *capture);

#endif
