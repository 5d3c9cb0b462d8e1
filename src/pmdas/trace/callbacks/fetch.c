#include "pmdas/trace/callbacks/callbacks.h"

#include "pmdas/trace/definitions/definitions.h"
#include "pmdas/trace/definitions/snapshot_writer.h"
#include "pmdas/trace/families/shared_stats.h"
#include "pmdas/trace/stream.h"

#include <errno.h>
#include <sys/sdt.h>
#include <unistd.h>

struct fetch {
    const struct request *request;
    const pmProfile *profile;
    struct figures figures;
    bool counted_client, counted_agent;
};

static void count_client(struct fetch *fetch)
{
    struct agent *agent = fetch->request->agent;
    struct client *client = fetch->request->client;
    struct figures *figures = &fetch->figures;

    figures->pending = client_settle(agent, client);
    figures->horizon = tracer_horizon(agent->tracer); /* which may add to what is held */
    figures->error_at = (uint64_t)client->error.at;
    for (const struct stream *stream = client->streams; stream; stream = stream->next) {
        struct pipeline_counts counts = pipeline_counts(stream->feed->pipeline);
        const struct feed *feed = stream->feed;

        bool snapshots =
            feed->complete_until || (stream->order && stream->order->kind == ORDER_SNAPSHOT);

        if (snapshots && feed->complete_until < figures->horizon)
            figures->horizon = feed->complete_until;
        if (feed->complete_since > figures->since)
            figures->since = feed->complete_since;
        figures->delivered += counts.delivered;
        figures->missed += counts.missed;
        figures->held += counts.held;
        figures->open_spans += counts.open;
        figures->spans.incomplete += counts.spans.incomplete;
        figures->spans.unpaired += counts.spans.unpaired;
        if (pipeline_horizon(stream->feed->pipeline) < figures->horizon)
            figures->horizon = pipeline_horizon(stream->feed->pipeline);
    }
    figures->matched = figures->delivered + figures->missed + figures->held;
    fetch->counted_client = true;
}

static void count_agent(struct fetch *fetch)
{
    const struct agent *agent = fetch->request->agent;
    struct tracer_counts counts = tracer_counts(agent->tracer);
    struct figures *figures = &fetch->figures;

    figures->sent = agent->delivered_to_departed;
    for (const struct client *client = agent->clients; client; client = client->hh.next) {
        bool fed = tally_feeds(agent, client);
        for (const struct stream *stream = client->streams; stream; stream = stream->next) {
            fed |= stream->feed->demand != NULL;
            struct pipeline_counts its = pipeline_counts(stream->feed->pipeline);
            figures->sent += its.delivered;
            figures->all_open_spans += its.open;
        }
        figures->clients += fed;
        figures->contexts++;
    }
    for (const struct definition *each = agent->definitions; each; each = each->next)
        figures->definitions++;
    figures->functions = profiler_attached(agent->profiler);
    figures->pid = (uint64_t)getpid();
    figures->instances = counts.pool.instances;
    figures->probes = counts.pool.probes;
    figures->tasks = counts.capture.tasks;
    figures->memory = counts.rings.memory;
    figures->read = counts.capture.events;
    figures->refused = agent->refused;
    figures->late = counts.capture.late;
    figures->overruns = counts.capture.overruns;
    figures->probe_misses = counts.probe_misses;
    figures->saved = saver_counts(agent->saver).saved;
    figures->skipped = saver_counts(agent->saver).skipped;
    figures->failed = saver_counts(agent->saver).failed;
    memcpy(figures->lost, counts.rings.lost, sizeof(figures->lost));
    figures->all_spans = counts.rings.spans;
    fetch->counted_agent = true;
}

/* A client that asks what is pending expects no events yet, and so has missed none. */
static void excuse_delay(const struct client *client)
{
    for (const struct stream *stream = client->streams; stream; stream = stream->next)
        if (stream->order)
            stream->order->overdue = false;
}

static int add_figure(struct fetch *fetch, const struct fixed *fixed, struct values *values)
{
    uint64_t figure;

    if (fixed->cluster == CLUSTER_CLIENT && !fetch->counted_client)
        count_client(fetch);
    if (fixed->cluster == CLUSTER_AGENT && !fetch->counted_agent)
        count_agent(fetch);
    if (fixed->figure == offsetof(struct figures, pending))
        excuse_delay(fetch->request->client);
    memcpy(&figure, (const char *)&fetch->figures + fixed->figure, sizeof(figure));
    return values_add_number(values, PM_IN_NULL, figure);
}

static int add_text(struct values *values, const char *text)
{
    return values_add_text(values, PM_IN_NULL, text ? text : "");
}

static int take_text(struct values *values, char *text)
{
    int code = text ? add_text(values, text) : -ENOMEM;

    free(text);
    return code;
}

static int add_fixed(struct fetch *fetch, const struct metric *metric, struct values *values)
{
    struct agent *agent = fetch->request->agent;
    struct client *client = fetch->request->client;
    const struct stream *events = stream_find(client, metrics_events(agent));
    char *page = NULL;
    int code;

    switch (metric->fixed->value) {
    case FIXED_EVENTS:
        return stream_fetch(fetch->request, metric, values);
    case FIXED_FIGURE:
        return add_figure(fetch, metric->fixed, values);
    case FIXED_DEFINE:
        return take_text(values, definitions_list(agent));
    case FIXED_SNAPSHOT:
        return add_text(values, saver_latest(agent->saver));
    case FIXED_FILTER:
        return add_text(values, events ? events->spec : NULL);
    case FIXED_ERROR:
        return add_text(values, client->error.text);
    case FIXED_CHECK:
        return add_text(values, client->checked);
    case FIXED_CATALOG:
        code = client_next_page(agent, client, &page);
        return code < 0 ? code : take_text(values, page);
    case FIXED_USAGE:
        return add_text(values, metric->fixed->summary);
    default:
        return 0;
    }
}

/* NULL if there is no memory. */
static pmValueSet *fetch_one(struct fetch *fetch, pmID pmid)
{
    struct metric metric;
    struct values values = { .desc = &metric.desc, .profile = fetch->profile };
    int code = metrics_find(fetch->request, pmid, &metric);

    if (code >= 0 && !metric.readable)
        code = PM_ERR_PERMISSION;
    else if (code >= 0 && metric.fixed)
        code = add_fixed(fetch, &metric, &values);
    else if (code >= 0 && metric.family->fetch &&
             (code = metrics_confine(fetch->request, &metric)) >= 0)
        code = metric.family->fetch(fetch->request, &metric, &values);
    return values_finish(&values, pmid, code);
}

void fetch_free(pmLowResResult *result)
{
    for (int i = 0; i < result->numpmid; i++)
        values_free_set(result->vset[i]);
    free(result);
}

static bool is_count(pmID pmid)
{
    return pmID_cluster(pmid) == CLUSTER_CLIENT || pmID_cluster(pmid) == CLUSTER_AGENT;
}

int fetch_values(const struct request *request, const pmProfile *profile, int count,
                 const pmID *pmids, pmLowResResult **out)
{
    struct agent *agent = request->agent;
    struct fetch fetch = { .request = request, .profile = profile };
    pmLowResResult *result =
        calloc(1, sizeof(pmLowResResult) + (size_t)count * sizeof(pmValueSet *));

    if (!result)
        return -ENOMEM;
    result->numpmid = count;
    /* The counts come last, so that they say what the events beside them left. */
    for (int counts = 0; counts <= 1; counts++) {
        client_settle(agent, request->client);
        for (int i = 0; i < count; i++) {
            if (is_count(pmids[i]) == counts && !(result->vset[i] = fetch_one(&fetch, pmids[i]))) {
                fetch_free(result);
                return -ENOMEM;
            }
        }
    }
    /* pmcd takes an agent's news from the first byte of the timestamp. */
    if (pmids_take_news(agent->pmids) || agent->names_changed)
        *(unsigned char *)&result->timestamp = PMCD_NAMES_CHANGE;
    agent->names_changed = false;
    DTRACE_PROBE2(ktrace, fetch, request->client->context, count);
    *out = result;
    return 0;
}
