#include "web/session.h"

#include "client/agent.h"
#include "web/wishes.h"

#define LIVE_MEMORY ((size_t)256 << 20)
#define STORED_MEMORY ((size_t)2 << 30)
#define LIVE_POINTS 32768
#define OPEN_TOO "\n; | open too"
#define LIVE_SPEC "spans:cpu; sched:sched_process_exec; sched:sched_process_exit"

static int check_drawable(const char *spec, struct why *why)
{
    if (wishes_of(spec).kind == SPEC_OBJECTS)
        return why_set(why, -EINVAL, "objects have no timeline; the Objects tab lists them");
    return 0;
}

int session_check(struct session *session, const char *spec, struct why *why)
{
    int code = check_drawable(spec, why);

    return code < 0 ? code : session->source->check(session, spec, why);
}

/* Returns the one before it. */
static struct trace *trace_free(const struct session *session, struct trace *trace)
{
    struct trace *earlier = trace->earlier;

    if (trace->tables)
        session->table_reader->close(trace->tables);
    timeline_clear(&trace->timeline);
    free(trace->spec);
    free(trace->served);
    free(trace);
    return earlier;
}

/* An archive can be read again, so only what was captured live is kept. */
static void retire(struct session *session)
{
    const struct trace *trace = session->trace;

    session_interrupt(session);
    if (!session->source->is_live || !(trace->timeline.events.count || trace->timeline.missed ||
                                       trace->tables || open_spans_count(&trace->timeline.opens)))
        session->trace = trace_free(session, session->trace);
}

/* Only the source knows whether it pairs the spans itself, and so can tell which are open. */
static int start_source(struct session *session, struct trace *trace, struct wishes wishes,
                        struct why *why)
{
    bool wants_open = wishes.may_list_open && session->source != &merged_source &&
                      !(wishes.tests_ends && session->source->is_live);

    if (asprintf(&trace->served, "%s%s", trace->spec, wants_open ? OPEN_TOO : "") < 0) {
        trace->served = NULL;
        return why_no_memory(why);
    }
    int code = session->source->start(session, trace->served, why);
    if (code >= 0 || !wants_open || agent_is_lost(code))
        return code;
    trace->served[strlen(trace->spec)] = '\0';
    return session->source->start(session, trace->served, why);
}

int session_start(struct session *session, const char *spec, struct why *why)
{
    if (session->trace && strcmp(session->trace->spec, spec) == 0)
        return 0;
    struct trace *trace = calloc(1, sizeof(*trace));
    if (!trace)
        return why_no_memory(why);
    struct wishes wishes = wishes_of(spec);
    timeline_init(&trace->timeline, &session->kinds);
    trace->timeline.is_filtered = wishes.filters_switches;
    trace->timeline.has_wait_ends = wishes.has_wait_ends;
    int code = (trace->spec = strdup(spec)) ? check_drawable(spec, why) : why_no_memory(why);
    if (code < 0 || (code = start_source(session, trace, wishes, why)) < 0) {
        trace_free(session, trace);
        return code;
    }
    session->kinds.glossary.specs[0] = trace->spec;
    trace->generation = session->trace ? session->trace->generation + 1 : 1;
    if (session->trace)
        retire(session);
    trace->earlier = session->trace;
    session->trace = trace;
    *session->trouble.text = '\0';
    size_t nhosts = session->options->nhosts > 1 ? (size_t)session->options->nhosts : 0;
    if (wishes.kind == SPEC_TABLE && !(trace->tables = session->table_reader->open(
                                           session->kinds.glossary, nhosts, session->origin)))
        why_no_memory(&session->trouble);
    session->source->step(session);
    return 0;
}

int session_take(struct session *session, const pmValueSet *records)
{
    struct trace *trace = session->trace;

    return trace->tables ? session->table_reader->take(trace->tables, records)
                         : timeline_add(&trace->timeline, records);
}

void session_interrupt(struct session *session)
{
    if (session->trace->tables)
        session->table_reader->finish(session->trace->tables);
}

/* The earlier traces give way to the newest, oldest first, but only down to half of the memory. */
void session_limit(struct session *session)
{
    struct timeline *newest = &session->trace->timeline;
    size_t half = session->memory / 2, size = timeline_size(newest);
    size_t room = session->memory - (size < half ? size : half), used = 0;

    for (struct trace *each = session->trace->earlier; each; each = each->earlier) {
        timeline_limit(&each->timeline, room > used ? room - used : 0);
        used += timeline_size(&each->timeline);
    }
    timeline_limit(newest, used < half ? session->memory - used : half);
}

static int open_source(struct session *session, struct why *why)
{
    const struct options *options = session->options;
    int code = session->source->open(session, why);

    for (int i = 0; i < options->nmetrics; i++)
        for (char *rest = options->metrics[i]; rest && code >= 0;)
            code = session->source->add_graph(session, strsep(&rest, ","), why);
    if (code < 0)
        return code;
    return session_start(session, options->archive || *options->words ? options->words : LIVE_SPEC,
                         why);
}

int session_new(const struct options *options, const struct table_reader *table_reader,
                struct session **out, struct why *why)
{
    struct session *session = calloc(1, sizeof(*session));

    if (!session)
        return why_no_memory(why);
    session->options = options;
    session->source = options->archive      ? &stored_source
                      : options->nhosts > 1 ? &merged_source
                                            : &live_source;
    session->memory = options->memory ?: options->archive ? STORED_MEMORY : LIVE_MEMORY;
    session->graphs.points_max = options->archive ? SIZE_MAX : LIVE_POINTS;
    session->table_reader = table_reader;
    kinds_init(&session->kinds);
    int code = open_source(session, why);
    if (code < 0) {
        session_free(session);
        return code;
    }
    *out = session;
    return 0;
}

void session_free(struct session *session)
{
    if (!session)
        return;
    if (session->state)
        session->source->close(session);
    graphs_clear(&session->graphs);
    while (session->trace)
        session->trace = trace_free(session, session->trace);
    kinds_clear(&session->kinds);
    free(session);
}
