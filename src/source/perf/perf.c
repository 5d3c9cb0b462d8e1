/* perf.c - the perf source.  It serves user probes, since only a perf event can put a breakpoint in
 * some processes and not in others, and since its probes end with the agent, however that ends. */
#include "base/threads.h"
#include "source/perf/session.h"
#include "source/sources.h"
#include "source/tracefs/probes.h"

#include <stdlib.h>
#include <unistd.h>
#include <utlist.h>

#define TURN_NSEC (20 * CLOCK_MSEC)
#define CPU_CHECK_NSEC CLOCK_SEC

struct perf_run {
    struct source_run run;
    struct remains *remains; /* made ahead, so that stopping cannot fail */
    long online;             /* CPUs, when it started */
    struct perf_run *prev, *next;
};

struct remains {
    struct perf_session *session;
    struct remains *next;
};

struct perf {
    struct source source;
    pthread_mutex_t lock;
    struct perf_run *machine_wide;
    struct remains *open, *closed; /* the service's thread's own */
};

static bool serves(const struct source *source, const struct source_request *request,
                   const struct probe *probe)
{
    const struct tracefs_probe *event = probe ? tracefs_probe(probe) : NULL;

    (void)source;
    return event && event->user && !request->plan->stacks;
}

static int start(struct source_run *base, const atomic_bool *cancelled, struct why *why)
{
    struct perf *perf = (struct perf *)base->source;
    struct perf_run *run = (struct perf_run *)base;

    if (!(run->remains = calloc(1, sizeof(*run->remains))))
        return why_no_memory(why);
    run->online = sysconf(_SC_NPROCESSORS_ONLN);
    int code = perf_session_start(base, cancelled, &run->remains->session, why);
    if (code >= 0 && !base->request.tree) {
        pthread_mutex_lock(&perf->lock);
        DL_APPEND(perf->machine_wide, run);
        pthread_mutex_unlock(&perf->lock);
    }
    return code;
}

static void notes(struct source_run *base, FILE *out)
{
    perf_session_notes(((struct perf_run *)base)->remains->session, out);
}

static void stop(struct source_run *base)
{
    struct perf *perf = (struct perf *)base->source;
    struct perf_run *run = (struct perf_run *)base;

    pthread_mutex_lock(&perf->lock);
    if (run->prev)
        DL_DELETE(perf->machine_wide, run);
    pthread_mutex_unlock(&perf->lock);
    if (!run->remains || !run->remains->session) {
        free(run->remains);
        return;
    }
    perf_session_stop(run->remains->session);
    LL_APPEND(perf->open, run->remains);
}

/* The events of a whole machine are on the CPUs that were online, and leave one that goes off. */
static uint64_t watch_cpus(struct perf *perf)
{
    pthread_mutex_lock(&perf->lock);
    long online = perf->machine_wide ? sysconf(_SC_NPROCESSORS_ONLN) : 0;
    for (struct perf_run *run = perf->machine_wide; run; run = run->next) {
        if (online > run->online)
            run->run.broken = true;
        run->online = online;
    }
    pthread_mutex_unlock(&perf->lock);
    return online ? clock_now(CLOCK_MONOTONIC) + CPU_CHECK_NSEC : NEVER;
}

static uint64_t tend(struct source *source)
{
    struct perf *perf = (struct perf *)source;
    struct remains *first = perf->open;

    if (first && !perf_session_close_some(first->session, clock_now(CLOCK_MONOTONIC) + TURN_NSEC)) {
        perf->open = first->next;
        LL_APPEND(perf->closed, first);
    }
    return perf->open ? 0 : watch_cpus(perf);
}

static bool tidy(struct source *source)
{
    struct perf *perf = (struct perf *)source;
    struct remains *first = perf->closed;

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
    .serves = serves,
    .start = start,
    .notes = notes,
    .stop = stop,
    .tend = tend,
    .tidy = tidy,
};
