/* tracer.c - the tracer's thread, and its feeds. */
#include "service/tracer_parts.h"

#include "base/clock.h"
#include "base/procfs.h"
#include "source/objects/scans.h"
#include "source/tracefs/mount.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>
#include <utlist.h>

/* A client that leaves is often followed at once by another, which tidying would hold up. */
#define TIDY_DELAY_NSEC (250 * CLOCK_MSEC)

void tracer_lock(struct tracer *tracer)
{
    capture_lock(tracer->capture);
}

void tracer_unlock(struct tracer *tracer)
{
    capture_unlock(tracer->capture);
}

void tracer_wait(struct tracer *tracer, pthread_cond_t *condition, uint64_t deadline)
{
    capture_wait(tracer->capture, condition, deadline);
}

/* Returns when the next feed is due. */
static uint64_t sleep_unread_feeds(struct tracer *tracer, uint64_t now)
{
    uint64_t next = NEVER;
    struct feed *feed;

    DL_FOREACH (tracer->feeds, feed) {
        if (feed_deadline(feed) <= now) {
            feed_sleep(feed, capture_horizon(tracer->capture));
            tracer->untidy = true;
        } else if (feed_deadline(feed) < next) {
            next = feed_deadline(feed);
        }
    }
    return next;
}

static void take_turn(struct tracer *tracer)
{
    uint64_t now = clock_now(CLOCK_MONOTONIC);
    uint64_t next_sleeper = sleep_unread_feeds(tracer, now);
    struct why ignored;

    if (tracer->untidy) {
        tracer->untidy = false;
        tracer->tidy_at = MIN(tracer->tidy_at, now + TIDY_DELAY_NSEC);
        scans_collect(tracer->scans);
        if (upkeep_drop_unused(tracer))
            upkeep_reconcile(tracer, &ignored);
    } else if (tracer->misses_at <= now) {
        upkeep_count_misses(tracer);
    } else if (tracer->audit_at <= now) {
        upkeep_audit(tracer);
    } else if (!pool_is_settled(tracer->pool) && (!tracer->orders || tracer->settle_at <= now)) {
        upkeep_settle(tracer);
    } else if (tracer->orders) {
        orders_take_turn(tracer);
    } else if (tracer->tidy_at <= now) {
        upkeep_tidy(tracer);
    } else {
        tracer->wakes_at =
            MIN(MIN(next_sleeper, tracer->audit_at), MIN(tracer->tidy_at, tracer->misses_at));
        capture_wait(tracer->capture, &tracer->work, tracer->wakes_at);
    }
}

static void *run(void *context)
{
    struct tracer *tracer = context;

    tracer_lock(tracer);
    while (!tracer->stopping)
        take_turn(tracer);
    tracer_unlock(tracer);
    return NULL;
}

static int assemble(struct tracer *tracer, const struct catalog_namer *namer, struct why *why)
{
    if (!(tracer->addresses = addresses_new()))
        return why_no_memory(why);
    int code = catalog_new(namer, tracer->addresses, &tracer->catalog, why);
    if (code < 0)
        return code;
    struct probe_source source = catalog_source(tracer->catalog, 0, NULL);
    if ((code = lifecycle_new(&source, &tracer->lifecycle, why)) < 0 ||
        (code = capture_new(&tracer->capture, why)) < 0 ||
        (code = scans_new(tracer->capture, namer->common, &tracer->scans, why)) < 0 ||
        (code = pool_new(tracer->capture, tracer->lifecycle, &tracer->pool, why)) < 0)
        return code;
    tracer->started = pthread_create(&tracer->thread, NULL, run, tracer) == 0;
    return tracer->started ? 0 : why_set(why, -EAGAIN, "cannot start a thread");
}

int tracer_new(const struct catalog_namer *namer, size_t memory, struct tracer **out,
               struct why *why)
{
    struct tracer *tracer = calloc(1, sizeof(*tracer));

    if (!tracer)
        return why_no_memory(why);
    pthread_cond_init(&tracer->work, NULL);
    pthread_cond_init(&tracer->done, NULL);
    tracer->pids_are_ours = mount_in_root_pid_namespace();
    tracer->pmcd = procfs_find_ancestor("pmcd");
    tracer->account.budget = memory;
    tracer->tidy_at = tracer->misses_at = tracer->misses_counted_to = NEVER;
    mount_sweep();
    int code = assemble(tracer, namer, why);
    if (code < 0) {
        tracer_free(tracer);
        return code;
    }
    *out = tracer;
    return 0;
}

void tracer_free(struct tracer *tracer)
{
    if (!tracer)
        return;
    if (tracer->started) {
        tracer_lock(tracer);
        tracer->stopping = true;
        pthread_cond_signal(&tracer->work);
        tracer_unlock(tracer);
        pthread_join(tracer->thread, NULL);
    }
    orders_clear(tracer);
    scans_free(tracer->scans);
    upkeep_drop_unused(tracer);
    pool_free(tracer->pool);
    capture_free(tracer->capture);
    lifecycle_free(tracer->lifecycle);
    catalog_free(tracer->catalog);
    addresses_free(tracer->addresses);
    free(tracer);
}

struct feed *tracer_open(struct tracer *tracer, int reader)
{
    struct pipeline_carriers carriers = { 0 };
    struct feed *feed = calloc(1, sizeof(*feed));

    if (tracer->pids_are_ours)
        carriers = (struct pipeline_carriers){ getpid(), tracer->pmcd, reader };
    if (!feed || !(feed->pipeline = pipeline_new(&tracer->account, &carriers))) {
        free(feed);
        return NULL;
    }
    DL_APPEND(tracer->feeds, feed);
    return feed;
}

void tracer_close(struct tracer *tracer, struct feed *feed)
{
    if (!feed)
        return;
    feed_switch(feed, NULL);
    pipeline_free(feed->pipeline);
    DL_DELETE(tracer->feeds, feed);
    free(feed);
    upkeep_note_untidy(tracer);
}

void tracer_stop(struct tracer *tracer, struct feed *feed)
{
    if (!feed->demand)
        return;
    feed_switch(feed, NULL);
    pipeline_lose(feed->pipeline, RING_OVERRUN, capture_horizon(tracer->capture), 1);
    upkeep_note_untidy(tracer);
}

int tracer_switch(struct tracer *tracer, struct feed *feed, struct demand *demand, bool late)
{
    late |= feed->demand && feed->demand->broken;
    int code = feed_switch(feed, demand);

    feed->read_at = clock_now(CLOCK_MONOTONIC);
    if (code >= 0 && late)
        pipeline_lose(feed->pipeline, RING_OVERRUN, capture_horizon(tracer->capture), 1);
    return code;
}

int tracer_follow(struct tracer *tracer, struct feed *feed, const struct feed *leader)
{
    bool replaces = feed->demand != NULL;
    int code = tracer_switch(tracer, feed, leader->demand, false);

    if (replaces || feed_deadline(feed) < tracer->wakes_at)
        upkeep_note_untidy(tracer);
    return code;
}

static struct pipeline *begin_take(struct tracer *tracer, struct feed *feed)
{
    pipeline_advance(feed->pipeline, tracer_horizon(tracer));
    pipeline_pace(feed->pipeline, capture_horizon(tracer->capture));
    feed->read_at = clock_now(CLOCK_MONOTONIC);
    return feed->pipeline;
}

pmValueBlock *tracer_take(struct tracer *tracer, struct feed *feed)
{
    return pipeline_take(begin_take(tracer, feed));
}

int tracer_take_lanes(struct tracer *tracer, struct feed *feed, pmValueBlock **arrays, size_t lanes,
                      size_t gap_lane)
{
    return pipeline_take_lanes(begin_take(tracer, feed), arrays, lanes, gap_lane);
}

uint64_t tracer_horizon(struct tracer *tracer)
{
    capture_drain(tracer->capture);
    return MIN(capture_horizon(tracer->capture), tracer->misses_counted_to);
}

struct tracer_counts tracer_counts(const struct tracer *tracer)
{
    return (struct tracer_counts){ capture_counts(tracer->capture), pool_counts(tracer->pool),
                                   tracer->account, tracer->probe_misses };
}
