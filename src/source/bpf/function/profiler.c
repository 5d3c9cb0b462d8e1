#include "source/bpf/function/profiler.h"

#include "source/bpf/function/meter.h"
#include "source/bpf/function/selection.h"
#include "source/dynamic/dynamic_probe.h"

#include <stdlib.h>
#include <string.h>
#include <utlist.h>

#define MISSES_PERIOD_NSEC (250 * CLOCK_MSEC)

/* It outlives its run, as taking it down can take a minute. */
struct counter {
    struct meter *meter;
    bool stopped;
    struct counter *next;
};

struct function_row {
    char *name;
    struct function_figures figures;
};

struct profiler_run {
    struct source_run run;
    struct selection selection; /* until it has started */
    struct function_row *rows;
    size_t count;
    struct counter *counter;
    uint64_t stamp;
};

struct profiler {
    struct source source;
    atomic_uint serial;
    pthread_mutex_t lock; /* of the list, from which only the service's thread removes */
    struct counter *counters;
    uint64_t misses_at;
};

static bool serves(const struct source *source, const struct source_request *request,
                   const struct probe *probe)
{
    (void)source, (void)probe;
    return request->plan->functions != NULL;
}

static int prepare(struct source_run *base, struct why *why)
{
    struct profiler_run *run = (struct profiler_run *)base;
    const struct spec *spec = base->request.plan->functions;
    struct viewpoint from = { base->request.viewer, base->request.tree };
    int code = selection_check(spec, base->request.definition, why);

    if (code < 0 || (code = selection_resolve(spec, from, &run->selection, why)) < 0)
        return code;
    if (!(run->rows = calloc(run->selection.count, sizeof(*run->rows))))
        return why_no_memory(why);
    for (; run->count < run->selection.count; run->count++)
        if (!(run->rows[run->count].name = strdup(run->selection.probes[run->count]->function)))
            return why_no_memory(why);
    if (base->request.checking) /* so that no file stays open */
        selection_clear(&run->selection);
    return 0;
}

static int start(struct source_run *base, const atomic_bool *cancelled, struct why *why)
{
    struct profiler *profiler = (struct profiler *)base->source;
    struct profiler_run *run = (struct profiler_run *)base;
    struct counter *counter = calloc(1, sizeof(*counter));
    int code = counter ? meter_new(run->count, profiler->serial++, base->request.tree,
                                   &counter->meter, why)
                       : why_no_memory(why);

    if (!counter || code < 0) {
        free(counter);
        return code;
    }
    for (size_t i = 0; i < run->count && code >= 0 && !*cancelled; i++)
        if ((code = meter_attach(counter->meter, run->selection.probes[i], why)) >= 0)
            base->source->host->counts.functions++;
    if (code >= 0 && !*cancelled)
        code = meter_start(counter->meter, cancelled, why);
    selection_clear(&run->selection);
    pthread_mutex_lock(&profiler->lock);
    run->counter = counter;
    LL_PREPEND(profiler->counters, counter);
    pthread_mutex_unlock(&profiler->lock);
    return code;
}

static void notes(struct source_run *base, FILE *out)
{
    meter_notes(((struct profiler_run *)base)->counter->meter, out);
}

static void stop(struct source_run *base)
{
    struct profiler_run *run = (struct profiler_run *)base;

    if (run->counter) {
        meter_stop(run->counter->meter);
        run->counter->stopped = true;
    }
    selection_clear(&run->selection);
    for (size_t i = 0; i < run->count; i++)
        free(run->rows[i].name);
    free(run->rows);
}

/* Detaches one function, so that the service's other work goes on in between. */
static void dismantle_a_little(struct profiler *profiler, struct counter *counter)
{
    if (meter_close_some(counter->meter))
        return;
    if (meter_detach_one(counter->meter)) {
        profiler->source.host->counts.functions--;
        return;
    }
    pthread_mutex_lock(&profiler->lock);
    LL_DELETE(profiler->counters, counter);
    pthread_mutex_unlock(&profiler->lock);
    meter_free(counter->meter);
    free(counter);
}

static uint64_t tend(struct source *source)
{
    struct profiler *profiler = (struct profiler *)source;
    uint64_t now = clock_now(CLOCK_MONOTONIC);
    struct counter *stopped = NULL;
    bool due = profiler->misses_at <= now, can_miss = false;

    pthread_mutex_lock(&profiler->lock);
    struct counter *counter = profiler->counters;
    pthread_mutex_unlock(&profiler->lock);
    for (; counter; counter = counter->next) {
        if (counter->stopped) {
            stopped = counter;
        } else if (meter_can_miss(counter->meter)) {
            can_miss = true;
            if (due)
                meter_count_misses(counter->meter);
        }
    }
    if (due)
        profiler->misses_at = now + MISSES_PERIOD_NSEC;
    if (!stopped)
        return can_miss ? profiler->misses_at : NEVER;
    dismantle_a_little(profiler, stopped);
    return 0;
}

static void clear(struct source *source)
{
    while (((struct profiler *)source)->counters)
        tend(source);
}

static int refresh(struct meter *meter, size_t function, struct function_figures *figures)
{
    struct timing timing;
    int code = meter_read(meter, function, &timing, &figures->missed);

    figures->calls = timing.calls;
    figures->nsec = timing.nsec;
    figures->timed = 0;
    for (int i = 0; i < TIMING_BUCKETS; i++)
        figures->timed += figures->buckets[i] = timing.buckets[i];
    /* The CPUs are read one after another, so a return can be seen without its call. */
    figures->untimed = figures->calls > figures->timed ? figures->calls - figures->timed : 0;
    return code;
}

int profiler_read(struct source_run *base, uint64_t stamp, profiler_visit_fn *visit, void *context)
{
    struct profiler_run *run = (struct profiler_run *)base;
    bool stale = stamp && stamp != run->stamp && run->counter;
    int code = 0;

    for (size_t i = 0; i < run->count && code >= 0; i++) {
        struct function_row *row = &run->rows[i];
        if (!stale || (code = refresh(run->counter->meter, i, &row->figures)) >= 0)
            code = visit(context, row->name, &row->figures);
    }
    if (stale)
        run->stamp = code < 0 ? 0 : stamp;
    return code;
}

const struct source_ops functions_source = {
    .name = "functions",
    .size = sizeof(struct profiler),
    .run_size = sizeof(struct profiler_run),
    .clear = clear,
    .serves = serves,
    .prepare = prepare,
    .start = start,
    .notes = notes,
    .stop = stop,
    .tend = tend,
};
