#include "pmdas/trace/callbacks/callbacks.h"

#include "pmdas/trace/definitions/definitions.h"
#include "pmdas/trace/definitions/salvage.h"
#include "pmdas/trace/definitions/snapshot_writer.h"
#include "pmdas/trace/families/shared.h"
#include "pmdas/trace/reply.h"
#include "pmdas/trace/stream.h"

#include <errno.h>
#include <sys/param.h>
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
    request_refresh(fetch->request);
    figures->horizon = service_horizon(agent->service); /* first, as it vouches for the counts */
    figures->error_at = (uint64_t)client->error.at;
    for (const struct stream *stream = client->streams; stream; stream = stream->next) {
        struct subscription_status status = subscription_status(stream->subscription);
        struct pipeline *pipeline = subscription_lock(stream->subscription);
        struct pipeline_counts counts = pipeline_counts(pipeline);

        figures->horizon = MIN(figures->horizon, pipeline_horizon(pipeline));
        pipeline_unlock(pipeline);
        if (status.snapshots)
            figures->horizon = MIN(figures->horizon, status.complete_until);
        figures->since = MAX(figures->since, status.complete_since);
        figures->delivered += counts.delivered;
        figures->missed += counts.missed;
        figures->held += counts.held;
        figures->open_spans += counts.open;
        figures->spans.incomplete += counts.spans.incomplete;
        figures->spans.unpaired += counts.spans.unpaired;
    }
    figures->matched = figures->delivered + figures->missed + figures->held;
    fetch->counted_client = true;
}

static void count_agent(struct fetch *fetch)
{
    const struct agent *agent = fetch->request->agent;
    struct service_counts counts = service_counts(agent->service);
    struct snapshot_writer_counts snapshots = snapshot_writer_counts(agent->snapshot_writer);
    struct figures *figures = &fetch->figures;

    figures->sent = agent->delivered_to_departed;
    for (const struct client *client = agent->clients; client; client = client->hh.next) {
        bool fed = shared_feeds(agent, client);
        for (const struct stream *stream = client->streams; stream; stream = stream->next) {
            fed |= subscription_status(stream->subscription).state == SUBSCRIPTION_RUNNING;
            struct pipeline_counts its = subscription_counts(stream->subscription);
            figures->sent += its.delivered;
            figures->all_open_spans += its.open;
        }
        figures->clients += fed;
        figures->contexts++;
    }
    for (const struct definition *each = agent->definitions; each; each = each->next)
        figures->definitions++;
    figures->functions = counts.sources->functions;
    figures->pid = (uint64_t)getpid();
    figures->instances = counts.sources->instances;
    figures->probes = counts.sources->probes;
    figures->tasks = counts.capture.tasks;
    figures->memory = counts.rings->memory;
    figures->table_memory = counts.rings->table_memory;
    figures->kernel_memory = counts.rings->kernel_memory;
    figures->read = counts.capture.events;
    figures->refused = agent->refused;
    figures->late = counts.capture.late;
    figures->overruns = counts.capture.overruns;
    figures->probe_misses = counts.sources->probe_misses;
    figures->saved = snapshots.saved;
    figures->skipped = snapshots.skipped;
    figures->failed = snapshots.failed;
    for (int cause = 0; cause < RING_LOSSES; cause++)
        figures->lost[cause] = counts.rings->lost[cause];
    figures->all_spans.incomplete = counts.rings->spans.incomplete;
    figures->all_spans.unpaired = counts.rings->spans.unpaired;
    figures->all_spans.crowded = counts.rings->spans.crowded;
    fetch->counted_agent = true;
}

/* A client that asks what is pending expects no events yet, and so has missed none. */
static void excuse_delay(struct client *client)
{
    client->awaits_stores = true;
    for (const struct stream *stream = client->streams; stream; stream = stream->next)
        subscription_set_overdue(stream->subscription, false);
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
        return take_text(values, snapshot_writer_latest(agent->snapshot_writer));
    case FIXED_LAST_BOOT:
        return add_text(values, salvage_outcomes(agent->salvage) ?: "saving");
    case FIXED_DEFINE_ERROR:
        return add_text(values, agent->define_error.text);
    case FIXED_FILTER:
        return add_text(values, events ? events->spec.text : NULL);
    case FIXED_ERROR:
        return add_text(values, client->error.text);
    case FIXED_CHECK:
        return add_text(values, client->checked);
    case FIXED_PLAN:
        return add_text(values, client->plan);
    case FIXED_CATALOG:
        code = client_next_page(agent, client, &page);
        return code < 0 ? code : take_text(values, page);
    case FIXED_NOTES:
        return take_text(values, client_notes(client));
    case FIXED_USAGE:
        return add_text(values, metric->fixed->summary);
    default:
        return 0;
    }
}

/* Tables come after all that may wait, and the counts last, so that they say what the events beside
 * them left. */
enum round { ROUND_FIRST, ROUND_TABLES, ROUND_COUNTS, ROUNDS };

/* Sets *out, unless that is for a later round. */
static int fetch_one(struct fetch *fetch, pmID pmid, enum round round, pmValueSet **out)
{
    struct metric metric;
    struct values values = { .desc = &metric.desc, .profile = fetch->profile };
    bool is_count = pmID_cluster(pmid) == CLUSTER_CLIENT || pmID_cluster(pmid) == CLUSTER_AGENT;

    if (*out || is_count != (round == ROUND_COUNTS))
        return 0;
    int code = metrics_find(fetch->request, pmid, &metric);
    if (code >= 0 && !metric.readable) {
        code = PM_ERR_PERMISSION;
    } else if (code >= 0 && metric.fixed) {
        code = add_fixed(fetch, &metric, &values);
    } else if (code >= 0 && metric.family->fetch &&
               (code = metrics_confine(fetch->request, &metric)) >= 0) {
        if (round != ROUND_FIRST || !metric.family->ready)
            code = metric.family->fetch(fetch->request, &metric, &values);
        else if ((code = metric.family->ready(fetch->request, &metric)) >= 0)
            return 0;
    }
    if (!(*out = values_finish(&values, pmid, code)))
        return -ENOMEM;
    reply_add(fetch->request, *out);
    return 0;
}

void fetch_free(pmLowResResult *result)
{
    for (int i = 0; i < result->numpmid; i++)
        values_free_set(result->vset[i]);
    free(result);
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
    reply_begin(request, count);
    unsigned first = request->client->first_metric;
    for (enum round round = 0; round < ROUNDS; round++) {
        shared_unlock_tables(agent);
        client_settle(agent, request->client);
        for (unsigned turn = 0; turn < (unsigned)count; turn++) {
            unsigned i = (first + turn) % (unsigned)count;
            bool had_room = reply_room(request) > 0;

            if (fetch_one(&fetch, pmids[i], round, &result->vset[i]) < 0) {
                fetch_free(result);
                return -ENOMEM;
            }
            if (had_room && reply_room(request) == 0) /* so that no stream starves the others */
                request->client->first_metric = i + 1;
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
