/* subscription.h - one reader's hold on a spec: a stream, a table, a flight recorder or a scan of
 * objects.  Thread-safe, but only one thread at a time may read from it.
 *
 *     STOPPED  --start-->  RUNNING, CHECKED or SNAPSHOT, as the request's kind has it
 *     any      --start-->  the same, with no event lost or doubled in between
 *     any      --stop, or left unread for its idle time-->  STOPPED, behind a gap
 *
 * A start is a job, which goes on in the background while the subscription stays as it was. */
#ifndef KTRACE_SERVICE_SUBSCRIPTION_H
#define KTRACE_SERVICE_SUBSCRIPTION_H

#include "service/service.h"
#include "source/objects/census.h"

struct subscription;

enum subscription_state {
    SUBSCRIPTION_STOPPED,
    SUBSCRIPTION_RUNNING,
    SUBSCRIPTION_CHECKED,  /* it has its plan or its listing, and nothing is on */
    SUBSCRIPTION_SNAPSHOT, /* it has been given what a flight recorder had */
};

struct subscription_options {
    int reader; /* the process that will fetch, or 0 */
    /* Bytes.  One that has a backlog keeps only its newest events, and never idles. */
    size_t backlog;
    bool persistent; /* the service repeats its last request whenever that is due */
    bool shared;     /* its table has several readers, who would rather have it start afresh */
};

enum subscription_kind {
    SUBSCRIBE_LIVE,
    SUBSCRIBE_SNAPSHOT, /* adds what the leader, a flight recorder, has that this has not had */
    SUBSCRIBE_CHECK,
    SUBSCRIBE_LIST, /* describes the probes that match plan.text */
};

struct subscription_request {
    enum subscription_kind kind;
    struct plan_request plan;
    int viewer;            /* the process whose paths and pids the request means, or 0 */
    const char *container; /* the name of the one that it is confined to, or NULL */
    const char *notes;     /* where a persistent recorder keeps its notes, or NULL */
    size_t probe_bound;    /* a plan must have fewer probes than this, unless it is 0 */
    /* One that is running plan.base, or NULL.  A live request with no text of its own shares that
     * one's probes, and if it is the first, starts with a copy of its backlog. */
    struct subscription *leader;
    bool supersedes; /* if this fails, the old plan is stopped rather than kept */
    bool retries;    /* it repeats the last, so its failure to get a probe back is no error */
    bool is_humbled; /* set by the service, once the kernel has refused the programs of a set */
    bool once;       /* the service must not repeat it: a later process may have its tree's id */
};

/* Starts as stopped.  Returns NULL if there is no memory. */
struct subscription *subscription_open(struct service *service,
                                       const struct subscription_options *options);
/* It lasts until each hold, and the opening, has been matched by a close. */
struct subscription *subscription_hold(struct subscription *subscription);
void subscription_close(struct subscription *subscription); /* accepts NULL */

/* Copies the request, and cancels any start that is under way. */
int subscription_start(struct subscription *subscription,
                       const struct subscription_request *request);
void subscription_stop(struct subscription *subscription); /* what it holds is kept */
/* Returns 0 if the last start is still under way at the monotonic deadline, or else 1, or why that
 * failed. */
int subscription_await(struct subscription *subscription, uint64_t deadline, struct why *why);
/* Says that its reader is still there.  Returns whether it is time to start it: it is stopped, has
 * lost a probe, or has a snapshot that has all been read.  A failure must first be awaited. */
bool subscription_renew(struct subscription *subscription);
/* Says whether the reader believes that a start which is under way has finished.  It then gets a
 * gap. */
void subscription_set_overdue(struct subscription *subscription, bool overdue);

struct subscription_status {
    enum subscription_state state;
    bool starting;
    size_t probes;                           /* of the plan that it has, or is about to have */
    uint64_t complete_since, complete_until; /* wall times, of its snapshots */
    bool snapshots;                          /* it has had one, or is about to */
};
struct subscription_status subscription_status(struct subscription *subscription);

/* Lends the pipeline, locked and up to date.  Unlock it soon, and before any call that waits. */
struct pipeline *subscription_lock(struct subscription *subscription);
struct pipeline_counts subscription_counts(struct subscription *subscription);
/* Call this before taking from the pipeline.  It may wait until a monotonic deadline. */
int subscription_poll(struct subscription *subscription, uint64_t deadline, struct why *why);
/* As pipeline_take(), with a bound on the bytes. */
pmValueBlock *subscription_take(struct subscription *subscription, size_t most_bytes);

/* As scans_count().  Returns 0 if the plan is of another kind. */
int subscription_census(struct subscription *subscription, uint64_t deadline, struct census *census,
                        struct why *why);
/* The plan that it is running or has checked, for the caller to release; or NULL. */
struct plan *subscription_plan(struct subscription *subscription);
/* Writes a line for each reason why its events may not be all that was meant. */
void subscription_notes(struct subscription *subscription, uint64_t deadline, FILE *out);
/* Lends what a listing gave or a check explained, until the next start; NULL if there is none. */
const char *subscription_listing(struct subscription *subscription);

#endif
