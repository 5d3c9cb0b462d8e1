#include "web/api.h"

#include "client/request.h"
#include "spec/number.h"
#include "web/excerpt.h"
#include "web/json.h"

#include <inttypes.h>

#define WIDTH_MAX 8192
#define ROWS_MAX 400
#define EVENTS_MAX 1000
#define OBJECTS_MAX 2000
#define TIME_MAX (INT64_C(1) << 61)

static const char *const groupings[GROUPINGS] = { "cpu", "process", "name" };

static bool has(struct call *call, const char *name)
{
    return call->argument(call->context, name);
}

static int take_number(struct call *call, const char *name, int64_t least, int64_t most,
                       int64_t *number)
{
    const char *text = call->argument(call->context, name) ?: "";
    char *end;

    *number = strtoll(text, &end, 10);
    if (end == text || *end || *number < least || *number > most)
        return why_set(&call->why, -EINVAL,
                       "%s must be a whole number from %" PRId64 " to %" PRId64, name, least, most);
    return 0;
}

/* With no bounds it is all that there is. */
static int take_period(struct call *call, struct period *period)
{
    const struct session *session = call->session;
    int64_t from, to;
    int code;

    *period = session->timeline.period;
    period->to += period->to == period->from;
    if (!has(call, "from") && !has(call, "to"))
        return 0;
    if ((code = take_number(call, "from", -TIME_MAX, TIME_MAX - 1, &from)) < 0 ||
        (code = take_number(call, "to", from + 1, TIME_MAX, &to)) < 0)
        return code;
    /* The page leaves a margin, which for a trace that starts in 1970 lies before all time. */
    if (from < -(int64_t)session->origin)
        from = -(int64_t)session->origin;
    if (to <= from)
        to = from + 1;
    *period = (struct period){ session->origin + (uint64_t)from, session->origin + (uint64_t)to };
    return 0;
}

static int take_grouping(struct call *call, enum grouping *grouping)
{
    const char *name = call->argument(call->context, "by") ?: "";

    for (*grouping = 0; *grouping < GROUPINGS; ++*grouping)
        if (strcmp(name, groupings[*grouping]) == 0)
            return 0;
    return why_set(&call->why, -EINVAL, "by must be cpu, process or name");
}

static void write_time(struct call *call, const char *key, uint64_t nsec)
{
    output_print(&call->out, "\"%s\":%" PRId64 ",", key,
                 nsec ? (int64_t)(nsec - call->session->origin) : 0);
}

static int answer_state(struct call *call)
{
    const struct session *session = call->session;
    const struct timeline *timeline = &session->timeline;
    struct output *out = &call->out;

    output_print(out,
                 "\"live\":%s,\"origin\":%" PRIu64
                 ",\"generation\":%u,\"held\":%u,\"missed\":%" PRIu64 ",\"forgotten\":%" PRIu64
                 ",\"bytes\":%zu,",
                 session->source->is_live ? "true" : "false", session->origin / NUMBER_SEC,
                 session->generation, timeline->events.count, timeline->missed, timeline->forgotten,
                 timeline_size(timeline));
    json_text(out, "source", session->options->archive ?: session->host);
    json_text(out, "spec", session->spec);
    json_text(out, "trouble", session->trouble.text);
    write_time(call, "first", timeline->period.from);
    write_time(call, "last", timeline->period.to);
    if (session->loaded)
        write_time(call, "loaded", session->loaded);
    return 0;
}

static int answer_view(struct call *call)
{
    struct view view;
    int64_t width, top, rows;
    int code;

    if ((code = take_period(call, &view.period)) < 0 ||
        (code = take_grouping(call, &view.grouping)) < 0 ||
        (code = take_number(call, "width", 1, WIDTH_MAX, &width)) < 0 ||
        (code = take_number(call, "top", 0, INT32_MAX, &top)) < 0 ||
        (code = take_number(call, "rows", 1, ROWS_MAX, &rows)) < 0)
        return code;
    view.width = (uint32_t)width;
    view.top = (uint32_t)top;
    view.rows = (uint32_t)rows;
    write_time(call, "from", view.period.from);
    write_time(call, "to", view.period.to);
    picture_write(&call->session->timeline, &view, &call->out);
    graphs_write(&call->session->graphs, &view, &call->out);
    return answer_state(call);
}

static int take_track(struct call *call, const struct track **track)
{
    static const struct track empty;
    enum grouping grouping;
    int64_t key;
    int code;

    if ((code = take_grouping(call, &grouping)) < 0 ||
        (code = take_number(call, "lane", 0, timeline_key(HOSTS_MAX, -1), &key)) < 0)
        return code;
    *track = tracks_find(&call->session->timeline.tracks[grouping], key) ?: &empty;
    return 0;
}

static int answer_events(struct call *call)
{
    struct excerpt excerpt = { .origin = call->session->origin };
    int64_t limit;
    int code;

    if ((code = take_period(call, &excerpt.period)) < 0 ||
        (code = take_number(call, "limit", 0, EVENTS_MAX, &limit)) < 0 ||
        (has(call, "lane") && (code = take_track(call, &excerpt.track)) < 0))
        return code;
    excerpt.limit = (uint32_t)limit;
    if (excerpt_write(&call->session->timeline, &excerpt, &call->out) < 0)
        return why_no_memory(&call->why);
    return 0;
}

static int answer_event(struct call *call)
{
    struct session *session = call->session;
    int64_t id;
    int code = take_number(call, "id", 0, UINT32_MAX, &id);

    if (code < 0)
        return code;
    if (!events_has(&session->timeline.events, (uint32_t)id))
        return why_set(&call->why, -ENOENT, "that event is no longer held");
    output_print(&call->out, "\"event\":");
    excerpt_write_event(&session->timeline, session->origin, (uint32_t)id, &call->out);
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
    struct timeline objects = { .kinds = &session->kinds };
    struct request request;
    int code = request_init(&request, call->body, &call->why);

    if (code >= 0 && request.kind != SPEC_OBJECTS)
        code = why_set(&call->why, -EINVAL, "expected a spec that lists objects: objects:tasks");
    if (code >= 0)
        code =
            session->source->list_objects(session, call->body, &objects, OBJECTS_MAX, &call->why);
    uint32_t count = objects.events.count; /* with the record that ends them, or one too many */
    output_print(&call->out, "\"more\":%s,\"list\":[", count > OBJECTS_MAX + 1 ? "true" : "false");
    for (uint32_t i = 0; i + 1 < count && i < OBJECTS_MAX; i++)
        excerpt_write_event(&objects, session->origin, i, &call->out);
    json_close(&call->out, ']');
    timeline_clear(&objects);
    return code;
}

static int answer_spec(struct call *call)
{
    int code = session_start(call->session, call->body, &call->why);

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

static int answer_save(struct call *call)
{
    struct period period;
    int code = take_period(call, &period);

    return code < 0 ? code
                    : saving_start(call->saving, call->session, call->body, period, &call->why);
}

static int answer_saved(struct call *call)
{
    int ready = saving_poll(call->saving, &call->why);

    output_print(&call->out, "\"ready\":%s,", ready > 0 ? "true" : "false");
    return ready;
}

static int answer_download(struct call *call)
{
    int fd = saving_take(call->saving, &call->why);

    call->file = fd < 0 ? -1 : fd;
    return fd;
}

const struct endpoint *api_find(const char *name)
{
    static const struct endpoint endpoints[] = {
        { "state", "GET", answer_state },      { "view", "GET", answer_view },
        { "events", "GET", answer_events },    { "event", "GET", answer_event },
        { "probes", "GET", answer_probes },    { "metrics", "GET", answer_metrics },
        { "objects", "POST", answer_objects }, { "spec", "POST", answer_spec },
        { "check", "POST", answer_check },     { "chart", "POST", answer_chart },
        { "unchart", "POST", answer_unchart }, { "save", "POST", answer_save },
        { "saved", "GET", answer_saved },      { "download", "GET", answer_download },
    };

    for (size_t i = 0; i < ARRAY_COUNT(endpoints); i++)
        if (strcmp(name, endpoints[i].name) == 0)
            return &endpoints[i];
    return NULL;
}
