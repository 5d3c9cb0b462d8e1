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
    const struct summary_shape *shape;
    uint64_t wall;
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

static bool is_less(uint64_t a, uint64_t b, bool is_signed)
{
    return is_signed ? (int64_t)a < (int64_t)b : a < b;
}

/* Takes the row's sums since those in taken.  slots are the last words of its key. */
static void read_values(const struct reaper *reaper, const struct row_value *values,
                        const uint64_t *slots, uint64_t *taken, struct summary_counted *counted,
                        struct histogram_cell *cells)
{
    for (size_t i = 0; i < reaper->table->values; i++) {
        const struct summary_value *shape = &reaper->shape->values[i];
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
    struct summary_counted counted = { .count = count - taken[0] };
    struct histogram_cell cells[SPEC_TABLE_VALUES_MAX];
    struct message message = { 0 };
    const struct outcome *outcome =
        &site->outcomes[site->probes[(uint16_t)row[0]].first_outcome + (row[0] >> 16) - 1];

    taken[0] = count;
    read_values(reaper, values_of(reaper->table, row), row + 1 + outcome->nkeys, taken + 1,
                &counted, cells);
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

static void report_counters(struct bpf_run *run, const uint64_t totals[AREA_COUNTERS])
{
    uint64_t skipped = run_skipped(run);
    uint64_t lost = totals[AREA_LOST] - run->counters[AREA_LOST] + skipped - run->skipped;
    struct span_faults faults = {
        .incomplete = totals[AREA_INCOMPLETE] - run->counters[AREA_INCOMPLETE],
        .unpaired = totals[AREA_UNPAIRED] - run->counters[AREA_UNPAIRED],
    };

    for (size_t i = 0; i < run->npipelines; i++) {
        if (lost)
            pipeline_lose(run->pipelines[i], RING_OVERRUN,
                          capture_horizon(run->run.source->host->capture), lost);
        pipeline_add_span_faults(run->pipelines[i], &faults);
    }
    memcpy(run->counters, totals, sizeof(run->counters));
    run->skipped = skipped;
}

void harvest(struct bpf_run *run)
{
    const struct compiled *compiled = run->compiled;
    uint64_t totals[AREA_COUNTERS] = { 0 };
    struct reaper reaper;

    reaper.run = run;
    reaper.table = &compiled->table;
    reaper.shape = compiled->plan->summary;
    reaper.wall = capture_horizon(run->run.source->host->capture);
    for (size_t i = 0; i < run->npipelines; i++)
        pipeline_lock(run->pipelines[i]);
    for (size_t i = 0; i < compiled->nsites; i++) {
        for (size_t j = 0; j < run->sites[i].areas.count; j++) {
            struct area *area = shared_array_at(&run->sites[i].areas, j);

            for (size_t k = 0; k < AREA_COUNTERS; k++)
                totals[k] += peek(&area->counters[k]);
            reap_area(&reaper, &compiled->sites[i], area, &run->sites[i].taken[j]);
        }
    }
    report_counters(run, totals);
    for (size_t i = 0; i < run->npipelines; i++)
        pipeline_unlock(run->pipelines[i]);
    run->harvested_at = clock_now(CLOCK_BOOTTIME);
    if (compiled->plan->window)
        harvest_forget_extremes(run);
}

void harvest_forget_extremes(struct bpf_run *run)
{
    const struct table_size *table = &run->compiled->table;

    for (size_t i = 0; i < run->compiled->nsites; i++) {
        for (size_t j = 0; j < run->sites[i].areas.count; j++) {
            struct area *area = shared_array_at(&run->sites[i].areas, j);

            for (size_t k = 0; k < run->sites[i].taken[j].count * table->values; k++) {
                bool is_signed = run->compiled->plan->summary->values[k % table->values].is_signed;
                struct row_value *value =
                    values_of(table, row_in_order(table, area, k / table->values)) +
                    k % table->values;

                value->least = is_signed ? INT64_MAX : UINT64_MAX;
                value->greatest = ~(is_signed ? INT64_MAX : UINT64_MAX);
            }
        }
    }
}

static uint64_t count_crowded(const struct bpf_run *run)
{
    uint64_t crowded = 0;

    for (size_t i = 0; i < run->compiled->nsites; i++)
        for (size_t j = 0; j < run->sites[i].areas.count; j++)
            crowded += peek(&((struct area *)shared_array_at(&run->sites[i].areas, j))->crowded);
    return crowded;
}

static void empty_half(struct bpf_run *run, size_t half)
{
    const struct table_size *table = &run->compiled->table;

    for (size_t i = 0; i < run->compiled->nsites; i++) {
        for (size_t j = half; j < run->sites[i].areas.count; j += 2) {
            struct area *area = shared_array_at(&run->sites[i].areas, j);

            if (run->sites[i].taken[j].count < area->used)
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
    uint64_t window = run->compiled->plan->window;

    pthread_mutex_lock(&run->lock);
    if (window && clock_now(CLOCK_BOOTTIME) - run->harvested_at > window / (4 * MEASURE_STEPS))
        harvest(run);
    uint32_t old = *half;
    bool is_due = old && count_crowded(run) != run->crowded;
    if (is_due)
        __atomic_store_n(half, 3 - old, __ATOMIC_RELEASE);
    pthread_mutex_unlock(&run->lock);
    if (!is_due)
        return;
    fence_wait();
    pthread_mutex_lock(&run->lock);
    harvest(run);
    empty_half(run, old - 1);
    run->crowded = count_crowded(run);
    pthread_mutex_unlock(&run->lock);
}
