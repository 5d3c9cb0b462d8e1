#include "engine/stats/summary_sink.h"

#include "engine/stats/summary_records.h"

#include <errno.h>

/* The time between copies grows with the table, so that they take a bounded share of a CPU. */
#define PERIOD_NSEC 100000000ULL
#define PERIOD_NSEC_PER_ROW 50000ULL

int summary_sink_open(struct summary_sink *sink, struct plan *plan)
{
    struct summary *table = NULL;

    if (plan->summary && !(table = summary_new(plan->summary, plan->settings[SPEC_ROWS])))
        return -ENOMEM;
    plan = table ? plan_hold(plan) : NULL;
    summary_sink_close(sink);
    sink->table = table;
    sink->plan = plan;
    ring_divert_losses(sink->ring, table ? summary_lost(table) : NULL);
    return 0;
}

void summary_sink_close(struct summary_sink *sink)
{
    if (sink->table)
        ring_divert_losses(sink->ring, NULL);
    summary_free(sink->table);
    plan_release(sink->plan);
    *sink = (struct summary_sink){ .ring = sink->ring };
}

void summary_sink_drop(struct summary_sink *sink, enum ring_loss cause)
{
    struct summary_totals totals = sink->table ? summary_totals(sink->table) : sink->sent;
    uint64_t nsec = sink->newest ? sink->newest : sink->now;

    summary_sink_close(sink);
    if (totals.events + totals.lost > 0)
        ring_lose(sink->ring, cause, nsec, totals.events + totals.lost);
}

static bool has_news(const struct summary_sink *sink)
{
    if (!sink->table)
        return false;
    struct summary_totals totals = summary_totals(sink->table);
    return !sink->has_sent || totals.events != sink->sent.events || totals.lost != sink->sent.lost;
}

void summary_sink_send(struct summary_sink *sink)
{
    uint64_t period = PERIOD_NSEC + sink->sent.rows * PERIOD_NSEC_PER_ROW;

    /* Unsigned, so that a step back of the clock does not hold it up. */
    if (!has_news(sink) || ring_pending(sink->ring) > 0 ||
        (sink->now && sink->has_sent && sink->now - sink->sent_at < period))
        return;
    const void *tags[SUMMARY_RECORDS];
    for (size_t i = 0; i < SUMMARY_RECORDS; i++)
        tags[i] = &sink->plan->summary_rules[i];
    sink->has_sent = true;
    sink->sent_at = sink->now ? sink->now : sink->newest;
    sink->sent = summary_totals(sink->table);
    ring_divert_losses(sink->ring, NULL); /* a row that finds no memory is a gap */
    summary_records_push(sink->table, tags, sink->sent_at, sink->ring);
    ring_divert_losses(sink->ring, summary_lost(sink->table));
}

uint64_t summary_sink_horizon(const struct summary_sink *sink)
{
    return has_news(sink) ? sink->sent_at : UINT64_MAX;
}
