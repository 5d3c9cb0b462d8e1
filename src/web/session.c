#include "web/session.h"

#include "client/request.h"

#define LIVE_MEMORY ((size_t)256 << 20)
#define STORED_MEMORY ((size_t)2 << 30)
#define LIVE_POINTS 32768
#define LIVE_SPEC "spans:cpu; sched:sched_process_exec; sched:sched_process_exit"

/* Bad syntax is left for the source to report. */
static int check_drawable(const char *spec, struct why *why)
{
    struct request request;

    if (request_init(&request, spec, why) < 0)
        return 0;
    if (request.kind == SPEC_TABLE)
        return why_set(why, -EINVAL, "statistics have no timeline; pmktrace watch shows them");
    if (request.kind == SPEC_OBJECTS)
        return why_set(why, -EINVAL, "objects have no timeline; the Objects tab lists them");
    return 0;
}

int session_check(struct session *session, const char *spec, struct why *why)
{
    int code = check_drawable(spec, why);

    return code < 0 ? code : session->source->check(session, spec, why);
}

int session_start(struct session *session, const char *spec, struct why *why)
{
    char *copy = strdup(spec);
    int code = copy ? check_drawable(spec, why) : why_no_memory(why);

    if (code < 0 || (code = session->source->start(session, spec, why)) < 0) {
        free(copy);
        return code;
    }
    free(session->spec);
    session->kinds.glossary.specs[0] = session->spec = copy;
    session->generation++;
    *session->trouble.text = '\0';
    timeline_clear(&session->timeline);
    session->source->step(session);
    return 0;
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

int session_new(const struct options *options, struct session **out, struct why *why)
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
    session->timeline.kinds = &session->kinds;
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
    timeline_clear(&session->timeline);
    kinds_clear(&session->kinds);
    free(session->spec);
    free(session);
}
