#include "pmdas/trace/stream.h"

#include "pmdas/trace/definitions/definitions.h"
#include "pmdas/trace/quotas.h"
#include "pmdas/trace/reply.h"
#include "pmdas/trace/state/journal.h"
#include "pmdas/trace/volumes.h"
#include "schema/names.h"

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
    const struct subscription_options options = { .reader = client->identity.pid };
    struct stream *stream = stream_find(client, pmid);

    if (stream)
        return stream;
    if (!(stream = calloc(1, sizeof(*stream))) ||
        !(stream->subscription = subscription_open(agent->service, &options))) {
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
    agent->delivered_to_departed += subscription_counts(stream->subscription).delivered;
    subscription_close(stream->subscription);
    LL_DELETE(client->streams, stream);
    free(stream->name);
    free(stream->spec.text);
    free(stream->storing.text);
    free(stream);
}

struct stream_spec stream_classify(const char *text)
{
    struct stream_spec found = { 0 };
    struct spec *spec = NULL;

    if (text && spec_parse(text, strlen(text), &spec, &(struct why){ 0 }) >= 0) {
        found.kind = spec->kind;
        found.is_functions = spec->is_functions;
        found.has_probes = spec->nclauses > 0;
        found.has_tree = spec->settings[SPEC_TREE].given;
    }
    spec_free(spec);
    return found;
}

static void forget_change(struct stream *stream)
{
    free(stream->storing.text);
    stream->storing.text = NULL;
    stream->changing = false;
}

bool stream_settle(struct agent *agent, struct client *client, struct stream *stream)
{
    struct why why;
    int code = stream->changing ? subscription_await(stream->subscription, 0, &why) : 0;
    bool stored = stream->storing.text != NULL;

    if (code == 0)
        return stream->changing;
    if (code < 0) {
        stream->error = client_refuse(agent, client, code, &why);
    } else if (stored) {
        free(stream->spec.text);
        stream->spec = stream->storing;
        stream->storing.text = NULL;
        log_deed(&agent->log, &client->identity, "subscribed to", stream->name, stream->spec.text);
    }
    if (stored) {
        journal_note(agent, client, stream->pmid, stream->spec.text);
        stream->journaled = true;
    }
    forget_change(stream);
    return false;
}

/* Starts the stream with what is being stored in it, or else with what last was. */
static int start(const struct request *request, struct stream *stream, const struct metric *metric,
                 bool retries, struct why *why)
{
    const struct definition *definition = metric->definition;
    const struct stream_spec *spec = stream->storing.text ? &stream->storing : &stream->spec;
    struct client *client = request->client;
    char tracepoint[NAMES_SIZE];
    struct subscription_request wanted = {
        .plan = { .text = spec->text ?: "",
                  .base = definition ? definition->spec : metric->base ?: tracepoint,
                  .may_replace = metric->fixed != NULL },
        /* A definition means the same files and processes to everyone. */
        .viewer = spec->has_probes || spec->has_tree ? client->identity.pid : 0,
        .container = client_container(client),
        .probe_bound = 1 + quotas_probes_left(request->agent, client, stream),
        .supersedes = !stream->storing.text,
        .retries = retries,
    };

    if (wanted.plan.base == tracepoint && !names_to_tracepoint(metric->name, tracepoint))
        return why_set(why, PM_ERR_PMID, "%s", pmErrStr(PM_ERR_PMID));
    if (definition)
        wanted.plan.lanes = definitions_lanes(request->agent, definition);
    if (definition && definition->traits.always && (definition->traits.flight || !spec->text))
        wanted.leader = definition->subscription;
    if (definition && definition->traits.flight) {
        if (client_need_host(client, "a flight recorder", why) < 0)
            return -ENOTSUP;
        wanted.kind = SUBSCRIBE_SNAPSHOT;
    }
    if (subscription_start(stream->subscription, &wanted) < 0)
        return why_no_memory(why);
    stream->changing = true;
    return 0;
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
    subscription_await(stream->subscription, request->deadline, why);
    if (stream_settle(agent, client, stream))
        return why_set(why, PM_ERR_AGAIN, "an earlier store is still being applied");
    stream->storing = stream_classify(spec);
    code = (stream->storing.text = strdup(spec)) ? start(request, stream, metric, false, why)
                                                 : why_no_memory(why);
    if (code < 0 || (code = subscription_await(stream->subscription, request->deadline, why)) < 0) {
        forget_change(stream);
        return code;
    }
    stream->error = 0;
    if (stream_settle(agent, client, stream)) { /* the client is told "done" before it is */
        subscription_set_overdue(stream->subscription, !client->awaits_stores);
        journal_doubt(agent, client, stream->pmid);
        stream->journaled = true;
    }
    return 0;
}

/* A stream that an earlier agent was serving goes on as it was, or not at all. */
static int resume(struct agent *agent, struct client *client, struct stream *stream)
{
    char *text = NULL;
    enum journal_finding finding = journal_find(agent, client, stream->pmid, &text);

    if (finding == JOURNAL_UNSURE)
        return why_set(&client->error, -ESTALE,
                       "the agent has restarted and cannot tell what this client was reading; "
                       "store the spec again");
    if (finding == JOURNAL_RESUMED) { /* nobody counted the events, but there has to be a gap */
        struct pipeline *pipeline = subscription_lock(stream->subscription);
        pipeline_lose(pipeline, RING_OVERRUN, agent->started, 1);
        pipeline_unlock(pipeline);
        stream->spec = stream_classify(text);
        stream->spec.text = text;
    } else {
        journal_note(agent, client, stream->pmid, NULL);
    }
    log_deed(&agent->log, &client->identity, "reads", stream->name, text ?: "");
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
    if (!stream->journaled && !stream->changing && resume(agent, client, stream) < 0)
        return -ESTALE;
    stream_settle(agent, client, stream);
    if (subscription_renew(stream->subscription) && !stream->changing && !stream->error) {
        /* A later snapshot, or a retry, goes on in the background. */
        bool waits = subscription_status(stream->subscription).state == SUBSCRIPTION_STOPPED;
        bool snapshots = metric->definition && metric->definition->traits.flight;

        stream->error = start(request, stream, metric, true, &client->error);
        if (waits)
            subscription_await(stream->subscription,
                               request->deadline + (snapshots ? SNAPSHOT_PATIENCE_NSEC : 0), &why);
        stream_settle(agent, client, stream);
    }
    /* One that has stopped gives up what it holds before it says why. */
    if (!stream->error ||
        (subscription_status(stream->subscription).state != SUBSCRIPTION_RUNNING &&
         subscription_counts(stream->subscription).held))
        return 0;
    code = stream->error;
    stream->error = 0;
    return code;
}

static void note_volume(const struct request *request, const struct metric *metric,
                        struct stream *stream)
{
    bool goes_once = metric->definition && metric->definition->traits.stacks_once;
    uint64_t volume = goes_once ? volumes_current(request->client->identity.pid) : 0;

    if (!volume && !stream->has_volume)
        return;
    struct pipeline *pipeline = subscription_lock(stream->subscription);
    pipeline_note_volume(pipeline, volume);
    pipeline_unlock(pipeline);
    stream->has_volume = volume != 0;
}

int stream_fetch(const struct request *request, const struct metric *metric, struct values *values)
{
    struct stream *stream = stream_open(request->agent, request->client, metric->desc.pmid);
    int code = stream ? stream_run(request, metric, stream) : -ENOMEM;
    struct why why;

    if (code < 0)
        return code;
    if ((code = subscription_poll(stream->subscription, request->deadline, &why)) < 0)
        return client_refuse(request->agent, request->client, code, &why);
    request_refresh(request);
    note_volume(request, metric, stream);
    reply_expect(request, subscription_counts(stream->subscription).held);
    return values_add_block(values, PM_IN_NULL,
                            subscription_take(stream->subscription, reply_room(request)));
}

static void follow_definition(struct agent *agent, struct client *client, pmID pmid)
{
    const struct request request = { agent, client, 0 };
    struct stream *stream = stream_find(client, pmid);
    struct metric metric;

    if (!stream)
        return;
    int code = metrics_find(&request, pmid, &metric);
    if (code != PM_ERR_PMID && (code < 0 || !metric.readable)) {
        stream_close(agent, client, stream);
        return;
    }
    bool active = stream_settle(agent, client, stream) ||
                  subscription_status(stream->subscription).state == SUBSCRIPTION_RUNNING;
    if (code >= 0 &&
        (!active || (stream->storing.text ? stream->storing : stream->spec).has_probes))
        return;
    if (code >= 0 && (stream->error = start(&request, stream, &metric, false, &client->error)) == 0)
        return;
    /* It keeps its spec, for a definition that may come back. */
    subscription_stop(stream->subscription);
    forget_change(stream);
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
