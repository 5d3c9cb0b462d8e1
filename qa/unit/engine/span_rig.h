/* span_rig.h - made-up probes that drive a subscription, and a reader of the spans that come out.
 */
#ifndef KTRACE_SPAN_RIG_H
#define KTRACE_SPAN_RIG_H

#include "engine/router.h"
#include "unit/unit.h"

#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MSEC 1000000ULL
#define EPOCH (1000000 * MSEC)

enum { BEGIN_A, BEGIN_B, FINISH_A, FINISH_B, PROBES };
enum { BARS_MAX = 20000, LANES_MAX = 64, CPUS = 4 };

/* A PMID is an index here. */
static const char *const param_names[] = {
    "probe",      "time",        "cpu",         "pid",      "tid",         "comm",
    "n",          "end_n",       "duration_ns", "span_id",  "span_parent", "span_parent_lane",
    "span_state", "span_merged", "text",        "end_text", "other"
};
enum {
    N = PMEV_COMMONS,
    END_N,
    DURATION,
    ID,
    PARENT,
    PARENT_LANE,
    STATE,
    MERGED,
    TEXT,
    END_TEXT,
    OTHER,
    PARAMS
};

struct bytes {
    uint32_t key, up, n, text_loc;
    char text[16];
};

/* A START record and its END. */
struct bar {
    uint64_t number[PARAMS], until;
    char text[PARAMS][24];
    size_t lane;
};

struct rig {
    struct probe probes[PROBES];
    struct ring_account account;
    struct plan *plan;
    struct router *router;
    struct pipeline *pipeline;
    size_t lanes, count;
    struct bar bars[BARS_MAX];
    struct why why;
};

static const pmID common_pmids[PMEV_COMMONS] = { 0, 1, 2, 3, 4, 5 };

static int name_field(void *source, struct pmev_field *field, struct why *why)
{
    (void)source, (void)why;
    for (field->pmid = N; field->pmid < OTHER; field->pmid++)
        if (strcmp(param_names[field->pmid], field->name) == 0)
            break;
    return 0;
}

static int resolve(void *source, const char *text, probe_found_fn *found, void *context,
                   struct why *why)
{
    struct rig *rig = source;
    int code = 1;

    for (size_t i = 0; i < PROBES && code >= 0; i++)
        if (fnmatch(text, pmev_layout_probe(rig->probes[i].layout), 0) == 0)
            code = found(context, &rig->probes[i], why);
    return code > 0 ? why_set(why, PM_ERR_NAME, "no probe %s", text) : code;
}

static char *find_spans(void *source, enum spec_kind kind, const char *name)
{
    static const char *const users[][2] = {
        { "mine", "t:begin_a -> t:finish_a by key | if n > 1; set timeout=5ms" },
        { "loop", "spans:loop" },
        { "lettered", "t:begin_a -> t:finish_a by key | let twice = n * 2" },
    };

    (void)source;
    for (size_t i = 0; i < sizeof(users) / sizeof(users[0]); i++)
        if (strcmp(users[i][0], name) == 0)
            return strdup(users[i][1]);
    return NULL;
}

static struct rig *rig_new(void)
{
    static const char *const names[PROBES] = { "t:begin_a", "t:begin_b", "t:finish_a",
                                               "t:finish_b" };
    struct rig *rig = calloc(1, sizeof(*rig));
    struct pmev_field fields[] = {
        { "key", .pmid = OTHER, .offset = offsetof(struct bytes, key), .size = 4, .width = 4 },
        { "up", .pmid = OTHER, .offset = offsetof(struct bytes, up), .size = 4, .width = 4 },
        { "n", .pmid = N, .offset = offsetof(struct bytes, n), .size = 4, .width = 4 },
        { "text", .pmid = TEXT, .offset = offsetof(struct bytes, text_loc), .size = 4,
          .kind = PMEV_STRING },
    };

    for (uint32_t i = 0; i < PROBES; i++) {
        fields[3].place = i % 2 ? PMEV_REL_LOC : PMEV_DATA_LOC;
        rig->probes[i].id = i;
        ck_assert_int_eq(pmev_layout_new(names[i], common_pmids, fields, 4, &rig->probes[i].layout),
                         0);
    }
    rig->account.budget = SIZE_MAX;
    return rig;
}

static int rig_plan(struct rig *rig, const char *text, bool chart)
{
    struct probe_source source = { rig, common_pmids, resolve, .name_field = name_field,
                                   .find_spans = find_spans };
    struct plan_request request = { .text = text };
    struct spec *spec;

    if (chart) {
        ck_assert_int_eq(spec_parse(text, strlen(text), &spec, &rig->why), 0);
        request.lanes = lane_map_of(spec, CPUS);
        spec_free(spec);
    }
    rig->lanes = request.lanes.count;
    return plan_new(&request, &source, &rig->plan, &rig->why);
}

static struct rig *rig_start(const char *text, bool chart)
{
    struct rig *rig = rig_new();

    ck_assert_msg(rig_plan(rig, text, chart) == 0, "%s: %s", text, rig->why.text);
    rig->router = router_new();
    rig->pipeline = pipeline_new(&rig->account, &(struct pipeline_carriers){ 0 });
    ck_assert_int_eq(pipeline_set_plan(rig->pipeline, rig->plan), 0);
    for (const struct rule *rule = rig->plan->rules; rule; rule = plan_next_probe(rig->plan, rule))
        ck_assert_int_eq(router_add(rig->router, rig->pipeline, rule), 0);
    return rig;
}

static void rig_free(struct rig *rig)
{
    router_free(rig->router);
    pipeline_free(rig->pipeline);
    plan_release(rig->plan);
    for (size_t i = 0; i < PROBES; i++) {
        ck_assert_uint_eq(rig->probes[i].holders, 0);
        pmev_layout_free(rig->probes[i].layout);
    }
    free(rig);
}

/* The key is also the thread, and a key's parent is the one below it. */
static void fire(struct rig *rig, uint32_t probe, uint64_t nsec, uint32_t key, uint32_t n)
{
    struct bytes bytes = { key, key - 1, n };
    uint32_t length = (uint32_t)snprintf(bytes.text, sizeof(bytes.text), "%u/%u", probe, n);
    uint32_t size = (uint32_t)offsetof(struct bytes, text) + length;

    bytes.text_loc = length << 16 | (probe % 2 ? 0 : (uint32_t)offsetof(struct bytes, text));
    router_deliver(rig->router, probe,
                   &(struct pmev_event){ EPOCH + nsec, (int32_t)key % CPUS, (int32_t)key,
                                         (int32_t)key, size, "task", &bytes });
}

/* Plain ifs, as a check that passes still costs a system call. */
#define REQUIRE(condition) ((condition) ? (void)0 : (void)ck_abort_msg("%s", #condition))

static void read_start(struct pmev_cursor *cursor, uint32_t flags, struct bar *bar)
{
    struct pmev_param param;

    for (size_t i = 0; pmev_cursor_param(cursor, &param) > 0; i++) {
        REQUIRE(i > 0 || param.pmid == (flags & PM_EVENT_FLAG_ID ? ID : PMEV_PROBE));
        REQUIRE(i != 1 || !(flags & PM_EVENT_FLAG_PARENT) == (param.pmid < PMEV_COMMONS));
        if (param.type == PM_TYPE_STRING)
            snprintf(bar->text[param.pmid], sizeof(bar->text[0]), "%.*s", (int)param.size,
                     param.data);
        else
            bar->number[param.pmid] = param.type == PM_TYPE_U64 ? param.atom.ull : param.atom.ul;
    }
}

/* Every START must have its END next.  Frees the array, and returns its number of records. */
static int read_array(struct rig *rig, pmValueBlock *array, size_t lane)
{
    pmValueSet set = { .numval = 1, .valfmt = PM_VAL_DPTR, .vlist = { { .value.pval = array } } };
    struct pmev_cursor cursor;
    struct pmev_record record;
    int records = pmev_cursor_init(&cursor, &set, 0), code;

    while ((code = pmev_cursor_record(&cursor, &record)) > 0) {
        struct bar *bar = &rig->bars[rig->count], end = { 0 };
        struct pmev_param param;

        if (record.flags == PM_EVENT_FLAG_MISSED)
            continue;
        REQUIRE(record.flags & PM_EVENT_FLAG_START && ++rig->count < BARS_MAX);
        read_start(&cursor, record.flags, bar);
        REQUIRE(pmev_cursor_record(&cursor, &record) > 0 && record.flags & PM_EVENT_FLAG_END);
        while (pmev_cursor_param(&cursor, &param) > 0)
            end.number[param.pmid] = param.atom.ull;
        REQUIRE(end.number[ID] == bar->number[ID]);
        bar->until = end.number[PMEV_TIME] - EPOCH;
        bar->number[PMEV_TIME] -= EPOCH;
        bar->lane = lane;
    }
    REQUIRE(code == 0);
    free(array);
    return records;
}

static void fetch_once(struct rig *rig, uint64_t nsec)
{
    pmValueBlock *arrays[LANES_MAX] = { 0 };

    pipeline_advance(rig->pipeline, EPOCH + nsec);
    if (rig->lanes)
        REQUIRE(pipeline_take_lanes(rig->pipeline, arrays, rig->lanes, rig->lanes - 1) == 0);
    else
        read_array(rig, pipeline_take(rig->pipeline), 0);
    for (size_t lane = 0; lane < rig->lanes; lane++)
        read_array(rig, arrays[lane], lane);
}

static inline struct pipeline_counts fetch(struct rig *rig, uint64_t nsec)
{
    do
        fetch_once(rig, nsec);
    while (pipeline_counts(rig->pipeline).held);
    return pipeline_counts(rig->pipeline);
}

#endif
