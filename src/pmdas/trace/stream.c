#include "pmdas/trace/stream.h"

#include "pmdas/trace/definitions/definitions.h"
#include "pmdas/trace/quotas.h"
#include "pmdas/trace/state/journal.h"
#include "schema/names.h"
#include "source/objects/scans.h"

#include <errno.h>
#include <utlist.h>

/* A client that fetches only once would otherwise take a busy flight recorder for an empty one. */
#define SNAPSHOT_PATIENCE_NSEC 1500000000ULL

struct stream *stream_find(const struct client *client, pmID pmid)
{
    struct stream *stream;

    LL_SEARCH_SCALAR(client->streams, stream, pmid, pmid);
    return stream;
}

struct stream *stream_open(struct agent *agent, struct client *client, pmID pmid)
{
    struct stream *stream = stream_find(client, pmid);

    if (stream)
        return stream;
    if (!(stream = calloc(1, sizeof(*stream))) ||
        !(stream->feed = tracer_open(agent->tracer, client->identity.pid))) {
        free(stream);
        return NULL;
    }
    stream->pmid = pmid;
    LL_PREPEND(client->streams, stream);
    return stream;
}

void stream_close(struct agent *agent, struct client *client, struct stream *stream)
{
    if (stream->journaled && !agent->stopping)
        journal_erase(agent, client, stream->pmid);
    agent->delivered_to_departed += pipeline_counts(stream->feed->pipeline).delivered;
    tracer_release(agent->tracer, stream->order);
    tracer_close(agent->tracer, stream->feed);
    LL_DELETE(client->streams, stream);
    free(stream->name);
    free(stream->spec);
    free(stream);
}

/* A table would start again from nothing, so one is left as it is, with its gap. */
static bool wants_retry(const struct feed *feed)
{
    return feed->demand && !feed->demand->plan->summary && feed_lacks_a_probe(feed);
}

bool stream_settle(struct agent *agent, struct client *client, struct stream *stream)
{
    struct order *order = stream->order;

    if (!order || !order->done)
        return order != NULL;
    bool retried = !stream->stored && wants_retry(stream->feed); /* its other probes go on */
    if (order->code < 0 && !retried) {
        stream->error = client_refuse(agent, client, order->code, &order->why);
        if (!stream->stored)
            tracer_stop(agent->tracer, stream->feed);
        else
            journal_note(agent, client, stream->pmid, stream->spec);
    } else if (stream->stored) {
        free(stream->spec);
        stream->spec = (char *)order->request.text;
        order->request.text = NULL;
        log_deed(&agent->log, &client->identity, "subscribed to", stream->name, stream->spec);
        journal_note(agent, client, stream->pmid, stream->spec);
        stream->journaled = true;
    }
    stream->begun |= order->code >= 0;
    tracer_release(agent->tracer, order);
    stream->order = NULL;
    return false;
}

struct mentions {
    bool probes, tree;
};

static struct mentions mentions_of(const char *text)
{
    struct mentions mentions = { 0 };
    struct spec *spec = NULL;
    struct why ignored;

    if (text && spec_parse(text, strlen(text), &spec, &ignored) >= 0)
        mentions = (struct mentions){ spec->nclauses > 0, spec->settings[SPEC_TREE].given };
    spec_free(spec);
    return mentions;
}

static int send_order(struct agent *agent, struct client *client, struct stream *stream,
                      const struct metric *metric, const char *spec)
{
    char tracepoint[NAMES_SIZE];
    struct mentions mentions = mentions_of(spec);
    struct order wanted = {
        .kind = ORDER_START,
        .request = { .text = spec, .base = tracepoint, .may_replace = metric->fixed != NULL },
        /* A definition means the same files and processes to everyone. */
        .viewer = mentions.probes || mentions.tree ? client->identity.pid : 0,
        .container = client_container(client),
        .feed = stream->feed,
        .probe_bound = 1 + quotas_probes_left(agent, client, stream),
    };

    if (metric->definition)
        wanted.request.base = metric->definition->spec;
    else if (metric->base)
        wanted.request.base = metric->base;
    else if (!names_to_tracepoint(metric->name, tracepoint))
        return PM_ERR_PMID;
    if (metric->definition)
        wanted.request.lanes = definitions_lanes(agent, metric->definition);
    if (metric->definition && metric->definition->traits.flight) {
        if (client_need_host(client, "a flight recorder", &client->error) < 0)
            return -ENOTSUP;
        const struct feed *leader = metric->definition->leader;
        if (!leader || !(wanted.demand = leader->demand))
            return why_set(&client->error, PM_ERR_AGAIN, "the flight recorder %s is not running",
                           metric->definition->name);
        wanted.kind = ORDER_SNAPSHOT;
    }
    stream->order = tracer_order(agent->tracer, &wanted);
    return stream->order ? 0 : -ENOMEM;
}

static int admit(const struct request *request, const struct metric *metric, struct stream *stream,
                 struct why *why)
{
    if (stream->name)
        return 0;
    int code = quotas_admit(request->agent, request->client, stream, why);
    if (code >= 0 && !(stream->name = strdup(metric->name)))
        return why_no_memory(why);
    return code;
}

int stream_store(const struct request *request, const struct metric *metric, const char *spec,
                 struct why *why)
{
    struct agent *agent = request->agent;
    struct client *client = request->client;
    struct stream *stream = stream_open(agent, client, metric->desc.pmid);

    if (!stream)
        return why_no_memory(why);
    int code = admit(request, metric, stream, why);
    if (code < 0)
        return code;
    if (stream->order)
        tracer_await(agent->tracer, stream->order, request->deadline);
    if (stream_settle(agent, client, stream))
        return why_set(why, PM_ERR_AGAIN, "an earlier store is still being applied");
    code = send_order(agent, client, stream, metric, spec);
    if (code < 0)
        return why_set(why, code, "%s",
                       client->error.text[0] ? client->error.text : pmErrStr(code));
    stream->stored = true;
    if (tracer_await(agent->tracer, stream->order, request->deadline) && stream->order->code < 0) {
        code = stream->order->code;
        *why = stream->order->why;
        tracer_release(agent->tracer, stream->order);
        stream->order = NULL;
        return code;
    }
    stream->error = 0;
    if (stream_settle(agent, client, stream)) { /* the client is told "done" before it is */
        stream->order->overdue = true;
        journal_doubt(agent, client, stream->pmid);
        stream->journaled = true;
    }
    return 0;
}

/* Starts a stream again from what was last stored in it. */
static int restart(struct agent *agent, struct client *client, struct stream *stream,
                   const struct metric *metric)
{
    const struct feed *leader = metric->definition ? metric->definition->leader : NULL;

    stream->stored = false;
    /* A backlog does not keep the cgroups of its events. */
    if (stream->spec || client->confined || !leader || !leader->demand ||
        leader->demand->recording || feed_lacks_a_probe(leader))
        return send_order(agent, client, stream, metric, stream->spec ? stream->spec : "");
    int code = tracer_follow(agent->tracer, stream->feed, leader);
    if (code >= 0 && !stream->begun)
        pipeline_copy(stream->feed->pipeline, leader->pipeline);
    stream->begun |= code >= 0;
    return code;
}

/* A stream that an earlier agent was serving goes on as it was, or not at all. */
static int resume(struct agent *agent, struct client *client, struct stream *stream)
{
    enum journal_finding finding = journal_find(agent, client, stream->pmid, &stream->spec);

    if (finding == JOURNAL_UNSURE)
        return why_set(&client->error, -ESTALE,
                       "the agent has restarted and cannot tell what this client was reading; "
                       "store the spec again");
    if (finding == JOURNAL_RESUMED) /* nobody counted the events, but there has to be a gap */
        pipeline_lose(stream->feed->pipeline, RING_OVERRUN, agent->started, 1);
    else
        journal_note(agent, client, stream->pmid, NULL);
    log_deed(&agent->log, &client->identity, "reads", stream->name, stream->spec ?: "");
    stream->journaled = true;
    return 0;
}

int stream_run(const struct request *request, const struct metric *metric, struct stream *stream)
{
    struct agent *agent = request->agent;
    struct client *client = request->client;
    struct why why;
    int code = admit(request, metric, stream, &why);

    if (code < 0)
        return client_refuse(agent, client, code, &why);
    if (!stream->journaled && !stream->order && resume(agent, client, stream) < 0)
        return -ESTALE;
    /* A flight recorder is asked again, without waiting, once its last snapshot has been read. */
    bool has_snapshot = stream->feed->snapshot_idle;
    bool reading = has_snapshot && pipeline_counts(stream->feed->pipeline).held;
    if (!stream->feed->demand && !stream->order && !stream->error && !reading) {
        stream->error = restart(agent, client, stream, metric);
        bool snapshots = stream->order && stream->order->kind == ORDER_SNAPSHOT;
        if (stream->order && !has_snapshot)
            tracer_await(agent->tracer, stream->order,
                         request->deadline + (snapshots ? SNAPSHOT_PATIENCE_NSEC : 0));
        stream_settle(agent, client, stream);
    }
    if (wants_retry(stream->feed) && !stream->order && !stream->error &&
        feed_may_retry(stream->feed))
        stream->error = restart(agent, client, stream, metric);
    /* A feed that has stopped gives up what it holds before it says why. */
    bool draining = !stream->feed->demand && pipeline_counts(stream->feed->pipeline).held;
    if (stream->error && !draining) {
        code = stream->error;
        stream->error = 0;
        return code;
    }
    return 0;
}

int stream_fetch(const struct request *request, const struct metric *metric, struct values *values)
{
    struct stream *stream = stream_open(request->agent, request->client, metric->desc.pmid);
    int code = stream ? stream_run(request, metric, stream) : -ENOMEM;
    struct why why;

    if (code < 0)
        return code;
    if ((code = scans_advance(stream->feed, request->deadline, &why)) < 0)
        return client_refuse(request->agent, request->client, code, &why);
    return values_add_block(values, PM_IN_NULL, tracer_take(request->agent->tracer, stream->feed));
}

static void follow_definition(struct agent *agent, struct client *client, pmID pmid)
{
    struct stream *stream = stream_find(client, pmid);
    struct metric metric;

    if (!stream)
        return;
    int code = metrics_find(&(struct request){ agent, client, 0 }, pmid, &metric);
    if (code == PM_ERR_PMID) { /* it keeps its spec, for a definition that may come back */
        stream_settle(agent, client, stream);
        tracer_release(agent->tracer, stream->order);
        stream->order = NULL;
        tracer_stop(agent->tracer, stream->feed);
        return;
    }
    if (code < 0 || !metric.readable) {
        stream_close(agent, client, stream);
        return;
    }
    bool storing = stream_settle(agent, client, stream) && stream->stored;
    if (mentions_of(storing ? stream->order->request.text : stream->spec).probes)
        return;
    struct order *superseded = stream->order;
    stream->order = NULL;
    if (storing)
        stream->error = send_order(agent, client, stream, &metric, superseded->request.text);
    else if (superseded || stream->feed->demand)
        stream->error = restart(agent, client, stream, &metric);
    if (stream->error < 0)
        tracer_stop(agent->tracer, stream->feed);
    tracer_release(agent->tracer, superseded);
}

void stream_redefined(struct agent *agent, const char *name)
{
    char metric[NAMES_SIZE], spans[NAMES_SIZE];

    snprintf(spans, sizeof(spans), NAMES_SPANS "%s", name);
    snprintf(metric, sizeof(metric), NAMES_STREAM "%s", name);
    for (struct client *client = agent->clients; client; client = client->hh.next) {
        follow_definition(agent, client, pmids_find(agent->pmids, metric));
        follow_definition(agent, client, pmids_find(agent->pmids, spans));
        if (strcmp(name, DEFINITION_DEFAULT) == 0)
            follow_definition(agent, client, metrics_events(agent));
    }
}
