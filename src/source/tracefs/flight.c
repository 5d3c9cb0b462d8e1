#include "source/tracefs/flight.h"

#include "base/clock.h"
#include "source/capture/fence.h"
#include "source/capture/record.h"
#include "source/tracefs/pages.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    EVENTS_PER_TURN = 8192,
    MOST_GAPS = 1024,
    RING_GROWTH = 8, /* bounds what a ring needs for each byte that the kernel did */
};

/* A loss that the kernel's pages do not show. */
struct gap {
    uint64_t noticed, count;
};

struct flight {
    struct pages *pages;
    uint64_t started;
    struct gap gaps[MOST_GAPS];
    size_t ngaps;
};

struct replay {
    struct capture *capture;
    const struct order *order;
    struct router *router;
    struct roster *roster;
    uint64_t after, until, complete_since; /* on the trace clock */
    const struct gap *gap, *gaps_end;      /* still to be marked */
    unsigned count;
};

static int check_plan(const struct plan *plan, struct why *why)
{
    if (plan->stacks || (plan->uses & (FILTER_USES_UID | FILTER_USES_CGROUP)))
        return why_set(why, -ENOTSUP, "a flight recorder keeps no stack, UID or CGROUP");
    if (plan->summary || plan->pairing)
        return why_set(why, -ENOTSUP,
                       "a flight recorder gives only events; make spans and statistics from its "
                       "archive, with pmktrace watch -a");
    return 0;
}

int flight_start(struct demand *demand, struct why *why)
{
    const int *cpus;
    int code = check_plan(demand->plan, why);

    if (code < 0)
        return code;
    if (demand->plan->nrules == 0)
        return why_set(why, -EINVAL, "no event can match this flight recorder's filters");
    struct instance *instance = demand->taps[0]->instance;
    struct merge_source source = instance_source(instance);
    size_t count = instance_cpus(instance, &cpus);
    struct flight *flight = demand->flight = calloc(1, sizeof(*flight));
    if (!flight || !(flight->pages = pages_new(&source, cpus, count,
                                               pool_buffer_kib(demand) * 1024 + source.page_size)))
        return why_no_memory(why);
    flight->started = clock_now(CLOCK_BOOTTIME);
    return 0;
}

void flight_free(struct flight *flight)
{
    if (flight)
        pages_free(flight->pages);
    free(flight);
}

static void note_gap(struct flight *flight, uint64_t count)
{
    if (flight->ngaps == MOST_GAPS) {
        flight->gaps[1].count += flight->gaps[0].count;
        memmove(flight->gaps, flight->gaps + 1, --flight->ngaps * sizeof(struct gap));
    }
    flight->gaps[flight->ngaps++] = (struct gap){ clock_now(CLOCK_BOOTTIME), count };
}

void flight_note_misses(const struct demand *demand, const struct probe *probe, uint64_t count)
{
    for (size_t i = 0; demand->flight && i < demand->plan->nrules; i++) {
        if (demand->plan->rules[i].probe == probe) {
            note_gap(demand->flight, count);
            return;
        }
    }
}

void flight_note_outage(const struct demand *demand, const struct tap *tap)
{
    if (demand->flight && demand->taps[0] == tap)
        note_gap(demand->flight, 1);
}

static void mark_gap(struct replay *replay, uint64_t nsec, uint64_t count)
{
    router_lose(replay->router, capture_wall(replay->capture, nsec), count);
    if (nsec > replay->complete_since)
        replay->complete_since = nsec;
}

static void mark_noted_gaps(struct replay *replay, uint64_t until)
{
    for (; replay->gap < replay->gaps_end && replay->gap->noticed <= until; replay->gap++)
        if (replay->gap->noticed > replay->after)
            mark_gap(replay, replay->gap->noticed, replay->gap->count);
}

static bool deliver(void *context, const struct merge_record *record)
{
    struct replay *replay = context;
    struct record_head head = record_head(record->data, record->size);

    if (++replay->count % EVENTS_PER_TURN == 0) {
        capture_yield(replay->capture);
        if (replay->order->abandoned) /* and its feed may have gone */
            return false;
    }
    struct pmev_event event = { .nsec = capture_wall(replay->capture, record->nsec),
                                .cpu = record->cpu,
                                .tid = head.tid,
                                .size = record->size,
                                .data = record->data };
    mark_noted_gaps(replay, record->nsec);
    if (record->missed)
        mark_gap(replay, record->nsec, record->missed);
    roster_describe(replay->roster, record->nsec, &event);
    router_deliver(replay->router, head.probe, &event);
    return true;
}

/* The first pull saves the oldest events from being overwritten during the fence, and the
 * second gets those that were still being written. */
static int pull(struct capture *capture, struct pages *pages, uint64_t until)
{
    capture_unlock(capture);
    int code = pages_pull(pages, until);
    pages_trim(pages);
    fence_wait();
    if (code == 0)
        code = pages_pull(pages, until);
    capture_lock(capture);
    capture_catch_up(capture); /* for the task table */
    return code;
}

static int take_roster(struct replay *replay)
{
    if (!(replay->roster = capture_roster(replay->capture)))
        return -ENOMEM;
    capture_unlock(replay->capture);
    roster_sort(replay->roster);
    capture_lock(replay->capture);
    return 0;
}

static int connect_feed(struct replay *replay, struct feed *feed, struct plan *plan)
{
    if (!(replay->router = router_new()))
        return -ENOMEM;
    for (const struct rule *rule = plan->rules; rule; rule = plan_next_probe(plan, rule))
        if (router_add(replay->router, feed->pipeline, rule) < 0)
            return -ENOMEM;
    feed_switch(feed, NULL);
    if (pipeline_set_plan(feed->pipeline, plan) < 0)
        return -ENOMEM;
    pipeline_keep_recent(feed->pipeline,
                         feed->backlog ?: RING_GROWTH * plan->settings[SPEC_BUFFER] + (1 << 20));
    feed->read_at = clock_now(CLOCK_MONOTONIC);
    feed->snapshot_idle = plan->settings[SPEC_IDLE];
    return 0;
}

static int replay_into(struct replay *replay, const struct flight *flight, struct feed *feed,
                       struct plan *plan)
{
    uint64_t keep = plan->settings[SPEC_KEEP];
    int code = connect_feed(replay, feed, plan);

    if (code < 0)
        return code;
    /* Only a first snapshot is cut short: later ones carry on from it, with no hole. */
    replay->after = MAX(flight->started, feed->snapshot_until);
    if (keep && keep < replay->until && !feed->snapshot_until)
        replay->after = MAX(replay->after, replay->until - keep);
    replay->complete_since = MAX(replay->after, roster_since(replay->roster));
    if (feed->snapshot_until && feed->snapshot_until < flight->started) /* it was redefined */
        mark_gap(replay, flight->started, 1);
    replay->gap = flight->gaps;
    replay->gaps_end = flight->gaps + flight->ngaps;
    code = pages_replay(flight->pages, replay->after, replay->until, deliver, replay);
    if (code == 0 && !replay->order->abandoned) {
        mark_noted_gaps(replay, replay->until);
        feed->snapshot_until = replay->until;
        feed->complete_since = capture_wall(replay->capture, replay->complete_since);
        feed->complete_until = capture_wall(replay->capture, replay->until);
    }
    return code;
}

int flight_read(struct capture *capture, struct order *order)
{
    const struct flight *flight = order->demand->flight;
    struct replay replay = { capture, order, .until = clock_now(CLOCK_BOOTTIME) };
    int code = check_plan(order->plan, &order->why);

    if (code < 0)
        return code;
    if (order->plan->settings[SPEC_TREE] != order->demand->plan->settings[SPEC_TREE])
        return why_set(&order->why, -ENOTSUP,
                       "a flight recorder's tree is set where it is defined");
    code = pull(capture, flight->pages, replay.until);
    if (code == 0)
        code = take_roster(&replay);
    if (code == 0 && !order->abandoned)
        code = replay_into(&replay, flight, order->feed, order->plan);
    router_free(replay.router);
    roster_free(replay.roster);
    return code < 0 ? why_no_memory(&order->why) : 0;
}
