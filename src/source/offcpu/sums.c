#include "source/offcpu/sums.h"

#include "source/offcpu/events.h"

#include <stdlib.h>
#include <sys/param.h>

/* Our wall clock and the capture's may differ a little, so a date keeps clear of a period's ends.
 */
#define MARGIN_NSEC 100000
#define DRIFT_NSEC (MARGIN_NSEC / 4)
#define PERIOD_LEAST_NSEC (10 * CLOCK_MSEC)

struct choice {
    struct offcpu_settings *settings;
    bool is_possible;
};

struct news {
    uint64_t nsec;
    uint32_t cpu, place;
};

struct offcpu_sums_reader {
    struct offcpu_sums *cpus;
    size_t ncpus;
    uint64_t period, looked_at;
    volatile __u64 *wall_offset;
    struct offcpu_sum copy;
    size_t next, count;
    struct news news[]; /* in order of time */
};

static void keep_field(void *context, const struct pmev_field *field)
{
    struct choice *choice = context;

    choice->is_possible &= offcpu_keep_field(field, choice->settings);
}

static void review_rule(const struct rule *rule, const struct summary_shape *shape,
                        struct choice *choice)
{
    const struct summary_reader *reader = rule->reader;

    if (!reader || rule->half || rule->is_listed) {
        choice->is_possible = false;
        return;
    }
    while (shape->index != reader->table)
        shape = shape->next;
    if (rule->filter)
        filter_visit_fields(rule->filter, keep_field, choice);
    for (size_t i = 0; i < shape->nkeys; i++)
        if (reader->keys[i])
            computed_visit(reader->keys[i], keep_field, choice);
    for (size_t i = 0; i < shape->nvalues; i++)
        choice->is_possible &= !shape->values[i].has_extremes && offcpu_is_time(reader->values[i]);
}

bool offcpu_sums_choose(const struct source_run *run, struct offcpu_settings *settings)
{
    const struct plan *plan = run->request.plan;
    struct offcpu_settings chosen = *settings;
    struct choice choice = { &chosen, plan->summary && !plan->limited && !plan->open &&
                                          !(plan->uses & (FILTER_USES_UID | FILTER_USES_CGROUP)) &&
                                          (!plan->period || plan->period >= PERIOD_LEAST_NSEC) };

    chosen.sums = true;
    chosen.names_files = false;
    chosen.period = plan->period;
    chosen.key.record.pid = -1; /* by which the waits of those who carry events are left out */
    for (size_t i = 0; i < run->nprobes; i++)
        for (const struct rule *rule = run->probes[i].rules; rule && choice.is_possible;
             rule = rule->last ? NULL : rule + 1)
            review_rule(rule, plan->summary, &choice);
    if (choice.is_possible)
        *settings = chosen;
    return choice.is_possible;
}

static void follow_wall_clock(struct offcpu_sums_reader *reader)
{
    uint64_t wall = clock_now(CLOCK_REALTIME), offset = wall - reader->looked_at;

    if (offset - *reader->wall_offset + DRIFT_NSEC > 2 * (uint64_t)DRIFT_NSEC &&
        clock_now(CLOCK_BOOTTIME) - reader->looked_at < DRIFT_NSEC)
        *reader->wall_offset = offset;
}

struct offcpu_sums_reader *offcpu_sums_reader_new(struct offcpu_sums *cpus, size_t count,
                                                  uint64_t period, volatile __u64 *wall_offset)
{
    struct offcpu_sums_reader *reader =
        malloc(sizeof(*reader) + count * OFFCPU_SUMS * sizeof(struct news));

    if (!reader)
        return NULL;
    *reader = (struct offcpu_sums_reader){ cpus, count, period, clock_now(CLOCK_BOOTTIME),
                                           .wall_offset = wall_offset };
    *wall_offset = clock_now(CLOCK_REALTIME) - reader->looked_at;
    return reader;
}

static uint64_t peek(const __u64 *word)
{
    return __atomic_load_n(word, __ATOMIC_ACQUIRE);
}

/* What a sum has gained has come since the last look. */
static uint64_t date_of(const struct offcpu_sums_reader *reader, const struct offcpu_sum *sum,
                        uint64_t last_look)
{
    uint64_t nsec = MAX(sum->record.end_at, last_look);

    if (!reader->period)
        return nsec;
    if (nsec + reader->period < sum->period_end + MARGIN_NSEC)
        return sum->period_end - reader->period + MARGIN_NSEC;
    return MIN(nsec, sum->period_end - MARGIN_NSEC);
}

static int by_time(const void *left, const void *right)
{
    const struct news *a = left, *b = right;

    return (a->nsec > b->nsec) - (a->nsec < b->nsec);
}

static void look(struct offcpu_sums_reader *reader, uint64_t now)
{
    uint64_t last_look = reader->looked_at;

    reader->looked_at = now;
    reader->next = reader->count = 0;
    if (reader->period)
        follow_wall_clock(reader);
    for (uint32_t cpu = 0; cpu < reader->ncpus; cpu++) {
        struct offcpu_sums *all = &reader->cpus[cpu];
        uint64_t waits = peek(&all->waits);

        for (uint32_t place = 0; waits != all->waits_seen && place < OFFCPU_SUMS; place++)
            if (peek(&all->counts[place]) != all->taken[place])
                reader->news[reader->count++] =
                    (struct news){ date_of(reader, &all->sums[place], last_look), cpu, place };
        all->waits_seen = waits;
    }
    qsort(reader->news, reader->count, sizeof(*reader->news), by_time);
}

/* The times may be ahead of the count by a wait that is being added, which the next record has. */
static void take(struct offcpu_sums *all, uint32_t place, struct offcpu_sum *copy)
{
    struct offcpu_record *record = &copy->record;
    uint64_t count = peek(&all->counts[place]);

    *copy = all->sums[place];
    record->more = (uint32_t)(count - all->taken[place] - 1);
    record->ran = copy->total.ran - copy->taken.ran;
    record->throttled = copy->total.throttled - copy->taken.throttled;
    record->left_at = 0;
    record->ready_at = copy->total.blocked - copy->taken.blocked;
    record->nsec = record->end_at =
        record->ready_at + record->throttled + copy->total.runnable - copy->taken.runnable;
    all->sums[place].taken = copy->total;
    __atomic_store_n(&all->taken[place], count, __ATOMIC_RELEASE);
}

bool offcpu_sums_next(void *context, struct merge_record *record)
{
    struct offcpu_sums_reader *reader = context;
    uint64_t now = reader->next == reader->count ? clock_now(CLOCK_BOOTTIME) : 0;

    /* The merge stays further behind the present than this. */
    if (now > reader->looked_at + MERGE_SLACK_NSEC / 2)
        look(reader, now);
    if (reader->next == reader->count)
        return false;
    const struct news *news = &reader->news[reader->next++];
    take(&reader->cpus[news->cpu], news->place, &reader->copy);
    record->nsec = news->nsec;
    record->is_dated_early = true;
    record->cpu = (int)news->cpu;
    record->data = &reader->copy.record;
    record->size = (uint32_t)reader->copy.size;
    return true;
}
