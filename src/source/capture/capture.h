/* capture.h - drains the kernel's buffers into their routers, in one order of time.
 *
 * A thread of its own does all the work for each event, whether or not anyone fetches.  The
 * capture's lock guards the taps, their routers and the task table.  pmcd's thread never takes it.
 */
#ifndef KTRACE_SOURCE_CAPTURE_CAPTURE_H
#define KTRACE_SOURCE_CAPTURE_CAPTURE_H

#include "engine/producer.h"
#include "engine/router.h"
#include "source/capture/wallclock.h"
#include "source/tasks/lifecycle.h"
#include "source/tasks/process_fields.h"
#include "source/tasks/task_history.h"
#include "source/tracefs/instance.h"
#include "symbols/stacks/sample.h"

#include <pthread.h>

#define TAP_MISSED UINT32_MAX /* from decode: the record stands for an event that cannot be had */

struct tap_ring {
    struct merge_ring ring;
    int cpu;
    int fd; /* polls readable once the ring is a quarter full; -1 if there is none */
};

/* Some buffers, and where their events go. */
struct tap {
    struct instance *instance;    /* or NULL */
    const struct tap_ring *rings; /* borrowed */
    size_t nrings;
    /* For records that are not tracefs's.  The event has its time, CPU and the record's bytes. This
     * sets its tid, may change the rest, and returns its probe's id, or 0 to pass over it. */
    uint32_t (*decode)(struct tap *tap, const struct merge_record *record,
                       struct pmev_event *event);
    bool knows_tasks; /* decode sets the whole running task, so the task table is not asked */
    atomic_bool has_unread_values; /* a probe of its instance has needed unread_values.h */
    struct router *router;
    const struct lifecycle *lifecycle; /* set in the one that feeds the task table */
    unsigned stacks;                   /* as in struct plan */
    struct stack_sample sample; /* if so, decode sets this too, but for its process and time */
    uint32_t more;              /* decode may set it; as in struct producer */
    bool active;                /* whether anything but the task table's events is on */
    uint32_t busiest;           /* the probe that has most of the events, if one has */
    uint64_t lead; /* at least its events less all others', since this was last zeroed */
    struct tap *next;
};

struct capture_counts {
    uint64_t events, overruns, late, tasks;
};

struct capture;

/* Stacks are charged to the account, which it borrows. */
int capture_new(struct ring_account *account, struct capture **out, struct why *why);
void capture_free(struct capture *capture); /* accepts NULL; all taps have been removed */

void capture_lock(struct capture *capture);
void capture_unlock(struct capture *capture);

/* These need the lock. */

/* Borrows the tap until it is removed. */
int capture_add(struct capture *capture, struct tap *tap);
void capture_remove(struct capture *capture, struct tap *tap);
void capture_set_active(struct capture *capture, struct tap *tap, bool active);
/* Gives all of a tap's readers a gap, after the events that have been taken from it so far. */
void capture_lose(struct capture *capture, const struct tap *tap, uint64_t count);
/* Call before a pipeline's routes or plan change.  Afterwards it may be locked by hand. */
void capture_let_go(struct capture *capture, struct pipeline *pipeline);
/* For a decode that offers events to pipelines by itself. */
struct producer *capture_producer(struct capture *capture);
/* A copy of the task table with its past, if that is needed. */
struct roster *capture_roster(const struct capture *capture);
void capture_write_roster(const struct capture *capture, size_t most_changes, FILE *out);
struct wallclock capture_clock(const struct capture *capture);

/* These are called without it. */

/* Borrows the lifecycle's probes, to add fields to the events of two of them. */
void capture_learn_processes(struct capture *capture, const struct lifecycle *lifecycle);
/* Call once the lifecycle's probes are on, and again after they have been off. */
void capture_seed(struct capture *capture);
/* What costs something to keep, and so is kept only while a run needs it. */
struct capture_needs {
    unsigned uses;   /* FILTER_USES_* */
    unsigned stacks; /* as in struct plan */
    int tree;        /* the process whose stacks and its descendants' are wanted, or 0 for all */
    bool history;    /* the past of the task table */
    bool processes;  /* the values of process_fields.h */
    bool listed;
    struct capture_needs *next;
};
/* Borrows the needs until they are dropped, which is harmless if they were never met. */
int capture_need(struct capture *capture, struct capture_needs *needs, struct why *why);
void capture_drop_needs(struct capture *capture, struct capture_needs *needs);

/* Has what the kernel holds now routed, and waits briefly for that unless the capture is busy. */
void capture_refresh(struct capture *capture);
/* Waits, for two seconds at most, until all that has happened so far has been routed. */
void capture_catch_up(struct capture *capture);
/* Every event up to this wall time has been routed. */
uint64_t capture_horizon(struct capture *capture);
/* The same two for a plan with user stacks, whose events wait longer, for their names. */
void capture_catch_up_stacks(struct capture *capture);
uint64_t capture_stack_horizon(struct capture *capture);
/* For stacks_field(). */
struct stacks *capture_stacks(struct capture *capture);
struct capture_counts capture_counts(struct capture *capture);

#endif
