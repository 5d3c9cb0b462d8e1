/* tracefs.c - the tracefs source, which keeps the kernel's instances in step with its runs.
 * A change can take the kernel a minute, so all who change anything take turns of about 20 ms, and
 * a huge change holds up no small one. */
#include "engine/spans/span.h"
#include "source/dynamic/dynamic_probe.h"
#include "source/sources.h"
#include "source/tracefs/flight.h"
#include "source/tracefs/mount.h"
#include "source/tracefs/oversize.h"
#include "source/tracefs/probes.h"
#include "source/tracefs/reserved.h"
#include "source/tracefs/user_stacks.h"

#include <errno.h>
#include <fnmatch.h>
#include <string.h>
#include <sys/param.h>
#include <utlist.h>

#define MISSES_PERIOD_NSEC (100 * CLOCK_MSEC)
#define AUDIT_PERIOD_NSEC CLOCK_SEC

struct tracefs {
    struct source source;
    struct fair_lock turn; /* guards all that follows */
    struct lifecycle *lifecycle;
    struct pool *pool; /* NULL until tasks are followed, which is before any run starts */
    struct tracefs_run *runs;
    bool runs_changed; /* the pool still points into the plans of runs that have stopped */
    struct tracefs_probe *measured; /* those that have an oversize */
    uint64_t misses_at, audit_at;
};

static bool can_miss(const struct tracefs *tracefs)
{
    for (const struct tracefs_run *each = tracefs->runs; each; each = each->next)
        for (size_t i = 0; i < each->run.nprobes; i++)
            if (tracefs_probe(each->run.probes[i].rules->probe)->can_miss)
                return true;
    return false;
}

static int reconcile(struct tracefs *tracefs, struct why *why)
{
    if (!can_miss(tracefs))
        tracefs->source.horizon = tracefs->misses_at = NEVER;
    else if (tracefs->misses_at == NEVER)
        tracefs->source.horizon = tracefs->misses_at = 0;
    tracefs->runs_changed = false;
    return pool_reconcile(tracefs->pool, tracefs->runs, why);
}

/* Returns when the turn should end. */
static uint64_t take_turn(struct tracefs *tracefs)
{
    fair_lock(&tracefs->turn);
    if (tracefs->runs_changed)
        reconcile(tracefs, &(struct why){ 0 });
    return clock_now(CLOCK_MONOTONIC) + SOURCE_TURN_NSEC;
}

static void remove_run(struct tracefs *tracefs, struct tracefs_run *run)
{
    if (!run->prev)
        return;
    DL_DELETE(tracefs->runs, run);
    run->prev = NULL;
    tracefs->runs_changed = true;
}

static void report_misses(struct tracefs *tracefs, const struct probe *probe, uint64_t count)
{
    pool_lose(tracefs->pool, probe, count);
    for (const struct tracefs_run *each = tracefs->runs; each; each = each->next)
        for (size_t i = 0; each->flight && i < each->run.nprobes; i++)
            if (each->run.probes[i].rules->probe == probe)
                flight_note_gap(each->flight, count);
}

/* Tells the runs that are listed of the misses of one run's probes, as last read. */
static void pass_on_misses(struct tracefs *tracefs, const struct source_run *run)
{
    for (size_t i = 0; i < run->nprobes; i++) {
        struct tracefs_probe *probe = tracefs_probe(run->probes[i].rules->probe);
        if (!probe->can_miss)
            continue;
        uint64_t missed = kprobe_counts_of(run->source->host->kprobes, probe->event).missed;
        if (missed > probe->missed) {
            report_misses(tracefs, &probe->entry.probe, missed - probe->missed);
            probe->missed = missed;
        }
    }
}

static void count_oversized(struct tracefs *tracefs)
{
    for (struct tracefs_probe *probe = tracefs->measured; probe; probe = probe->next_measured) {
        uint64_t count = oversize_take(probe->oversize);

        if (count)
            report_misses(tracefs, &probe->entry.probe, count);
        tracefs->source.host->counts.probe_misses += count;
    }
}

static bool is_in_a_run(const struct tracefs *tracefs, const struct tracefs_probe *probe)
{
    for (const struct tracefs_run *each = tracefs->runs; each; each = each->next)
        for (size_t i = 0; i < each->run.nprobes; i++)
            if (each->run.probes[i].rules->probe == &probe->entry.probe)
                return true;
    return false;
}

static void start_measuring(struct tracefs *tracefs, const struct source_run *run,
                            uint64_t deadline, const atomic_bool *cancelled)
{
    for (size_t i = 0; i < run->nprobes && !*cancelled; i++) {
        struct tracefs_probe *probe = tracefs_probe(run->probes[i].rules->probe);

        if (clock_now(CLOCK_MONOTONIC) >= deadline) {
            fair_unlock(&tracefs->turn);
            deadline = take_turn(tracefs);
        }
        if (!probe->oversize && (probe->oversize = oversize_new(probe, OVERSIZE_TRACEFS)))
            LL_PREPEND2(tracefs->measured, probe, next_measured);
    }
}

/* Returns false if every probe that is measured is still wanted. */
static bool stop_measuring_one(struct tracefs *tracefs)
{
    struct tracefs_probe *probe = tracefs->measured;

    while (probe && is_in_a_run(tracefs, probe))
        probe = probe->next_measured;
    if (!probe)
        return false;
    struct oversize *oversize = probe->oversize;
    LL_DELETE2(tracefs->measured, probe, next_measured);
    probe->oversize = NULL;
    oversize_free(oversize);
    return true;
}

static void count_misses(struct tracefs *tracefs)
{
    uint64_t wall = clock_now(CLOCK_REALTIME);

    kprobe_counts_update(tracefs->source.host->kprobes);
    for (const struct tracefs_run *each = tracefs->runs; each; each = each->next)
        pass_on_misses(tracefs, &each->run);
    count_oversized(tracefs);
    tracefs->source.horizon = wall;
    tracefs->misses_at = clock_now(CLOCK_MONOTONIC) + MISSES_PERIOD_NSEC;
}

static void note_outage(void *context, const struct tap *tap)
{
    const struct tracefs *tracefs = context;

    for (struct tracefs_run *each = tracefs->runs; each; each = each->next) {
        if (each->flight && each->run.probes->tap == tap)
            flight_note_gap(each->flight, 1);
        for (size_t i = 0; i < each->run.nprobes; i++)
            if (tracefs_probe(each->run.probes[i].rules->probe)->entry.gone)
                each->run.broken = true;
    }
}

static int resolve_own(void *source, const char *text, probe_found_fn *found, void *context,
                       struct why *why)
{
    return tracefs_resolve(source, text, (struct viewpoint){ 0 }, found, context, why);
}

static int init(struct source *source, struct why *why)
{
    struct tracefs *tracefs = (struct tracefs *)source;
    struct probe_source probes = { .context = source, .resolve = resolve_own };

    tracefs->misses_at = NEVER;
    mount_sweep();
    int code = lifecycle_new(&probes, &tracefs->lifecycle, why);
    if (code >= 0)
        capture_learn_processes(source->host->capture, tracefs->lifecycle);
    return code;
}

static int follow_tasks(struct source *source, struct why *why)
{
    struct tracefs *tracefs = (struct tracefs *)source;

    fair_lock(&tracefs->turn);
    int code = tracefs->pool ? 0 : pool_new(source->host, tracefs->lifecycle, &tracefs->pool, why);
    fair_unlock(&tracefs->turn);
    return code;
}

static void clear(struct source *source)
{
    while (stop_measuring_one((struct tracefs *)source))
        continue;
    pool_free(((struct tracefs *)source)->pool);
    lifecycle_free(((struct tracefs *)source)->lifecycle);
}

static bool knows(const char *text)
{
    (void)text;
    return true;
}

static bool serves(const struct source *source, const struct source_request *request,
                   const struct probe *probe)
{
    (void)source;
    return probe ? tracefs_probe(probe) != NULL : request->recording && !request->plan->nrules;
}

static void note_if_cut(void *found, const struct pmev_field *field)
{
    if (field->kind != PMEV_INTEGER && field->source_name &&
        fnmatch("__*_val", field->source_name, 0) == 0)
        *(const struct pmev_field **)found = field;
}

/* The kernel keeps only the first few dozen bytes of what a system call's argument points to. */
static int check_filters(const struct source_run *run, struct why *why)
{
    const struct pmev_field *cut = NULL;

    for (size_t i = 0; i < run->nprobes; i++) {
        for (const struct rule *rule = run->probes[i].rules;; rule++) {
            if (rule->filter)
                filter_visit_fields(rule->filter, note_if_cut, &cut);
            for (const struct join *join = rule->half ? rule->half->joins : 0; join;
                 join = join->next)
                if (join->rule.filter)
                    filter_visit_fields(join->rule.filter, note_if_cut, &cut);
            if (rule->last)
                break;
        }
    }
    return cut ? why_set(why, -ENOTSUP,
                         "tracefs cuts %s short, so a filter on it would miss events; that needs "
                         "BPF, and pmktrace doctor says whether it can be used",
                         cut->name)
               : 0;
}

static int prepare(struct source_run *run, struct why *why)
{
    const struct plan *plan = run->request.plan;
    int code = source_check_uses(plan, why);

    run->stages = stage_prefix(plan, STAGE_BIT(STAGE_SCOPE));
    run->sifts = STAGE_BIT(STAGE_FILTER);
    if (code < 0 || (code = check_filters(run, why)) < 0)
        return code;
    if ((source_run_stacks(run) & 1U << SPEC_USER_STACK) && !tracefs_has_user_stacks())
        return why_set(why, -ENOTSUP,
                       "this kernel's tracefs has no user stacks, and nothing else can give them "
                       "here; ask for the kernel's stack, or trace the whole machine");
    if (run->request.recording && !run->request.checking && run->nprobes == 0)
        return why_set(why, -EINVAL, "no event can match this flight recorder's filters");
    for (size_t i = 0; i < run->nprobes; i++) {
        const struct dynamic_probe *user = tracefs_probe(run->probes[i].rules->probe)->user;
        if (user && user->facts.jumps_out)
            return why_set(why, -ENOTSUP,
                           "%s can return through another function, which a flight recorder "
                           "cannot follow; record its entry, or stream it",
                           user->name);
    }
    if (run->request.notes && (code = reserved_check_run(run, why)) < 0)
        return code;
    return run->request.recording ? flight_check(plan, why) : 0;
}

static bool needs_processes(const struct source_request *request)
{
    return !request->recording && process_fields_are_in(request->plan);
}

/* If this fails, start() tries again and gives the reason. */
static void warm_up(struct source_run *base)
{
    struct tracefs_run *run = (struct tracefs_run *)base;

    run->early_needs.processes = needs_processes(&base->request);
    capture_need(base->source->host->capture, &run->early_needs, &(struct why){ 0 });
}

/* Only widens the kernel's side.  Narrowing it after a run has stopped is left to tend(). */
static int start(struct source_run *base, const atomic_bool *cancelled, struct why *why)
{
    struct tracefs *tracefs = (struct tracefs *)base->source;
    struct tracefs_run *run = (struct tracefs_run *)base;
    const struct source_request *request = &base->request;

    run->needs = (struct capture_needs){ .uses = request->plan->uses,
                                         .stacks = request->plan->stacks,
                                         .tree = request->tree,
                                         .history = request->recording,
                                         .processes = needs_processes(request) };
    int code = capture_need(base->source->host->capture, &run->needs, why);
    if (code < 0)
        return code;
    uint64_t deadline = take_turn(tracefs);
    pass_on_misses(tracefs, base); /* those that other sources have had are not this run's */
    count_oversized(tracefs);
    DL_APPEND(tracefs->runs, run);
    code = reconcile(tracefs, why);
    while (code >= 0 && (code = pool_serve(tracefs->pool, run, deadline, why)) > 0 && !*cancelled) {
        fair_unlock(&tracefs->turn);
        deadline = take_turn(tracefs);
    }
    if (code == 0 && request->recording)
        code = flight_start(run, why);
    if (code == 0)
        start_measuring(tracefs, base, deadline, cancelled);
    if (code < 0)
        remove_run(tracefs, run);
    fair_unlock(&tracefs->turn);
    if (code == 0 && request->notes)
        code = reserved_start(base, tracefs->lifecycle, &run->reserved, why);
    return MIN(code, 0);
}

static int snapshot(struct source_run *run, struct source_snapshot *snapshot, struct why *why)
{
    struct tracefs *tracefs = (struct tracefs *)run->source;

    take_turn(tracefs);
    count_oversized(tracefs);
    if (tracefs->misses_at != NEVER)
        count_misses(tracefs);
    pool_repair(tracefs->pool, note_outage, tracefs);
    fair_unlock(&tracefs->turn);
    return flight_read((struct tracefs_run *)run, snapshot, why);
}

static void stop(struct source_run *base)
{
    struct tracefs *tracefs = (struct tracefs *)base->source;
    struct tracefs_run *run = (struct tracefs_run *)base;

    fair_lock(&tracefs->turn);
    remove_run(tracefs, run);
    fair_unlock(&tracefs->turn);
    reserved_stop(run->reserved);
    capture_drop_needs(base->source->host->capture, &run->needs);
    capture_drop_needs(base->source->host->capture, &run->early_needs);
    flight_free(run->flight);
}

static uint64_t tend(struct source *source)
{
    struct tracefs *tracefs = (struct tracefs *)source;
    uint64_t deadline = take_turn(tracefs);
    uint64_t now = clock_now(CLOCK_MONOTONIC);

    if (!tracefs->pool) {
        fair_unlock(&tracefs->turn);
        return NEVER;
    }
    if (tracefs->misses_at <= now)
        count_misses(tracefs);
    if (tracefs->audit_at <= now) {
        count_oversized(tracefs);
        pool_repair(tracefs->pool, note_outage, tracefs);
        pool_isolate_flood(tracefs->pool, tracefs->runs);
        tracefs->audit_at = clock_now(CLOCK_MONOTONIC) + AUDIT_PERIOD_NSEC;
    }
    if (!pool_is_settled(tracefs->pool))
        pool_settle(tracefs->pool, deadline);
    bool is_busy = !pool_is_settled(tracefs->pool) || stop_measuring_one(tracefs);
    uint64_t next = is_busy ? 0 : MIN(tracefs->misses_at, tracefs->audit_at);
    fair_unlock(&tracefs->turn);
    return next;
}

static bool tidy(struct source *source)
{
    struct tracefs *tracefs = (struct tracefs *)source;

    take_turn(tracefs);
    bool busy = tracefs->pool && (!pool_is_settled(tracefs->pool) || pool_tidy(tracefs->pool));
    fair_unlock(&tracefs->turn);
    return busy;
}

const struct source_ops tracefs_source = {
    .name = "tracefs",
    .size = sizeof(struct tracefs),
    .run_size = sizeof(struct tracefs_run),
    .init = init,
    .clear = clear,
    .follow_tasks = follow_tasks,
    .knows = knows,
    .resolve = tracefs_resolve,
    .list = tracefs_list,
    .serves = serves,
    .prepare = prepare,
    .warm_up = warm_up,
    .start = start,
    .snapshot = snapshot,
    .stop = stop,
    .tend = tend,
    .tidy = tidy,
};
