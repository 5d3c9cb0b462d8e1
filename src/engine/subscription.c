#include "engine/subscription.h"

#include "engine/batcher.h"
#include "engine/pairer.h"
#include "engine/summary_sink.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum { RETIRED_MAX = 16 };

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
    struct ring_account *account;
    struct summary_sink summary;
    struct plan *plan;
    struct pairer *pairer; /* if the plan has spans */
    struct span_faults span_faults;
    uint64_t last_span_id;
    struct window *windows; /* one for each of the plan's limits */
    struct subscription_carriers carriers;
    bool keeps_echoes;
    struct batcher batcher;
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
    subscription->account = account;
    subscription->carriers = *carriers;
    subscription->summary.ring = subscription->ring;
    subscription->batcher = batcher_of(subscription->ring);
    return subscription;
}

void subscription_free(struct subscription *subscription)
{
    if (!subscription)
        return;
    pairer_free(subscription->pairer);
    summary_sink_close(&subscription->summary);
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

static bool admit(void *context, const struct rule *rule, uint64_t nsec)
{
    struct subscription *subscription = context;

    if (!subscription->windows || limits_admit(subscription, rule->clause, nsec))
        return true;
    ring_lose(subscription->ring, RING_LIMITED, nsec, 1);
    return false;
}

/* Where every event and span ends up that has passed its rule's filter and the limits. */
static void sink(void *context, const struct rule *rule, const struct pmev_event *event)
{
    struct subscription *subscription = context;

    if (!subscription->summary.table)
        ring_push(subscription->ring, rule, event);
    else if (rule->reader)
        summary_sink_add(&subscription->summary, rule->reader, event);
}

static struct pairer *new_pairer(struct subscription *subscription, const struct plan *plan)
{
    struct pairer_outlet outlet = {
        .context = subscription,
        .admit = admit,
        .sink = sink,
        .ring = subscription->ring,
        .faults = { &subscription->span_faults, &subscription->account->spans },
        .last_id = &subscription->last_span_id,
    };

    return pairer_new(plan, &outlet);
}

int subscription_set_plan(struct subscription *subscription, struct plan *plan)
{
    struct window *windows = NULL;
    struct pairer *pairer = NULL;

    if (plan && ((plan->limited && !(windows = calloc(plan->nlimits, sizeof(*windows)))) ||
                 (plan->pairing && !(pairer = new_pairer(subscription, plan))) ||
                 summary_sink_open(&subscription->summary, plan) < 0)) {
        pairer_free(pairer);
        free(windows);
        return -ENOMEM;
    }
    subscription_blind(subscription, 0);
    pairer_free(subscription->pairer);
    subscription->pairer = pairer;
    free(subscription->windows);
    subscription->windows = windows;
    if (plan)
        plan_hold(plan);
    retire_plan(subscription);
    subscription->plan = plan;
    if (plan) {
        const uint64_t *settings = plan->settings;
        ring_set_limit(subscription->ring, plan->summary ? SIZE_MAX : settings[SPEC_BUFFER],
                       settings[SPEC_OVERFLOW] == SPEC_DROP_NEW);
        subscription->batcher.records = settings[SPEC_BATCH];
        subscription->batcher.bytes = settings[SPEC_BATCH_BYTES];
        subscription->batcher.dense = settings[SPEC_DENSE] >= PMEV_DENSE_VERSION;
        subscription->keeps_echoes = settings[SPEC_SELF] || plan->given[SPEC_TREE];
    }
    return 0;
}

void subscription_charge(struct subscription *subscription, struct ring_share *share)
{
    ring_charge(subscription->ring, share);
}

void subscription_keep_recent(struct subscription *subscription, size_t bytes)
{
    ring_set_limit(subscription->ring, bytes, false);
}

void subscription_copy(struct subscription *subscription, const struct subscription *from)
{
    ring_copy(subscription->ring, from->ring);
    subscription->last_span_id = from->last_span_id;
}

void subscription_drop_all(struct subscription *subscription, enum ring_loss cause)
{
    while (ring_drop(subscription->ring, cause))
        continue;
    summary_sink_drop(&subscription->summary, cause);
    release_spent_plans(subscription);
}

static bool is_echo(const struct subscription *subscription, enum probe_echo echo, int32_t pid)
{
    const struct subscription_carriers *carriers = &subscription->carriers;

    return pid == carriers->agent || pid == carriers->pmcd ||
           (pid == carriers->reader && echo == PROBE_ECHOES_ALL);
}

void subscription_offer(struct subscription *subscription, const struct rule *rules,
                        const struct pmev_event *event)
{
    const struct rule *rule = rules;

    if (rule->probe->echo && !subscription->keeps_echoes &&
        is_echo(subscription, rule->probe->echo, event->pid))
        return;
    for (;; rule++) {
        bool accepted = !rule->filter || filter_accepts(rule->filter, event);

        if (accepted && !rule->half)
            break;
        if (accepted)
            pairer_offer(subscription->pairer, rule, event);
        if (rule->last)
            return;
    }
    if (admit(subscription, rule, event->nsec))
        sink(subscription, rule, event);
}

bool subscription_has_room(const struct subscription *subscription, size_t size)
{
    return subscription->summary.table ? ring_pending(subscription->ring) == 0
                                       : ring_has_room(subscription->ring, size);
}

uint64_t subscription_offer_copies(struct subscription *subscription,
                                   const struct pmev_event *event, uint64_t copies)
{
    const struct rule *rules = subscription->plan->rules;

    if (!subscription->summary.table || subscription->windows) {
        subscription_offer(subscription, rules, event);
        return 1;
    }
    /* Every rule has the same probe, and so reads it alike. */
    summary_add_copies(subscription->summary.table, rules->reader, event, copies);
    return copies;
}

void subscription_end(struct subscription *subscription, const struct rule *rule,
                      const struct pmev_event *event)
{
    subscription->summary.newest = event->nsec;
    summary_sink_send(&subscription->summary);
    ring_push(subscription->ring, rule, event);
}

void subscription_lose(struct subscription *subscription, enum ring_loss cause, uint64_t nsec,
                       uint64_t count)
{
    subscription_blind(subscription, nsec);
    ring_lose(subscription->ring, cause, nsec, count);
}

void subscription_blind(struct subscription *subscription, uint64_t nsec)
{
    if (subscription->pairer)
        pairer_break(subscription->pairer, nsec);
}

void subscription_advance(struct subscription *subscription, uint64_t nsec)
{
    if (subscription->pairer)
        pairer_advance(subscription->pairer, nsec);
}

void subscription_adopt(struct subscription *subscription, int tid)
{
    if (subscription->pairer)
        pairer_adopt(subscription->pairer, tid);
}

pmValueBlock *subscription_take(struct subscription *subscription)
{
    if (subscription->plan && !subscription->plan->objects)
        summary_sink_send(&subscription->summary);

    pmValueBlock *array = batcher_take(&subscription->batcher);
    release_spent_plans(subscription);
    return array;
}

int subscription_take_lanes(struct subscription *subscription, pmValueBlock **arrays, size_t lanes,
                            size_t gap_lane)
{
    int code = batcher_take_lanes(&subscription->batcher, arrays, lanes, gap_lane);

    release_spent_plans(subscription);
    return code;
}

struct subscription_counts subscription_counts(const struct subscription *subscription)
{
    return (struct subscription_counts){
        subscription->batcher.delivered, subscription->batcher.missed,
        ring_pending(subscription->ring),
        subscription->pairer ? pairer_open(subscription->pairer) : 0, subscription->span_faults
    };
}

const struct summary *subscription_summary(const struct subscription *subscription)
{
    return subscription->summary.table;
}

void subscription_pace(struct subscription *subscription, uint64_t wall)
{
    subscription->summary.now = wall;
}

uint64_t subscription_horizon(const struct subscription *subscription)
{
    return subscription->plan ? summary_sink_horizon(&subscription->summary) : UINT64_MAX;
}
