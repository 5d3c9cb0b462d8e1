#include "engine/pipeline.h"
#include "engine/stats/summary_records.h"
#include "unit/spec/sample.h"
#include "unit/unit.h"

#include <inttypes.h>
#include <sys/param.h>

#define SECOND 1000000000ULL

/* qa:sample has every field, and qa:bare has only u8, as text.  qa:twin is another probe that is
 * named qa:sample, as the sites of a marker can be, and has only u8, as a signed number. */
enum { SAMPLE, BARE, TWIN, PROBES };

struct rig {
    struct probe probes[PROBES];
    struct ring_account account;
    struct plan *plan;
    struct pipeline *pipeline;
};

static int resolve(void *source, const char *text, probe_found_fn *found, void *context,
                   struct why *why)
{
    struct rig *rig = source;
    size_t index = strcmp(text, "qa:twin") == 0 ? TWIN : strcmp(text, "qa:bare") == 0;

    return found(context, &rig->probes[index], why);
}

static int start(struct rig *rig, const char *text, struct why *why)
{
    static const pmID common[PMEV_COMMONS];
    static const struct pmev_field bare = { "u8", .size = 1, .kind = PMEV_STRING };
    static const struct pmev_field twin = { "u8", .size = 1, .width = 1, .is_signed = true };
    struct probe_source source = { rig, common, resolve };

    *rig = (struct rig){
        { { sample_layout(), SAMPLE }, { NULL, BARE }, { layout_of(&twin, 1), TWIN } },
        { .budget = 1 << 30 }
    };
    pmev_layout_new("qa:bare", common, &bare, 1, &rig->probes[BARE].layout);
    rig->pipeline = pipeline_new(&rig->account, &(struct pipeline_carriers){ 0 });
    int code = plan_new(&(struct plan_request){ text }, &source, &rig->plan, why);
    return code < 0 ? code : pipeline_set_plan(rig->pipeline, rig->plan);
}

static const struct summary *start_table(struct rig *rig, const char *text)
{
    struct why why;

    ck_assert_msg(start(rig, text, &why) == 0, "%s", why.text);
    return pipeline_summary(rig->pipeline);
}

static void finish(struct rig *rig)
{
    pipeline_free(rig->pipeline);
    plan_release(rig->plan);
    for (size_t i = 0; i < PROBES; i++)
        pmev_layout_free(rig->probes[i].layout);
}

static void offer(struct rig *rig, size_t rule, struct sample sample)
{
    struct pmev_event event = sample_event(&sample);

    pipeline_offer(rig->pipeline, &rig->plan->rules[rule], &event);
}

struct taken {
    uint64_t heads, announced, rows, events, missed;
};

/* Adds one batch of a count to *taken, and returns how many records it had. */
static int take(struct rig *rig, struct taken *taken)
{
    pmValueBlock *block = pipeline_take(rig->pipeline);
    pmValueSet values = { 0, 1, PM_VAL_DPTR, { { PM_IN_NULL, { .pval = block } } } };
    struct pmev_cursor cursor;
    struct pmev_record record;
    struct pmev_param params[PMEV_COMMONS + SUMMARY_HEAD_FIELDS] = { { .data = "" } };
    int records = pmev_cursor_init(&cursor, &values, 0);

    while (pmev_cursor_record(&cursor, &record) > 0) {
        for (uint32_t i = 0; i < record.nparams; i++)
            pmev_cursor_param(&cursor, &params[i]);
        if (record.flags & PM_EVENT_FLAG_MISSED) {
            taken->missed += record.missed;
        } else if (strcmp(params[PMEV_PROBE].data, SUMMARY_HEAD_PROBE) == 0) {
            *taken = (struct taken){ taken->heads + 1, params[PMEV_COMMONS + SUMMARY_ROWS].atom.ull,
                                     .missed = params[PMEV_COMMONS + SUMMARY_LOST].atom.ull };
        } else {
            taken->rows++;
            taken->events += params[record.nparams - 1].atom.ull;
        }
    }
    free(block);
    return records;
}

enum { NUMBERS = 40, TEXTS = 20 };

struct model_row {
    uint64_t count, sum;
};

struct model {
    struct model_row rows[NUMBERS][TEXTS], overflow;
    size_t count;
};

static void play(struct rig *rig, struct model *model, size_t limit, uint64_t seed)
{
    for (int i = 0; i < 3000; i++) {
        size_t number = unit_below(&seed, NUMBERS), length = unit_below(&seed, TEXTS);
        struct sample sample = { .s8 = (int8_t)-number, .s64 = (int64_t)unit_random(&seed) };
        struct model_row *row = &model->rows[number][length];

        memset(sample.file_text, 'x', length);
        sample.file_text[length + 1] = (char)unit_random(&seed); /* past its end */
        if (row->count == 0 && model->count == limit)
            row = &model->overflow;
        else
            model->count += row->count == 0;
        row->count++;
        row->sum += (uint64_t)sample.s64;
        offer(rig, 0, sample);
    }
}

START_TEST(every_event_is_in_the_row_of_its_key_or_in_the_overflow_row)
{
    for (uint64_t seed = 1; seed < 1000; seed = seed * 3 / 2 + 1) {
        struct model model = { 0 };
        struct rig rig;
        char spec[80];

        sprintf(spec, "qa:sample | sum s64 by file, s8, comm; set rows=%" PRIu64, seed);
        const struct summary *table = start_table(&rig, spec);
        play(&rig, &model, seed, seed);
        ck_assert_uint_eq(summary_totals(table).rows, model.count);
        for (size_t i = 0; i < model.count; i++) {
            const struct summary_row *row = summary_row(table, i);
            const struct model_row *wanted =
                &model.rows[-row->parts[1].number][strlen(row->parts[0].text)];

            ck_assert(row->count == wanted->count && row->measures->sum == wanted->sum);
        }
        ck_assert_uint_eq(summary_overflow(table)->count, model.overflow.count);
        ck_assert_uint_eq(summary_overflow(table)->measures->sum, model.overflow.sum);
        finish(&rig);
    }
}
END_TEST

/* Counts a run of events with one key as a source would, and adds each to the rig's table too. */
static void count_run(struct rig *rig, struct summary *merged, uint64_t *seed)
{
    struct histogram_cell cells[20];
    struct summary_counted counted = { .count = unit_below(seed, 20) };
    struct measure_counted *value = counted.values;
    struct sample key = { .u8 = (uint8_t)unit_below(seed, 12) }, sample = key;

    *value = (struct measure_counted){ 0, INT64_MAX, INT64_MIN, cells, counted.count };
    for (size_t i = 0; i < counted.count; i++) {
        sample.s64 = (int64_t)unit_random(seed) >> unit_below(seed, 64);
        cells[i] = (struct histogram_cell){ histogram_slot((uint64_t)sample.s64, true), 1 };
        value->sum += (uint64_t)sample.s64;
        value->least = (uint64_t)MIN((int64_t)value->least, sample.s64);
        value->greatest = (uint64_t)MAX((int64_t)value->greatest, sample.s64);
        offer(rig, 0, sample);
    }
    struct pmev_event event = sample_event(&key);
    summary_merge(merged, rig->plan->rules->reader, &event, &counted);
}

static void expect_same_row(const struct summary_shape *shape, const struct summary_row *a,
                            const struct summary_row *b)
{
    for (size_t i = 0; shape->columns[i].figure != SPEC_FIGURE_BUCKETS; i++) {
        uint64_t figures[2];

        summary_figure(shape, a, i, &figures[0]);
        summary_figure(shape, b, i, &figures[1]);
        ck_assert_uint_eq(figures[0], figures[1]);
    }
    for (unsigned i = 0; i < HISTOGRAM_BUCKETS; i++)
        if (histogram_count(a->measures->histogram, i) !=
            histogram_count(b->measures->histogram, i))
            ck_abort_msg("bucket %u differs", i);
}

START_TEST(merging_counted_rows_is_the_same_as_adding_their_events)
{
    for (uint64_t round = 0, seed = 0; round < 40; round++) {
        struct rig rig;
        const struct summary *added = start_table(&rig, "qa:sample | hist s64 by u8; set rows=8");
        struct summary *merged = summary_new(rig.plan->summary, (struct summary_bounds){ 8 });

        for (int i = 0; i < 50; i++)
            count_run(&rig, merged, &seed);
        ck_assert_uint_eq(summary_totals(merged).rows, summary_totals(added).rows);
        ck_assert_uint_eq(summary_totals(merged).events, summary_totals(added).events);
        for (size_t i = 0; i < summary_totals(added).rows; i++)
            expect_same_row(rig.plan->summary, summary_row(merged, i), summary_row(added, i));
        expect_same_row(rig.plan->summary, summary_overflow(merged), summary_overflow(added));
        summary_free(merged);
        finish(&rig);
    }
}
END_TEST

START_TEST(counted_events_with_no_key_overflow_and_bad_ones_are_lost)
{
    struct histogram_cell cell = { histogram_slot(7, true), 3 };
    struct summary_counted counted = { 3, .values = { { 21, 7, 7, &cell, 1 } } };
    struct rig rig;

    start_table(&rig, "qa:sample | hist s64 by u8");
    struct summary *table = summary_new(rig.plan->summary, (struct summary_bounds){ 8 });
    summary_merge(table, rig.plan->rules->reader, NULL, &counted);
    summary_merge(table, rig.plan->rules->reader, &(struct pmev_event){ 0 }, &counted);
    cell.slot = HISTOGRAM_SLOTS;
    summary_merge(table, rig.plan->rules->reader, NULL, &counted);
    ck_assert_uint_eq(summary_overflow(table)->measures->sum, 21);
    ck_assert_uint_eq(summary_totals(table).events, 3);
    ck_assert_uint_eq(summary_totals(table).lost, 6);
    summary_free(table);
    finish(&rig);
}
END_TEST

START_TEST(percentiles_are_those_of_the_window_and_counters_go_on)
{
    enum { WINDOW = 60, STEP = WINDOW / MEASURE_STEPS, SECONDS = 400, GREATEST = 6 };
    uint32_t values[SECONDS] = { 0 };
    uint64_t seed = _i, count = 0, figure;
    struct rig rig;

    start_table(&rig, "qa:sample | hist u32");
    struct summary *table =
        summary_new(rig.plan->summary, (struct summary_bounds){ 1, WINDOW * SECOND });
    for (int now = 0; now < SECONDS; now++) {
        struct sample sample = { .u32 = 1 + (uint32_t)unit_below(&seed, 1000000) };
        struct pmev_event event = sample_event(&sample);
        uint32_t most = 0;

        summary_slide(table, (600 + now) * SECOND);
        if (now / 100 % 2 == 0 && unit_below(&seed, 3) == 0) {
            summary_add_copies(table, rig.plan->rules->reader, &event, 1);
            values[now] = sample.u32;
            count++;
        }
        for (int then = MAX(0, now / STEP * STEP - WINDOW); then <= now; then++)
            most = MAX(most, values[then]);
        bool has = summary_figure(rig.plan->summary, summary_row(table, 0), GREATEST, &figure);
        if (has != (most > 0) || figure != most || summary_row(table, 0)->count != count)
            ck_abort_msg("at %d s the greatest is %u, not %" PRIu64, now, most, figure);
    }
    summary_free(table);
    finish(&rig);
}
END_TEST

START_TEST(a_key_that_differs_between_probes_is_text)
{
    struct rig rig;
    const struct summary *table =
        start_table(&rig, "qa:sample; qa:bare | count by probe, u8, s8, UID");

    offer(&rig, 0, (struct sample){ .u8 = 'A', .s8 = -3 });
    offer(&rig, 1, (struct sample){ .u8 = 'A' });
    const struct summary_part *first = summary_row(table, 0)->parts;
    const struct summary_part *second = summary_row(table, 1)->parts;
    ck_assert_str_eq(first[0].text, "qa:sample");
    ck_assert_str_eq(first[1].text, "65");
    ck_assert_str_eq(first[2].text, "-3");
    ck_assert_str_eq(second[0].text, "qa:bare");
    ck_assert_str_eq(second[1].text, "A");
    ck_assert_str_eq(second[2].text, "");
    ck_assert_uint_eq(second[3].number, 1000);
    ck_assert(rig.plan->uses & FILTER_USES_UID);
    finish(&rig);
}
END_TEST

START_TEST(keys_that_read_alike_share_a_row_whichever_probe_they_come_from)
{
    static const char *const specs[] = {
        "qa:sample; qa:twin | count by probe",
        "qa:sample; qa:twin | count by tag",
        "qa:sample; qa:twin; qa:bare | count by u8",
    };
    struct rig rig;
    const struct summary *table = start_table(&rig, specs[_i]);

    offer(&rig, 0, (struct sample){ .u8 = 3 });
    offer(&rig, rig.plan->nrules - 1, (struct sample){ .u8 = 3 });
    ck_assert_uint_eq(summary_totals(table).rows, 1);
    ck_assert_uint_eq(summary_row(table, 0)->count, 2);
    finish(&rig);
}
END_TEST

START_TEST(a_probe_without_the_value_is_not_turned_on)
{
    struct rig rig;

    start_table(&rig, "qa:sample; qa:bare | hist u8");
    ck_assert_uint_eq(rig.plan->nrules, 1);
    finish(&rig);
}
END_TEST

START_TEST(a_key_that_is_too_long_goes_to_the_overflow_row)
{
    static char path[SUMMARY_KEY_BYTES + 2];
    struct rig rig;
    struct sample sample = { 0 };
    struct pmev_event event = sample_event(&sample);
    const struct summary *table = start_table(&rig, "qa:sample | count by CGROUP");

    event.cgroup = path;
    for (size_t length = SUMMARY_KEY_BYTES; length < sizeof(path); length++) {
        memset(path, '/', length);
        pipeline_offer(rig.pipeline, rig.plan->rules, &event);
    }
    ck_assert_uint_eq(strlen(summary_row(table, 0)->parts[0].text), SUMMARY_KEY_BYTES);
    ck_assert_uint_eq(summary_overflow(table)->count, 1);
    finish(&rig);
}
END_TEST

START_TEST(a_copy_is_of_one_instant_however_small_the_batches)
{
    struct rig rig;
    struct taken taken = { 0 };

    start_table(&rig, "qa:sample | count by u32; set batch=7, buffer=1KiB, rows=900");
    for (uint32_t i = 0; i < 1000; i++)
        offer(&rig, 0, (struct sample){ .u32 = i });
    do {
        ck_assert_int_gt(take(&rig, &taken), 0);
        offer(&rig, 0, (struct sample){ .u32 = 899 });
    } while (taken.rows < taken.announced);
    ck_assert(taken.heads == 1 && taken.rows == 901 && taken.events == 1000 && !taken.missed);
    finish(&rig);
}
END_TEST

START_TEST(a_copy_is_sent_only_with_news_and_not_too_soon)
{
    struct rig rig;
    struct taken taken = { 0 };

    start_table(&rig, "qa:sample | count");
    pipeline_pace(rig.pipeline, 5 * SECOND);
    ck_assert_int_eq(take(&rig, &taken), 2);
    offer(&rig, 0, (struct sample){ 0 });
    pipeline_pace(rig.pipeline, 5 * SECOND + 1000);
    ck_assert_int_eq(take(&rig, &taken), 0);
    ck_assert_uint_eq(pipeline_horizon(rig.pipeline), 5 * SECOND);
    pipeline_pace(rig.pipeline, 6 * SECOND);
    ck_assert_int_eq(take(&rig, &taken), 2);
    ck_assert_uint_eq(taken.events, 1);
    pipeline_pace(rig.pipeline, 7 * SECOND);
    ck_assert_int_eq(take(&rig, &taken), 0);
    ck_assert_uint_eq(pipeline_horizon(rig.pipeline), UINT64_MAX);
    finish(&rig);
}
END_TEST

START_TEST(what_is_not_counted_is_reported)
{
    struct rig rig;
    struct taken taken = { 0 };

    start_table(&rig, "qa:sample | limit 3/s | count by u64");
    pipeline_offer(rig.pipeline, rig.plan->rules, &(struct pmev_event){ .size = 0 });
    for (int i = 0; i < 6; i++)
        offer(&rig, 0, (struct sample){ 0 });
    pipeline_lose(rig.pipeline, RING_OVERRUN, 0, 100);
    take(&rig, &taken);
    ck_assert(taken.events == 2 && taken.missed == 1 + 4 + 100);
    ck_assert_uint_eq(rig.account.lost[RING_OVERRUN], 100);

    taken.missed = 0;
    pipeline_set_plan(rig.pipeline, NULL);
    pipeline_drop_all(rig.pipeline, RING_IDLE);
    take(&rig, &taken);
    ck_assert_uint_eq(taken.missed, 107);
    finish(&rig);
}
END_TEST

START_TEST(a_mistake_is_refused_by_name_and_place)
{
    static const char *const cases[][3] = {
        { "qa:sample | hist tag", "tag", "tag is text, and this needs a number" },
        { "qa:sample | sum comm by u8", "comm", "comm is text" },
        { "qa:sample | sum ofset", "ofset", "did you mean offset" },
        { "qa:sample | count by u8, nosuch", "nosuch", "unknown field \"nosuch\"" },
        { "qa:sample | hist by u8", "by", "a field that is a number" },
        { "qa:sample | count u8", "u8", "\"by\"" },
        { "qa:sample | count by u8 s8", "s8", "a comma" },
        { "qa:sample | count by", "", "a key" },
        { "qa:sample | count by u8, u8 ", "u8 ", "given twice" },
        { "qa:sample | count by a,b,c,d,e,f,g,h,i", "i", "at most 8 keys" },
        { "qa:sample | count | if u8 > 1", "u8 > 1", "unknown field" },
        { "qa:sample | count by u8 | if comm == x", "count", "only its keys and columns" },
        { "qa:sample | count | limit 1/s", "limit", "only if, top and every" },
        { "qa:sample | count | sum u8", "sum", "clauses of its own" },
        { "qa:sample | count; qa:bare | count; qa:twin", "qa:twin", "needs one too" },
        { "qa:sample | stats count, p0 u8", "p0", "a percentile" },
        { "qa:sample | stats count, COUNT", "COUNT", "given twice" },
        { "qa:sample | stats sum u8 | top 3 by sum_u9", "sum_u9", "did you mean sum_u8" },
        { "qa:sample | count | top 0", "0", "from 1 to" },
        { "qa:sample | top 3", "", "the field to rank events by" },
        { "| top 3; qa:sample", "top", "the field to rank events by" },
        { "tool:opens | top 3", "", "the field to rank events by" },
        { "tool:top_files | top 3 | top 4", "top 4", "given twice" },
        { "qa:sample; tool:top_files", "qa:sample", "needs one too" },
        { "tool:top_files; qa:sample", "qa:sample", "needs one too" },
        { "tool:leaks; tool:top_files", "tool:top_files", "a spec of its own" },
        { "qa:sample; tool:open", "tool:open", "did you mean opens" },
        { "qa:sample | every all", "every", "needs a table" },
        { "qa:sample; set partial=yes", "partial", "only to a table" },
        { "qa:sample | every 1s", "every", "needs a table" },
        { "qa:sample | count | every 1s | every 2s", "every 2s", "one period" },
        { "qa:sample | open", "open", "must be a span" },
        { "qa:sample | cuont", "cuont", "unknown stage \"cuont\"; did you mean count?" },
        { "qa:sample | count; set preview=yes", "preview", "only with the stage every" },
        { "qa:sample; set lanes=3", "lanes", "chart" },
        { "qa:sample; set resolution=1ms", "resolution", "chart" },
        { "qa:sample; set stacks_over=1ms", "stacks_over", "only to waits" },
        { "qa:sample; set stack_copy=256", "stack_copy", "only to user stacks" },
        { "qa:sample; set rows=3", "rows", "use top" },
        { "qa:sample; set timeout=1s", "timeout", "only to spans" },
    };

    for (size_t i = 0; i < sizeof(cases) / sizeof(cases[0]); i++) {
        struct rig rig;
        struct why why;

        ck_assert_int_lt(start(&rig, cases[i][0], &why), 0);
        ck_assert_msg(strstr(why.text, cases[i][2]), "%s: %s", cases[i][0], why.text);
        ck_assert_msg(!strncmp(cases[i][0] + why.at, cases[i][1], strlen(cases[i][1])), "%s: at %d",
                      cases[i][0], why.at);
        finish(&rig);
    }
}
END_TEST

void unit_add_tests(TCase *tests)
{
    tcase_add_test(tests, every_event_is_in_the_row_of_its_key_or_in_the_overflow_row);
    tcase_add_test(tests, merging_counted_rows_is_the_same_as_adding_their_events);
    tcase_add_test(tests, counted_events_with_no_key_overflow_and_bad_ones_are_lost);
    tcase_add_loop_test(tests, percentiles_are_those_of_the_window_and_counters_go_on, 0, 5);
    tcase_add_test(tests, a_key_that_differs_between_probes_is_text);
    tcase_add_loop_test(tests, keys_that_read_alike_share_a_row_whichever_probe_they_come_from, 0,
                        3);
    tcase_add_test(tests, a_probe_without_the_value_is_not_turned_on);
    tcase_add_test(tests, a_key_that_is_too_long_goes_to_the_overflow_row);
    tcase_add_test(tests, a_copy_is_of_one_instant_however_small_the_batches);
    tcase_add_test(tests, a_copy_is_sent_only_with_news_and_not_too_soon);
    tcase_add_test(tests, what_is_not_counted_is_reported);
    tcase_add_test(tests, a_mistake_is_refused_by_name_and_place);
}
