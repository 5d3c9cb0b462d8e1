/* live.c - events and samples from a pmcd, for as long as it can be reached, and again when it can.
 * The subscription has a context to itself; each other question is asked on a new one. */
#include "client/agent.h"
#include "client/probe_list.h"
#include "client/request.h"
#include "schema/names.h"
#include "spec/named.h"
#include "spec/number.h"
#include "web/json.h"
#include "web/session.h"
#include "web/words.h"

#include <sys/param.h>

#define PAUSE (20 * NUMBER_MSEC)
#define TABLE_INTERVAL (250 * NUMBER_MSEC) /* since each fetch brings a whole copy */
#define SAMPLE_INTERVAL (200 * NUMBER_MSEC)
#define RETRY_INTERVAL (500 * NUMBER_MSEC)
#define OBJECTS_PATIENCE (5 * NUMBER_SEC)
#define OBJECTS_PAUSE_USEC 2000
#define LOCAL_PMCD "unix:"

static const char *const usual_metrics[] = { "kernel.all.cpu.user", "kernel.all.pswitch" };

struct live {
    struct private_pmcd own; /* all zeros unless we had to start it */
    const char *host;
    struct agent subscriber;
    uint64_t next_fetch, next_sample, next_retry; /* on session_clock() */
    uint64_t heard_clock, heard_time; /* when the agent last answered, by that and by its own */
    uint64_t lost_time;               /* from when events are missing; 0 once they come again */
};

static char *instance_name(void *context, pmInDom indom, int instance, uint64_t nsec)
{
    char *name;

    (void)context, (void)nsec;
    return pmNameInDom(indom, instance, &name) < 0 ? NULL : name;
}

static int connect_agent(const struct session *session, struct agent *agent, struct why *why)
{
    return agent_open(agent, ((const struct live *)session->state)->host, why);
}

static int start_own_pmcd(struct live *live, struct why *why)
{
    struct agent agent = { 0 };

    private_stop(&live->own);
    live->host = live->own.host;
    int code = private_start(&live->own, NULL, true, why);
    if (code >= 0)
        code = agent_open_private(&agent, &live->own, why);
    agent_close(&agent);
    return code;
}

static int live_add_graph(struct session *session, const char *metric, struct why *why)
{
    struct agent agent;
    pmDesc desc;
    pmID pmid;
    int code = connect_agent(session, &agent, why);

    if (code >= 0 && (code = agent_lookup(metric, &pmid, why)) >= 0)
        code = (code = pmLookupDesc(pmid, &desc)) < 0
                   ? why_set(why, code, "%.200s: %s", metric, pmErrStr(code))
                   : graphs_add(&session->graphs, metric, &desc, why);
    agent_close(&agent);
    return code;
}

static int live_open(struct session *session, struct why *why)
{
    struct live *live = session->state = calloc(1, sizeof(*live));
    struct agent agent;
    struct why ignored;

    if (!live)
        return why_no_memory(why);
    live->host = session->options->host ?: LOCAL_PMCD;
    session->kinds.glossary = probe_list_glossary;
    session->graphs.instance_name = instance_name;
    session->origin = (uint64_t)time(NULL) * NUMBER_SEC;
    int code = connect_agent(session, &agent, why);
    if (code < 0 && !session->options->host && code != AGENT_NAMES_LOST &&
        (code = start_own_pmcd(live, why)) >= 0)
        code = connect_agent(session, &agent, why);
    if (code >= 0)
        pmGetContextHostName_r(agent.context, session->host, sizeof(session->host));
    agent_close(&agent);
    for (size_t i = 0; code >= 0 && !session->options->nmetrics && i < ARRAY_COUNT(usual_metrics);
         i++)
        live_add_graph(session, usual_metrics[i], &ignored);
    return code;
}

static void live_close(struct session *session)
{
    struct live *live = session->state;

    agent_close(&live->subscriber);
    private_stop(&live->own);
    free(live);
}

/* Leaves the new context current, or none. */
static int subscribe(const struct session *session, const char *spec, struct agent *subscriber,
                     struct why *why)
{
    struct request request;
    int code = request_init(&request, spec, why);

    if (code < 0 || (code = request_add_settings(&request, 0, false, why)) < 0 ||
        (code = connect_agent(session, subscriber, why)) < 0)
        return code;
    if ((code = request_store(&request, why)) < 0 ||
        (code = agent_choose_stream(subscriber, request.metric, why)) < 0)
        agent_close(subscriber);
    return code;
}

static int live_start(struct session *session, const char *spec, struct why *why)
{
    struct live *live = session->state;
    struct agent subscriber;
    int code = subscribe(session, spec, &subscriber, why);

    if (code < 0)
        return code;
    agent_close(&live->subscriber);
    live->subscriber = subscriber;
    live->lost_time = live->next_fetch = 0;
    return 0;
}

static int live_check(struct session *session, const char *spec, struct why *why)
{
    struct request request;
    struct agent agent;
    int code = request_init(&request, spec, why);

    if (code < 0 || request.stream) /* only storing in a stream can check what narrows it */
        return code;
    if ((code = connect_agent(session, &agent, why)) >= 0)
        code = agent_store("trace.client.check", spec, why);
    agent_close(&agent);
    return code;
}

/* Returns whether the agent holds more. */
static int fetch_events(struct session *session, struct why *why)
{
    struct live *live = session->state;
    struct timeline *timeline = &session->trace->timeline;
    struct agent_batch batch;
    int code = agent_fetch_stream(&live->subscriber, &batch, why);

    if (code < 0)
        return code;
    uint64_t nsec = live->heard_time = result_nsec(batch.result);
    live->heard_clock = session_clock();
    live->lost_time = 0;
    if ((code = session_take(session, batch.events)) < 0)
        why_set(why, code, "cannot take the agent's events: %s", pmErrStr(code));
    if (code >= 0 && !timeline->period.from)
        timeline->period = (struct period){ nsec, nsec + 1 };
    if (code >= 0 && !batch.held)
        timeline_reach(timeline, batch.horizon);
    pmFreeResult(batch.result);
    return code < 0 ? code : batch.held > 0;
}

/* A failure here is the next fetch of events' too, which reports it. */
static void sample(struct session *session)
{
    struct live *live = session->state;
    struct graphs *graphs = &session->graphs;
    pmID pmids[GRAPHS_MAX];
    pmResult *result;

    if (graphs->count == 0 || session_clock() < live->next_sample)
        return;
    live->next_sample = session_clock() + (session->options->interval ?: SAMPLE_INTERVAL);
    for (size_t i = 0; i < graphs->count; i++)
        pmids[i] = graphs->list[i].desc.pmid;
    if (pmFetch((int)graphs->count, pmids, &result) < 0)
        return;
    graphs_take(graphs, result_nsec(result), result->vset, result->numpmid);
    pmFreeResult(result);
}

/* An agent that hangs is given up only after a timeout, and that time is lost too. */
static void mark_outage(struct session *session)
{
    const struct live *live = session->state;
    uint64_t now = live->heard_time + (session_clock() - live->heard_clock);

    timeline_add_outage(&session->trace->timeline,
                        (struct period){ live->lost_time, MAX(live->lost_time, now) });
}

static void lose_connection(struct session *session, const struct why *why)
{
    struct live *live = session->state;

    agent_close(&live->subscriber);
    session_interrupt(session);
    if (!live->heard_clock) {
        live->heard_clock = session_clock();
        live->heard_time = session->origin;
    }
    live->lost_time = live->lost_time ?: session->trace->timeline.period.to ?: live->heard_time;
    live->next_retry = session_clock() + RETRY_INTERVAL;
    graphs_take(&session->graphs, live->heard_time + NUMBER_SEC, NULL, 0);
    why_set(&session->trouble, 0, "%.400s; reconnecting", why->text);
    mark_outage(session);
}

static void reconnect(struct session *session)
{
    struct live *live = session->state;
    struct why why;

    if (session_clock() >= live->next_retry) {
        int code = subscribe(session, session->trace->served, &live->subscriber, &why);

        if (code < 0 && live->host == live->own.host && why.at == WHY_NOWHERE &&
            (code = start_own_pmcd(live, &why)) >= 0)
            code = subscribe(session, session->trace->served, &live->subscriber, &why);
        live->next_retry = session_clock() + RETRY_INTERVAL;
        if (code >= 0)
            *session->trouble.text = '\0';
        else if (why.at != WHY_NOWHERE)
            why_set(&session->trouble, 0, "pmcd is back, but refuses the spec: %.400s", why.text);
    }
    mark_outage(session);
}

static uint64_t live_step(struct session *session)
{
    struct live *live = session->state;
    struct why why;

    if (!live->subscriber.connected) {
        reconnect(session);
        return PAUSE;
    }
    pmUseContext(live->subscriber.context);
    bool is_due = session_clock() >= live->next_fetch;
    int holds = is_due ? fetch_events(session, &why) : 0;
    if (is_due && holds == 0 && session->trace->tables)
        live->next_fetch = session_clock() + TABLE_INTERVAL;
    if (holds < 0)
        lose_connection(session, &why);
    else
        sample(session);
    session_limit(session);
    return holds > 0 ? 0 : PAUSE;
}

static void write_metric(const char *name, void *out)
{
    if (!names_after(name, NAMES_FIELD))
        json_text(out, NULL, name);
}

static int live_write_metrics(struct session *session, struct output *out, struct why *why)
{
    struct agent agent;
    int code = connect_agent(session, &agent, why);

    if (code >= 0 && (code = pmTraversePMNS_r("", write_metric, out)) < 0)
        why_set(why, code, "cannot list the metrics: %s", pmErrStr(code));
    agent_close(&agent);
    return code;
}

static void write_probe(void *out, const char *probe, struct format *format, const char *refusal)
{
    if (refusal)
        return;
    output_print(out, "[");
    json_text(out, NULL, probe);
    output_print(out, "[");
    for (size_t i = 0; i < format->count; i++)
        if (!format->fields[i].hidden)
            json_text(out, NULL, format->fields[i].name);
    json_close(out, ']');
    json_close(out, ']');
    format_free(format);
}

static int live_write_probes(struct session *session, struct output *out, struct why *why)
{
    const struct named_spans *spans;
    struct agent agent;
    int code = connect_agent(session, &agent, why);

    for (size_t i = 0; (spans = named_ready_made(i)); i++)
        words_write_spans(spans, out);
    if (code >= 0)
        code = probe_list_walk("*:*", write_probe, out, why);
    agent_close(&agent);
    return code;
}

static bool has_all_objects(const struct timeline *objects)
{
    const struct events *events = &objects->events;

    return events->count > 0 &&
           timeline_kind(objects, events->first + events->count - 1)->shape->kind == RECORD_NOTE;
}

/* Returns whether the agent holds more. */
static int fetch_objects(struct agent *subscriber, struct timeline *objects, struct why *why)
{
    struct agent_batch batch;
    int code = agent_fetch_stream(subscriber, &batch, why);

    if (code < 0)
        return code;
    if ((code = timeline_add(objects, batch.events)) < 0)
        why_set(why, code, "cannot take the agent's objects: %s", pmErrStr(code));
    pmFreeResult(batch.result);
    return code < 0 ? code : batch.held > 0;
}

static int live_list_objects(struct session *session, const char *spec, struct timeline *objects,
                             uint32_t limit, struct why *why)
{
    uint64_t deadline = session_clock() + OBJECTS_PATIENCE;
    struct agent subscriber;
    int code = subscribe(session, spec, &subscriber, why);

    if (code < 0)
        return code;
    while (code >= 0 && !has_all_objects(objects) && objects->events.count <= limit) {
        if (session_clock() > deadline)
            code = why_set(why, PM_ERR_TIMEOUT,
                           "the scan is too slow for the page; narrow it, "
                           "or use pmktrace watch");
        else if ((code = fetch_objects(&subscriber, objects, why)) == 0)
            usleep(OBJECTS_PAUSE_USEC);
    }
    agent_close(&subscriber);
    return code;
}

const struct source live_source = {
    true,      live_open,      live_close,         live_start,        live_check,
    live_step, live_add_graph, live_write_metrics, live_write_probes, live_list_objects,
};
