#include "recorder/charts.h"

#include "base/array.h"
#include "engine/router.h"
#include "schema/names.h"
#include "schema/shapes.h"

#include <fnmatch.h>
#include <inttypes.h>

#define CHARTS_MAX 16
#define BARS_PER_INTERVAL 20
#define RING_BUDGET ((size_t)64 << 20)

struct source_probe {
    struct probe probe; /* its layout has PMIDs, and is made when a plan first wants it */
    const struct pmev_layout *layout;
};

struct chart {
    char metric[NAMES_SIZE];
    struct pipeline *pipeline;
    pmValueSet *values;
};

struct charts {
    struct recorder *recorder;
    pmID common[PMEV_COMMONS];
    struct source_probe *probes;
    size_t probe_count, count;
    struct router *router;
    struct ring_account account;
    struct chart each[CHARTS_MAX];
};

struct charts *charts_new(struct recorder *recorder)
{
    struct charts *charts = calloc(1, sizeof(*charts));

    if (!charts || !(charts->router = router_new())) {
        free(charts);
        return NULL;
    }
    charts->recorder = recorder;
    charts->account.budget = RING_BUDGET;
    for (int i = 0; i < PMEV_COMMONS; i++)
        charts->common[i] = shapes_common(i)->desc.pmid;
    return charts;
}

void charts_free(struct charts *charts)
{
    if (!charts)
        return;
    router_free(charts->router);
    for (size_t i = 0; i < charts->count; i++) {
        pipeline_free(charts->each[i].pipeline);
        free(charts->each[i].values);
    }
    for (size_t i = 0; i < charts->probe_count; i++)
        pmev_layout_free(charts->probes[i].probe.layout);
    free(charts->probes);
    free(charts);
}

int charts_add_probe(struct charts *charts, const struct pmev_layout *layout, struct why *why)
{
    struct source_probe *probes = grow(charts->probes, charts->probe_count, sizeof(*probes));

    if (!probes)
        return why_no_memory(why);
    charts->probes = probes;
    probes[charts->probe_count] = (struct source_probe){ { .id = charts->probe_count }, layout };
    charts->probe_count++;
    return 0;
}

static int name_field(void *context, struct pmev_field *field, struct why *why)
{
    return recorder_name_field(((struct charts *)context)->recorder, field, why);
}

static int lay_out(struct charts *charts, struct source_probe *probe, struct why *why)
{
    size_t count;
    const struct pmev_field *unnamed = pmev_layout_fields(probe->layout, &count);
    struct pmev_field *fields = calloc(count + 1, sizeof(*fields));
    int code = 0;

    if (!fields)
        return why_no_memory(why);
    for (size_t i = 0; i < count && code >= 0; i++) {
        fields[i] = unnamed[i];
        code = fields[i].hidden ? 0 : name_field(charts, &fields[i], why);
    }
    if (code >= 0 && pmev_layout_new(pmev_layout_probe(probe->layout), charts->common, fields,
                                     count, &probe->probe.layout) < 0)
        code = why_no_memory(why);
    free(fields);
    return code;
}

static int resolve(void *source, const char *glob, probe_found_fn *found, void *context,
                   struct why *why)
{
    struct charts *charts = source;
    bool matched = false;
    int code = 0;

    for (size_t i = 0; i < charts->probe_count && code >= 0; i++) {
        struct source_probe *probe = &charts->probes[i];

        if (fnmatch(glob, pmev_layout_probe(probe->layout), 0) != 0)
            continue;
        matched = true;
        if (probe->probe.layout || (code = lay_out(charts, probe, why)) >= 0)
            code = found(context, &probe->probe, why);
    }
    return matched ? code : why_set(why, PM_ERR_NAME, "the trace has no %s", glob);
}

static int describe(struct charts *charts, struct chart *chart, const struct lane_map *lanes,
                    uint64_t nsec, struct why *why)
{
    struct pmev_metric metric = { chart->metric, .desc.type = PM_TYPE_EVENT,
                                  .summary = "spans in lanes for a gantt chart" };
    char(*names)[LANE_NAME_SIZE] = calloc(lanes->count, sizeof(*names));
    char **pointers = (char **)calloc(lanes->count, sizeof(*pointers));
    int *instances = calloc(lanes->count, sizeof(*instances));
    pmValueSet *values = chart->values =
        calloc(1, sizeof(*values) + lanes->count * sizeof(pmValue));
    int code = -ENOMEM;

    if (!names || !pointers || !instances || !values) {
        why_no_memory(why);
    } else if ((code = recorder_name_plural(charts->recorder, &metric, why)) >= 0) {
        *values = (pmValueSet){ metric.desc.pmid, (int)lanes->count, .valfmt = PM_VAL_DPTR };
        for (unsigned lane = 0; lane < lanes->count; lane++) {
            lane_map_name(lanes, lane, pointers[lane] = names[lane]);
            values->vlist[lane].inst = instances[lane] = (int)lane;
        }
        code = pmev_writer_instances(recorder_writer(charts->recorder), nsec, metric.desc.indom,
                                     values->numval, instances, pointers, why_text(why));
    }
    free(names);
    free((void *)pointers);
    free(instances);
    return code;
}

/* NULL if the trace lacks some probe or field that the spans need. */
static struct plan *make_plan(struct charts *charts, const char *name, uint64_t interval,
                              unsigned cpus, struct plan_request *request)
{
    struct probe_source source = { charts, charts->common, resolve, .name_field = name_field };
    char text[256];
    struct plan *plan = NULL;
    struct spec *spec;
    struct why ignored;

    snprintf(text, sizeof(text),
             "spans:%s; set resolution=%" PRIu64 "ns, batch=100000, batch=4MiB, buffer=16MiB", name,
             interval / BARS_PER_INTERVAL);
    if (spec_parse(text, strlen(text), &spec, &ignored) < 0)
        return NULL;
    named_expand(spec, NULL, NULL, &ignored);
    *request = (struct plan_request){ text, .definition = true, .lanes = lane_map_of(spec, cpus) };
    spec_free(spec);
    plan_new(request, &source, &plan, &ignored);
    request->text = NULL;
    return plan;
}

static int subscribe(struct charts *charts, struct chart *chart, struct plan *plan, struct why *why)
{
    chart->pipeline = pipeline_new(&charts->account, &(struct pipeline_carriers){ 0 });
    int code = chart->pipeline ? pipeline_set_plan(chart->pipeline, plan) : -ENOMEM;

    for (const struct rule *rule = plan->rules; rule && code >= 0;
         rule = plan_next_probe(plan, rule))
        code = router_add(charts->router, chart->pipeline, rule);
    return code < 0 ? why_no_memory(why) : 0;
}

int charts_start(struct charts *charts, uint64_t nsec, uint64_t interval, unsigned cpus,
                 struct why *why)
{
    const struct named_spans *row;
    int code = 0;

    for (size_t i = 0; code >= 0 && i < CHARTS_MAX && (row = named_ready_made(i)); i++) {
        struct plan_request request;
        struct plan *plan = make_plan(charts, row->name, interval, cpus ? cpus : 1, &request);

        if (!plan)
            continue;
        struct chart *chart = &charts->each[charts->count++];
        snprintf(chart->metric, sizeof(chart->metric), NAMES_SPANS "%s", row->name);
        if ((code = subscribe(charts, chart, plan, why)) >= 0)
            code = describe(charts, chart, &request.lanes, nsec, why);
        plan_release(plan);
    }
    return code < 0 ? code : (int)charts->count;
}

const char *charts_metric(const struct charts *charts, size_t index)
{
    return index < charts->count ? charts->each[index].metric : NULL;
}

void charts_event(struct charts *charts, uint32_t probe, const struct pmev_event *event)
{
    router_deliver(charts->router, probe, event);
}

void charts_gap(struct charts *charts, uint64_t nsec, uint64_t count)
{
    router_lose(charts->router, nsec, count);
}

static int write_chart(struct charts *charts, struct chart *chart, uint64_t nsec, struct why *why)
{
    pmValueSet *values = chart->values;
    size_t lanes = (size_t)values->numval;
    pmValueBlock **arrays = (pmValueBlock **)calloc(lanes, sizeof(pmValueBlock *));

    if (!arrays || pipeline_take_lanes(chart->pipeline, arrays, lanes, lanes - 1) < 0) {
        free((void *)arrays);
        return why_no_memory(why);
    }
    for (size_t lane = 0; lane < lanes; lane++)
        values->vlist[lane].value.pval = arrays[lane];
    int code = recorder_sample(charts->recorder, &(struct pmev_result){ nsec, 1, &values }, why);
    for (size_t lane = 0; lane < lanes; lane++)
        free(arrays[lane]);
    free((void *)arrays);
    return code;
}

int charts_write(struct charts *charts, uint64_t nsec, uint64_t horizon, struct why *why)
{
    int code = 0;

    for (size_t i = 0; i < charts->count && code >= 0; i++) {
        pipeline_advance(charts->each[i].pipeline, horizon);
        code = write_chart(charts, &charts->each[i], nsec, why);
    }
    return code;
}
