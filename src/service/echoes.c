/* echoes.c - tells a pipeline which processes its reader's output passes through. */
#include "service/parts.h"
#include "source/tasks/downstream.h"
#include "source/tasks/namespaces.h"

#include <sys/param.h>
#include <utlist.h>

/* A pipeline's processes may come and go, so the search is repeated while events flow. */
enum { EVENTS_BETWEEN = 1000, REST_FOR_EACH_SEARCH = 200 };

static void search(struct subscription *subscription)
{
    struct service *service = subscription->service;
    uint64_t start = clock_now(CLOCK_MONOTONIC);
    struct relay relays[RELAYS_MAX];
    size_t count = downstream_find(subscription->options.reader, relays);
    uint64_t rest = REST_FOR_EACH_SEARCH * (clock_now(CLOCK_MONOTONIC) - start), searching = 1;
    const struct subscription *each;

    for (size_t i = 0; i < count; i++)
        relays[i].pid = pid_to_host(relays[i].pid);
    capture_lock(service->host.capture);
    pipeline_set_relays(subscription->pipeline, relays, count);
    capture_unlock(service->host.capture);
    pthread_mutex_lock(&service->lock);
    DL_FOREACH (service->subscriptions, each)
        searching += each != subscription && each->search_at;
    subscription->search_at = start + MAX(CLOCK_SEC / 2, rest * searching);
    pthread_mutex_unlock(&service->lock);
}

void echoes_prepare(struct subscription *subscription, const struct plan *plan)
{
    if (subscription->options.reader && pipeline_would_echo(plan))
        search(subscription);
}

void echoes_review(struct subscription *subscription, uint64_t now)
{
    pthread_mutex_t *lock = &subscription->service->lock;

    if (!subscription->search_at || now < subscription->search_at)
        return;
    subscription->search_at = now + CLOCK_SEC / 2;
    pthread_mutex_unlock(lock);
    struct pipeline_counts counts = subscription_counts(subscription);
    if (counts.delivered + counts.held >= subscription->searched_after + EVENTS_BETWEEN) {
        subscription->searched_after = counts.delivered + counts.held;
        search(subscription);
    }
    pthread_mutex_lock(lock);
}
