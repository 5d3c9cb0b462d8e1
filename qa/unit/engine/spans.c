#include "base/array.h"
#include "unit/engine/span_rig.h"

#define PAIR_A "t:begin_a -> t:finish_a by key"
#define PAIR_ALL "t:begin_* -> t:finish_* by key"

/* A step is a probe (a, b to begin; A, B to finish), its key and its time in milliseconds; or a gap
 * (g), a warning of one until then (w), or a fetch (f).  n counts the steps from 1. */
static void play(struct rig *rig, const char *script)
{
    static const char probes[] = "abAB";
    unsigned key, msec;
    char step;

    // NOLINTNEXTLINE(cert-err34-c): the scripts are ours
    for (int n = 1, used; sscanf(script, " %c%u@%u%n", &step, &key, &msec, &used) == 3; n++) {
        script += used;
        if (step == 'g')
            router_lose(rig->router, EPOCH + msec * MSEC, 1);
        else if (step == 'w')
            router_blind(rig->router, EPOCH + msec * MSEC);
        else if (step == 'f')
            fetch(rig, msec * MSEC);
        else
            fire(rig, (uint32_t)(strchr(probes, step) - probes), msec * MSEC, key, (uint32_t)n);
    }
}

static char *describe(struct rig *rig)
{
    struct pipeline_counts counts = fetch(rig, 0);
    const char *labels[] = { "incomplete", "unpaired", "crowded", "open", "missed" };
    uint64_t figures[] = { counts.spans.incomplete, counts.spans.unpaired, counts.spans.crowded,
                           counts.open, counts.missed };
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);

    for (const struct bar *bar = rig->bars; bar < rig->bars + rig->count; bar++) {
        if (rig->lanes)
            fprintf(out, "%zu:", bar->lane);
        fprintf(out, "%llu-%llu", bar->number[PMEV_TIME] / MSEC, bar->until / MSEC);
        if (bar->number[PARENT])
            fprintf(out, "^%lu%s", (unsigned long)bar->number[PARENT], bar->text[PARENT_LANE]);
        if (bar->number[MERGED])
            fprintf(out, "x%lu=%llu", (unsigned long)bar->number[MERGED],
                    bar->number[DURATION] / MSEC);
        fprintf(out, "%s ", bar->text[STATE]);
    }
    for (size_t i = 0; i < ARRAY_COUNT(labels); i++)
        if (figures[i])
            fprintf(out, "%s=%lu ", labels[i], (unsigned long)figures[i]);
    fclose(out);
    if (size)
        text[size - 1] = '\0';
    return text;
}

static const struct {
    const char *spec, *script, *spans;
    bool chart;
} stories[] = {
    { PAIR_A, "a1@1 a2@2 A2@3 A1@5", "2-3 1-5" },
    /* An end before its start, and a start whose end was lost. */
    { PAIR_A, "a1@5 A1@4", "incomplete=1" },
    { PAIR_A, "a1@1 a1@7 A1@8 A1@9", "7-8 incomplete=1 unpaired=1" },
    { PAIR_A "; set timeout=10ms", "a1@1 a2@8 f0@12", "incomplete=1 open=1" },
    { PAIR_A "; set timeout=10ms", "a1@1 A1@12", "incomplete=1" },
    { PAIR_A "; set open=2", "a1@1 a2@2 a3@3 A1@4 A2@5", "2-5 incomplete=1 unpaired=1 open=1" },
    { PAIR_A, "a1@1 g0@2 A1@3 a1@4 A1@5", "4-5 incomplete=1 unpaired=1 missed=1" },
    { PAIR_A, "a1@1 w0@9 a2@2 A2@3 g0@9 a2@9 A2@10", "9-10 incomplete=2 unpaired=1 missed=1" },
    { PAIR_A " | if duration > 2ms", "a1@1 A1@3 a1@4 A1@7", "4-7" },
    { PAIR_A " | limit 1/10ms", "a1@1 a2@2 A2@3 A1@4", "2-3 missed=1" },
    { PAIR_A " | if text == 0/1 && end_text == 2/4 | select n", "a1@1 a2@2 A2@3 A1@4", "1-4" },
    { "t:begin_b -> t:finish_b by key | if text == 1/1 && end_text == 3/2", "b1@1 B1@2", "1-2" },
    { "t:begin_a -> t:finish_a by key=up", "a1@1 A1@2 A2@3", "1-3 unpaired=1" },
    { "t:begin_a -> t:finish_a by comm", "a1@1 A2@2", "1-2" },
    { "t:begin_a -> t:begin_a by key", "a1@1 a1@3 a1@6", "1-3 3-6 unpaired=1 open=1" },
    { "t:begin_a -> t:finish_a if n > 2 by key", "a1@1 A1@2 A1@3", "1-3" },
    { "t:begin_* -> t:finish_a by key", "a1@1 b2@2 A1@3 A2@4", "1-3 2-4" },
    { PAIR_ALL, "a1@1 B1@2 A1@3 b1@4 B1@5", "1-3 4-5 unpaired=1" },
    { PAIR_A " first", "a1@1 a1@2 A1@3", "1-3" },
    { PAIR_A "; t:begin_b -> t:finish_a by key", "a1@1 b1@2 A1@3", "2-3 incomplete=1" },
    { PAIR_A "; t:begin_b -> t:finish_a by key", "a1@1 b1@1 A1@3", "1-3 incomplete=1" },
    { PAIR_A "; t:begin_b -> t:finish_a by key cancel", "a1@1 b1@2 A1@3", "unpaired=1" },
    { PAIR_A " | if n == 1; " PAIR_A " | if n == 3", "a1@1 A1@2 a1@3 A1@4", "1-2 3-4" },
    /* Clauses that overlap give a span once, but not spans that only share an end. */
    { PAIR_A " | if n < 4; " PAIR_A " | if n > 2", "a1@1 A1@2 a1@3 A1@4 a1@5 A1@6", "1-2 3-4 5-6" },
    { PAIR_A "; " PAIR_ALL "; " PAIR_A, "a1@1 A1@1 a1@1 A1@1 b1@2 B1@3", "1-1 1-1 2-3" },
    { PAIR_A "; " PAIR_A " first; " PAIR_A, "a1@1 a1@2 A1@3", "2-3 1-3 incomplete=2" },
    { PAIR_A " -> t:finish_b by key; t:begin_a -> t:finish_b by key", "a1@1 A1@2 B1@3", "1-3" },
    { PAIR_A "; t:begin_a -> t:finish_a by comm", "a1@1 A1@2", "1-2 1-2" },
    /* The text of the third step is 1/3, which lists 1 and 3. */
    { "t:begin_b -> t:finish_a by [text]=key", "A9@0 A9@0 b7@1 A3@2 A1@3", "1-2 1-3 unpaired=2" },
    { PAIR_A "; t:begin_b -> t:finish_a by [text]=key cancel", "a2@1 a3@2 b7@3 A2@4 A3@5",
      "1-4 unpaired=1" },
    { PAIR_A "; t:begin_b -> t:finish_a by [!text]=key cancel", "a2@1 a3@2 b7@3 A2@4 A3@5",
      "2-5 unpaired=1" },
    { PAIR_A "; t:begin_b -> t:finish_a by [key..n]=key cancel",
      "a2@1 a3@2 a5@3 a6@4 b3@5 A2@6 A6@7", "1-6 4-7" },
    { "t:begin_a -> t:finish_a by key, n=up; t:begin_b -> t:finish_a by key, [*]=up cancel",
      "a1@1 a1@2 a2@3 a1@4 b1@5 b3@6", "open=1" },
    { PAIR_A " nested", "a1@1 a1@2 A1@3 A1@4", "2-3^1 1-4" },
    { PAIR_A " nested; t:begin_b -> t:finish_b by key nested", "a1@1 b1@2 B1@3 A1@4", "2-3^1 1-4" },
    { PAIR_ALL " nested", "a1@1 b1@2 A1@4", "1-4 incomplete=1" },
    { "t:begin_a if n != 2 -> t:finish_a by key nested", "a1@1 a1@2 a1@3 A1@4 A1@5 A1@6",
      "3-4^1 1-6" },
    { PAIR_A " parent up", "a1@1 a2@2 A1@3 A2@4", "1-3 2-4^1" },
    { "spans:mine if n != 5", "a1@1 A1@2 a1@3 A1@4 a1@5 A1@6 a1@7 A1@20", "3-4 incomplete=1" },

    { PAIR_A "; " PAIR_A, "a1@0 f0@600 A1@700", "0:0-600continues 0:600-700ended", true },
    { PAIR_A " parent up", "a1@0 a2@100 A2@200 a5@300 A5@400 A1@450",
      "0:0-450 1:100-200^1lane0 1:300-400", true },
    { PAIR_A, "a1@0 f0@100 f0@600 f0@1200 A1@1300",
      "0:0-600continues 0:600-1200continues 0:1200-1300ended", true },
    { PAIR_A, "a1@0 f0@600 g0@700 A1@800",
      "0:0-600continues 0:600-600incomplete incomplete=1 unpaired=1 missed=1", true },
    { PAIR_A " | if duration > 1s", "a1@0 f0@600 f0@1100 A1@1200",
      "0:0-1100continues 0:1100-1200ended", true },
    { PAIR_A "; set resolution=10ms", "a1@0 A1@2 a1@5 A1@8 a1@30 A1@31 a1@32 A1@50",
      "0:0-8x2=5 0:30-31 0:32-50", true },
    { PAIR_A "; set lanes=1", "a1@0 a2@10 a3@20 A3@50 A2@60 A1@90", "0:0-90 1:10-60x2=80 crowded=2",
      true },
    { PAIR_A "; set lanes=cpu", "a2@0 A2@50 a3@60 A3@90", "2:0-50 3:60-90", true },
    { PAIR_A "; set lanes=8, lanes=cpu", "a2@0 A2@50", "2:0-50", true },
    { PAIR_A "; set lanes=cpu, lanes=8", "a2@0 A2@50", "0:0-50", true },
    /* The first start never ends, and must not keep its CPU's lane. */
    { "t:begin_a -> t:begin_a by key=n; set lanes=cpu", "a8@0 a4@10 a9@20 a12@60",
      "0:10-60 incomplete=1 unpaired=3 open=2", true },
};

START_TEST(events_make_the_spans_that_they_should)
{
    struct rig *rig = rig_start(stories[_i].spec, stories[_i].chart);

    play(rig, stories[_i].script);
    char *spans = describe(rig);
    ck_assert_str_eq(spans, stories[_i].spans);
    free(spans);
    rig_free(rig);
}
END_TEST

/* A ^ marks the place of the mistake. */
static const struct {
    const char *spec, *says;
} mistakes[] = {
    { "t:begin_a -> t:finish_a by ^kee", "\"kee\" in t:begin_a; did you mean key" },
    { "t:begin_a -> t:finish_a by key=^none", "\"none\" in t:finish_a" },
    { "t:begin_a -> t:finish_a by key=^text", "key is a number in t:begin_a, but text is text" },
    { "t:begin_a -> t:finish_a by [^*]=key", "write cancel" },
    { "t:begin_a -> t:finish_a by [^n]=key", "text that lists numbers" },
    { "t:begin_a -> t:finish_a by [n..^text]=key cancel", "has to be a number" },
    { "t:begin_a -> t:finish_a by [text]=key, ^n", "has to be the last" },
    { "t:begin_a -> t:finish_a by ^text, [text]=key", "the others have to be numbers" },
    { "t:begin_a -> t:finish_a by [^text]=key nested", "cannot have parents" },
    { "t:begin_a -> t:finish_a by [text^=key", "]= and the end's field" },
    { PAIR_A " parent ^text", "but text is text" },
    { "t:begin_a if ^duration > 1 -> t:finish_a by key", "\"duration\" in t:begin_a" },
    { PAIR_A " | select ^end_none", "\"end_none\"" },
    { "t:begin_a -> ^t:none by key", "no probe" },
    { "t:begin_* -> ^t:f* by key", "wildcard parts" },
    { "t:begin_a; ^spans:blok", "did you mean block" },
    { "spans:mine if ^none == 1", "\"none\"" },
    { "^spans:loop", "by way of itself" },
    { "^spans:block", "no probe block:block_rq_issue" },
};

START_TEST(mistakes_are_refused_by_name)
{
    struct rig *rig = rig_new();
    const char *marked = mistakes[_i].spec, *mark = strchr(marked, '^');
    char spec[128];

    snprintf(spec, sizeof(spec), "%.*s%s", (int)(mark - marked), marked, mark + 1);
    ck_assert_int_lt(rig_plan(rig, spec, false), 0);
    ck_assert_msg(strstr(rig->why.text, mistakes[_i].says), "%s", rig->why.text);
    ck_assert_int_eq(rig->why.at, mark - marked);
    rig_free(rig);
}
END_TEST

enum { KEYS = 12, DEPTH = 5, STEPS = 1500 };

/* What really happened, whatever the subscription was told. */
struct world {
    uint64_t seed, now;
    bool nested;
    uint32_t stack[KEYS][DEPTH], depth[KEYS], calls;
    struct {
        uint64_t start, end;
        uint32_t parent;
    } truth[STEPS + 1];
    uint64_t starts_offered;
    unsigned to_lose;
};

static void take_step(struct world *world, struct rig *rig)
{
    static const uint64_t strides[] = { 1, 50000, 3 * MSEC, 90 * MSEC };
    uint32_t key = (uint32_t)unit_below(&world->seed, KEYS), *depth = &world->depth[key];
    bool starts = *depth == 0 || (world->nested && *depth < DEPTH && unit_below(&world->seed, 2));
    uint32_t n = starts ? ++world->calls : world->stack[key][--*depth];

    world->now += unit_below(&world->seed, strides[unit_below(&world->seed, ARRAY_COUNT(strides))]);
    if (starts) {
        world->truth[n].start = world->now;
        world->truth[n].end = UINT64_MAX;
        world->truth[n].parent = *depth ? world->stack[key][*depth - 1] : 0;
        world->stack[key][(*depth)++] = n;
    } else {
        world->truth[n].end = world->now;
    }
    if (!world->to_lose && unit_below(&world->seed, 150) == 0)
        world->to_lose = 1 + (unsigned)unit_below(&world->seed, 20);
    if (world->to_lose) {
        if (--world->to_lose == 0)
            router_lose(rig->router, EPOCH + world->now, 1);
        return;
    }
    /* Some ends vanish with no gap to say so. */
    if (starts || world->nested || unit_below(&world->seed, 30))
        fire(rig, (starts ? BEGIN_A : FINISH_A) + n % 2, world->now, key, n);
    world->starts_offered += starts;
    if (unit_below(&world->seed, 40) == 0)
        fetch_once(rig, world->now);
}

static void check_bar(const struct world *world, const struct bar *bar)
{
    uint64_t n = bar->number[N], start = bar->number[PMEV_TIME];
    const char *state = bar->text[STATE];

    REQUIRE(start <= bar->until && bar->until <= world->now);
    if (bar->number[MERGED])
        return;
    REQUIRE(start >= world->truth[n].start);
    REQUIRE(bar->number[DURATION] == bar->until - world->truth[n].start);
    REQUIRE(*state || start == world->truth[n].start);
    if (!*state || strcmp(state, "ended") == 0)
        REQUIRE(bar->number[END_N] == n && bar->until == world->truth[n].end);
}

static void check_family(const struct world *world, const struct rig *rig)
{
    static uint64_t call_of_id[STEPS + 1];

    memset(call_of_id, 0, sizeof(call_of_id));
    for (const struct bar *bar = rig->bars; bar < rig->bars + rig->count; bar++)
        call_of_id[bar->number[ID]] = bar->number[N];
    for (const struct bar *bar = rig->bars; bar < rig->bars + rig->count; bar++)
        if (bar->number[PARENT] && call_of_id[bar->number[PARENT]])
            REQUIRE(call_of_id[bar->number[PARENT]] == world->truth[bar->number[N]].parent);
}

START_TEST(whatever_is_lost_no_span_is_invented_and_no_lane_overlaps)
{
    static const char *const endings[] = {
        "",
        "; set timeout=800ms",
        "; set open=7",
        "; set batch=3, buffer=2KiB",
        "; set batch=1KiB",
        " | if duration > 20ms",
        " | limit 20/s",
    };
    static const char *const lanes[] = { "", "; set lanes=3", "; set lanes=cpu",
                                         "; set lanes=60, resolution=0s",
                                         "; set resolution=200ms" };
    static struct world world;
    size_t ending = (size_t)_i % ARRAY_COUNT(endings), chart = (size_t)_i % ARRAY_COUNT(lanes);
    uint64_t lane_ends[LANES_MAX] = { 0 };
    char spec[256];

    world = (struct world){ .seed = (uint64_t)_i, .nested = _i % 2 };
    snprintf(spec, sizeof(spec), PAIR_ALL "%s%s%s", world.nested ? " nested" : "", endings[ending],
             lanes[chart]);
    struct rig *rig = rig_start(spec, chart > 0);
    for (int step = 0; step < STEPS; step++)
        take_step(&world, rig);
    struct pipeline_counts counts = fetch(rig, world.now);

    ck_assert_uint_gt(rig->count, 20);
    for (const struct bar *bar = rig->bars; bar < rig->bars + rig->count; bar++) {
        check_bar(&world, bar);
        REQUIRE(!chart || bar->number[PMEV_TIME] >= lane_ends[bar->lane]);
        lane_ends[bar->lane] = bar->until;
    }
    if (!strstr(spec,
                "limit")) /* which passes the children of what it drops to their grandparent */
        check_family(&world, rig);
    const _Atomic uint64_t *lost = rig->account.lost;
    if (!chart && !strstr(spec, " if "))
        ck_assert_uint_eq(world.starts_offered, rig->count + counts.open + counts.spans.incomplete +
                                                    lost[RING_OVERWRITTEN] + lost[RING_LIMITED]);
    rig_free(rig);
}
END_TEST

START_TEST(a_flood_gives_a_chart_few_bars_that_account_for_it)
{
    struct rig *rig = rig_start(PAIR_A, true);
    uint64_t spans = 0, busy = 0;

    for (uint32_t n = 0; n < 100000; n++) {
        fire(rig, BEGIN_A, n * 10000ULL, n % 8, n);
        fire(rig, FINISH_A, n * 10000ULL + 3000, n % 8, n);
        if (n % 10000 == 0)
            fetch(rig, n * 10000ULL + 3000);
    }
    fetch(rig, 1000 * MSEC);
    for (const struct bar *bar = rig->bars; bar < rig->bars + rig->count; bar++) {
        spans += bar->number[MERGED] ? bar->number[MERGED] : 1;
        busy += bar->number[DURATION];
    }
    ck_assert_uint_lt(rig->count, 20);
    ck_assert_uint_eq(spans, 100000);
    ck_assert_uint_eq(busy, 100000 * 3000ULL);
    rig_free(rig);
}
END_TEST

START_TEST(many_open_spans_all_find_their_ends)
{
    struct rig *rig = rig_start(PAIR_A " | if n == 77777", false);

    for (uint32_t n = 0; n < 200000; n++)
        fire(rig, n < 100000 ? BEGIN_A : FINISH_A, n, n % 100000, n);
    struct pipeline_counts counts = fetch(rig, MSEC);
    ck_assert_uint_eq(counts.open + counts.spans.incomplete + counts.spans.unpaired, 0);
    ck_assert_uint_eq(rig->count, 1);
    ck_assert_uint_eq(rig->bars[0].number[DURATION], 100000);
    rig_free(rig);
}
END_TEST

START_TEST(a_plan_lists_its_stages_and_a_source_takes_a_prefix)
{
    static const struct {
        const char *spec, *stages;
        size_t prefix;
    } cases[] = {
        { "t:begin_a", "", 0 },
        { "t:begin_a | select n | limit 5/s if n > 1; set tree=1", "scope,filter,limit,select,",
          2 },
        { "t:begin_a if n > 1 -> t:finish_a by key | count", "filter,pair,table,", 3 },
        { "spans:mine | select n | count by n", "pair,span filter,table,", 1 },
    };
    unsigned able = STAGE_BIT(STAGE_SCOPE) | STAGE_BIT(STAGE_FILTER) | STAGE_BIT(STAGE_PAIR) |
                    STAGE_BIT(STAGE_TABLE);
    struct rig *rig = rig_start(cases[_i].spec, false);
    char names[100] = "";

    for (size_t i = 0; i < rig->plan->nstages; i++)
        sprintf(names + strlen(names), "%s,", stage_name(rig->plan->stages[i]));
    ck_assert_str_eq(names, cases[_i].stages);
    ck_assert_uint_eq(stage_prefix(rig->plan, able), cases[_i].prefix);
    rig_free(rig);
}
END_TEST

START_TEST(a_tree_keeps_its_members_only_while_its_root_is_the_same)
{
    static const char *const specs[] = {
        "sched:sched_waking -> t:finish_a by pid=key; set tree=5",
        "sched:sched_waking -> t:finish_a by pid=key; set tree=6"
    };
    struct pmev_field pid = { "pid", .pmid = OTHER, .size = 4, .width = 4 };
    struct rig *rig = rig_new();
    struct pmev_layout **layout = &rig->probes[BEGIN_A].layout;

    pmev_layout_free(*layout);
    ck_assert_int_eq(pmev_layout_new("sched:sched_waking", common_pmids, &pid, 1, layout), 0);
    rig->router = router_new();
    rig->pipeline = pipeline_new(&rig->account, &(struct pipeline_carriers){ 0 });
    ck_assert_msg(rig_plan(rig, specs[0], false) == 0, "%s", rig->why.text);
    ck_assert_int_eq(pipeline_set_plan(rig->pipeline, rig->plan), 0);
    plan_release(rig->plan);
    process_tree_put(pipeline_tree(rig->pipeline), 7, true);

    ck_assert_int_eq(rig_plan(rig, specs[_i], false), 0);
    ck_assert_int_eq(pipeline_set_plan(rig->pipeline, rig->plan), 0);
    for (const struct rule *rule = rig->plan->rules; rule; rule = plan_next_probe(rig->plan, rule))
        ck_assert_int_eq(router_add(rig->router, rig->pipeline, rule), 0);
    for (uint32_t tid = 7; tid <= 8; tid++) {
        fire(rig, BEGIN_A, tid * MSEC, tid, 0);
        fire(rig, FINISH_A, tid * MSEC + 1, tid, 0);
    }
    fetch(rig, 10 * MSEC);
    ck_assert_uint_eq(rig->count, _i == 0);
    rig_free(rig);
}
END_TEST

void unit_add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_plan_lists_its_stages_and_a_source_takes_a_prefix, 0, 4);
    tcase_add_loop_test(tests, events_make_the_spans_that_they_should, 0, ARRAY_COUNT(stories));
    tcase_add_loop_test(tests, mistakes_are_refused_by_name, 0, ARRAY_COUNT(mistakes));
    tcase_add_loop_test(tests, whatever_is_lost_no_span_is_invented_and_no_lane_overlaps, 0, 70);
    tcase_add_test(tests, a_flood_gives_a_chart_few_bars_that_account_for_it);
    tcase_add_loop_test(tests, a_tree_keeps_its_members_only_while_its_root_is_the_same, 0, 2);
    tcase_add_test(tests, many_open_spans_all_find_their_ends);
}
