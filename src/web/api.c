#include "web/api.h"

#include "client/request.h"
#include "spec/number.h"
#include "web/answers.h"
#include "web/details.h"
#include "web/json.h"
#include "web/words.h"

#include <inttypes.h>

#define WIDTH_MAX 8192
#define ROWS_MAX 400
#define OBJECTS_MAX 2000

static void write_time(struct call *call, const char *key, uint64_t nsec)
{
    output_print(&call->out, "\"%s\":%" PRId64 ",", key,
                 nsec ? (int64_t)(nsec - call->session->origin) : 0);
}

static void write_traces(struct call *call)
{
    output_print(&call->out, "\"traces\":[");
    for (const struct trace *each = call->session->trace; each; each = each->earlier) {
        output_print(&call->out, "{\"generation\":%u,", each->generation);
        json_text(&call->out, "spec", each->spec);
        write_time(call, "first", each->timeline.period.from);
        json_close(&call->out, '}');
    }
    json_close(&call->out, ']');
}

static int answer_state(struct call *call)
{
    const struct session *session = call->session;
    const struct timeline *timeline = &call->trace->timeline;
    struct output *out = &call->out;

    output_print(out,
                 "\"live\":%s,\"origin\":%" PRIu64
                 ",\"generation\":%u,\"held\":%u,\"missed\":%" PRIu64 ",\"forgotten\":%" PRIu64
                 ",\"bytes\":%zu,",
                 session->source->is_live ? "true" : "false", session->origin / NUMBER_SEC,
                 call->trace->generation, timeline->events.count, timeline->missed,
                 timeline->forgotten, timeline_size(timeline));
    json_text(out, "source", session->options->archive ?: session->host);
    output_print(out, "\"unrecorded\":%" PRIu64 ",\"hasTables\":%s,", timeline_unrecorded(timeline),
                 call->trace->tables ? "true" : "false");
    output_print(out, "\"open\":%" PRIu64 ",\"undrawn\":%" PRIu64 ",\"digesting\":%s,",
                 open_spans_count(&timeline->opens), timeline->opens.shown.omitted,
                 session->is_digesting ? "true" : "false");
    json_text(out, "spec", call->trace->spec);
    write_traces(call);
    write_time(call, "began", timeline->began ?: timeline->period.from);
    json_text(out, "trouble", session->trouble.text);
    write_time(call, "first", timeline->period.from);
    write_time(call, "last", timeline->period.to);
    if (session->own_origin) {
        int64_t own = (int64_t)(session->origin - (uint64_t)session->own_origin);
        output_print(out, "\"ownOrigin\":[%" PRId64 ",%" PRId64 "],", own / (int64_t)NUMBER_SEC,
                     own % (int64_t)NUMBER_SEC);
    }
    if (session->loaded)
        write_time(call, "loaded", session->loaded);
    return 0;
}

static int answer_view(struct call *call)
{
    struct timeline *timeline = &call->trace->timeline;
    struct view view;
    int64_t width, top, rows, anchor = -1;
    int code;

    if ((code = call_period(call, &view.period)) < 0 ||
        (code = call_grouping(call, &view.grouping)) < 0 ||
        (code = call_number(call, "width", 1, WIDTH_MAX, &width)) < 0 ||
        (code = call_number(call, "top", 0, INT32_MAX, &top)) < 0 ||
        (code = call_number(call, "rows", 1, ROWS_MAX, &rows)) < 0 ||
        (code = call_option(call, "anchor", 0, timeline_key(HOSTS_MAX, -1), &anchor)) < 0)
        return code;
    view.anchor = tracks_find(&timeline->tracks[view.grouping], anchor);
    view.width = (uint32_t)width;
    view.top = (uint32_t)top;
    view.rows = (uint32_t)rows;
    write_time(call, "from", view.period.from);
    write_time(call, "to", view.period.to);
    picture_write(timeline, &view, &call->out);
    graphs_write(&call->session->graphs, &view, &call->out);
    return answer_state(call);
}

static int answer_tables(struct call *call)
{
    struct period period;
    int code = call_period(call, &period);

    if (code < 0)
        return code;
    if (!call->trace->tables)
        return why_set(&call->why, -EINVAL, "this spec gives no table");
    call->session->table_reader->write(call->trace->tables, period.from, period.to, &call->out);
    return 0;
}

static int answer_words(struct call *call)
{
    words_write(&call->out);
    return 0;
}

static int write_list(struct call *call,
                      int (*write)(struct session *, struct output *, struct why *))
{
    output_print(&call->out, "\"list\":[");
    int code = write(call->session, &call->out, &call->why);
    json_close(&call->out, ']');
    return code;
}

static int answer_probes(struct call *call)
{
    return write_list(call, call->session->source->write_probes);
}

static int answer_metrics(struct call *call)
{
    return write_list(call, call->session->source->write_metrics);
}

static int answer_objects(struct call *call)
{
    struct session *session = call->session;
    struct timeline objects = { 0 };
    struct request request;
    int code = request_init(&request, call->body, &call->why);

    timeline_init(&objects, &session->kinds);
    if (code >= 0 && request.kind != SPEC_OBJECTS)
        code = why_set(&call->why, -EINVAL, "expected a spec that lists objects: objects:tasks");
    if (code >= 0)
        code =
            session->source->list_objects(session, call->body, &objects, OBJECTS_MAX, &call->why);
    uint32_t count = objects.events.count; /* with the record that ends them, or one too many */
    output_print(&call->out, "\"more\":%s,\"list\":[", count > OBJECTS_MAX + 1 ? "true" : "false");
    for (uint32_t i = 0; i + 1 < count && i < OBJECTS_MAX; i++)
        details_write(&objects, session->origin, i, &call->out);
    json_close(&call->out, ']');
    timeline_clear(&objects);
    return code;
}

static int answer_spec(struct call *call)
{
    int code = session_start(call->session, call->body, &call->why);

    call->trace = call->session->trace;
    return code < 0 ? code : answer_state(call);
}

/* A mistake is the answer here, and no failure. */
static int answer_check(struct call *call)
{
    if (session_check(call->session, call->body, &call->why) >= 0)
        return 0;
    json_text(&call->out, "mistake", call->why.text);
    output_print(&call->out, "\"at\":%d,", call->why.at);
    return 0;
}

static int answer_chart(struct call *call)
{
    return call->session->source->add_graph(call->session, call->body, &call->why);
}

static int answer_unchart(struct call *call)
{
    graphs_remove(&call->session->graphs, call->body);
    return 0;
}

static int take_graph(struct call *call, struct graph **graph)
{
    *graph = graphs_find(&call->session->graphs, call->argument(call->context, "metric") ?: "");
    return *graph ? 0 : why_set(&call->why, -ENOENT, "that metric has no chart");
}

static int answer_instances(struct call *call)
{
    struct graph *graph;
    int code = take_graph(call, &graph);

    if (code < 0)
        return code;
    output_print(&call->out, "\"list\":[");
    for (const struct line *line = graph->lines; line < graph->lines + graph->nlines; line++) {
        output_print(&call->out, "{\"instance\":%d,\"chosen\":%s,", line->instance,
                     line->is_chosen ? "true" : "false");
        json_text(&call->out, "name", line->name ?: "");
        json_close(&call->out, '}');
    }
    json_close(&call->out, ']');
    return 0;
}

static int answer_choose(struct call *call)
{
    struct graph *graph;
    int64_t instance;
    int code;

    if ((code = take_graph(call, &graph)) < 0 ||
        (code = call_number(call, "instance", INT32_MIN, INT32_MAX, &instance)) < 0)
        return code;
    for (size_t i = 0; i < graph->nlines; i++)
        graph->lines[i].is_chosen ^= graph->lines[i].instance == instance;
    return 0;
}

int api_answer(const struct endpoint *endpoint, struct call *call)
{
    int64_t generation = call->session->trace->generation;
    int code = call_option(call, "trace", 1, UINT32_MAX, &generation);

    if (code < 0)
        return code;
    for (call->trace = call->session->trace; call->trace; call->trace = call->trace->earlier)
        if (call->trace->generation == generation)
            return endpoint->answer(call);
    return why_set(&call->why, -ENOENT, "that trace is not held");
}

const struct endpoint *api_find(const char *name)
{
    static const struct endpoint endpoints[] = {
        { "state", "GET", answer_state },      { "view", "GET", answer_view },
        { "events", "GET", answer_events },    { "event", "GET", answer_event },
        { "latency", "GET", answer_latency },  { "tables", "GET", answer_tables },
        { "probes", "GET", answer_probes },    { "metrics", "GET", answer_metrics },
        { "words", "GET", answer_words },      { "instances", "GET", answer_instances },
        { "objects", "POST", answer_objects }, { "spec", "POST", answer_spec },
        { "check", "POST", answer_check },     { "chart", "POST", answer_chart },
        { "unchart", "POST", answer_unchart }, { "choose", "POST", answer_choose },
        { "start", "POST", answer_start },     { "ready", "GET", answer_ready },
        { "cancel", "POST", answer_cancel },   { "download", "GET", answer_download },
    };

    for (size_t i = 0; i < ARRAY_COUNT(endpoints); i++)
        if (strcmp(name, endpoints[i].name) == 0)
            return &endpoints[i];
    return NULL;
}
