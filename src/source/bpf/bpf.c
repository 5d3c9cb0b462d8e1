/* bpf.c - the BPF source, which serves the system calls, and runs whole plans in the kernel. */
#include "engine/spans/join.h"
#include "source/bpf/features.h"
#include "source/bpf/functions/function_probes.h"
#include "source/bpf/run/call_group.h"
#include "source/bpf/syscalls/call_probes.h"
#include "source/objects/cgroups.h"
#include "source/sources.h"
#include "source/tracefs/flight.h"
#include "source/tracefs/probes.h"
#include "source/tracefs/tracepoints.h"

#include <errno.h>

#define TEND_PERIOD_NSEC (250 * CLOCK_MSEC)

/* Not at the agent's start, which would be some milliseconds slower for all. */
static const char *lacks(struct source *base)
{
    struct bpf_source *source = (struct bpf_source *)base;

    pthread_mutex_lock(&source->examining);
    if (!source->is_examined) {
        int code = features_examine(&source->kernel, &source->lack);

        source->is_usable = code >= 0;
        source->is_examined = code != -EMFILE && code != -ENOMEM;
    }
    bool is_usable = source->is_usable;
    pthread_mutex_unlock(&source->examining);
    return is_usable ? NULL : source->lack.text;
}

struct others {
    probe_found_fn *found;
    void *context;
};

static bool is_system_call(const char *name)
{
    return strncmp(name, "syscalls:", strlen("syscalls:")) == 0 ||
           strncmp(name, "raw_syscalls:", strlen("raw_syscalls:")) == 0;
}

static int found_other(void *context, struct probe *probe, struct why *why)
{
    const struct others *others = context;

    return is_system_call(pmev_layout_probe(probe->layout))
               ? 0
               : others->found(others->context, probe, why);
}

/* A glob may match other tracepoints too.  If it matches none, that is no error. */
static int resolve(struct source *source, const char *text, struct viewpoint from,
                   probe_found_fn *found, void *context, struct why *why)
{
    int code = call_probes_resolve(source->host->catalog, text, found, context, why);

    if (code < 0 || is_system_call(text) || !strpbrk(text, "*?["))
        return code;
    code =
        tracefs_resolve(source, text, from, found_other, &(struct others){ found, context }, why);
    return code == PM_ERR_NAME ? 0 : code;
}

static int list_other(void *out, const char *name, struct why *why)
{
    (void)why;
    if (!is_system_call(name))
        source_describe(out, name, tracepoints_read(name, "format"));
    return 0;
}

static int list(struct source *source, const char *pattern, int viewer, FILE *out, struct why *why)
{
    int code = is_system_call(pattern) ? 0 : tracepoints_match(pattern, list_other, out, why);

    (void)source;
    (void)viewer;
    return code < 0 && code != PM_ERR_NAME ? code : call_probes_list(pattern, out, why);
}

static void note_duration(void *found, const struct pmev_field *field)
{
    *(bool *)found |= strcmp(field->name, RECORD_DURATION) == 0;
}

/* Whether all that the plan sends are spans that their durations choose, which will be few. */
static bool sends_few_spans(const struct plan *plan)
{
    for (const struct rule *rule = plan->rules; rule < plan->rules + plan->nrules; rule++) {
        if (!rule->half || rule->probe->id >= PROBE_IDS_FIRST)
            return false;
        for (const struct join *join = rule->half->joins; join; join = join->next) {
            bool found = false;

            if (join->rule.filter)
                filter_visit_fields(join->rule.filter, note_duration, &found);
            if (!found)
                return false;
        }
    }
    return true;
}

static int check_sites(const struct bpf_source *source, const struct compiled *compiled,
                       struct why *why)
{
    bool is_forced = compiled->plan->given[SPEC_SOURCE];

    if (compiled->uses_cgroup && (!cgroups_mount() || *cgroups_top(cgroups_mount())))
        return why_set(why, -ENOTSUP, "the agent cannot see every cgroup");
    int code = 0;
    for (size_t i = 0; i < compiled->nsites && code >= 0; i++) {
        const struct site *site = &compiled->sites[i];

        code = site->kind == SITE_FUNCTIONS
                   ? function_hooks_check(&source->kernel, compiled->plan, site, why)
                   : shared_hook_check(&source->kernel, site, is_forced, why);
    }
    return code;
}

/* On success the caller owns *out. */
static int compile_whole(struct bpf_source *source, const struct source_request *request,
                         struct compiled **out, struct why *why)
{
    const struct plan *plan = request->plan;

    if (request->recording || plan->objects || plan->nrules == 0)
        return why_set(why, -ENOTSUP, "it is not a live stream of events");
    if (!plan->summary && !sends_few_spans(plan))
        return why_set(why, -ENOTSUP, "its events are wanted, and not a table of them");
    if (request->is_humbled)
        return why_set(why, -ENOTSUP, "the kernel refused its program");
    if (lacks(&source->source))
        return why_set(why, -ENOTSUP, "%s", source->lack.text);
    uint32_t id = MESSAGE_FIRST_RUN + source->last_id++;
    int code = compile_plan(plan, COMPILE_WHOLE, &source->kernel, id, out, why);
    if (code >= 0 && (code = check_sites(source, *out, why)) < 0) {
        compile_free(*out);
        *out = NULL;
    }
    return code;
}

static int explain(struct source *source, const struct source_request *request, struct why *why)
{
    struct compiled *compiled = NULL;
    int code = compile_whole((struct bpf_source *)source, request, &compiled, why);

    compile_free(compiled);
    return code;
}

static bool serves(const struct source *source, const struct source_request *request,
                   const struct probe *probe)
{
    struct syscall_probe call;

    return probe ? probe_ids_decode(probe, &call)
                 : explain((struct source *)source, request, &(struct why){ 0 }) == 0;
}

static int prepare(struct source_run *base, struct why *why)
{
    struct bpf_run *run = (struct bpf_run *)base;
    struct bpf_source *source = run_source(run);
    const struct plan *plan = base->request.plan;
    int code = base->request.recording ? flight_check(plan, why) : 0;

    if (code < 0 || (code = source_check_uses(plan, why)) < 0)
        return code;
    if (base->is_whole) {
        base->stages = stage_prefix(plan, COMPILE_STAGES);
        base->may_yield = !plan->given[SPEC_SOURCE];
        return compile_whole(source, &base->request, &run->compiled, why);
    }
    base->stages = stage_prefix(plan, STAGE_BIT(STAGE_SCOPE));
    base->sifts = STAGE_BIT(STAGE_FILTER) | STAGE_BIT(STAGE_SPAN_FILTER);
    code = compile_plan(plan, COMPILE_STREAM, &source->kernel,
                        MESSAGE_FIRST_RUN + source->last_id++, &run->compiled, why);
    base->sifts |= code >= 0 && run->compiled->limit ? STAGE_BIT(STAGE_LIMIT) : 0;
    return code;
}

static int start(struct source_run *base, const atomic_bool *cancelled, struct why *why)
{
    struct bpf_run *run = (struct bpf_run *)base;
    struct bpf_source *source = run_source(run);

    run->needs =
        (struct capture_needs){ .stacks = base->request.plan->stacks, .tree = base->request.tree };
    int code = run->needs.stacks ? capture_need(base->source->host->capture, &run->needs, why) : 0;
    if (code < 0 || *cancelled)
        return code;
    fair_lock(&source->lock);
    if ((code = run_start(run, why)) < 0)
        run_stop(run);
    fair_unlock(&source->lock);
    return code < 0 ? code : run_attach_functions(run, cancelled, why);
}

static int snapshot(struct source_run *run, struct source_snapshot *wanted, struct why *why)
{
    return call_flight_read((struct bpf_run *)run, wanted, why);
}

/* The kernel can leave out only one reader's calls, and must not leave them out for another. */
static void tell_carriers(const struct bpf_run *run)
{
    struct control *control = run_control(run);
    struct pipeline_carriers carriers = { control->agent, control->pmcd, 0 };

    for (size_t i = 0; i < run->npipelines; i++) {
        int32_t reader = carriers.reader;

        carriers = pipeline_carriers(run->pipelines[i]);
        carriers.reader = i == 0 || carriers.reader == reader ? carriers.reader : 0;
    }
    control->agent = carriers.agent;
    control->pmcd = carriers.pmcd;
    control->reader = carriers.reader;
}

static int connect_pipeline(struct source_run *base, struct pipeline *pipeline)
{
    struct bpf_run *run = (struct bpf_run *)base;

    if (!run->sites) /* its start was cancelled */
        return 0;
    pthread_mutex_lock(&run->lock);
    struct pipeline **pipelines =
        reallocarray(run->pipelines, run->npipelines + 1, sizeof(struct pipeline *));
    if (pipelines) {
        run->pipelines = pipelines;
        run_control(run)->limited_until = 0; /* each has a window of its own */
        harvest(run);
        harvest_forget_extremes(run);
        pipelines[run->npipelines++] = pipeline;
        tell_carriers(run);
        harvest(run); /* which tells it how far its periods can go */
        __atomic_store_n(&run_control(run)->half, run_control(run)->half ?: 1, __ATOMIC_RELEASE);
    }
    pthread_mutex_unlock(&run->lock);
    return pipelines ? 0 : -ENOMEM;
}

static void disconnect_pipeline(struct source_run *base, struct pipeline *pipeline)
{
    struct bpf_run *run = (struct bpf_run *)base;
    size_t kept = 0;

    if (!run->sites)
        return;
    pthread_mutex_lock(&run->lock);
    harvest(run);
    for (size_t i = 0; i < run->npipelines; i++)
        if (run->pipelines[i] != pipeline)
            run->pipelines[kept++] = run->pipelines[i];
    run->npipelines = kept;
    tell_carriers(run);
    pthread_mutex_unlock(&run->lock);
}

static int poll_run(struct source_run *base, struct pipeline *pipeline, uint64_t deadline,
                    struct why *why)
{
    struct bpf_run *run = (struct bpf_run *)base;

    (void)pipeline;
    (void)deadline;
    (void)why;
    if (base->request.recording || !run->sites)
        return 0;
    pthread_mutex_lock(&run->lock);
    harvest(run);
    pthread_mutex_unlock(&run->lock);
    return 0;
}

static void notes(struct source_run *base, uint64_t deadline, FILE *out)
{
    struct function_hooks *functions = ((struct bpf_run *)base)->functions;

    if (functions)
        function_hooks_notes(functions, deadline, out);
}

static void stop(struct source_run *base)
{
    struct bpf_run *run = (struct bpf_run *)base;

    if (run->sites) {
        fair_lock(&run_source(run)->lock);
        run_stop(run);
        fair_unlock(&run_source(run)->lock);
    }
    if (run->needs.stacks)
        capture_drop_needs(base->source->host->capture, &run->needs);
    compile_free(run->compiled);
    free(run->pipelines);
}

static uint64_t tend(struct source *base)
{
    struct bpf_source *source = (struct bpf_source *)base;
    uint64_t wall = clock_now(CLOCK_REALTIME);
    bool is_needed = false, is_busy = run_close_some_retired(source);

    fair_lock(&source->lock);
    bool has_kprobes = run_count_misses(source);
    for (struct bpf_run *run = source->runs; run; run = run->next) {
        is_needed |= run->compiled->mode == COMPILE_WHOLE || run->compiled->uses_cgroup;
        if (run->compiled->table.rows)
            harvest_tend(run);
        if (run->run.request.recording && run->group)
            call_flight_note_skips(run);
        is_busy |= sweep_spans(run);
    }
    base->horizon = has_kprobes ? wall : NEVER;
    cgroup_names_prune(&source->cgroups);
    fair_unlock(&source->lock);
    if (is_busy)
        return 0;
    return is_needed || has_kprobes ? clock_now(CLOCK_MONOTONIC) + TEND_PERIOD_NSEC : NEVER;
}

static void clear(struct source *source)
{
    while (run_close_some_retired((struct bpf_source *)source))
        continue;
}

const struct source_ops bpf_source = {
    .name = "bpf",
    .size = sizeof(struct bpf_source),
    .run_size = sizeof(struct bpf_run),
    .knows_tasks = true,
    .clear = clear,
    .lacks = lacks,
    .knows = call_probes_match,
    .resolve = resolve,
    .resolve_counted = function_probes_resolve,
    .list = list,
    .serves = serves,
    .explain = explain,
    .prepare = prepare,
    .start = start,
    .snapshot = snapshot,
    .connect = connect_pipeline,
    .disconnect = disconnect_pipeline,
    .poll = poll_run,
    .notes = notes,
    .stop = stop,
    .tend = tend,
};
