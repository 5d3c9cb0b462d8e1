/* merged.c - events from several hosts.  Nothing here waits for any one of them, so the page gets
 * no sampled metrics, objects or list of probes. */
#include "client/fleet.h"
#include "spec/number.h"
#include "web/session.h"

#define PAUSE (10 * NUMBER_MSEC)

static int merged_open(struct session *session, struct why *why)
{
    (void)why;
    session->origin = (uint64_t)time(NULL) * NUMBER_SEC;
    snprintf(session->host, sizeof(session->host), "%d-hosts", session->options->nhosts);
    return 0;
}

static void merged_close(struct session *session)
{
    fleet_close(session->state);
}

static int merged_start(struct session *session, const char *spec, struct why *why)
{
    struct request request;
    struct fleet *fleet = NULL;
    int code = request_init(&request, spec, why);

    if (code < 0 || (code = request_add_settings(&request, 0, false, why)) < 0 ||
        (code = fleet_open(session->options, &request, &fleet, why)) < 0)
        return code;
    fleet_close(session->state);
    session->state = fleet;
    session->kinds.glossary = fleet_glossary(fleet);
    return 0;
}

static int merged_check(struct session *session, const char *spec, struct why *why)
{
    struct request request;

    (void)session;
    return request_init(&request, spec, why);
}

static uint64_t merged_step(struct session *session)
{
    struct timeline *timeline = &session->trace->timeline;
    const pmValueSet *batch = NULL;
    int taken = fleet_next(session->state, &batch, &session->trouble);
    int code = taken < 0 ? 0 : session_take(session, batch);
    uint64_t horizon = host_merge_horizon(fleet_merge(session->state));

    if (code < 0)
        why_set(&session->trouble, code, "cannot take the hosts' events: %s", pmErrStr(code));
    if (!timeline->period.from)
        timeline->period.from = horizon;
    if (taken == 0)
        timeline_reach(timeline, horizon);
    session_limit(session);
    return taken > 0 ? 0 : PAUSE;
}

static int merged_add_graph(struct session *session, const char *metric, struct why *why)
{
    (void)session, (void)metric;
    return why_set(why, -EINVAL, "sampled metrics need a single -h");
}

static int write_nothing(struct session *session, struct output *out, struct why *why)
{
    (void)session, (void)out, (void)why;
    return 0;
}

static int merged_list_objects(struct session *session, const char *spec, struct timeline *objects,
                               uint32_t limit, struct why *why)
{
    (void)session, (void)spec, (void)objects, (void)limit;
    return why_set(why, -EINVAL, "objects need a single -h");
}

const struct source merged_source = {
    true,        merged_open,      merged_close,  merged_start,  merged_check,
    merged_step, merged_add_graph, write_nothing, write_nothing, merged_list_objects,
};
