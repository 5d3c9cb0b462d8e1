#include "engine/pipeline.h"

#include "engine/batcher.h"
#include "engine/producer.h"
#include "engine/spans/pairer.h"
#include "engine/stats/summary_sink.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum { RETIRED_MAX = 16 };

struct window {
    uint64_t start, events;
};

/* A plan that some held events still need. */
struct retired {
    struct plan *plan;
    uint64_t until; /* this many events have left the ring */
};

struct pipeline {
    struct ring *ring;
    struct ring_account *account;
    struct summary_sink summary;
    struct plan *plan;
    struct pairer *pairer; /* if the plan has spans */
    struct process_tree *tree;
    struct span_faults span_faults;
    uint64_t last_span_id, advanced_to;
    struct window *windows; /* one for each of the plan's limits */
    struct pipeline_carriers carriers;
    struct relay *relays;
    size_t nrelays;
    bool keeps_echoes;
    unsigned generation;
    struct producer_client client;
    struct batcher batcher;
    uint64_t volume;    /* that the reader was last writing, or 0 */
    size_t batch_bytes; /* as the last plan bounds them */
    struct retired retired[RETIRED_MAX];
    size_t nretired;
};

struct pipeline *pipeline_new(struct ring_account *account,
                              const struct pipeline_carriers *carriers)
{
    struct pipeline *pipeline = calloc(1, sizeof(*pipeline));

    if (!pipeline || !(pipeline->ring = ring_new(account))) {
        pipeline_free(pipeline);
        return NULL;
    }
    pipeline->account = account;
    pipeline->carriers = *carriers;
    pipeline->client =
        (struct producer_client){ .pipeline = pipeline, .lock = ring_lock(pipeline->ring) };
    pipeline->summary.ring = pipeline->ring;
    pipeline->batcher = batcher_of(pipeline->ring);
    pipeline->batch_bytes = pipeline->batcher.bytes;
    return pipeline;
}

void pipeline_free(struct pipeline *pipeline)
{
    if (!pipeline)
        return;
    pairer_free(pipeline->pairer);
    summary_sink_close(&pipeline->summary);
    ring_free(pipeline->ring);
    plan_release(pipeline->plan);
    for (size_t i = 0; i < pipeline->nretired; i++)
        plan_release(pipeline->retired[i].plan);
    pmev_stacks_free(pipeline->batcher.stacks);
    free(pipeline->windows);
    free(pipeline->tree);
    free(pipeline->relays);
    free(pipeline);
}

void pipeline_lock(struct pipeline *pipeline)
{
    fair_lock(pipeline->client.lock);
}

void pipeline_unlock(struct pipeline *pipeline)
{
    fair_unlock(pipeline->client.lock);
}

struct producer_client *pipeline_client(struct pipeline *pipeline)
{
    return &pipeline->client;
}

static void release_spent_plans(struct pipeline *pipeline)
{
    struct retired *retired = pipeline->retired;

    while (pipeline->nretired && retired->until <= ring_removed(pipeline->ring)) {
        plan_release(retired->plan);
        memmove(retired, retired + 1, --pipeline->nretired * sizeof(*retired));
    }
}

static void retire_plan(struct pipeline *pipeline)
{
    if (!pipeline->plan)
        return;
    uint64_t stored = ring_stored(pipeline->ring);
    size_t count = pipeline->nretired;

    if (count && pipeline->retired[count - 1].until == stored) {
        plan_release(pipeline->plan); /* nothing matched it */
        return;
    }
    release_spent_plans(pipeline);
    while (pipeline->nretired == RETIRED_MAX) {
        ring_drop(pipeline->ring, RING_OVERWRITTEN);
        release_spent_plans(pipeline);
    }
    pipeline->retired[pipeline->nretired++] = (struct retired){ pipeline->plan, stored };
    release_spent_plans(pipeline);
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

static bool limits_admit(struct pipeline *pipeline, uint32_t clause, uint64_t nsec)
{
    const struct plan *plan = pipeline->plan;
    bool admitted = window_admits(&pipeline->windows[clause], &plan->limits[clause], nsec);

    for (size_t i = plan->nclauses; i < plan->nlimits && admitted; i++)
        admitted = window_admits(&pipeline->windows[i], &plan->limits[i], nsec);
    return admitted;
}

static bool admit(void *context, const struct rule *rule, uint64_t nsec)
{
    struct pipeline *pipeline = context;

    if (!pipeline->windows || limits_admit(pipeline, rule->clause, nsec))
        return true;
    ring_lose(pipeline->ring, RING_LIMITED, nsec, 1);
    return false;
}

/* Where every event and span ends up that has passed its rule's filter and the limits. */
static void sink(void *context, const struct rule *rule, const struct pmev_event *event)
{
    struct pipeline *pipeline = context;

    if (!pipeline->summary.table)
        ring_push(pipeline->ring, rule, event);
    else if (rule->reader)
        summary_sink_add(&pipeline->summary, rule, event, 1);
}

static struct pairer *new_pairer(struct pipeline *pipeline, const struct plan *plan)
{
    struct pairer_outlet outlet = {
        .context = pipeline,
        .admit = admit,
        .sink = sink,
        .ring = pipeline->ring,
        .faults = { &pipeline->span_faults, &pipeline->account->spans },
        .last_id = &pipeline->last_span_id,
        .tree = plan->pairing->follows_tree ? pipeline_tree(pipeline) : NULL,
    };

    return plan->pairing->follows_tree && !outlet.tree ? NULL : pairer_new(plan, &outlet);
}

static bool keeps_echoes(const struct plan *plan)
{
    return plan->settings[SPEC_SELF] || plan->given[SPEC_TREE];
}

bool pipeline_would_echo(const struct plan *plan)
{
    for (size_t i = 0; i < plan->nrules && !plan->summary && !keeps_echoes(plan); i++)
        if (plan->rules[i].probe->echo == PROBE_ECHOES_ALL)
            return true;
    return false;
}

void pipeline_set_relays(struct pipeline *pipeline, const struct relay *relays, size_t count)
{
    free(pipeline->relays);
    pipeline->relays = count ? calloc(count, sizeof(*relays)) : NULL;
    pipeline->nrelays = pipeline->relays ? count : 0;
    if (pipeline->relays)
        memcpy(pipeline->relays, relays, count * sizeof(*relays));
}

/* Without memory for this, stacks simply go whole. */
static void restart_stacks(struct pipeline *pipeline, bool go_once)
{
    pmev_stacks_free(pipeline->batcher.stacks);
    pipeline->batcher.stacks = NULL;
    if (go_once)
        pmev_stacks_new(&pipeline->batcher.stacks);
}

void pipeline_note_volume(struct pipeline *pipeline, uint64_t volume)
{
    if (volume != pipeline->volume)
        restart_stacks(pipeline, volume != 0);
    pipeline->volume = volume;
}

/* Returns 0 if its spans follow no tree. */
static uint64_t followed_root(const struct plan *plan)
{
    return plan && plan->pairing && plan->pairing->follows_tree ? plan->settings[SPEC_TREE] : 0;
}

int pipeline_set_plan(struct pipeline *pipeline, struct plan *plan)
{
    struct window *windows = NULL;
    struct pairer *pairer = NULL;

    if (plan && ((plan->limited && !(windows = calloc(plan->nlimits, sizeof(*windows)))) ||
                 (plan->pairing && !(pairer = new_pairer(pipeline, plan))) ||
                 summary_sink_open(&pipeline->summary, plan) < 0)) {
        pairer_free(pairer);
        free(windows);
        return -ENOMEM;
    }
    if (pipeline->plan && !pipeline->plan->open) /* whose losses would go to the new table */
        pipeline_blind(pipeline, 0);
    pairer_free(pipeline->pairer);
    pipeline->pairer = pipeline->summary.pairer = pairer;
    free(pipeline->windows);
    pipeline->windows = windows;
    /* The same tree is kept, or spans would be missed until it had been seeded again. */
    if (pipeline->tree && pipeline->generation &&
        followed_root(plan) != followed_root(pipeline->plan))
        memset(pipeline->tree, 0, sizeof(*pipeline->tree));
    if (plan)
        plan_hold(plan);
    retire_plan(pipeline);
    pipeline->plan = plan;
    pipeline->generation++;
    pipeline->client.is_simple = !plan || plan->most_terms <= PRODUCER_SIMPLE_TERMS;
    ring_set_lossless(pipeline->ring, plan && (pipeline->summary.table || plan->objects));
    if (plan) {
        const uint64_t *settings = plan->settings;
        ring_set_limit(pipeline->ring, pipeline->summary.table ? SIZE_MAX : settings[SPEC_BUFFER],
                       settings[SPEC_OVERFLOW] == SPEC_DROP_NEW ? RING_DROP_NEW : RING_DROP_OLD);
        pipeline->batcher.records = settings[SPEC_BATCH];
        pipeline->batcher.bytes = pipeline->batch_bytes = settings[SPEC_BATCH_BYTES];
        pipeline->batcher.dense = settings[SPEC_DENSE];
        restart_stacks(pipeline, plan->stacks && settings[SPEC_DENSE] >= PMEV_DENSE_STACKS_ONCE);
        pipeline->volume = 0;
        pipeline->keeps_echoes = keeps_echoes(plan);
    }
    return 0;
}

void pipeline_charge(struct pipeline *pipeline, struct ring_share *share)
{
    ring_charge(pipeline->ring, share);
}

void pipeline_keep_recent(struct pipeline *pipeline, size_t bytes)
{
    ring_set_limit(pipeline->ring, bytes, RING_TURN_OVER);
}

void pipeline_copy(struct pipeline *pipeline, const struct pipeline *from)
{
    ring_copy(pipeline->ring, from->ring, 0, 0);
    for (size_t i = 0; i < from->nretired; i++)
        pipeline->retired[pipeline->nretired++] =
            (struct retired){ plan_hold(from->retired[i].plan), ring_stored(pipeline->ring) };
    pipeline->last_span_id = from->last_span_id;
}

uint64_t pipeline_copy_unseen(struct pipeline *pipeline, const struct pipeline *from,
                              uint64_t *seen, uint64_t since)
{
    uint64_t removed = ring_removed(from->ring), skip = *seen > removed ? *seen - removed : 0;

    if (*seen && *seen < removed)
        pipeline_lose(pipeline, RING_OVERWRITTEN, since, removed - *seen);
    *seen = ring_stored(from->ring);
    return ring_copy(pipeline->ring, from->ring, skip, since);
}

void pipeline_drop_all(struct pipeline *pipeline, enum ring_loss cause)
{
    while (ring_drop(pipeline->ring, cause))
        continue;
    summary_sink_drop(&pipeline->summary, cause);
    release_spent_plans(pipeline);
}

static bool is_echo(const struct pipeline *pipeline, const struct probe *probe,
                    const struct pmev_event *event)
{
    const struct pipeline_carriers *carriers = &pipeline->carriers;

    if (!probe->echo || pipeline->keeps_echoes)
        return false;
    for (size_t i = 0; i < pipeline->nrelays && !pipeline->plan->summary; i++)
        if (event->pid == pipeline->relays[i].pid &&
            relay_carries(&pipeline->relays[i], probe->layout, event))
            return true;
    return event->pid == carriers->agent || event->pid == carriers->pmcd ||
           (event->pid == carriers->reader && probe->echo == PROBE_ECHOES_ALL);
}

static uint64_t end_of(const struct rule *rule, const struct pmev_event *event)
{
    return event->nsec + (rule->of_spans ? span_head(event).duration : 0);
}

__attribute__((noinline)) static void offer_to_later_tables(struct producer *producer,
                                                            struct pipeline *pipeline,
                                                            const struct rule *rule,
                                                            const struct pmev_event *event);

/* Returns the rule under which the event is to be kept as it is, or NULL. */
static inline const struct rule *match(struct producer *producer, struct pipeline *pipeline,
                                       const struct rule *rule, const struct pmev_event *event)
{
    for (;; rule++) {
        bool accepted = !rule->filter || filter_accepts(rule->filter, event);

        if (accepted) {
            producer_claim(producer, &pipeline->client);
            if (pipeline->summary.due)
                summary_sink_expect(&pipeline->summary, end_of(rule, event));
        }
        if (accepted && !rule->half)
            break;
        if (accepted)
            pairer_offer(pipeline->pairer, rule, event, producer ? &producer->tasks : NULL);
        if (rule->last)
            return NULL;
    }
    if (rule->next_table)
        offer_to_later_tables(producer, pipeline, rule->next_table, event);
    return admit(pipeline, rule, event->nsec) ? rule : NULL;
}

static void offer_to_later_tables(struct producer *producer, struct pipeline *pipeline,
                                  const struct rule *rule, const struct pmev_event *event)
{
    if ((rule = match(producer, pipeline, rule, event)))
        sink(pipeline, rule, event);
}

static bool is_sure(void *unsure, const struct pmev_field *field)
{
    return !(filter_field_uses(field) & *(const unsigned *)unsure);
}

/* Whether the event might be wanted, or be counted differently, if more were known of its task. */
static bool is_in_doubt(const struct plan *plan, const struct rule *rule,
                        const struct pmev_event *event, unsigned unsure)
{
    for (; plan->uses & unsure; rule++) {
        if (!rule->filter || filter_could_accept(rule->filter, event, is_sure, &unsure))
            return true;
        if (rule->last)
            break;
    }
    return false;
}

static void offer_warily(struct producer *producer, struct pipeline *pipeline,
                         const struct rule *rules, const struct pmev_event *event)
{
    uint64_t start = producer->timing ? clock_now(CLOCK_MONOTONIC) : 0;
    const struct rule *rule = NULL;

    if (is_in_doubt(pipeline->plan, rules, event, producer->unsure)) {
        producer_claim(producer, &pipeline->client);
        pipeline_lose(pipeline, RING_OVERRUN, event->nsec, 1);
    } else {
        rule = match(producer, pipeline, rules, event);
    }
    if (producer->timing)
        start = producer_charge(producer, &pipeline->client, start, false);
    if (rule)
        sink(pipeline, rule, event);
    if (rule && producer->timing)
        producer_charge(producer, &pipeline->client, start, true);
}

/* The rule of the next table that wants the event, or NULL. */
static const struct rule *next_accepting(const struct rule *rule, const struct pmev_event *event)
{
    while (rule && rule->filter && !filter_accepts(rule->filter, event))
        rule = rule->last ? NULL : rule + 1;
    return rule;
}

/* Unlike copies, such an event holds the sums of all that it stands for.  So it is added once, and
 * the others are only counted. */
__attribute__((noinline)) static void offer_sum(struct producer *producer,
                                                struct pipeline *pipeline, const struct rule *rule,
                                                const struct pmev_event *event)
{
    const struct summary_counted others = { .count = producer->more };

    producer_claim(producer, &pipeline->client);
    for (; pipeline->summary.table && (rule = next_accepting(rule, event));
         rule = rule->next_table) {
        summary_sink_merge(&pipeline->summary, rule->reader, event, &others, end_of(rule, event));
        summary_add(pipeline->summary.tables[rule->reader->table], rule->reader, event);
    }
}

void pipeline_offer_from(struct producer *producer, struct pipeline *pipeline,
                         const struct rule *rules, const struct pmev_event *event)
{
    if (is_echo(pipeline, rules->probe, event))
        return;
    if (producer && pipeline->client.shed)
        producer_skip(&pipeline->client, event->nsec, 1 + (uint64_t)producer->more);
    else if (producer && producer->more)
        offer_sum(producer, pipeline, rules, event);
    else if (producer && (producer->timing || producer->unsure))
        offer_warily(producer, pipeline, rules, event);
    else if ((rules = match(producer, pipeline, rules, event)))
        sink(pipeline, rules, event);
}

void pipeline_offer(struct pipeline *pipeline, const struct rule *rules,
                    const struct pmev_event *event)
{
    pipeline_offer_from(NULL, pipeline, rules, event);
}

void pipeline_offer_span(struct pipeline *pipeline, const struct rule *rule,
                         const struct pmev_event *span)
{
    summary_sink_expect(&pipeline->summary, span_head(span).until);
    if ((!rule->filter || filter_accepts(rule->filter, span)) &&
        admit(pipeline, rule, span_head(span).until))
        sink(pipeline, rule, span);
}

void pipeline_hold_back(struct pipeline *pipeline, uint64_t nsec)
{
    pipeline->summary.held_back_to = nsec;
}

uint64_t pipeline_limited_until(const struct pipeline *pipeline, const struct plan_limit *limit)
{
    const struct window *window = &pipeline->windows[limit - pipeline->plan->limits];

    return window->events >= limit->events ? window->start + limit->nsec : 0;
}

void pipeline_add_span_faults(struct pipeline *pipeline, const struct span_faults *faults)
{
    pipeline->span_faults.incomplete += faults->incomplete;
    pipeline->span_faults.unpaired += faults->unpaired;
    pipeline->account->spans.incomplete += faults->incomplete;
    pipeline->account->spans.unpaired += faults->unpaired;
}

struct pipeline_carriers pipeline_carriers(const struct pipeline *pipeline)
{
    return pipeline->carriers;
}

void pipeline_offer_counted(struct pipeline *pipeline, const struct rule *rules,
                            const struct pmev_event *event, uint64_t copies)
{
    for (const struct rule *rule = rules; (rule = next_accepting(rule, event));
         rule = rule->next_table)
        summary_sink_add(&pipeline->summary, rule, event, copies);
}

bool pipeline_has_room(const struct pipeline *pipeline, size_t size)
{
    return pipeline->summary.table ? ring_pending(pipeline->ring) == 0
                                   : ring_has_room(pipeline->ring, size);
}

uint64_t pipeline_offer_copies(struct pipeline *pipeline, const struct pmev_event *event,
                               uint64_t copies)
{
    const struct rule *rules = pipeline->plan->rules;

    if (!pipeline->summary.table || pipeline->windows) {
        pipeline_offer(pipeline, rules, event);
        return 1;
    }
    if (rules->last) /* the source has run its filter */
        summary_sink_add(&pipeline->summary, rules, event, copies);
    else
        pipeline_offer_counted(pipeline, rules, event, copies);
    return copies;
}

void pipeline_end(struct pipeline *pipeline, const struct rule *rule,
                  const struct pmev_event *event)
{
    pipeline->summary.newest = event->nsec;
    summary_sink_finish(&pipeline->summary);
    ring_push(pipeline->ring, rule, event);
}

void pipeline_finish(struct pipeline *pipeline)
{
    summary_sink_finish(&pipeline->summary);
}

void pipeline_merge(struct pipeline *pipeline, const struct summary_reader *reader,
                    const struct pmev_event *sample, const struct summary_counted *counted,
                    uint64_t nsec)
{
    if (pipeline->summary.table)
        summary_sink_merge(&pipeline->summary, reader, sample, counted, nsec);
}

void pipeline_lose(struct pipeline *pipeline, enum ring_loss cause, uint64_t nsec, uint64_t count)
{
    pipeline_blind(pipeline, nsec);
    ring_lose(pipeline->ring, cause, nsec, count);
}

void pipeline_blind(struct pipeline *pipeline, uint64_t nsec)
{
    if (pipeline->pairer)
        pairer_break(pipeline->pairer, nsec);
}

void pipeline_advance(struct pipeline *pipeline, uint64_t nsec)
{
    pipeline->advanced_to = nsec;
    if (pipeline->pairer)
        pairer_advance(pipeline->pairer, nsec);
    if (pipeline->plan)
        summary_sink_advance(&pipeline->summary, nsec);
}

struct process_tree *pipeline_tree(struct pipeline *pipeline)
{
    if (!pipeline->tree)
        pipeline->tree = calloc(1, sizeof(*pipeline->tree));
    return pipeline->tree;
}

void pipeline_bound_batch(struct pipeline *pipeline, size_t bytes)
{
    pipeline->batcher.bytes = MIN(pipeline->batch_bytes, bytes);
}

pmValueBlock *pipeline_take(struct pipeline *pipeline)
{
    if (pipeline->plan && !pipeline->plan->objects)
        summary_sink_send(&pipeline->summary);

    pmValueBlock *array = batcher_take(&pipeline->batcher);
    release_spent_plans(pipeline);
    return array;
}

int pipeline_take_lanes(struct pipeline *pipeline, pmValueBlock **arrays, size_t lanes,
                        size_t gap_lane)
{
    int code = batcher_take_lanes(&pipeline->batcher, arrays, lanes, gap_lane);

    release_spent_plans(pipeline);
    return code;
}

struct pipeline_counts pipeline_counts(const struct pipeline *pipeline)
{
    return (struct pipeline_counts){ pipeline->batcher.delivered, pipeline->batcher.missed,
                                     ring_pending(pipeline->ring),
                                     pipeline->pairer ? pairer_open(pipeline->pairer) : 0,
                                     pipeline->span_faults };
}

const struct plan *pipeline_plan(const struct pipeline *pipeline)
{
    return pipeline->plan;
}

const struct summary *pipeline_summary(const struct pipeline *pipeline)
{
    return pipeline->summary.table;
}

const struct summary *pipeline_table(const struct pipeline *pipeline, size_t index)
{
    return pipeline->summary.tables[index];
}

unsigned pipeline_generation(const struct pipeline *pipeline)
{
    return pipeline->generation;
}

void pipeline_pace(struct pipeline *pipeline, uint64_t wall)
{
    pipeline->summary.now = wall;
}

uint64_t pipeline_horizon(const struct pipeline *pipeline)
{
    uint64_t horizon = pipeline->plan ? summary_sink_horizon(&pipeline->summary) : UINT64_MAX;

    if (pipeline_awaits_names(pipeline) && pipeline->advanced_to < horizon)
        return pipeline->advanced_to;
    return horizon;
}

bool pipeline_awaits_names(const struct pipeline *pipeline)
{
    return pipeline->plan && (pipeline->plan->stacks & 1U << SPEC_USER_STACK);
}
