#include "engine/subscription.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum {
    RETIRED_MAX = 16,
    RECORD_ROOM = 1024 * 1024, /* for one record that is larger than a whole batch */
    EMPTY_ROOM = 64,
};

struct window {
    uint64_t start, events;
};

/* A plan that some held events still need. */
struct retired {
    struct plan *plan;
    uint64_t until; /* this many events have left the ring */
};

struct subscription {
    struct ring *ring;
    struct plan *plan;
    struct window *windows; /* one for each of the plan's limits */
    struct subscription_carriers carriers;
    bool keeps_echoes;
    uint64_t batch, batch_bytes;
    uint64_t delivered, missed;
    struct retired retired[RETIRED_MAX];
    size_t nretired;
};

struct subscription *subscription_new(struct ring_account *account,
                                      const struct subscription_carriers *carriers)
{
    struct subscription *subscription = calloc(1, sizeof(*subscription));

    if (!subscription || !(subscription->ring = ring_new(account))) {
        subscription_free(subscription);
        return NULL;
    }
    subscription->carriers = *carriers;
    subscription->batch = 1;
    subscription->batch_bytes = EMPTY_ROOM;
    return subscription;
}

void subscription_free(struct subscription *subscription)
{
    if (!subscription)
        return;
    ring_free(subscription->ring);
    plan_release(subscription->plan);
    for (size_t i = 0; i < subscription->nretired; i++)
        plan_release(subscription->retired[i].plan);
    free(subscription->windows);
    free(subscription);
}

static void release_spent_plans(struct subscription *subscription)
{
    struct retired *retired = subscription->retired;

    while (subscription->nretired && retired->until <= ring_removed(subscription->ring)) {
        plan_release(retired->plan);
        memmove(retired, retired + 1, --subscription->nretired * sizeof(*retired));
    }
}

static void retire_plan(struct subscription *subscription)
{
    uint64_t stored = ring_stored(subscription->ring);
    size_t count = subscription->nretired;

    if (count && subscription->retired[count - 1].until == stored) {
        plan_release(subscription->plan); /* nothing matched it */
        return;
    }
    release_spent_plans(subscription);
    while (subscription->nretired == RETIRED_MAX) {
        ring_drop(subscription->ring, RING_OVERWRITTEN);
        release_spent_plans(subscription);
    }
    subscription->retired[subscription->nretired++] =
        (struct retired){ subscription->plan, stored };
    release_spent_plans(subscription);
}

int subscription_set_plan(struct subscription *subscription, struct plan *plan)
{
    struct window *windows = NULL;

    if (plan && plan->limited && !(windows = calloc(plan->nlimits, sizeof(*windows))))
        return -ENOMEM;
    free(subscription->windows);
    subscription->windows = windows;
    if (plan)
        plan_hold(plan);
    retire_plan(subscription);
    subscription->plan = plan;
    if (plan) {
        const uint64_t *settings = plan->settings;
        ring_set_limit(subscription->ring, settings[SPEC_BUFFER],
                       settings[SPEC_OVERFLOW] == SPEC_DROP_NEW);
        subscription->batch = settings[SPEC_BATCH];
        subscription->batch_bytes = settings[SPEC_BATCH_BYTES];
        subscription->keeps_echoes = settings[SPEC_SELF] || plan->given[SPEC_TREE];
    }
    return 0;
}

void subscription_keep_recent(struct subscription *subscription, size_t bytes)
{
    ring_set_limit(subscription->ring, bytes, false);
}

void subscription_copy(struct subscription *subscription, const struct subscription *from)
{
    ring_copy(subscription->ring, from->ring);
}

void subscription_drop_all(struct subscription *subscription, enum ring_loss cause)
{
    while (ring_drop(subscription->ring, cause))
        continue;
    release_spent_plans(subscription);
}

static bool is_echo(const struct subscription *subscription, enum probe_echo echo, int32_t pid)
{
    const struct subscription_carriers *carriers = &subscription->carriers;

    return pid == carriers->agent || pid == carriers->pmcd ||
           (pid == carriers->reader && echo == PROBE_ECHOES_ALL);
}

static bool window_admits(struct window *window, const struct plan_limit *limit, uint64_t nsec)
{
    if (limit->events == 0)
        return true;
    /* Unsigned, so that a step back of the clock opens a window too. */
    if (window->events == 0 || nsec - window->start >= limit->nsec)
        *window = (struct window){ .start = nsec };
    return window->events++ < limit->events;
}

static bool limits_admit(struct subscription *subscription, uint32_t clause, uint64_t nsec)
{
    const struct plan *plan = subscription->plan;
    bool admitted = window_admits(&subscription->windows[clause], &plan->limits[clause], nsec);

    for (size_t i = plan->nclauses; i < plan->nlimits && admitted; i++)
        admitted = window_admits(&subscription->windows[i], &plan->limits[i], nsec);
    return admitted;
}

void subscription_offer(struct subscription *subscription, const struct rule *rules,
                        const struct pmev_event *event)
{
    const struct rule *rule = rules;

    for (; rule->filter && !filter_accepts(rule->filter, event); rule++)
        if (rule->last)
            return;
    if (rule->probe->echo && !subscription->keeps_echoes &&
        is_echo(subscription, rule->probe->echo, event->pid))
        return;
    if (subscription->windows && !limits_admit(subscription, rule->clause, event->nsec))
        ring_lose(subscription->ring, RING_LIMITED, event->nsec, 1);
    else
        ring_push(subscription->ring, rule->layout, event);
}

void subscription_lose(struct subscription *subscription, enum ring_loss cause, uint64_t nsec,
                       uint64_t count)
{
    ring_lose(subscription->ring, cause, nsec, count);
}

/* Returns the number of records packed. */
static uint64_t pack(struct subscription *subscription, struct pmev_packer *packer, uint64_t most)
{
    struct ring_item item;
    uint64_t records = 0;

    while (records < most && ring_peek(subscription->ring, &item)) {
        int code = item.tag ? pmev_layout_pack(item.tag, &item.event, PM_EVENT_FLAG_POINT, packer)
                            : pmev_packer_missed(packer, item.event.nsec, item.missed);
        if (code == PM_ERR_TOOBIG)
            break;
        if (code < 0) {
            ring_drop(subscription->ring, RING_MALFORMED);
            continue;
        }
        if (item.tag)
            subscription->delivered++;
        else
            subscription->missed += (uint64_t)item.missed;
        ring_pop(subscription->ring);
        records++;
    }
    return records;
}

pmValueBlock *subscription_take(struct subscription *subscription)
{
    struct pmev_packer packer;
    bool waiting = ring_pending(subscription->ring) > 0;
    size_t bytes = waiting ? subscription->batch_bytes : EMPTY_ROOM;
    size_t room = waiting && bytes < RECORD_ROOM ? RECORD_ROOM : bytes;
    void *buffer = malloc(room);

    if (!buffer)
        return NULL;
    pmev_packer_init(&packer, buffer, bytes);
    if (waiting && pack(subscription, &packer, subscription->batch) == 0) {
        pmev_packer_init(&packer, buffer, room);
        while (pack(subscription, &packer, 1) == 0 && ring_drop(subscription->ring, RING_MALFORMED))
            continue;
    }
    release_spent_plans(subscription);
    return pmev_packer_finish(&packer);
}

struct subscription_counts subscription_counts(const struct subscription *subscription)
{
    return (struct subscription_counts){ subscription->delivered, subscription->missed,
                                         ring_pending(subscription->ring) };
}
