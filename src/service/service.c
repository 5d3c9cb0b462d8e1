/* service.c - the service's own thread, which stops what is idle or closed, starts again what is
 * persistent, and lets the sources tend and tidy themselves. */
#include "base/procfs.h"
#include "service/parts.h"
#include "source/tasks/namespaces.h"

#include <errno.h>
#include <malloc.h>
#include <stdlib.h>
#include <sys/param.h>
#include <utlist.h>

/* A client that leaves is often followed at once by another, which tidying would hold up. */
#define TIDY_DELAY_NSEC (250 * CLOCK_MSEC)
#define SOON_NSEC (10 * CLOCK_MSEC)
#define REVIEW_PERIOD_NSEC CLOCK_SEC

void service_note_change(struct service *service)
{
    service->has_changed = true;
    pthread_cond_signal(&service->changed);
}

static bool has_idled(const struct subscription *subscription, uint64_t now)
{
    return subscription->idle && !subscription->job &&
           subscription->read_at + subscription->idle <= now;
}

/* Lets go of the lock meanwhile.  Returns false if a job is busy with the subscription. */
static bool stop(struct service *service, struct subscription *subscription)
{
    if (pthread_mutex_trylock(&subscription->switching) != 0)
        return false;
    enum ring_loss cause = subscription->wants_stop ? RING_OVERRUN : RING_IDLE;
    bool marks_gap = subscription->holders > 0; /* or nobody will read it */
    subscription->wants_stop = true;            /* so that it is seen as stopped from now on */
    pthread_mutex_unlock(&service->lock);
    if (marks_gap)
        transition_to_stopped(subscription, cause);
    else
        transition_to_closed(subscription);
    pthread_mutex_lock(&service->lock);
    subscription->wants_stop = false;
    pthread_mutex_unlock(&subscription->switching);
    return true;
}

/* Lets go of the lock meanwhile. */
static void discard(struct service *service, struct subscription *subscription)
{
    DL_DELETE(service->subscriptions, subscription);
    pthread_mutex_unlock(&service->lock);
    job_free(subscription->last);
    pipeline_free(subscription->pipeline);
    free(subscription->listing);
    free(subscription);
    pthread_mutex_lock(&service->lock);
}

/* Does what is due for one subscription, and returns when it next needs a look. */
static uint64_t review(struct service *service, struct subscription *subscription, uint64_t now)
{
    if ((subscription->wants_stop || has_idled(subscription, now)) && !stop(service, subscription))
        return now + SOON_NSEC;
    echoes_review(subscription, now);
    struct job *last = subscription->last;
    if (subscription->holders && last && !last->request.once &&
        subscription_is_due(subscription, now)) {
        subscription->last = NULL;
        last->request.retries = true;
        subscription_queue(subscription, last);
    }
    return subscription->idle && !subscription->job ? subscription->read_at + subscription->idle
                                                    : NEVER;
}

/* Only this thread takes anything out of the lists, so it can let go of the lock as it walks. */
static uint64_t review_all(struct service *service)
{
    uint64_t now = clock_now(CLOCK_MONOTONIC), next = now + REVIEW_PERIOD_NSEC;
    struct served_plan *unused = NULL;

    for (struct subscription *each = service->subscriptions, *after; each; each = after) {
        uint64_t due = review(service, each, now);
        next = MIN(next, due);
        after = each->next;
        if (!each->holders && !each->jobs && !each->wants_stop && !each->served)
            discard(service, each);
    }
    for (struct served_plan **link = &service->plans, *served; (served = *link);) {
        served_plan_stop_aside(service, served);
        if (served->users) {
            link = &served->next;
            continue;
        }
        *link = served->next;
        LL_PREPEND(unused, served);
    }
    pthread_mutex_unlock(&service->lock);
    for (struct served_plan *served; (served = unused); served_plan_free(served))
        unused = served->next;
    for (struct source **source = service->sources; *source; source++) {
        uint64_t due = (*source)->ops->tend ? (*source)->ops->tend(*source) : NEVER;
        next = MIN(next, due);
    }
    pthread_mutex_lock(&service->lock);
    return next;
}

/* Does a little, and returns when to do more. */
static uint64_t tidy(struct service *service, uint64_t now)
{
    bool more = false;

    if (service->jobs && now - service->last_job_at < CLOCK_SEC)
        return now + SOON_NSEC;
    pthread_mutex_unlock(&service->lock);
    for (struct source **source = service->sources; *source && !more; source++)
        more = (*source)->ops->tidy && (*source)->ops->tidy(*source);
    if (!more) {
        while ((more = catalog_collect_one(service->host.catalog)) &&
               clock_now(CLOCK_MONOTONIC) < now + SOON_NSEC)
            continue;
    }
    if (!more)
        malloc_trim(0);
    pthread_mutex_lock(&service->lock);
    return more ? now : NEVER;
}

static void *run(void *context)
{
    struct service *service = context;
    uint64_t tidy_at = clock_now(CLOCK_MONOTONIC) + TIDY_DELAY_NSEC; /* after the first starts */

    pthread_mutex_lock(&service->lock);
    while (!service->stopping || service->subscriptions || service->plans || service->workers) {
        if (service->has_changed)
            tidy_at = MIN(tidy_at, clock_now(CLOCK_MONOTONIC) + TIDY_DELAY_NSEC);
        service->has_changed = false;
        uint64_t next = review_all(service), now = clock_now(CLOCK_MONOTONIC);
        if (tidy_at <= now && !service->stopping)
            tidy_at = tidy(service, now);
        if (service->stopping)
            next = now + CLOCK_MSEC;
        if (!service->has_changed)
            thread_wait(&service->changed, &service->lock, MIN(next, tidy_at));
    }
    pthread_mutex_unlock(&service->lock);
    return NULL;
}

static int add_source(struct service *service, const struct source_ops *ops, struct source **out,
                      struct why *why)
{
    struct source *source = *out = calloc(1, ops->size);

    if (!source)
        return why_no_memory(why);
    source->ops = ops;
    source->host = &service->host;
    source->horizon = NEVER;
    return ops->init ? ops->init(source, why) : 0;
}

int service_follow_tasks(struct service *service, struct why *why)
{
    int code = 0;

    for (struct source **each = service->sources; *each && code >= 0; each++)
        if ((*each)->ops->follow_tasks)
            code = (*each)->ops->follow_tasks(*each, why);
    if (code >= 0)
        service->follows_tasks = true;
    return code;
}

/* If this fails, the job tries again and gives the reason. */
static void *follow_tasks_ahead(void *service)
{
    service_follow_tasks(service, &(struct why){ 0 });
    return NULL;
}

void service_follow_tasks_soon(struct service *service)
{
    pthread_mutex_lock(&service->lock);
    if (!service->follows_tasks && !service->has_forerunner)
        service->has_forerunner = thread_start(&service->forerunner, follow_tasks_ahead, service);
    pthread_mutex_unlock(&service->lock);
}

static int assemble(struct service *service, const struct service_config *config, struct why *why)
{
    int code = catalog_new(&config->namer, &service->host.catalog, why);

    if (code >= 0)
        code = capture_new(&service->account, &service->host.capture, why);
    for (size_t i = 0; config->sources[i] && i < SERVICE_SOURCES_MAX && code >= 0; i++)
        code = add_source(service, config->sources[i], &service->sources[i], why);
    if (code >= 0 && !config->lazy)
        code = service_follow_tasks(service, why);
    if (code < 0)
        return code;
    pthread_mutex_lock(&service->lock);
    service->started = thread_start(&service->thread, run, service);
    bool ready = service->started && job_add_worker(service);
    pthread_mutex_unlock(&service->lock);
    return ready ? 0 : why_set(why, -EAGAIN, "cannot start a thread");
}

int service_new(const struct service_config *config, struct service **out, struct why *why)
{
    struct service *service = calloc(1, sizeof(*service));

    if (!service)
        return why_no_memory(why);
    namespaces_prepare();
    service->pmcd = procfs_find_ancestor("pmcd");
    service->account.budget = config->memory;
    service->host.account = &service->account;
    service->host.kprobes = kprobe_counts_new(&service->host.counts.probe_misses);
    int code = service->host.kprobes ? assemble(service, config, why) : why_no_memory(why);
    if (code < 0) {
        service_free(service);
        return code;
    }
    *out = service;
    return 0;
}

void service_free(struct service *service)
{
    if (!service)
        return;
    if (service->started) {
        pthread_mutex_lock(&service->lock);
        service->stopping = true;
        pthread_cond_broadcast(&service->queued);
        service_note_change(service);
        pthread_mutex_unlock(&service->lock);
        pthread_join(service->thread, NULL);
    }
    if (service->has_forerunner)
        pthread_join(service->forerunner, NULL);
    for (struct source **source = service->sources; *source; source++) {
        if ((*source)->ops->clear)
            (*source)->ops->clear(*source);
        free(*source);
    }
    capture_free(service->host.capture);
    catalog_free(service->host.catalog);
    kprobe_counts_free(service->host.kprobes);
    free(service);
}

void service_refresh(struct service *service)
{
    capture_refresh(service->host.capture);
}

uint64_t service_horizon(struct service *service)
{
    uint64_t horizon = capture_horizon(service->host.capture);

    for (struct source **source = service->sources; *source; source++) {
        uint64_t its = (*source)->horizon;
        horizon = MIN(horizon, its);
    }
    return horizon;
}

struct service_counts service_counts(struct service *service)
{
    return (struct service_counts){ capture_counts(service->host.capture), &service->host.counts,
                                    &service->account };
}
