#include "service/parts.h"
#include "source/objects/scans.h"
#include "source/tasks/namespaces.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>
#include <utlist.h>

#define RETRY_LEAST_NSEC (CLOCK_SEC / 2)
#define RETRY_MOST_NSEC (16 * CLOCK_SEC)

static void lock(struct subscription *subscription)
{
    pthread_mutex_lock(&subscription->service->lock);
}

static void unlock(struct subscription *subscription)
{
    pthread_mutex_unlock(&subscription->service->lock);
}

struct subscription *subscription_open(struct service *service,
                                       const struct subscription_options *options)
{
    struct subscription *subscription = calloc(1, sizeof(*subscription));
    struct pipeline_carriers carriers = { pid_to_host(getpid()), pid_to_host(service->pmcd),
                                          pid_to_host(options->reader) };

    if (!subscription || !(subscription->pipeline = pipeline_new(&service->account, &carriers))) {
        free(subscription);
        return NULL;
    }
    subscription->service = service;
    subscription->options = *options;
    subscription->holders = 1;
    lock(subscription);
    DL_APPEND(service->subscriptions, subscription);
    unlock(subscription);
    return subscription;
}

struct subscription *subscription_hold(struct subscription *subscription)
{
    lock(subscription);
    subscription->holders++;
    unlock(subscription);
    return subscription;
}

static void cancel_job(struct subscription *subscription)
{
    if (subscription->job)
        subscription->job->cancelled = true;
    subscription->job = NULL;
    subscription->code = 0;
}

static void ask_to_stop(struct subscription *subscription)
{
    cancel_job(subscription);
    subscription->wants_stop = true;
    service_note_change(subscription->service);
}

void subscription_close(struct subscription *subscription)
{
    if (!subscription)
        return;
    struct service *service = subscription->service;
    pthread_mutex_lock(&service->lock);
    if (--subscription->holders == 0)
        ask_to_stop(subscription);
    pthread_mutex_unlock(&service->lock);
}

void subscription_stop(struct subscription *subscription)
{
    lock(subscription);
    ask_to_stop(subscription);
    unlock(subscription);
}

static enum subscription_state state_of(const struct subscription *subscription)
{
    return subscription->wants_stop ? SUBSCRIPTION_STOPPED : subscription->state;
}

/* A tree would lose the processes that have left their parents, and a table all its counts. */
static bool wants_its_probes_back(const struct subscription *subscription)
{
    const struct served_plan *served = subscription->served;

    return state_of(subscription) == SUBSCRIPTION_RUNNING && served_plan_is_broken(served) &&
           !served->request.tree &&
           (subscription->options.shared || !served->request.plan->summary);
}

bool subscription_is_due(const struct subscription *subscription, uint64_t now)
{
    bool stopped = state_of(subscription) == SUBSCRIPTION_STOPPED;

    if (subscription->job)
        return false;
    if (stopped && !subscription->options.persistent)
        return subscription->code == 0 || subscription->awaited;
    return (stopped || wants_its_probes_back(subscription)) && now >= subscription->retry_at;
}

void subscription_queue(struct subscription *subscription, struct job *job)
{
    cancel_job(subscription);
    job->retries = job->request.retries && wants_its_probes_back(subscription);
    subscription->retry_delay =
        MIN(MAX(2 * subscription->retry_delay, RETRY_LEAST_NSEC), RETRY_MOST_NSEC);
    subscription->retry_at = clock_now(CLOCK_MONOTONIC) + subscription->retry_delay;
    subscription->job = job;
    job_queue(job);
}

int subscription_start(struct subscription *subscription,
                       const struct subscription_request *request)
{
    struct job *job = job_new(subscription, request);

    if (!job)
        return -ENOMEM;
    lock(subscription);
    subscription_queue(subscription, job);
    unlock(subscription);
    return 0;
}

int subscription_await(struct subscription *subscription, uint64_t deadline, struct why *why)
{
    struct service *service = subscription->service;

    lock(subscription);
    while (subscription->job && thread_wait(&service->done, &service->lock, deadline))
        continue;
    int code = subscription->job ? 0 : subscription->code ?: 1;
    if (code < 0)
        *why = subscription->why;
    subscription->awaited = !subscription->job;
    unlock(subscription);
    return code;
}

bool subscription_renew(struct subscription *subscription)
{
    lock(subscription);
    subscription->read_at = clock_now(CLOCK_MONOTONIC);
    bool due = subscription_is_due(subscription, subscription->read_at);
    bool has_snapshot = state_of(subscription) == SUBSCRIPTION_SNAPSHOT && !subscription->job;
    unlock(subscription);
    return due || (has_snapshot && subscription_counts(subscription).held == 0);
}

void subscription_set_overdue(struct subscription *subscription, bool overdue)
{
    lock(subscription);
    if (subscription->job)
        subscription->job->overdue = overdue;
    unlock(subscription);
}

struct subscription_status subscription_status(struct subscription *subscription)
{
    lock(subscription);
    const struct job *job = subscription->job;
    struct subscription_status status = {
        .state = state_of(subscription),
        .starting = job != NULL,
        .complete_since = subscription->position.complete_since,
        .complete_until = subscription->position.complete_until,
        .snapshots = subscription->position.complete_until ||
                     (job && job->request.kind == SUBSCRIBE_SNAPSHOT),
    };
    if (job && job->probes)
        status.probes = job->probes;
    else if (status.state == SUBSCRIPTION_RUNNING)
        status.probes = subscription->served->request.plan->nrules;
    unlock(subscription);
    return status;
}

struct served_plan *subscription_hold_plan(struct subscription *subscription,
                                           enum subscription_state state)
{
    lock(subscription);
    struct served_plan *served = state_of(subscription) == state ? subscription->served : NULL;
    if (served)
        served->users++;
    unlock(subscription);
    return served;
}

struct pipeline *subscription_lock(struct subscription *subscription)
{
    struct pipeline *pipeline = subscription->pipeline;
    uint64_t horizon = service_horizon(subscription->service);
    uint64_t routed = capture_horizon(subscription->service->host.capture);
    uint64_t named = capture_stack_horizon(subscription->service->host.capture);

    pipeline_lock(pipeline);
    if (pipeline_awaits_names(pipeline) && named < horizon)
        horizon = named;
    pipeline_advance(pipeline, horizon);
    pipeline_pace(pipeline, routed);
    return pipeline;
}

struct pipeline_counts subscription_counts(struct subscription *subscription)
{
    pipeline_lock(subscription->pipeline);
    struct pipeline_counts counts = pipeline_counts(subscription->pipeline);
    pipeline_unlock(subscription->pipeline);
    return counts;
}

int subscription_poll(struct subscription *subscription, uint64_t deadline, struct why *why)
{
    struct served_plan *served = subscription_hold_plan(subscription, SUBSCRIPTION_RUNNING);
    int code = 0;

    for (size_t i = 0; served && served->runs[i] && code >= 0; i++)
        if (served->runs[i]->source->ops->poll)
            code = served->runs[i]->source->ops->poll(served->runs[i], subscription->pipeline,
                                                      deadline, why);
    served_plan_release(subscription->service, served);
    return code;
}

pmValueBlock *subscription_take(struct subscription *subscription, size_t most_bytes)
{
    struct pipeline *pipeline = subscription_lock(subscription);

    pipeline_bound_batch(pipeline, most_bytes);
    pmValueBlock *batch = pipeline_take(pipeline);
    pipeline_unlock(pipeline);
    return batch;
}

int subscription_census(struct subscription *subscription, uint64_t deadline, struct census *census,
                        struct why *why)
{
    struct served_plan *served = subscription_hold_plan(subscription, SUBSCRIPTION_RUNNING);
    bool fits = served && served->request.plan->objects;
    int code = fits ? scans_count(served->runs[0], deadline, census, why) : 0;

    served_plan_release(subscription->service, served);
    return code;
}

struct plan *subscription_plan(struct subscription *subscription)
{
    lock(subscription);
    const struct served_plan *served = subscription->served;
    struct plan *plan = served ? plan_hold(served->request.plan) : NULL;
    unlock(subscription);
    return plan;
}

void subscription_notes(struct subscription *subscription, uint64_t deadline, FILE *out)
{
    struct served_plan *served = subscription_hold_plan(subscription, SUBSCRIPTION_RUNNING);

    for (size_t i = 0; served && served->runs[i]; i++)
        if (served->runs[i]->source->ops->notes)
            served->runs[i]->source->ops->notes(served->runs[i], deadline, out);
    served_plan_release(subscription->service, served);
}

const char *subscription_listing(struct subscription *subscription)
{
    lock(subscription);
    const char *listing = subscription->job ? NULL : subscription->listing;
    unlock(subscription);
    return listing;
}
