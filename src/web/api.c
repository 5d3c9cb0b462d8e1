#include "web/api.h"

#include "client/request.h"
#include "spec/number.h"
#include "web/details.h"
#include "web/json.h"
#include "web/words.h"

#include <inttypes.h>
#include <sys/stat.h>

#define WIDTH_MAX 8192
#define ROWS_MAX 400
#define EVENTS_MAX 1000
#define COLUMNS_MAX 400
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

/* Leaves *number as it is if the argument is not given. */
static int take_option(struct call *call, const char *name, int64_t least, int64_t most,
                       int64_t *number)
{
    return has(call, name) ? take_number(call, name, least, most, number) : 0;
}

/* With no bounds it is all that there is. */
static int take_period(struct call *call, struct period *period)
{
    const struct session *session = call->session;
    int64_t from, to;
    int code;

    *period = call->trace->timeline.period;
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

    if ((code = take_period(call, &view.period)) < 0 ||
        (code = take_grouping(call, &view.grouping)) < 0 ||
        (code = take_number(call, "width", 1, WIDTH_MAX, &width)) < 0 ||
        (code = take_number(call, "top", 0, INT32_MAX, &top)) < 0 ||
        (code = take_number(call, "rows", 1, ROWS_MAX, &rows)) < 0 ||
        (code = take_option(call, "anchor", 0, timeline_key(HOSTS_MAX, -1), &anchor)) < 0)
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

static int take_track(struct call *call, struct track **track)
{
    static struct track empty;
    enum grouping grouping;
    int64_t key;
    int code;

    if ((code = take_grouping(call, &grouping)) < 0 ||
        (code = take_number(call, "lane", 0, timeline_key(HOSTS_MAX, -1), &key)) < 0)
        return code;
    *track = tracks_find(&call->trace->timeline.tracks[grouping], key) ?: &empty;
    return 0;
}

/* The caller has zeroed it, and clears it whatever this returns. */
static int take_excerpt(struct call *call, struct excerpt *excerpt)
{
    struct track *track = NULL;
    struct period period;
    int code;

    if ((code = take_period(call, &period)) < 0 ||
        (has(call, "lane") && (code = take_track(call, &track)) < 0))
        return code;
    if (excerpt_init(excerpt, &call->trace->timeline, period, track) < 0)
        return why_no_memory(&call->why);
    return 0;
}

static int take_job(struct call *call, struct job **job)
{
    int64_t id;
    int code = take_number(call, "job", 1, INT32_MAX, &id);

    return code < 0 ? code : jobs_find(call->jobs, (unsigned)id, job, &call->why);
}

/* Some rows of a list of events. */
struct page {
    int64_t offset, limit;
    int64_t after; /* unless it is -1, offset counts from this event */
    uint64_t total, earlier;
    uint32_t ids[EVENTS_MAX];
    size_t count;
};

/* Returns whether there is such a place. */
static bool move_offset(struct page *page, uint64_t place)
{
    if (page->after >= 0)
        page->offset = place == EXCERPT_ABSENT ? -1 : page->offset + (int64_t)place;
    return page->offset >= 0;
}

static int list_in_time(struct call *call, struct page *page)
{
    struct excerpt excerpt = { 0 };
    int code = take_excerpt(call, &excerpt);

    if (code >= 0 &&
        move_offset(page, page->after < 0 ? 0 : excerpt_place(&excerpt, (uint32_t)page->after)))
        page->count =
            excerpt_list(&excerpt, (uint64_t)page->offset, page->ids, (size_t)page->limit);
    page->total = excerpt.total;
    page->earlier = excerpt.nearlier;
    excerpt_clear(&excerpt);
    return code;
}

static uint64_t place_in_order(int fd, uint32_t id)
{
    uint32_t ids[EVENTS_MAX * 16];
    uint64_t place = 0;

    for (ssize_t size; (size = read(fd, ids, sizeof(ids))) > 0;)
        for (size_t i = 0; i < (size_t)size / sizeof(*ids); i++, place++)
            if (ids[i] == id)
                return place;
    return EXCERPT_ABSENT;
}

static int list_in_order(struct call *call, struct page *page)
{
    struct stat status = { 0 };
    struct job *job;
    int fd = take_job(call, &job);

    if (fd < 0 || (fd = job_open(job, &call->why)) < 0)
        return fd;
    fstat(fd, &status);
    page->total = (uint64_t)status.st_size / sizeof(uint32_t);
    if (move_offset(page, page->after < 0 ? 0 : place_in_order(fd, (uint32_t)page->after))) {
        ssize_t size = pread(fd, page->ids, (size_t)page->limit * sizeof(uint32_t),
                             page->offset * (off_t)sizeof(uint32_t));
        page->count = size > 0 ? (size_t)size / sizeof(uint32_t) : 0;
    }
    close(fd);
    return 0;
}

static int answer_events(struct call *call)
{
    struct timeline *timeline = &call->trace->timeline;
    struct page page = { .after = -1 };
    int code;

    if ((code = take_number(call, "limit", 0, EVENTS_MAX, &page.limit)) < 0 ||
        (code = take_option(call, "offset", -(int64_t)UINT32_MAX, UINT32_MAX, &page.offset)) < 0 ||
        (code = take_option(call, "after", 0, UINT32_MAX, &page.after)) < 0 ||
        (code = (has(call, "job") ? list_in_order : list_in_time)(call, &page)) < 0)
        return code;
    output_print(&call->out,
                 "\"total\":%" PRIu64 ",\"earlier\":%" PRIu64 ",\"offset\":%" PRId64
                 ",\"events\":[",
                 page.total, page.earlier, page.offset);
    for (size_t i = 0; i < page.count; i++)
        if (events_has(&timeline->events, page.ids[i]))
            details_write(timeline, call->session->origin, page.ids[i], &call->out);
    json_close(&call->out, ']');
    return 0;
}

static int answer_latency(struct call *call)
{
    struct excerpt excerpt = { 0 };
    int64_t columns;
    int code = take_number(call, "columns", 1, COLUMNS_MAX, &columns);

    if (code >= 0 && (code = take_excerpt(call, &excerpt)) >= 0) {
        excerpt_write_latency(&excerpt, call->session->origin, (uint32_t)columns, &call->out);
        output_print(&call->out, "\"missed\":%" PRIu64 ",",
                     timeline_missed(excerpt.timeline, excerpt.period));
    }
    excerpt_clear(&excerpt);
    return code;
}

static int take_event(struct call *call, uint32_t *id)
{
    int64_t number;
    int code = take_number(call, "id", 0, UINT32_MAX, &number);

    *id = (uint32_t)number;
    if (code >= 0 && !events_has(&call->trace->timeline.events, *id))
        return why_set(&call->why, -ENOENT, "that event is no longer held");
    return code;
}

static int answer_event(struct call *call)
{
    struct timeline *timeline = &call->trace->timeline;
    uint32_t id, parent;
    int code = take_event(call, &id);

    if (code < 0)
        return code;
    output_print(&call->out, "\"event\":");
    details_write(timeline, call->session->origin, id, &call->out);
    if (details_find_parent(timeline, id, &parent)) {
        output_print(&call->out, "\"parent\":");
        details_write(timeline, call->session->origin, parent, &call->out);
    }
    return 0;
}

static int answer_tables(struct call *call)
{
    struct period period;
    int code = take_period(call, &period);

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
        (code = take_number(call, "instance", INT32_MIN, INT32_MAX, &instance)) < 0)
        return code;
    for (size_t i = 0; i < graph->nlines; i++)
        graph->lines[i].is_chosen ^= graph->lines[i].instance == instance;
    return 0;
}

static int answer_start(struct call *call)
{
    struct job_request request = { .session = call->session,
                                   .trace = call->trace,
                                   .is_narrowed = has(call, "lane"),
                                   .text = call->body,
                                   .choice = call->argument(call->context, "choice") ?: "" };
    int64_t least = 0, most = -1;
    int code;

    if ((code = take_option(call, "least", 0, INT64_MAX, &least)) < 0 ||
        (code = take_option(call, "most", least, INT64_MAX, &most)) < 0 ||
        (has(call, "id") && (code = take_event(call, &request.event)) < 0))
        return code;
    request.least = (uint64_t)least;
    request.most = (uint64_t)most;
    if ((code = take_excerpt(call, &request.excerpt)) >= 0)
        code = jobs_start(call->jobs, call->argument(call->context, "kind") ?: "", &request,
                          &call->why);
    excerpt_clear(&request.excerpt);
    output_print(&call->out, "\"job\":%d,", code);
    return code;
}

/* As with a check, the work's failure is the answer. */
static int answer_ready(struct call *call)
{
    struct job *job;
    int code = take_job(call, &job);

    if (code < 0)
        return code;
    if ((code = job_poll(job, &call->why)) < 0)
        json_text(&call->out, "failure", call->why.text);
    output_print(&call->out, "\"ready\":%s,", code > 0 ? "true" : "false");
    return 0;
}

static int answer_cancel(struct call *call)
{
    struct job *job;
    int code = take_job(call, &job);

    if (code >= 0)
        job_clear(job);
    return code == -ENOENT ? 0 : code;
}

static int answer_download(struct call *call)
{
    struct job *job;
    int fd = take_job(call, &job);

    if (fd < 0 || (fd = job_open(job, &call->why)) < 0)
        return fd;
    call->file = fd;
    memcpy(call->file_name, job->file, sizeof(call->file_name));
    job_clear(job);
    return 0;
}

int api_answer(const struct endpoint *endpoint, struct call *call)
{
    int64_t generation = call->session->trace->generation;
    int code = take_option(call, "trace", 1, UINT32_MAX, &generation);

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
