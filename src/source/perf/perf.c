/* perf.c - the perf source.  It serves what only perf can: sampling, user probes that are in some
 * processes and not in others, and any tracepoint whose user stack is to be unwound. */
#include "base/perf/event.h"
#include "base/threads.h"
#include "source/perf/counters.h"
#include "source/perf/session.h"
#include "source/sources.h"
#include "source/tracefs/probes.h"
#include "source/tracefs/user_stacks.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <unistd.h>
#include <utlist.h>

#define REVIEW_NSEC CLOCK_SEC
#define MISSES_PERIOD_NSEC (100 * CLOCK_MSEC)
#define UNWOUND_RULES_MAX 64 /* as each tracepoint takes tens of milliseconds to let go of */

struct part {
    struct perf_session *session;
    struct part *next;
};

struct perf_run {
    struct source_run run;
    struct part *parts;
    bool can_miss;
    long online; /* CPUs, if its events are on CPUs rather than on tasks */
    struct perf_run *prev, *next;
};

struct perf {
    struct source source;
    pthread_mutex_t lock;
    struct perf_run *running;
    struct part *open, *closed; /* of runs that have stopped; the service's thread's own */
    uint64_t review_at;
};

static int resolve(struct source *source, const char *text, struct viewpoint from,
                   probe_found_fn *found, void *context, struct why *why)
{
    (void)from;
    return counters_resolve(source->host->catalog, text, found, context, why);
}

static int list(struct source *source, const char *pattern, int viewer, FILE *out, struct why *why)
{
    (void)source, (void)viewer;
    return counters_list(pattern, out, why);
}

/* tracefs gives a tree those events of the scheduler that are about it, whichever task makes them.
 * Only spans need the switches to it, whose stack is another task's. */
static bool needs_other_tasks(const struct source_request *request, const struct probe *probe)
{
    const char *name = pmev_layout_probe(probe->layout);

    return request->tree && (fnmatch("sched:sched_@(wak*|stat_*)", name, FNM_EXTMATCH) == 0 ||
                             (request->plan->pairing && strcmp(name, "sched:sched_switch") == 0));
}

static bool wants_user_stacks(const struct plan *plan, const struct probe *probe)
{
    const struct rule *rules = plan->rules;

    while (rules && rules->probe != probe)
        rules = plan_next_probe(plan, rules);
    return rules && (plan_stacks_of(plan, rules) & 1U << SPEC_USER_STACK);
}

static bool serves(const struct source *source, const struct source_request *request,
                   const struct probe *probe)
{
    const struct tracefs_probe *event = probe ? tracefs_probe(probe) : NULL;
    const struct plan *plan = request->plan;

    (void)source;
    if (!event)
        return probe && counter_probe(probe);
    if (event->user && !request->recording)
        return true;
    if (!wants_user_stacks(plan, probe) || needs_other_tasks(request, probe) ||
        strncmp(event->event, "ftrace/", strlen("ftrace/")) == 0)
        return false;
    return (!request->recording && plan->nrules <= UNWOUND_RULES_MAX) || !tracefs_has_user_stacks();
}

static int prepare(struct source_run *run, struct why *why)
{
    run->stages = stage_prefix(run->request.plan, STAGE_BIT(STAGE_SCOPE));
    run->sifts = STAGE_BIT(STAGE_FILTER);
    for (size_t i = 0; i < run->nprobes; i++) {
        const struct probe *probe = run->probes[i].rules->probe;
        for (size_t j = 0; j < i && counter_probe(probe); j++)
            if (run->probes[j].rules->probe->id == probe->id)
                return why_set(why, -EINVAL, "%s and %s sample the same thing; keep one",
                               pmev_layout_probe(run->probes[j].rules->probe->layout),
                               pmev_layout_probe(probe->layout));
    }
    return source_check_uses(run->request.plan, why);
}

/* The first event on any thread waits for a grace period, and none does for a second after it. */
static void warm_up(struct source_run *run)
{
    struct perf_event_attr attributes = perf_attributes(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);

    attributes.disabled = 1;
    int fd = run->request.tree ? perf_open(&attributes, 0, PERF_EVERY) : -1;
    if (fd >= 0)
        close(fd);
}

static int start_part(struct perf_run *run, const struct probe *counter,
                      const atomic_bool *cancelled, struct why *why)
{
    struct part *part = calloc(1, sizeof(*part));

    if (!part)
        return why_no_memory(why);
    if (counter || !run->run.request.tree)
        run->online = sysconf(_SC_NPROCESSORS_ONLN);
    int code = perf_session_start(&run->run, counter, cancelled, &part->session, why);
    if (!part->session) {
        free(part);
        return code;
    }
    LL_PREPEND(run->parts, part);
    run->can_miss |= perf_session_can_miss(part->session);
    return code;
}

/* A sample does not say which counter it is of, so each has its own rings. */
static int start(struct source_run *base, const atomic_bool *cancelled, struct why *why)
{
    struct perf *perf = (struct perf *)base->source;
    struct perf_run *run = (struct perf_run *)base;
    int code = 0;

    for (size_t i = 0; code >= 0 && i < base->nprobes && !*cancelled; i++) {
        const struct probe *probe = base->probes[i].rules->probe;
        if (!base->probes[i].tap)
            code = start_part(run, counter_probe(probe) ? probe : NULL, cancelled, why);
    }
    if (code >= 0 && !*cancelled) {
        pthread_mutex_lock(&perf->lock);
        DL_APPEND(perf->running, run);
        perf->review_at = 0;
        if (run->can_miss && perf->source.horizon == NEVER)
            perf->source.horizon = clock_now(CLOCK_REALTIME);
        pthread_mutex_unlock(&perf->lock);
    }
    return code;
}

static void notes(struct source_run *base, uint64_t deadline, FILE *out)
{
    for (struct part *part = ((struct perf_run *)base)->parts; part; part = part->next)
        perf_session_notes(part->session, deadline, out);
}

static void stop(struct source_run *base)
{
    struct perf *perf = (struct perf *)base->source;
    struct perf_run *run = (struct perf_run *)base;

    pthread_mutex_lock(&perf->lock);
    if (run->prev)
        DL_DELETE(perf->running, run);
    pthread_mutex_unlock(&perf->lock);
    for (struct part *part = run->parts; part; part = part->next)
        perf_session_stop(part->session);
    LL_CONCAT(perf->open, run->parts);
}

/* An event is not on a CPU that was offline when it was opened, or has been since. */
static void review_run(struct perf_run *run)
{
    long online = run->online ? sysconf(_SC_NPROCESSORS_ONLN) : 0;

    for (struct part *part = run->parts; part; part = part->next) {
        perf_session_pass_on_misses(part->session);
        if (online > run->online)
            perf_session_lack_cpu(part->session);
    }
    if (online > run->online)
        run->run.broken = true;
    run->online = online;
}

static bool can_miss(const struct perf *perf)
{
    const struct perf_run *run = perf->running;

    while (run && !run->can_miss)
        run = run->next;
    return run;
}

static uint64_t review(struct perf *perf)
{
    uint64_t now = clock_now(CLOCK_MONOTONIC), wall = clock_now(CLOCK_REALTIME);

    pthread_mutex_lock(&perf->lock);
    if (perf->review_at <= now) {
        bool has_kprobes = can_miss(perf);

        if (has_kprobes)
            kprobe_counts_update(perf->source.host->kprobes);
        for (struct perf_run *run = perf->running; run; run = run->next)
            review_run(run);
        perf->source.horizon = has_kprobes ? wall : NEVER;
        perf->review_at =
            perf->running ? now + (has_kprobes ? MISSES_PERIOD_NSEC : REVIEW_NSEC) : NEVER;
    }
    uint64_t next = perf->review_at;
    pthread_mutex_unlock(&perf->lock);
    return next;
}

static uint64_t tend(struct source *source)
{
    struct perf *perf = (struct perf *)source;
    struct part *first = perf->open;

    if (first &&
        !perf_session_close_some(first->session, clock_now(CLOCK_MONOTONIC) + SOURCE_TURN_NSEC)) {
        perf->open = first->next;
        LL_APPEND(perf->closed, first);
    }
    uint64_t next = review(perf); /* even now, as every reader waits for the horizon */
    return perf->open ? 0 : next;
}

static bool tidy(struct source *source)
{
    struct perf *perf = (struct perf *)source;
    struct part *first = perf->closed;

    if (first && !perf_session_remove_one(first->session)) {
        perf->closed = first->next;
        perf_session_free(first->session);
        free(first);
    }
    return perf->open || perf->closed;
}

static void clear(struct source *source)
{
    do
        tend(source);
    while (tidy(source));
}

const struct source_ops perf_source = {
    .name = "perf",
    .size = sizeof(struct perf),
    .run_size = sizeof(struct perf_run),
    .clear = clear,
    .knows = counters_know,
    .resolve = resolve,
    .list = list,
    .serves = serves,
    .prepare = prepare,
    .warm_up = warm_up,
    .start = start,
    .notes = notes,
    .stop = stop,
    .tend = tend,
    .tidy = tidy,
};
