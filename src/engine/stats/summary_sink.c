#include "engine/stats/summary_sink.h"

#include "base/clock.h"
#include "engine/spans/pairer.h"
#include "engine/stats/summary_records.h"

#include <errno.h>
#include <sys/param.h>

/* The time between copies grows with the work, so that they take a bounded share of a CPU. */
#define PAUSE_NSEC 100000000ULL
#define YOUNG_PAUSE_SHARE 8
#define PAUSE_NSEC_PER_ROW 50000ULL
#define PAUSE_NSEC_PER_SPAN 10000ULL

enum {
    EMPTY_PERIODS_MAX = 1000, /* in a row, of those that are found to be over at one time */
    RECORD_BYTES = 256,       /* a guess at a row's share of the buffer */
};

static void divert_losses(struct summary_sink *sink)
{
    ring_divert_losses(sink->ring, sink->table ? summary_lost(sink->table) : NULL);
}

int summary_sink_open(struct summary_sink *sink, struct plan *plan)
{
    struct summary_sink fresh = { .ring = sink->ring };

    for (const struct summary_shape *shape = plan->summary; shape; shape = shape->next) {
        struct summary_bounds bounds = { plan->settings[SPEC_ROWS], plan->window, sink->ring };

        fresh.lists[shape->index] =
            (struct ranking){ .most = shape->top ? shape->top : bounds.rows, .payer = sink->ring };
        if (!(fresh.tables[shape->index] = summary_new(shape, bounds))) {
            summary_sink_close(&fresh);
            return -ENOMEM;
        }
    }
    if (plan->summary) {
        fresh.plan = plan_hold(plan);
        fresh.table = plan->open == SPEC_OPEN_TOO ? NULL : fresh.tables[0];
        fresh.due = plan->period || plan->window;
    }
    summary_sink_close(sink);
    *sink = fresh;
    divert_losses(sink);
    return 0;
}

void summary_sink_close(struct summary_sink *sink)
{
    if (sink->table)
        ring_divert_losses(sink->ring, NULL);
    for (size_t i = 0; i < SPEC_TABLES_MAX; i++) {
        summary_free(sink->tables[i]);
        ranking_clear(&sink->lists[i]);
    }
    plan_release(sink->plan);
    *sink = (struct summary_sink){ .ring = sink->ring };
}

/* All that the tables have counted or lost. */
static uint64_t count_all(const struct summary_sink *sink)
{
    uint64_t count = 0;

    for (size_t i = 0; i < SPEC_TABLES_MAX && sink->tables[i]; i++) {
        struct summary_totals totals = summary_totals(sink->tables[i]);
        count += totals.events + totals.lost + sink->lists[i].offered;
    }
    return count;
}

void summary_sink_drop(struct summary_sink *sink, enum ring_loss cause)
{
    uint64_t count = count_all(sink), nsec = sink->newest ? sink->newest : sink->now;

    summary_sink_close(sink);
    if (count > 0)
        ring_lose(sink->ring, cause, nsec, count);
}

void summary_sink_list(struct summary_sink *sink, const struct rule *rule,
                       const struct pmev_event *event, uint64_t copies)
{
    const struct pmev_field *field = rule->reader->values[0];
    struct ranking *list = &sink->lists[rule->reader->table];
    const struct summary_shape *shape = summary_shape(sink->tables[rule->reader->table]);
    uint64_t value = ~event->nsec; /* with no field, the oldest come first */
    uint64_t *lost = summary_lost(sink->tables[rule->reader->table]);
    uint64_t sign = shape->values->is_signed ? 1ULL << 63 : 0;

    if (field && pmev_field_integer(field, event, &value) < 0) {
        *lost += copies;
        return;
    }
    for (uint64_t i = 0; i < MIN(copies, list->most); i++)
        *lost += !ranking_offer(list, value ^ sign, rule, event);
    list->offered += copies - MIN(copies, list->most);
}

void summary_sink_merge(struct summary_sink *sink, const struct summary_reader *reader,
                        const struct pmev_event *sample, const struct summary_counted *counted,
                        uint64_t nsec)
{
    summary_sink_expect(sink, nsec);
    sink->newest = nsec;
    sink->changes += counted->count || counted->missed;
    summary_merge(sink->tables[reader->table], reader, sample, counted);
}

/* Empties the tables, and leaves the first with that many events lost. */
static void reset(struct summary_sink *sink, uint64_t lost)
{
    for (size_t i = 0; i < SPEC_TABLES_MAX && sink->tables[i]; i++) {
        summary_reset(sink->tables[i]);
        ranking_clear(&sink->lists[i]);
    }
    *summary_lost(sink->tables[0]) = lost;
}

static void add_open_span(void *sink, const struct rule *rule, const struct pmev_event *span)
{
    if (rule->reader)
        summary_sink_add(sink, rule, span, 1);
}

/* nsec is the time of the copy, and until is that which open spans have lasted to. */
static void push_copy(struct summary_sink *sink, uint64_t nsec, uint64_t until, bool is_final)
{
    const struct plan *plan = sink->plan;
    uint64_t pause = PAUSE_NSEC;

    if (!sink->sent.ever)
        sink->sent.first_at = nsec;
    /* A watch ends with the next copy, and that of a short command should not wait long for it. */
    if (plan->open == SPEC_OPEN_TOO)
        pause = MIN(pause, (nsec - sink->sent.first_at) / YOUNG_PAUSE_SHARE);
    if (plan->open) {
        reset(sink, summary_totals(sink->tables[0]).lost);
        pairer_visit_open(sink->pairer, until, add_open_span, sink);
        pause += pairer_open(sink->pairer) * PAUSE_NSEC_PER_SPAN;
    }
    ring_divert_losses(sink->ring, NULL); /* a row that finds no memory is a gap */
    for (size_t i = 0; i < SPEC_TABLES_MAX && sink->tables[i]; i++) {
        struct summary_totals totals = summary_totals(sink->tables[i]);
        struct summary_copy copy = { sink->tables[i], &sink->lists[i], .nsec = nsec,
                                     .start = sink->start, .is_final = is_final };

        for (size_t record = 0; record < SUMMARY_RECORDS; record++)
            copy.tags[record] = &plan->summary_rules[i * SUMMARY_RECORDS + record];
        if (!summary_records_push(&copy, sink->ring))
            ring_lose(sink->ring, RING_FULL, nsec, totals.events);
        pause += (totals.rows + sink->lists[i].count) * PAUSE_NSEC_PER_ROW;
    }
    divert_losses(sink);
    sink->sent.ever = true;
    sink->sent.at = nsec;
    sink->sent.reached = sink->reached ? sink->reached : nsec;
    sink->sent.changes = sink->changes;
    sink->sent.lost = summary_totals(sink->tables[0]).lost;
    sink->sent.pause = pause;
}

/* If the reader is too far behind, what the period had is counted as lost in the next. */
static void end_period(struct summary_sink *sink, uint64_t nsec)
{
    bool fits = ring_pending(sink->ring) <= sink->plan->settings[SPEC_BUFFER] / RECORD_BYTES;

    if (fits)
        push_copy(sink, nsec, nsec, true);
    reset(sink, fits ? 0 : count_all(sink));
    sink->sent.lost = 0;
}

void summary_sink_turn(struct summary_sink *sink, uint64_t nsec)
{
    uint64_t period = sink->plan->period;

    if (!period) {
        sink->due = summary_slide(sink->tables[0], nsec) - 1;
        return;
    }
    for (int ended = 0; sink->start && ended <= EMPTY_PERIODS_MAX; ended++) {
        end_period(sink, sink->start + period);
        sink->start += period;
        if (nsec < sink->start + period)
            break;
    }
    sink->start = MAX(nsec - nsec % period, 1);
    sink->due = nsec - nsec % period + period - 1;
}

void summary_sink_advance(struct summary_sink *sink, uint64_t nsec)
{
    nsec = sink->held_back_to ? MIN(nsec, sink->held_back_to) : nsec;
    bool was_set_back = sink->reached > nsec + CLOCK_SEC;

    if (!sink->plan || nsec == 0 || nsec == UINT64_MAX)
        return;
    sink->reached = nsec;
    if (sink->due && (nsec > sink->due || was_set_back))
        summary_sink_turn(sink, nsec);
}

static bool has_news(const struct summary_sink *sink)
{
    if (!sink->plan || (sink->plan->period && !sink->plan->settings[SPEC_PREVIEW]))
        return false;
    if (sink->plan->open) /* whose ages are always changing */
        return sink->now != 0;
    return !sink->sent.ever || sink->changes != sink->sent.changes ||
           summary_totals(sink->tables[0]).lost != sink->sent.lost;
}

void summary_sink_send(struct summary_sink *sink)
{
    /* Unsigned, so that a step back of the clock does not hold it up. */
    if (!has_news(sink) || (sink->table && ring_pending(sink->ring) > 0) ||
        (sink->now && sink->sent.ever && sink->now - sink->sent.at < sink->sent.pause))
        return;
    uint64_t nsec = sink->now ? sink->now : sink->newest;
    /* A copy that was later than its period's end would be merged among another host's next. */
    push_copy(sink, sink->start ? MIN(nsec, sink->due) : nsec, sink->reached, false);
    sink->sent.at = nsec;
}

void summary_sink_finish(struct summary_sink *sink)
{
    uint64_t nsec = MAX(sink->reached, sink->newest);

    if (sink->plan && (sink->plan->period || sink->plan->open || has_news(sink)))
        push_copy(sink, nsec, nsec, sink->plan->period != 0);
}

uint64_t summary_sink_horizon(const struct summary_sink *sink)
{
    return has_news(sink) ? sink->sent.reached : UINT64_MAX;
}
