/* harvest.c - adds what the kernel has counted to the pipelines' tables.
 *
 * The kernel's counts only grow, and each harvest takes the difference, so it never waits for a
 * CPU.  A table that has run out of rows is emptied while the CPUs count in its other half. */
#include "source/bpf/run/run.h"
#include "source/capture/fence.h"

#include <sys/param.h>

struct reaper {
    struct bpf_run *run;
    const struct table_size *table;
    uint64_t wall;                /* of the rows that are being taken */
    uint64_t period, next_period; /* the number of theirs, and of the next that has any */
    struct rebuilt sample;
};

static uint64_t peek(const uint64_t *word)
{
    return __atomic_load_n(word, __ATOMIC_ACQUIRE);
}

static uint64_t *row_in_order(const struct table_size *table, struct area *area, size_t index)
{
    size_t row = ((const uint16_t *)(area + 1))[index];

    return (uint64_t *)((char *)area + table_rows_at(table) + row * table_row_bytes(table));
}

static struct row_value *values_of(const struct table_size *table, uint64_t *row)
{
    return (struct row_value *)(row + table->key_words + 1);
}

static const struct outcome *outcome_of(const struct site *site, const uint64_t *row)
{
    return &site->outcomes[site->probes[(uint16_t)row[0]].first_outcome + (uint16_t)(row[0] >> 16) -
                           1];
}

static bool is_less(uint64_t a, uint64_t b, bool is_signed)
{
    return is_signed ? (int64_t)a < (int64_t)b : a < b;
}

/* Takes the row's sums since those in taken.  slots are the last words of its key. */
static void read_values(const struct summary_shape *table, const struct row_value *values,
                        const uint64_t *slots, uint64_t *taken, struct summary_counted *counted,
                        struct histogram_cell *cells)
{
    for (size_t i = 0; i < table->nvalues; i++) {
        const struct summary_value *shape = &table->values[i];
        struct measure_counted *value = &counted->values[i];
        uint64_t sum = peek(&values[i].sum);

        value->sum = sum - taken[i];
        taken[i] = sum;
        value->least = peek(&values[i].least);
        value->greatest = peek(&values[i].greatest);
        /* Its one event came just as the extremes were being forgotten. */
        if (is_less(value->greatest, value->least, shape->is_signed))
            value->least = value->greatest = value->sum;
        if (shape->has_histogram) {
            cells[i] = (struct histogram_cell){ histogram_slot(*slots++, shape->is_signed),
                                                counted->count };
            value->cells = &cells[i];
            value->ncells = 1;
        }
    }
}

static void reap_row(struct reaper *reaper, const struct site *site, uint64_t *row, uint64_t *taken)
{
    const struct bpf_run *run = reaper->run;
    uint64_t count = peek(row + reaper->table->key_words);

    if (count == taken[0])
        return;
    if (row[0] >> 32 > reaper->period) {
        reaper->next_period = MIN(reaper->next_period, row[0] >> 32);
        return;
    }
    struct summary_counted counted = { .count = count - taken[0] };
    struct histogram_cell cells[SPEC_TABLE_VALUES_MAX];
    struct message message = { 0 };
    const struct outcome *outcome = outcome_of(site, row);

    taken[0] = count;
    read_values(outcome_shape(run->compiled->plan, outcome), values_of(reaper->table, row),
                row + 1 + outcome->nkeys, taken + 1, &counted, cells);
    for (size_t i = 0; i < outcome->nkeys; i++)
        memcpy((char *)&message + outcome->keys[i].offset, &row[1 + i], WORD);
    bool is_whole = messages_rebuild(run, outcome, &message, 0, &reaper->sample);
    for (size_t i = 0; i < run->npipelines; i++)
        pipeline_merge(run->pipelines[i], reaper->sample.rule->reader,
                       is_whole ? &reaper->sample.event : NULL, &counted, reaper->wall);
}

/* Rows that there is no memory to keep track of wait for a later harvest. */
static void reap_area(struct reaper *reaper, const struct site *site, struct area *area,
                      struct taken_rows *taken)
{
    size_t used = MIN(peek(&area->used), reaper->table->rows), each = 1 + reaper->table->values;

    if (used > taken->count) {
        uint64_t *words = reallocarray(taken->words, used, each * WORD);

        if (words) {
            memset(words + taken->count * each, 0, (used - taken->count) * each * WORD);
            *taken = (struct taken_rows){ words, used };
        }
    }
    for (size_t i = 0; i < taken->count; i++)
        reap_row(reaper, site, row_in_order(reaper->table, area, i), taken->words + i * each);
}

static void reap_all(struct reaper *reaper)
{
    struct bpf_run *run = reaper->run;

    reaper->next_period = UINT64_MAX;
    for (size_t i = 0; i < run->compiled->nsites; i++)
        for (size_t j = 0; j < run->sites[i].areas.count; j++)
            reap_area(reaper, &run->compiled->sites[i], shared_array_at(&run->sites[i].areas, j),
                      &run->sites[i].taken[j]);
}

/* Takes the rows of one period after another, as far as that which has the wall time until. */
static void reap_periods(struct reaper *reaper, uint64_t until)
{
    uint64_t length = reaper->run->compiled->plan->period;
    uint64_t offset = clock_now(CLOCK_REALTIME) - clock_now(CLOCK_BOOTTIME);
    uint64_t *phase = &run_control(reaper->run)->phase, drift = (offset - *phase) % length;

    if (MIN(drift, length - drift) > length / 1000 || !run_control(reaper->run)->half)
        *phase = offset % length; /* for the first time, or the wall clock has been set */
    for (reap_all(reaper); reaper->next_period != UINT64_MAX; reap_all(reaper)) {
        uint64_t middle = reaper->next_period * length + length / 2 - *phase + offset;

        if (middle - middle % length > until)
            return;
        reaper->period = reaper->next_period;
        reaper->wall = MIN(middle, until);
    }
}

uint64_t harvest_total(const struct bpf_run *run, enum area_counter counter)
{
    uint64_t total = 0;

    for (size_t i = 0; i < run->compiled->nsites; i++)
        for (size_t j = 0; j < run->sites[i].areas.count; j++)
            total +=
                peek(&((struct area *)shared_array_at(&run->sites[i].areas, j))->counters[counter]);
    return total;
}

struct skips {
    const struct bpf_run *run;
    uint64_t wall;
    uint64_t of_no_row;
};

/* In the tables of bare function: clauses, each probe has one row whatever its fields. */
static void report_skips(void *context, size_t number, uint64_t count)
{
    struct skips *skips = context;
    const struct bpf_run *run = skips->run;
    const struct site *site = run->compiled->sites;

    while (site->kind != SITE_FUNCTIONS)
        site++;
    const struct site_probe *probe = &site->probes[number];
    if (!run->compiled->plan->functions || !probe->noutcomes) {
        skips->of_no_row += count;
        return;
    }
    const struct rule *rule = outcome_rule(&site->outcomes[probe->first_outcome]);
    for (size_t i = 0; i < run->npipelines; i++)
        pipeline_merge(run->pipelines[i], rule->reader, &(struct pmev_event){ 0 },
                       &(struct summary_counted){ .missed = count }, skips->wall);
}

static void report_counters(struct bpf_run *run, uint64_t wall)
{
    uint64_t news[AREA_COUNTERS] = { 0 }, skipped = run_skipped(run);
    struct skips skips = { run, wall, 0 };

    if (run->functions)
        function_hooks_take_skips(run->functions, report_skips, &skips);
    for (size_t k = 0; k < AREA_COUNTERS; k++) {
        news[k] = harvest_total(run, k) - run->counters[k];
        run->counters[k] += news[k];
    }
    news[AREA_LOST] += news[AREA_UNHELD] + skipped - run->skipped + skips.of_no_row;
    news[AREA_INCOMPLETE] += atomic_exchange(&run->given_up, 0);
    run->skipped = skipped;
    struct span_faults faults = { .incomplete = news[AREA_INCOMPLETE],
                                  .unpaired = news[AREA_UNPAIRED] };
    for (size_t i = 0; i < run->npipelines; i++) {
        if (news[AREA_LOST])
            pipeline_lose(run->pipelines[i], RING_OVERRUN, wall, news[AREA_LOST]);
        if (news[AREA_LIMITED])
            pipeline_lose(run->pipelines[i], RING_LIMITED, wall, news[AREA_LIMITED]);
        pipeline_add_span_faults(run->pipelines[i], &faults);
    }
}

static void harvest_until(struct bpf_run *run, uint64_t wall)
{
    const struct plan *plan = run->compiled->plan;
    bool has_periods = plan->period && run->compiled->table.rows;
    struct reaper reaper; /* which is too large to clear each time */

    reaper.run = run;
    reaper.table = &run->compiled->table;
    reaper.wall = wall;
    reaper.period = 0;
    for (size_t i = 0; i < run->npipelines; i++)
        pipeline_lock(run->pipelines[i]);
    if (has_periods)
        reap_periods(&reaper, wall);
    else
        reap_all(&reaper);
    report_counters(run, wall);
    for (size_t i = 0; i < run->npipelines; i++) {
        if (has_periods)
            pipeline_hold_back(run->pipelines[i], wall);
        pipeline_unlock(run->pipelines[i]);
    }
    run->harvested_to = wall;
    if (plan->window)
        harvest_forget_extremes(run);
}

void harvest(struct bpf_run *run)
{
    harvest_until(run, capture_horizon(run->run.source->host->capture));
}

void harvest_before_event(struct bpf_run *run, uint64_t wall)
{
    producer_release(capture_producer(run->run.source->host->capture));
    pthread_mutex_lock(&run->lock);
    harvest_until(run, wall);
    pthread_mutex_unlock(&run->lock);
}

static void forget_extremes(const struct compiled *compiled, const struct site *site, uint64_t *row)
{
    const struct summary_shape *shape = outcome_shape(compiled->plan, outcome_of(site, row));
    struct row_value *values = values_of(&compiled->table, row);

    for (size_t i = 0; i < shape->nvalues; i++) {
        uint64_t most = shape->values[i].is_signed ? INT64_MAX : UINT64_MAX;

        values[i].least = most;
        values[i].greatest = ~most;
    }
}

void harvest_forget_extremes(struct bpf_run *run)
{
    const struct compiled *compiled = run->compiled;

    for (size_t i = 0; compiled->table.values && i < compiled->nsites; i++) {
        for (size_t j = 0; j < run->sites[i].areas.count; j++) {
            struct area *area = shared_array_at(&run->sites[i].areas, j);

            for (size_t k = 0; k < run->sites[i].taken[j].count; k++)
                forget_extremes(compiled, &compiled->sites[i],
                                row_in_order(&compiled->table, area, k));
        }
    }
}

/* The rows of periods that are over are of no more use. */
static bool has_old_periods(const struct bpf_run *run, size_t half)
{
    for (size_t i = 0; run->compiled->plan->period && i < run->compiled->nsites; i++)
        for (size_t j = half; j < run->sites[i].areas.count; j += 2)
            if (peek(&((struct area *)shared_array_at(&run->sites[i].areas, j))->used) >
                run->compiled->table.rows / 4)
                return true;
    return false;
}

static bool is_all_taken(const struct table_size *table, struct area *area,
                         const struct taken_rows *taken)
{
    for (size_t i = 0; i < taken->count; i++)
        if (row_in_order(table, area, i)[table->key_words] != taken->words[i * (1 + table->values)])
            return false;
    return taken->count == area->used;
}

static void empty_half(struct bpf_run *run, size_t half)
{
    const struct table_size *table = &run->compiled->table;

    for (size_t i = 0; i < run->compiled->nsites; i++) {
        for (size_t j = half; j < run->sites[i].areas.count; j += 2) {
            struct area *area = shared_array_at(&run->sites[i].areas, j);

            if (!is_all_taken(table, area, &run->sites[i].taken[j]))
                continue;
            for (size_t k = 0; k < area->used; k++)
                memset(row_in_order(table, area, k), 0, table_row_bytes(table));
            area->used = run->sites[i].taken[j].count = 0;
        }
    }
}

void harvest_tend(struct bpf_run *run)
{
    uint32_t *half = &run_control(run)->half;
    const struct plan *plan = run->compiled->plan;

    pthread_mutex_lock(&run->lock);
    if (plan->period || (plan->window && clock_now(CLOCK_REALTIME) - run->harvested_to >
                                             plan->window / (4 * MEASURE_STEPS)))
        harvest(run);
    uint32_t old = *half;
    bool is_due =
        old && (harvest_total(run, AREA_CROWDED) != run->crowded || has_old_periods(run, old - 1));
    if (is_due)
        __atomic_store_n(half, 3 - old, __ATOMIC_RELEASE);
    pthread_mutex_unlock(&run->lock);
    if (!is_due)
        return;
    fence_wait();
    if (plan->period) /* so that no row of the old half has to wait for its period */
        capture_catch_up(run->run.source->host->capture);
    pthread_mutex_lock(&run->lock);
    harvest(run);
    empty_half(run, old - 1);
    run->crowded = harvest_total(run, AREA_CROWDED);
    pthread_mutex_unlock(&run->lock);
}
