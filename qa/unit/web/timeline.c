/* The store gives back what it was given, and its pictures agree with a plain count. */
#include "unit/unit.h"
#include "web/jobs.h"
#include "web/picture.h"
#include "web/totals.h"

#include <sys/param.h>
#include <sys/wait.h>

#define EPOCH UINT64_C(1700000000000000000)
#define BUFFER_SIZE 4096

enum { DURATION = 100, NUMBER, TEXT };

struct made {
    uint64_t start, duration; /* 0 for an instant */
    int32_t cpu, pid;
    int64_t number;
    char text[24];
};

static struct kinds *kinds;
static struct timeline *timeline;

static char *metric_name(void *context, pmID pmid)
{
    (void)context;
    return strdup(pmid == DURATION ? "a.duration_ns" : pmid == NUMBER ? "a.number" : "a.stack");
}

static char *format_text(void *context, const char *probe)
{
    (void)context, (void)probe;
    return NULL;
}

static void set_up(void)
{
    ck_assert(kinds = calloc(1, sizeof(*kinds)));
    ck_assert(timeline = calloc(1, sizeof(*timeline)));
    kinds->glossary = (struct glossary){ NULL, metric_name, format_text };
    kinds_init(kinds);
    timeline_init(timeline, kinds);
    timeline->events.first = -2 * EVENTS_PER_CHUNK; /* so that ids wrap */
}

static void tear_down(void)
{
    timeline_clear(timeline);
    kinds_clear(kinds);
    free(timeline);
    free(kinds);
}

static void add_array(struct pmev_packer *packer)
{
    pmValueSet values = {
        0, 1, PM_VAL_SPTR, { { PM_IN_NULL, { .pval = pmev_packer_finish(packer) } } }
    };

    ck_assert_int_eq(timeline_add(timeline, &values), 1);
}

static void add(const struct made *made)
{
    _Alignas(16) char buffer[BUFFER_SIZE];
    const pmID *common = kinds->shapes.common;
    const struct pmev_param params[] = {
        { common[PMEV_PROBE], PM_TYPE_STRING, .data = "a:probe", .size = 7 },
        { common[PMEV_TIME], PM_TYPE_U64, .atom.ull = made->start },
        { common[PMEV_CPU], PM_TYPE_32, .atom.l = made->cpu },
        { common[PMEV_PID], PM_TYPE_32, .atom.l = made->pid },
        { common[PMEV_TID], PM_TYPE_32, .atom.l = made->pid + 1 },
        { common[PMEV_COMM], PM_TYPE_STRING, .data = "task", .size = 4 },
        { DURATION, PM_TYPE_U64, .atom.ull = made->duration },
        { NUMBER, PM_TYPE_64, .atom.ll = made->number },
        { TEXT, PM_TYPE_STRING, .data = made->text, .size = (uint32_t)strlen(made->text) },
    };
    struct pmev_packer packer;

    pmev_packer_init(&packer, buffer, sizeof(buffer));
    pmev_packer_record(&packer, made->start,
                       made->duration ? PM_EVENT_FLAG_START : PM_EVENT_FLAG_POINT);
    for (size_t i = 0; i < sizeof(params) / sizeof(params[0]); i++)
        pmev_packer_param(&packer, &params[i]);
    add_array(&packer);
}

static void add_missed(uint64_t nsec, int32_t count)
{
    _Alignas(16) char buffer[BUFFER_SIZE];
    struct pmev_packer packer;

    pmev_packer_init(&packer, buffer, sizeof(buffer));
    pmev_packer_missed(&packer, nsec, count);
    add_array(&packer);
}

/* In order of their ends, as an agent sends them.  The caller frees the result. */
static struct made *add_many(uint64_t seed, size_t count)
{
    struct made *all = calloc(count, sizeof(*all));
    uint64_t now = EPOCH;

    ck_assert(all);
    for (struct made *made = all; made < all + count; made++) {
        now += unit_below(&seed, 2000);
        made->duration = unit_below(&seed, 2) * unit_below(&seed, 1 << unit_below(&seed, 15));
        made->start = now - made->duration;
        made->cpu = (int32_t)unit_below(&seed, 4) - 1;
        made->pid = (int32_t)unit_below(&seed, 20);
        made->number = (int64_t)unit_random(&seed) >> unit_below(&seed, 64);
        snprintf(made->text, sizeof(made->text), "%.*s%d", (int)unit_below(&seed, 3), "ab",
                 (int)unit_below(&seed, 50));
        add(made);
    }
    return all;
}

/* Returns the sum of the items' counts. */
static uint64_t count_picture(const struct view *view, size_t *most_in_a_row)
{
    struct output out = { 0 };
    uint64_t total = 0;

    picture_write(timeline, view, &out);
    *most_in_a_row = 0;
    for (char *at = out.text; (at = strstr(at, "\"items\":["));) {
        size_t items = 0;

        for (at += strlen("\"items\":"); *at != ']'; at = strchr(at, ']') + 1, items++)
            total += strtoul(strchr(strchr(at + 2, ',') + 1, ',') + 1, NULL, 10);
        *most_in_a_row = items > *most_in_a_row ? items : *most_in_a_row;
    }
    free(out.text);
    return total;
}

START_TEST(events_come_back_as_they_were_and_are_small)
{
    const size_t count = 5 * EVENTS_PER_CHUNK;
    struct made *all = add_many(1, count);
    struct shaped *record = &timeline->record;

    for (uint32_t i = 0; i < count; i++) {
        const struct made *made = &all[i];

        events_read(&timeline->events, kinds, timeline->events.first + i, record);
        const struct pmev_param *text = &record->fields[2];
        if (record->nsec != made->start || record->common[PMEV_CPU].atom.l != made->cpu ||
            record->common[PMEV_TID].atom.l != made->pid + 1 ||
            record->fields[0].atom.ull != made->duration ||
            record->fields[1].atom.ll != made->number || text->size != strlen(made->text) ||
            memcmp(text->data, made->text, text->size) != 0)
            ck_abort_msg("event %u differs", i);
    }
    ck_assert_uint_lt(timeline_size(timeline), 64 * count);
    free(all);
}
END_TEST

START_TEST(a_picture_counts_each_event_in_range_once_in_bounded_items)
{
    const size_t count = 10000;
    struct made *all = add_many(2, count);
    uint64_t seed = 3, whole = all[count - 1].start - EPOCH;

    for (int trial = 0; trial < 150; trial++) {
        uint64_t from = EPOCH - 1000 + unit_below(&seed, whole), expected = 0;
        struct view view = { { from, from + 1 + (whole >> unit_below(&seed, 24)) },
                             1 + (uint32_t)unit_below(&seed, 200),
                             trial % GROUPINGS,
                             0,
                             1000 };
        size_t items;

        for (const struct made *made = all; made < all + count; made++)
            expected += made->start < view.period.to &&
                        (made->start >= from || made->start + made->duration > from);
        ck_assert_uint_eq(count_picture(&view, &items), expected);
        ck_assert_uint_le(items, view.width + 5);
    }
    free(all);
}
END_TEST

START_TEST(spans_nest_whichever_end_comes_first)
{
    struct stretch stretches[TRACK_ROWS_MAX];

    for (uint64_t i = 0; i < 3; i++) {
        uint64_t depth = _i ? i : 2 - i;
        add(&(struct made){ EPOCH + 10 * depth, 100 - 20 * depth, .number = (int64_t)depth });
    }
    ck_assert_uint_eq(track_stretches(timeline_tracks(timeline, BY_CPU), &timeline->events,
                                      timeline->period, stretches),
                      3);
    for (uint64_t depth = 0; depth < 3; depth++)
        ck_assert_uint_eq(events_duration(&timeline->events, stretches[depth].row->ids[0]),
                          100 - 20 * depth);
}
END_TEST

START_TEST(spans_that_have_no_row_are_still_counted)
{
    struct output out = { 0 };
    struct excerpt excerpt;

    for (uint64_t i = 0; i < 100; i++)
        add(&(struct made){ EPOCH + 100 - i, 3000 });
    ck_assert_int_eq(excerpt_init(&excerpt, timeline, timeline->period, NULL), 0);
    excerpt_write_latency(&excerpt, EPOCH, 1, &out);
    ck_assert_str_eq(out.text, "\"columns\":[[1,12,100]],");
    excerpt_clear(&excerpt);
    ck_assert_int_eq(
        excerpt_init(&excerpt, timeline, (struct period){ EPOCH + 900, EPOCH + 901 }, NULL), 0);
    ck_assert_uint_eq(excerpt.total, 0);
    ck_assert_uint_eq(excerpt.nearlier, 100);
    excerpt_clear(&excerpt);
    free(out.text);
}
END_TEST

static void expect_excerpt(const struct made *all, size_t count, struct period period,
                           uint64_t *seed)
{
    uint64_t expected[TOTALS_BUCKETS] = { 0 }, buckets[TOTALS_BUCKETS] = { 0 };
    uint64_t total = 0, earlier = 0, busy = 0;
    struct excerpt excerpt;
    uint32_t ids[2];

    ck_assert_int_eq(excerpt_init(&excerpt, timeline, period, NULL), 0);
    for (const struct made *made = all; made < all + count; made++) {
        bool is_in = made->start >= period.from && made->start < period.to;

        total += is_in;
        busy += is_in * made->duration;
        earlier += made->start < period.from && made->start + made->duration > period.from;
        if (is_in && made->duration)
            expected[64 - __builtin_clzll(made->duration)]++;
    }
    for (size_t i = 0; i < excerpt.count; i++) {
        totals_count(excerpt.stretches[i], &timeline->events, buckets);
        busy -= totals_busy(excerpt.stretches[i], &timeline->events);
    }
    ck_assert_uint_eq(busy, 0);
    ck_assert_uint_eq(excerpt.total, total);
    ck_assert_uint_eq(excerpt.nearlier, earlier);
    ck_assert_mem_eq(buckets, expected, sizeof(buckets));
    if (total > 1) {
        uint64_t place = unit_below(seed, earlier + total - 1);
        ck_assert_uint_eq(excerpt_list(&excerpt, place, ids, 2), 2);
        ck_assert_uint_eq(excerpt_place(&excerpt, ids[0]), place);
        ck_assert_uint_eq(excerpt_place(&excerpt, ids[1]), place + 1);
        ck_assert_uint_le(events_get(&timeline->events, ids[0])->start,
                          events_get(&timeline->events, ids[1])->start);
    }
    excerpt_clear(&excerpt);
}

START_TEST(a_range_agrees_with_a_plain_count_from_memory_or_a_file)
{
    const size_t count = 40000;
    timeline->spill.limit = (size_t)_i;
    struct made *all = add_many(5, count);
    uint64_t seed = 6, whole = all[count - 1].start - EPOCH;

    if (_i) {
        ck_assert_int_eq(events_spill(&timeline->events, 0), 0);
        ck_assert_uint_eq(timeline->events.size, sizeof(struct chunk));
    }
    for (int trial = 0; trial < 60; trial++) {
        uint64_t from = EPOCH - 1000 + unit_below(&seed, whole);
        expect_excerpt(all, count,
                       (struct period){ from, from + 1 + (whole >> unit_below(&seed, 12)) }, &seed);
    }
    free(all);
}
END_TEST

static void digest_all(void)
{
    int code;

    for (int i = 0; i < GROUPINGS; i++)
        ck_assert_int_eq(
            digests_plan(&timeline->digests, &timeline->tracks[i], &timeline->events, kinds), 0);
    while ((code = digests_step(&timeline->digests, &timeline->spill)) > 0)
        continue;
    ck_assert_int_eq(code, 0);
}

/* track is that of the only probe, or NULL.  The tasks' graph has no stacks. */
static void expect_flame(const struct made *all, size_t count, struct period period,
                         struct track *track, const char *choice)
{
    static struct session session;
    struct job_request request = { .session = &session, .choice = choice };
    bool of_tasks = strcmp(choice, "tasks") == 0, of_spans = strcmp(choice, "spans") == 0;
    struct output out = { 0 };
    uint64_t total = 0, of_one = 0;
    struct why why;

    for (const struct made *made = all; made < all + count; made++) {
        uint64_t from = MAX(made->start, period.from),
                 to = MIN(made->start + made->duration, period.to);
        uint64_t weight = of_spans ? made->duration : made->duration == 0;

        if (of_tasks)
            weight = from < to ? to - from : 0;
        else if (made->start < period.from || made->start >= period.to)
            weight = 0;
        total += weight;
        of_one += !of_tasks && strcmp(made->text, "ab7") == 0 ? weight : 0;
    }
    ck_assert_int_eq(excerpt_init(&request.excerpt, timeline, period, track), 0);
    ck_assert_int_eq(job_flame(&request, &out, &why), 0);
    ck_assert_uint_eq(strtoull(strstr(out.text, "\"total\":") + strlen("\"total\":"), NULL, 10),
                      total);
    if (of_one) {
        char node[64];
        size_t number = 0;

        for (const char *at = out.text;
             (at = strstr(at + 1, "],[")) && at < strstr(out.text, "\"ab7\"");)
            number++;
        snprintf(node, sizeof(node), ",2,%zu,%llu", number, (unsigned long long)of_one);
        ck_assert_msg(strstr(out.text, node), "no node %s in %s", node, out.text);
    }
    excerpt_clear(&request.excerpt);
    free(out.text);
}

/* Some spans are long and have no row.  It is tried without digests, with them, and from files. */
START_TEST(a_flame_graph_agrees_with_a_plain_count)
{
    static const char *const choices[] = { "samples", "spans", "tasks" };
    const size_t count = 80000, extra = 200;
    timeline->spill.limit = _i == 2;
    struct made *all = reallocarray(add_many(7, count), count + extra, sizeof(*all));
    uint64_t seed = 8, whole = all[count - 1].start - EPOCH;

    for (struct made *made = all + count; made < all + count + extra; made++) {
        *made = (struct made){ EPOCH + unit_below(&seed, whole), 1 + unit_below(&seed, whole),
                               .text = "ab7" };
        add(made);
    }
    if (_i)
        digest_all();
    ck_assert_int_eq(timeline->spill.nfiles > 0, _i == 2);
    for (int trial = 0; trial < 24; trial++) {
        uint64_t from = trial < 6 ? EPOCH - 100000 : EPOCH + unit_below(&seed, whole);
        struct period period = { from, from + 1 + unit_below(&seed, 3 * whole >> trial / 6) };

        expect_flame(all, count + extra, period, trial % 2 ? timeline->tracks[BY_NAME].table : NULL,
                     choices[trial % 3]);
    }
    free(all);
}
END_TEST

START_TEST(a_child_keeps_the_rows_that_it_was_forked_with)
{
    const uint32_t count = SPILL_FILE_LEAST;
    int go[2], status;

    timeline->spill.limit = 1;
    for (uint32_t i = 1; i <= count; i++)
        add(&(struct made){ EPOCH + i });
    const struct row *row = timeline->tracks[BY_CPU].table->rows;
    ck_assert(row->ids_array.is_file);
    ck_assert_int_eq(pipe(go), 0);
    timeline->spill.forks++;
    if (fork() == 0)
        _exit(read(go[0], &status, 1) != 1 || row->ids[0] != timeline->events.first);
    add(&(struct made){ EPOCH });
    ck_assert_uint_eq(row->ids[0], timeline->events.first + count);
    ck_assert_int_eq(write(go[1], "", 1), 1);
    ck_assert_int_gt(wait(&status), 0);
    ck_assert_int_eq(status, 0);
}
END_TEST

START_TEST(the_limit_forgets_the_oldest_and_counts_them)
{
    const size_t count = 10 * EVENTS_PER_CHUNK, limit = 600000;
    struct view view = { { 1, 2 * EPOCH }, 100, BY_PROCESS, 0, 1000 };
    size_t items;

    add(&(struct made){ EPOCH - 100000, .pid = 99 });
    add_missed(EPOCH - 50000, 1);
    free(add_many(4, count - 1));
    timeline_limit(timeline, limit);
    ck_assert_uint_le(timeline_size(timeline), limit);
    ck_assert_uint_gt(timeline_size(timeline), limit / 2);
    ck_assert_uint_eq(timeline->forgotten + timeline->events.count, count);
    ck_assert_uint_eq(count_picture(&view, &items), timeline->events.count);
    ck_assert_ptr_null(tracks_find(&timeline->tracks[BY_PROCESS], 99));
    ck_assert_uint_eq(timeline->ngaps, 0);
}
END_TEST

START_TEST(a_gap_runs_from_the_event_before_to_the_event_after)
{
    add(&(struct made){ EPOCH + 1000 });
    add_missed(EPOCH + 2000, 5);
    add_missed(EPOCH + 3000, 6);
    timeline_reach(timeline, EPOCH + 5001);
    timeline_reach(timeline, EPOCH + 7001);
    ck_assert_uint_eq(timeline->gaps->period.to, EPOCH + 5000);
    add(&(struct made){ EPOCH + 9000 });
    add(&(struct made){ EPOCH + 20000 });
    ck_assert_uint_eq(timeline->ngaps, 1);
    ck_assert_uint_eq(timeline->gaps->period.from, EPOCH + 1000);
    ck_assert_uint_eq(timeline->gaps->period.to, EPOCH + 9000);
    ck_assert_uint_eq(timeline->gaps->missed, 11);
}
END_TEST

void unit_add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_test(tests, events_come_back_as_they_were_and_are_small);
    tcase_add_test(tests, a_picture_counts_each_event_in_range_once_in_bounded_items);
    tcase_add_loop_test(tests, spans_nest_whichever_end_comes_first, 0, 2);
    tcase_add_test(tests, spans_that_have_no_row_are_still_counted);
    tcase_add_loop_test(tests, a_range_agrees_with_a_plain_count_from_memory_or_a_file, 0, 2);
    tcase_add_loop_test(tests, a_flame_graph_agrees_with_a_plain_count, 0, 3);
    tcase_add_test(tests, a_child_keeps_the_rows_that_it_was_forked_with);
    tcase_add_test(tests, the_limit_forgets_the_oldest_and_counts_them);
    tcase_add_test(tests, a_gap_runs_from_the_event_before_to_the_event_after);
}
