/* parts.h - what the service's own files share.  The service's lock is only ever held for a moment,
 * and no other is taken under it. */
#ifndef KTRACE_SERVICE_PARTS_H
#define KTRACE_SERVICE_PARTS_H

#include "service/subscription.h"

#define SERVICE_SOURCES_MAX 8

struct service {
    struct source_host host;
    struct ring_account account;
    struct source *sources[SERVICE_SOURCES_MAX + 1]; /* up to a NULL */
    int pmcd;
    pthread_t thread;
    bool started;
    atomic_bool follows_tasks;

    pthread_mutex_t lock; /* guards all that follows, and what is marked so below */
    pthread_cond_t changed, queued, done;
    bool stopping, has_changed;
    struct subscription *subscriptions;
    struct served_plan *plans;
    struct job *queue;
    unsigned jobs, workers;
    uint64_t last_job_at;
    pthread_t forerunner; /* of service_follow_tasks_soon() */
    bool has_forerunner;
};

/* A plan, and the runs that sources have of it. */
struct served_plan {
    struct source_request request;
    struct source_run *runs[SERVICE_SOURCES_MAX + 1]; /* up to a NULL */
    struct resolved_probes *resolved; /* of a flight recorder, so that snapshots get its probes */
    /* A flight recorder's events stay in the kernel.  If a source cannot keep them there, they all
     * go to the definition's own ring. */
    enum { NOT_A_RECORDER, RECORDS_IN_KERNEL, RECORDS_IN_RING } recorder;
    unsigned users;               /* under the service's lock */
    struct service *stopping_for; /* set by served_plan_stop_aside() */
    struct served_plan *next;
};

struct job {
    struct subscription *subscription;
    struct subscription_request request; /* owns its texts, and holds its leader */
    atomic_bool cancelled;
    bool retries; /* it is only after a probe that has gone, so the others go on if it fails */
    bool overdue; /* this and the next are under the service's lock */
    size_t probes;
    struct job *next;
};

struct subscription {
    struct service *service;
    struct subscription_options options;
    struct pipeline *pipeline;
    /* Held while the pipeline gets a plan or a snapshot.  It comes before all other locks. */
    pthread_mutex_t switching;
    bool has_begun; /* under that: whether it has ever had a plan */

    /* Under the service's lock.  The first three change under switching too. */
    enum subscription_state state;
    struct served_plan *served;
    struct source_position position;
    struct job *job;  /* the start that is under way */
    struct job *last; /* if it is persistent, the one to repeat */
    unsigned holders, jobs;
    bool wants_stop;
    int code; /* of the last start */
    bool awaited;
    struct why why;
    char *listing;
    uint64_t idle, read_at, retry_at, retry_delay;
    uint64_t search_at;      /* for the processes downstream of its reader; 0 for never */
    uint64_t searched_after; /* that many events; only for the service's thread */
    struct subscription *prev, *next;
};

/* Needs the lock.  Has the service's thread look at everything again. */
void service_note_change(struct service *service);

/* lookup.c */

/* Gives served its plan, with the probes that a recorder has if there is one. */
int lookup_plan(struct service *service, const struct subscription_request *request,
                struct served_plan *recorder, struct served_plan *served, struct why *why);
/* Sets request->tree, if its plan has one. */
int lookup_tree(struct source_request *request, struct why *why);
/* The caller frees *listing. */
int lookup_list(struct service *service, const struct subscription_request *request, char **listing,
                struct why *why);

/* served_plan.c */

/* Makes the plan, with the probes that a recorder has if there is one, and has it prepared.  The
 * caller holds *out, unless it is NULL, whatever this returns. */
int served_plan_new(struct service *service, const struct subscription_request *request,
                    struct served_plan *recorder, struct served_plan **out, struct why *why);
/* From explanation.c.  The caller frees the text, which is NULL if there is no memory. */
char *served_plan_explain(const struct service *service, const struct served_plan *served);
/* If it fails with request.is_counted and is_humbled, the engine needs a plan of its own. */
int served_plan_start(struct service *service, struct served_plan *served,
                      const atomic_bool *cancelled, struct why *why);
bool served_plan_is_broken(const struct served_plan *served);
/* These two need the capture's lock.  Disconnect even if connecting fails. */
int served_plan_connect(struct served_plan *served, struct pipeline *pipeline);
void served_plan_disconnect(struct served_plan *served, struct pipeline *pipeline);
void served_plan_release(struct service *service, struct served_plan *served); /* accepts NULL */
/* Stopping a persistent recorder waits for the disk.  So once nobody uses one, this gives that to a
 * thread, which is its last user.  It needs the service's lock. */
void served_plan_stop_aside(struct service *service, struct served_plan *served);
void served_plan_free(struct served_plan *served); /* for the service's thread */

/* echoes.c */

void echoes_prepare(struct subscription *subscription, const struct plan *plan);
/* Needs the lock, and lets go of it meanwhile. */
void echoes_review(struct subscription *subscription, uint64_t now);

/* job.c */

struct job *job_new(struct subscription *subscription, const struct subscription_request *request);
void job_free(struct job *job);               /* accepts NULL; call it without the lock */
void job_queue(struct job *job);              /* needs the lock */
bool job_add_worker(struct service *service); /* needs the lock */

/* subscription.c */

/* Holds the plan that it has, if it is in that state, or else returns NULL. */
struct served_plan *subscription_hold_plan(struct subscription *subscription,
                                           enum subscription_state state);
/* These two need the service's lock. */
bool subscription_is_due(const struct subscription *subscription, uint64_t now);
void subscription_queue(struct subscription *subscription, struct job *job);

/* transition.c: each needs the subscription's switching lock, and no other. */

/* job says whether it comes late, and whose backlog it copies.  Stop it if this fails. */
int transition_to_running(struct subscription *subscription, struct served_plan *served,
                          const struct job *job);
void transition_to_checked(struct subscription *subscription, struct served_plan *served);
int transition_to_snapshot(struct subscription *subscription, struct served_plan *served,
                           const struct served_plan *recorder, const struct job *job,
                           struct why *why);
/* One that has idled gives up what it holds too. */
void transition_to_stopped(struct subscription *subscription, enum ring_loss cause);
void transition_to_closed(struct subscription *subscription);

/* Has the task table kept from now on.  It may be slow, so call it without the lock. */
int service_follow_tasks(struct service *service, struct why *why);
/* Has another thread begin that, since it is mostly a wait for the kernel.  Only for a job. */
void service_follow_tasks_soon(struct service *service);

#endif
