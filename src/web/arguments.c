#include "web/arguments.h"

#include <inttypes.h>

#define TIME_MAX (INT64_C(1) << 61)

static const char *const groupings[GROUPINGS] = { "cpu", "process", "thread", "name" };

bool call_has(struct call *call, const char *name)
{
    return call->argument(call->context, name);
}

int call_number(struct call *call, const char *name, int64_t least, int64_t most, int64_t *number)
{
    const char *text = call->argument(call->context, name) ?: "";
    char *end;

    *number = strtoll(text, &end, 10);
    if (end == text || *end || *number < least || *number > most)
        return why_set(&call->why, -EINVAL,
                       "%s must be a whole number from %" PRId64 " to %" PRId64, name, least, most);
    return 0;
}

int call_option(struct call *call, const char *name, int64_t least, int64_t most, int64_t *number)
{
    return call_has(call, name) ? call_number(call, name, least, most, number) : 0;
}

int call_period(struct call *call, struct period *period)
{
    const struct session *session = call->session;
    int64_t from, to;
    int code;

    *period = call->trace->timeline.period;
    period->to += period->to == period->from;
    if (!call_has(call, "from") && !call_has(call, "to"))
        return 0;
    if ((code = call_number(call, "from", -TIME_MAX, TIME_MAX - 1, &from)) < 0 ||
        (code = call_number(call, "to", from + 1, TIME_MAX, &to)) < 0)
        return code;
    /* The page leaves a margin, which for a trace that starts in 1970 lies before all time. */
    if (from < -(int64_t)session->origin)
        from = -(int64_t)session->origin;
    if (to <= from)
        to = from + 1;
    *period = (struct period){ session->origin + (uint64_t)from, session->origin + (uint64_t)to };
    return 0;
}

int call_grouping(struct call *call, enum grouping *grouping)
{
    const char *name = call->argument(call->context, "by") ?: "";

    for (*grouping = 0; *grouping < GROUPINGS; ++*grouping)
        if (strcmp(name, groupings[*grouping]) == 0)
            return 0;
    return why_set(&call->why, -EINVAL, "by must be cpu, process, thread or name");
}

static int find_track(struct call *call, struct track **track)
{
    static struct track empty;
    enum grouping grouping;
    int64_t key;
    int code;

    if ((code = call_grouping(call, &grouping)) < 0 ||
        (code = call_number(call, "lane", 0, timeline_key(HOSTS_MAX, -1), &key)) < 0)
        return code;
    *track = tracks_find(&call->trace->timeline.tracks[grouping], key) ?: &empty;
    return 0;
}

int call_excerpt(struct call *call, struct excerpt *excerpt)
{
    struct track *track = NULL;
    struct period period;
    int code;

    if ((code = call_period(call, &period)) < 0 ||
        (call_has(call, "lane") && (code = find_track(call, &track)) < 0))
        return code;
    if (excerpt_init(excerpt, &call->trace->timeline, period, track) < 0)
        return why_no_memory(&call->why);
    return 0;
}

int call_job(struct call *call, struct job **job)
{
    int64_t id;
    int code = call_number(call, "job", 1, INT32_MAX, &id);

    return code < 0 ? code : jobs_find(call->jobs, (unsigned)id, job, &call->why);
}

int call_event(struct call *call, uint32_t *id, const struct open_span **open)
{
    int64_t number;
    int code = call_number(call, "id", 0, OPENS_LAST_NAME, &number);

    *id = (uint32_t)number;
    *open = NULL;
    if (code >= 0 && number >= OPENS_FIRST_NAME) {
        *open = open_spans_find(&call->trace->timeline.opens, number);
        return *open ? 0 : why_set(&call->why, -ENOENT, "that span is no longer open");
    }
    if (code >= 0 && !events_has(&call->trace->timeline.events, *id))
        return why_set(&call->why, -ENOENT, "that event is no longer held");
    return code;
}
