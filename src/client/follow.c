#include "client/follow.h"

#include "base/clock.h"
#include "client/fleet.h"
#include "client/process/signals.h"
#include "client/report.h"
#include "schema/arrays.h"

#include <sys/param.h>

#define PAUSE_MIN (1 * CLOCK_MSEC)
#define PAUSE_MAX (32 * CLOCK_MSEC)
#define PAUSE_AWAKE (60 * CLOCK_SEC) /* however long -t is, or the agent would take us for idle */
#define BUSY_EVENTS 256              /* a fetch that brings this many should have come sooner */
#define PACED_PATIENCE 4 /* times those two, as fetches would be most of what a profile costs */
#define RETRY (200 * CLOCK_MSEC)
#define PATIENCE (30 * CLOCK_SEC) /* for the agent to reach the end time */

struct follower {
    struct agent *agent;
    const struct options *options;
    const struct child *child;
    struct follow_sink *sink;
    uint64_t held, horizon, pause;
    uint64_t deadline;   /* of -T; this and the next two are on our monotonic clock */
    uint64_t stop_asked; /* 0 until then */
    uint64_t last_event;
    uint64_t stop_time; /* stop_asked on the agent's clock; 0 until the next fetch */
    int signals;        /* how many had come by then */
    enum follow_end end;
    const char *metric;
    pmResult *last;    /* the last fetch that had records */
    uint64_t complete; /* the last horizon with nothing held */
    uint64_t seen;     /* after a reconnection, until the backlog is over: what came before */
};

static uint64_t now(void)
{
    return clock_now(CLOCK_MONOTONIC);
}

/* sent is when the fetch was asked for, so the result is never too early. */
static void set_stop_time(struct follower *follower, const pmResult *result, uint64_t sent)
{
    uint64_t stamp = result_nsec(result) + 1000; /* pmcd may have cut it to microseconds */

    follower->stop_time = stamp - (sent - follower->stop_asked);
    /* A tree that has gone has no more to say, and its last words may follow its reaping. */
    if (follower->end == FOLLOW_LIMITED || signals_count() > 0)
        follower->sink->time_limit = follower->stop_time;
}

/* A stream with a backlog begins again with what we have had. */
static int pass_on_unseen(struct follower *follower, const pmValueSet *events, struct why *why)
{
    pmValueSet unseen = arrays_set(NULL);
    struct pmev_cursor cursor, ahead;
    struct pmev_record record;
    struct pmev_packer packer;
    void *buffer = malloc(PMEV_ARRAY_MAX);
    int code = buffer ? pmev_cursor_init(&cursor, events, 0) : -ENOMEM;

    if (code >= 0) {
        for (ahead = cursor;
             pmev_cursor_record(&ahead, &record) > 0 && arrays_time(&record) <= follower->seen;)
            cursor = ahead;
        pmev_packer_init(&packer, buffer, PMEV_ARRAY_MAX);
        while ((code = pmev_packer_copy(&packer, &cursor)) > 0)
            continue;
        unseen.vlist[0].value.pval = pmev_packer_finish(&packer);
    }
    code = code < 0 ? why_set(why, code, "cannot read the agent's events: %s", pmErrStr(code))
                    : follower->sink->take(follower->sink, &unseen, why);
    free(buffer);
    return code;
}

static void keep_if_last(struct follower *follower, pmResult *result)
{
    struct pmev_cursor cursor;

    if (pmev_cursor_init(&cursor, result->vset[AGENT_EVENTS], 0) > 0) {
        pmResult *earlier = follower->last;
        follower->last = result;
        result = earlier;
    }
    if (result)
        pmFreeResult(result);
}

/* Returns 0 to go on, or as follow_into(). */
static int fetch_and_pass_on(struct follower *follower, struct why *why)
{
    uint64_t sent = now();
    struct agent_batch batch;
    int code = agent_fetch_stream(follower->agent, &batch, why);

    if (code < 0)
        return code;
    follower->held = batch.held;
    follower->horizon = batch.horizon;
    if (follower->stop_asked && !follower->stop_time)
        set_stop_time(follower, batch.result, sent);
    follower->sink->horizon = follower->held ? 0 : follower->horizon;
    code = follower->seen ? pass_on_unseen(follower, batch.events, why)
                          : follower->sink->take(follower->sink, batch.events, why);
    if (code < 0) {
        pmFreeResult(batch.result);
        return code;
    }
    if (follower->held == 0) {
        follower->complete = follower->horizon;
        follower->seen = 0;
    }
    keep_if_last(follower, batch.result);
    return code == FOLLOW_LIMITED && follower->end ? (int)follower->end : code;
}

static uint64_t choose_pause(struct follower *follower, uint64_t events)
{
    const struct request *request = follower->agent->request;
    uint64_t patience = request && request->is_paced ? PACED_PATIENCE : 1;

    if (follower->held > 0 || events >= BUSY_EVENTS * patience)
        follower->pause = PAUSE_MIN;
    else if (follower->pause < PAUSE_MAX * patience)
        follower->pause *= 2;
    if (follower->held > 0)
        return 0;
    if (follower->stop_asked)
        return PAUSE_MIN;
    uint64_t pause = follower->options->interval ? follower->options->interval : follower->pause;
    pause = MIN(pause, MIN(follower->sink->most_pause ?: pause, PAUSE_AWAKE));
    uint64_t time = now(), left = follower->deadline > time ? follower->deadline - time : 0;
    return pause < left ? pause : left;
}

static void rest(struct follower *follower, uint64_t pause)
{
    const struct child *child = follower->stop_asked ? NULL : follower->child;
    bool signalled = !child && !follower->stop_asked && signals_count() > 0;
    bool child_is_over = signals_wait(child ? child->link : -1, signalled ? 0 : pause);

    if (follower->stop_asked)
        return;
    follower->signals = signals_count();
    if (now() >= follower->deadline) {
        follower->end = FOLLOW_LIMITED;
        follower->stop_asked = follower->deadline;
    } else if (child ? child_is_over : signals_count() > 0) {
        follower->end = FOLLOW_FINISHED;
        follower->stop_asked = now();
    }
}

/* While flushing: returns 0 to go on, or as follow_into(). */
static int check_flushed(const struct follower *follower, struct why *why)
{
    if (follower->held == 0 && follower->horizon >= follower->stop_time)
        return (int)follower->end;
    if (signals_count() > follower->signals && now() - follower->stop_asked > FOLLOW_HASTE)
        return why_set(why, -ECANCELED, "interrupted before all the events were fetched");
    if (now() - follower->stop_asked > PATIENCE && now() - follower->last_event > PATIENCE)
        return why_set(why, -ETIME, "the agent has stalled; the last events may be missing");
    return 0;
}

/* Returns as follow_into(). */
static int keep_up(struct follower *follower, struct why *why)
{
    struct follow_sink *sink = follower->sink;
    int code = agent_choose_stream(follower->agent, follower->metric, why);

    while (code == 0) {
        uint64_t before = sink->events;
        code = fetch_and_pass_on(follower, why);
        if (sink->events > before)
            follower->last_event = now();
        if (code == 0 && follower->options->snapshot && follower->held == 0)
            code = FOLLOW_FINISHED;
        if (code == 0 && follower->stop_time)
            code = check_flushed(follower, why);
        if (code == 0)
            rest(follower, choose_pause(follower, sink->events - before));
    }
    return code;
}

int follow_mark(struct follow_sink *sink, uint64_t nsec, struct why *why)
{
    pmEventArray room;
    pmValueSet values = arrays_set(arrays_mark(&room, nsec));

    return sink->take(sink, &values, why);
}

static int mark_gap(struct follower *follower, struct why *why)
{
    struct follow_sink *sink = follower->sink;
    struct pmev_cursor cursor;
    struct pmev_record record;

    if (follower->last && pmev_cursor_init(&cursor, follower->last->vset[AGENT_EVENTS], 0) > 0)
        while (pmev_cursor_record(&cursor, &record) > 0)
            follower->seen = MAX(follower->seen, arrays_time(&record));
    uint64_t nsec = MAX(follower->seen, follower->complete);
    return (sink->interrupt ? sink->interrupt
                            : follow_mark)(sink, nsec ? nsec : clock_now(CLOCK_REALTIME), why);
}

/* Returns 0 once the request has been stored again, or as follow_into(). */
static int reconnect(struct follower *follower, const char *host, struct why *why)
{
    struct agent *agent = follower->agent;

    for (int told = 0;;) {
        uint64_t time = now();
        rest(follower, MIN(RETRY, follower->deadline - MIN(time, follower->deadline)));
        if (follower->stop_asked)
            return (int)follower->end;
        int code = agent_reopen(agent, why);
        if (code >= 0) {
            code = request_store(agent->request, why);
            if (code >= 0)
                return report(0, "%s: reconnected", host);
            /* A command that has gone meanwhile is about to be reported as over. */
            if (!agent_is_lost(code) && !(code == -ESRCH && follower->child))
                return code;
        }
        agent_close(agent);
        if (code != told && !agent_is_lost(code) && code != -ENOENT)
            report(0, "%s", why->text);
        told = code;
    }
}

/* why says how the agent was lost.  Returns as reconnect(). */
static int recover(struct follower *follower, struct why *why)
{
    char host[AGENT_NAME_SIZE] = "this machine";
    struct agent *agent = follower->agent;

    if (!agent_is_here(agent->host))
        agent_name_host(agent->host, host);
    if (agent->connected)
        report(0, "%s: %s; reconnecting", host, why->text);
    agent_close(agent);
    int code = mark_gap(follower, why);
    return code ? code : reconnect(follower, host, why);
}

int follow_into(struct agent *agent, const char *metric, const struct options *options,
                const struct child *child, struct follow_sink *sink, struct why *why)
{
    struct follower follower = {
        agent, options, child, sink, .pause = PAUSE_MIN, .metric = metric
    };

    if (agent->fleet)
        return fleet_follow(agent->fleet, options, sink, why);
    follower.deadline = options->duration ? now() + options->duration : UINT64_MAX;
    int code = agent->connected ? keep_up(&follower, why) : PM_ERR_NOTCONN;
    while (agent->request && agent_is_lost(code) && (code = recover(&follower, why)) == 0)
        code = keep_up(&follower, why);
    if (follower.last)
        pmFreeResult(follower.last);
    return code;
}

uint64_t follow_end_time(const struct agent *agent, const struct follow_sink *sink)
{
    return agent->fleet ? fleet_end_time(agent->fleet) : MIN(sink->time_limit, sink->horizon);
}
