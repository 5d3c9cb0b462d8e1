/* job.c - carries out a start.  Each job has a worker thread to itself, so one that waits for a
 * file system, or reads a huge program, holds up no other. */
#include "service/parts.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

/* A few workers stay, since the birth and end of a thread are events that readers would see. */
enum { WORKERS_KEPT = 1, WORKERS_MAX = 256 };
#define WORKER_IDLE_NSEC (10 * CLOCK_SEC)

void job_free(struct job *job)
{
    if (!job)
        return;
    free((char *)job->request.plan.text);
    free((char *)job->request.plan.base);
    free((char *)job->request.container);
    free((char *)job->request.notes);
    subscription_close(job->request.leader);
    free(job);
}

static bool copy_text(const char **text)
{
    return !*text || (*text = strdup(*text));
}

struct job *job_new(struct subscription *subscription, const struct subscription_request *request)
{
    struct job *job = calloc(1, sizeof(*job));

    if (!job)
        return NULL;
    job->subscription = subscription;
    job->request = *request;
    if (request->leader)
        subscription_hold(request->leader);
    bool copied = copy_text(&job->request.plan.text);
    copied &= copy_text(&job->request.plan.base);
    copied &= copy_text(&job->request.container);
    copied &= copy_text(&job->request.notes);
    if (copied)
        return job;
    job_free(job);
    return NULL;
}

/* Takes the switching lock, and returns whether the job is still wanted. */
static bool begin_switch(struct job *job)
{
    struct subscription *subscription = job->subscription;

    pthread_mutex_lock(&subscription->switching);
    pthread_mutex_lock(&subscription->service->lock);
    bool wanted = !job->cancelled;
    bool stops = wanted && subscription->wants_stop; /* and the service's thread has yet to */
    subscription->wants_stop &= !stops;
    pthread_mutex_unlock(&subscription->service->lock);
    if (stops)
        transition_to_stopped(subscription, RING_OVERRUN);
    return wanted;
}

static int admit(struct job *job, struct served_plan *served, struct why *why)
{
    echoes_prepare(job->subscription, served->request.plan);
    int code = begin_switch(job) ? transition_to_running(job->subscription, served, job) : 0;

    if (code < 0)
        transition_to_stopped(job->subscription, RING_OVERRUN);
    pthread_mutex_unlock(&job->subscription->switching);
    if (code == -ENOMEM)
        return why_no_memory(why);
    return code < 0 ? why_set(why, code, "cannot start the spec: %s", strerror(-code)) : 0;
}

static int check(struct job *job, struct served_plan *served, char **listing)
{
    *listing = served_plan_explain(job->subscription->service, served);
    if (begin_switch(job))
        transition_to_checked(job->subscription, served);
    pthread_mutex_unlock(&job->subscription->switching);
    return 0;
}

static int start(struct job *job, struct served_plan *served, struct why *why)
{
    struct service *service = job->subscription->service;

    pthread_mutex_lock(&service->lock);
    job->probes = served->request.plan->nrules;
    pthread_mutex_unlock(&service->lock);
    int code = served_plan_start(service, served, &job->cancelled, why);
    if (code < 0)
        return code;
    /* What happened before the start belongs to the old plan. */
    pipeline_lock(job->subscription->pipeline);
    bool awaits_names = pipeline_awaits_names(job->subscription->pipeline);
    pipeline_unlock(job->subscription->pipeline);
    if (awaits_names)
        capture_catch_up_stacks(service->host.capture);
    else if (!served->request.plan->objects)
        capture_catch_up(service->host.capture);
    return admit(job, served, why);
}

static int take_snapshot(struct job *job, struct served_plan *served,
                         const struct served_plan *recorder, struct why *why)
{
    int code = 0;

    if (begin_switch(job))
        code = transition_to_snapshot(job->subscription, served, recorder, job, why);
    pthread_mutex_unlock(&job->subscription->switching);
    return code;
}

/* A backlog does not keep the cgroups of its events, so a client in a container cannot follow. */
static bool can_follow(const struct subscription_request *request, const struct served_plan *leader)
{
    return leader && !*request->plan.text && !request->container && !leader->recorder &&
           !served_plan_is_broken(leader);
}

static int serve(struct job *job, struct served_plan *leader, char **listing, struct why *why)
{
    const struct subscription_request *request = &job->request;
    struct service *service = job->subscription->service;
    bool snapshots = request->kind == SUBSCRIBE_SNAPSHOT;
    struct served_plan *served;

    if (snapshots && !(leader && leader->recorder))
        return why_set(why, PM_ERR_AGAIN, "the flight recorder is not running");
    if (request->kind == SUBSCRIBE_LIVE && can_follow(request, leader))
        return admit(job, leader, why);
    int code = served_plan_new(service, request, snapshots ? leader : NULL, &served, why);
    if (code >= 0 && snapshots)
        code = take_snapshot(job, served, leader, why);
    else if (code >= 0)
        code = request->kind == SUBSCRIBE_CHECK ? check(job, served, listing)
                                                : start(job, served, why);
    bool yields = code < 0 && served && served->request.is_counted && served->request.is_humbled;
    served_plan_release(service, served);
    job->request.is_humbled = yields;
    return yields ? serve(job, leader, listing, why) : code;
}

static int carry_out(struct job *job, char **listing, struct why *why)
{
    const struct subscription_request *request = &job->request;
    struct subscription *subscription = job->subscription;

    if (request->kind == SUBSCRIBE_LIST)
        return lookup_list(subscription->service, request, listing, why);
    struct served_plan *leader =
        request->leader ? subscription_hold_plan(request->leader, SUBSCRIPTION_RUNNING) : NULL;
    int code = serve(job, leader, listing, why);
    served_plan_release(subscription->service, leader);
    if (code < 0 && request->supersedes && !job->retries) {
        if (begin_switch(job))
            transition_to_stopped(subscription, RING_OVERRUN);
        pthread_mutex_unlock(&subscription->switching);
    }
    return code;
}

static void run_job(struct job *job)
{
    struct subscription *subscription = job->subscription;
    struct service *service = subscription->service;
    struct why why = { .at = WHY_NOWHERE };
    char *listing = NULL;
    int code = job->cancelled ? 0 : carry_out(job, &listing, &why);

    pthread_mutex_lock(&service->lock);
    if (!job->cancelled) {
        subscription->job = NULL;
        subscription->code = code < 0 && !job->retries ? code : 0;
        subscription->why = why;
        subscription->awaited = false;
        free(subscription->listing);
        subscription->listing = listing;
        listing = NULL;
    }
    if (!job->cancelled && subscription->options.persistent) {
        struct job *earlier = subscription->last;
        subscription->last = job;
        job = earlier;
    }
    subscription->jobs--;
    service_note_change(service);
    pthread_cond_broadcast(&service->done);
    pthread_mutex_unlock(&service->lock);
    free(listing);
    job_free(job);
}

static void *work(void *context)
{
    struct service *service = context;

    pthread_mutex_lock(&service->lock);
    for (bool needed = true; needed || service->queue;) {
        struct job *job = service->queue;
        if (job) {
            LL_DELETE(service->queue, job);
            pthread_mutex_unlock(&service->lock);
            run_job(job);
            pthread_mutex_lock(&service->lock);
            service->jobs--;
            continue;
        }
        bool spare = service->workers > WORKERS_KEPT;
        needed = !service->stopping &&
                 (thread_wait(&service->queued, &service->lock,
                              spare ? clock_now(CLOCK_MONOTONIC) + WORKER_IDLE_NSEC : NEVER) ||
                  service->workers <= WORKERS_KEPT);
    }
    service->workers--;
    service_note_change(service);
    pthread_mutex_unlock(&service->lock);
    return NULL;
}

bool job_add_worker(struct service *service)
{
    bool added = service->workers < WORKERS_MAX && thread_start(NULL, work, service);

    service->workers += added;
    return added;
}

void job_queue(struct job *job)
{
    struct service *service = job->subscription->service;

    job->subscription->jobs++;
    service->last_job_at = clock_now(CLOCK_MONOTONIC);
    LL_APPEND(service->queue, job);
    /* If no more can be had, the job waits for one of those that there are. */
    if (++service->jobs > service->workers)
        job_add_worker(service);
    pthread_cond_signal(&service->queued);
}
