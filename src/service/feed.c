#include "service/feed.h"

#include "base/clock.h"
#include "base/procfs.h"
#include "engine/spans/span.h"

#include <sys/param.h>

#define RETRY_LEAST_NSEC (CLOCK_SEC / 2)
#define RETRY_MOST_NSEC (16 * CLOCK_SEC)

/* Removes the routes before end, or all if that is NULL. */
static void unroute(struct feed *feed, const struct demand *demand, const struct rule *end)
{
    const struct plan *plan = demand->plan;

    for (const struct rule *rule = plan->rules; rule != end; rule = plan_next_probe(plan, rule))
        router_remove(demand->taps[rule - plan->rules]->router, feed->pipeline, rule);
}

static void adopt(void *pipeline, int tid)
{
    pipeline_adopt(pipeline, tid);
}

static int route(struct feed *feed, const struct demand *demand)
{
    struct plan *plan = demand->plan;
    const struct rule *rule = plan->rules;
    int code = 0;

    while (rule &&
           (code = router_add(demand->taps[rule - plan->rules]->router, feed->pipeline, rule)) == 0)
        rule = plan_next_probe(plan, rule);
    if (code == 0)
        code = pipeline_set_plan(feed->pipeline, plan);
    if (code < 0)
        unroute(feed, demand, rule);
    else if (plan->pairing && plan->pairing->follows_tree)
        procfs_walk_tree(demand->tree, adopt, feed->pipeline);
    return code;
}

int feed_switch(struct feed *feed, struct demand *demand)
{
    int code = demand && !demand->scan
                   ? route(feed, demand)
                   : pipeline_set_plan(feed->pipeline, demand ? demand->plan : NULL);

    if (code < 0)
        return code;
    if (demand)
        demand->users++;
    if (feed->demand) {
        if (!feed->demand->scan)
            unroute(feed, feed->demand, NULL);
        feed->demand->users--;
    }
    feed->demand = demand;
    feed->switches++;
    feed->snapshot_idle = feed->retry_at = feed->retry_delay = 0;
    if (demand && feed->snapshot_until) { /* nobody counted what has happened since */
        pipeline_lose(feed->pipeline, RING_OVERRUN, feed->complete_until, 1);
        feed->snapshot_until = feed->complete_since = feed->complete_until = 0;
    }
    if (feed->backlog)
        pipeline_keep_recent(feed->pipeline, feed->backlog);
    return 0;
}

void feed_sleep(struct feed *feed, uint64_t wall)
{
    feed_switch(feed, NULL);
    pipeline_drop_all(feed->pipeline, RING_IDLE);
    /* Nobody will count what happens from now on, but there has to be a gap. */
    pipeline_lose(feed->pipeline, RING_IDLE, wall, 1);
}

uint64_t feed_deadline(const struct feed *feed)
{
    uint64_t idle = feed->demand ? feed->demand->plan->settings[SPEC_IDLE] : feed->snapshot_idle;

    return idle && !feed->backlog ? feed->read_at + idle : UINT64_MAX;
}

bool feed_lacks_a_probe(const struct feed *feed)
{
    return feed->demand && feed->demand->broken && !feed->demand->tree;
}

bool feed_may_retry(struct feed *feed)
{
    uint64_t now = clock_now(CLOCK_MONOTONIC);

    if (now < feed->retry_at)
        return false;
    feed->retry_delay = MIN(MAX(2 * feed->retry_delay, RETRY_LEAST_NSEC), RETRY_MOST_NSEC);
    feed->retry_at = now + feed->retry_delay;
    return true;
}
