/* trace.spans.NAME: a definition's spans, with an instance for each lane of a chart. */
#include "pmdas/trace/definitions/definitions.h"
#include "pmdas/trace/reply.h"
#include "pmdas/trace/stream.h"
#include "schema/names.h"
#include "spec/named.h"

#include <errno.h>

static bool is_ready_made(const char *name)
{
    const struct named_spans *row;

    for (size_t i = 0; (row = named_ready_made(i)); i++)
        if (strcmp(row->name, name) == 0)
            return true;
    return false;
}

/* Those that every agent has are listed for all, since a subtree with no leaf looks broken. */
static bool may_see(const struct request *request, const char *name)
{
    return is_ready_made(name) ||
           metrics_may_read(request->client, definitions_find(request->agent, name));
}

static int describe(const struct request *request, struct metric *metric)
{
    const char *name = names_after(metric->name, NAMES_SPANS);

    if (!may_see(request, name))
        return PM_ERR_PERMISSION;
    metric->desc.type = PM_TYPE_EVENT;
    metric->definition = definitions_find_kind(request->agent, name, SPEC_SPANS);
    metric->readable = metrics_may_read(request->client, metric->definition);
    if (!metric->definition)
        return PM_ERR_NAME;
    return metrics_indom(request, metric->name, &metric->desc.indom);
}

static void help(const struct metric *metric, bool one_line, char *text, size_t size)
{
    const struct definition *definition = metric->definition;

    if (one_line || !metric->readable)
        snprintf(text, size, "the spans named %s, in lanes for a gantt chart", definition->name);
    else
        snprintf(text, size, "START and END records, as ktrace-spans(7) describes, of:\n%s",
                 definition->spec);
}

static void walk(const struct request *request, metrics_name_fn *visit, void *context)
{
    char name[NAMES_SIZE];

    for (const struct definition *each = request->agent->definitions; each; each = each->next) {
        snprintf(name, sizeof(name), NAMES_SPANS "%s", each->name);
        if (each->traits.kind == SPEC_SPANS && may_see(request, each->name))
            visit(context, name);
    }
}

static int instances(const struct request *request, const struct metric *metric,
                     metrics_instance_fn *visit, void *context)
{
    struct lane_map lanes = definitions_lanes(request->agent, metric->definition);
    char name[LANE_NAME_SIZE];
    int code = 0;

    for (unsigned lane = 0; lane < lanes.count && code >= 0; lane++) {
        lane_map_name(&lanes, lane, name);
        code = visit(context, (int)lane, name);
    }
    return code;
}

/* Gaps go there, so that a client which asks for only some lanes still sees them. */
static unsigned last_wanted(const struct values *values, unsigned lanes)
{
    unsigned lane = lanes - 1;

    while (lane > 0 && !values_wanted(values, (int)lane))
        lane--;
    return lane;
}

/* Takes over the arrays.  Empty ones go last, since pmlogger stops describing parameters at the
 * first, and pmchart crashes on one that is not described. */
static int add_lanes(struct values *values, pmValueBlock **arrays, unsigned lanes)
{
    int code = 0;

    for (int empty = 0; empty <= 1; empty++) {
        for (unsigned lane = 0; lane < lanes; lane++) {
            if (!arrays[lane] || (!empty && ((pmEventArray *)arrays[lane])->ea_nrecords == 0))
                continue;
            if (values_add_block(values, (int)lane, arrays[lane]) < 0)
                code = -ENOMEM;
            arrays[lane] = NULL;
        }
    }
    return code;
}

static int fetch(const struct request *request, const struct metric *metric, struct values *values)
{
    struct agent *agent = request->agent;
    unsigned lanes = definitions_lanes(agent, metric->definition).count;
    /* A walk of the namespace fetches each metric once, and should turn nothing on. */
    bool looking =
        !metric->definition->traits.always && !stream_find(request->client, metric->desc.pmid);
    struct stream *stream = stream_open(agent, request->client, metric->desc.pmid);
    int code = !stream ? -ENOMEM : looking ? 0 : stream_run(request, metric, stream);

    if (code < 0)
        return code;
    pmValueBlock **arrays = (pmValueBlock **)calloc(lanes, sizeof(pmValueBlock *));
    if (!arrays)
        return -ENOMEM;
    request_refresh(request);
    reply_expect(request, subscription_counts(stream->subscription).held);
    struct pipeline *pipeline = subscription_lock(stream->subscription);
    pipeline_bound_batch(pipeline, reply_room(request));
    code = pipeline_take_lanes(pipeline, arrays, lanes, last_wanted(values, lanes));
    pipeline_unlock(pipeline);
    if (code >= 0)
        code = add_lanes(values, arrays, lanes);
    free((void *)arrays);
    return code;
}

const struct family spans_family = {
    .prefix = NAMES_SPANS,
    .describe = describe,
    .help = help,
    .walk = walk,
    .fetch = fetch,
    .store = stream_store,
    .narrows = true,
    .instances = instances,
};
