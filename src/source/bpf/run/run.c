/* run.c - gives a compiled plan its maps, and puts it on its hooks. */
#include "source/bpf/run/run.h"

#include "source/bpf/run/call_group.h"
#include "source/tasks/namespaces.h"

#include <errno.h>
#include <sys/param.h>
#include <unistd.h>
#include <utlist.h>

enum { ENTRY_OVERHEAD = 64, OPEN_ON_EACH_CPU = 1024 };

int run_reserve(struct bpf_source *source, size_t bytes, size_t *reserved, struct why *why)
{
    if (!ring_reserve_kernel(source->source.host->account, bytes))
        return why_set(why, -ENOMEM,
                       "this needs %zu KiB of the kernel's memory, which would pass the agent's "
                       "limit; end another stream, or raise memory in its configuration",
                       bytes / 1024);
    *reserved += bytes;
    return 0;
}

static int open_array(struct bpf_run *run, struct shared_array *array, size_t size, size_t count,
                      struct why *why)
{
    int code = run_reserve(run_source(run), shared_array_bytes(size, count), &run->reserved, why);

    return code < 0 ? code : shared_array_open(array, size, count, why);
}

static int open_spans(struct bpf_run *run, struct why *why)
{
    const struct compiled *compiled = run->compiled;
    size_t most = compiled->plan->settings[SPEC_OPEN];

    if (compiled->holding == HOLD_BY_TASK)
        return run->spans = maps_new_task_storage(compiled->held_bytes, why);
    if (compiled->holding == HOLD_BY_FRAME) {
        size_t row = call_row_bytes(compiled), rows = compiled->call_rows;
        int code = run_reserve(run_source(run), rows * row, &run->reserved, why);

        return code < 0
                   ? code
                   : (run->spans = maps_new(BPF_MAP_TYPE_ARRAY, sizeof(uint32_t), row, rows, why));
    }
    if (compiled->is_keyed_by_cpu)
        most = MIN(most, OPEN_ON_EACH_CPU * run_source(run)->kernel.cpus);
    size_t each = compiled->key_bytes + compiled->held_bytes + ENTRY_OVERHEAD;
    int code = run_reserve(run_source(run), most * each, &run->reserved, why);
    if (code < 0)
        return code;
    return run->spans =
               maps_new(BPF_MAP_TYPE_HASH, compiled->key_bytes, compiled->held_bytes, most, why);
}

static size_t control_bytes(const struct compiled *compiled)
{
    if (compiled->plan->given[SPEC_TREE])
        return sizeof(struct control);
    return compiled->ncgroup_tests ? offsetof(struct control, tree)
                                   : offsetof(struct control, verdicts);
}

static int open_maps(struct bpf_run *run, struct why *why)
{
    const struct compiled *compiled = run->compiled;
    int code = open_array(run, &run->control, control_bytes(compiled), 1, why);

    if (code >= 0 && compiled->holding != HOLD_NOTHING)
        code = open_spans(run, why);
    for (size_t i = 0; i < compiled->nsites && code >= 0; i++) {
        const struct site *site = &compiled->sites[i];
        size_t size = site->noutcomes ? table_area_bytes(&compiled->table) : sizeof(struct area);
        size_t areas = 2 * site_frames(site, &run_source(run)->kernel);

        if (!site->has_areas)
            continue;
        if (!(run->sites[i].taken = calloc(areas, sizeof(struct taken_rows))))
            return why_no_memory(why);
        code = open_array(run, &run->sites[i].areas, size, areas, why);
    }
    return code;
}

struct piece run_piece(const struct bpf_run *run, size_t site)
{
    return (struct piece){ &run->compiled->sites[site],
                           { [MAP_CONTROL] = run->control.fd,
                             [MAP_AREAS] = run->sites[site].areas.fd,
                             [MAP_SPANS] = run->spans,
                             [MAP_MAILBOX] = run_source(run)->mailbox.fd } };
}

static int seed_tree(const struct bpf_run *run, struct why *why)
{
    int code = tree_seed((struct process_tree *)run_control(run)->tree, run->run.request.tree);

    return code < 0 ? why_set(why, code, "cannot follow process %d (%s)", run->run.request.tree,
                              strerror(-code))
                    : 0;
}

/* The sites that can end a span go first, so that no start is held that will miss its end. */
static int join_hooks(struct bpf_run *run, bool ending, struct why *why)
{
    struct bpf_source *source = run_source(run);
    int code = 0;

    for (size_t i = 0; i < run->compiled->nsites && code >= 0; i++) {
        struct piece piece = run_piece(run, i);
        bool is_births = piece.site->kind == SITE_BIRTHS;

        if (piece.site->kind < SITE_TRACEPOINT || piece.site->kind == SITE_FUNCTIONS ||
            ending != (is_births || piece.site->noutcomes))
            continue;
        code = shared_hook_join(&source->hooks, &source->kernel, &piece, &run->sites[i].hook, why);
        if (code >= 0 && is_births)
            code = seed_tree(run, why);
    }
    return code;
}

/* A probe counts once, however many runs share it. */
static void count_probes(struct bpf_source *source)
{
    bool is_on[PROBE_IDS_END - PROBE_IDS_FIRST] = { false };
    uint64_t probes = 0;

    for (const struct shared_hook *hook = source->hooks; hook; hook = hook->next)
        probes += hook->pieces->site->kind == SITE_TRACEPOINT;
    for (const struct bpf_run *run = source->runs; run; run = run->next) {
        for (size_t i = 0; i < run->run.nprobes; i++) {
            uint32_t index = run->run.probes[i].rules->probe->id - PROBE_IDS_FIRST;

            if (index < sizeof(is_on)) {
                probes += !is_on[index];
                is_on[index] = true;
            }
        }
    }
    source->source.host->counts.probes += probes - source->probes;
    source->probes = probes;
}

static void set_listed(struct bpf_run *run, bool listed)
{
    struct bpf_source *source = run_source(run);

    capture_lock(source->source.host->capture);
    if (listed)
        LL_PREPEND(source->runs, run);
    else
        LL_DELETE(source->runs, run);
    run->is_listed = listed;
    capture_unlock(source->source.host->capture);
}

bool run_count_misses(struct bpf_source *source)
{
    struct kprobe_counts *counts = source->source.host->kprobes;
    bool has_kprobes = shared_hook_has_kprobes(source->hooks);

    for (const struct bpf_run *run = source->runs; run; run = run->next)
        has_kprobes |= run->functions && function_hooks_have_kprobes(run->functions);
    if (!has_kprobes)
        return false;
    kprobe_counts_update(counts);
    shared_hook_count_misses(source->hooks, counts);
    for (const struct bpf_run *run = source->runs; run; run = run->next)
        if (run->functions)
            function_hooks_count_misses(run->functions, counts);
    return true;
}

int run_start(struct bpf_run *run, struct why *why)
{
    struct bpf_source *source = run_source(run);

    run->spans = -1;
    if (!(run->sites = calloc(run->compiled->nsites + 1, sizeof(*run->sites))))
        return why_no_memory(why);
    run->started_at = clock_now(CLOCK_BOOTTIME);
    int code = messages_open(source, why);
    if (code < 0 || (code = open_maps(run, why)) < 0)
        return code;
    set_listed(run, true);
    if (run->compiled->uses_cgroup) {
        if ((code = cgroup_names_start(&source->cgroups, &source->kernel, source->mailbox.fd, why)))
            return code;
        cgroup_names_walk(&source->cgroups, messages_judge_cgroup, run);
    }
    run_control(run)->agent = pid_to_host(getpid()); /* now, lest its calls feed on themselves */
    if ((code = join_hooks(run, true, why)) < 0 || (code = call_group_join(run, why)) < 0 ||
        (code = join_hooks(run, false, why)) < 0)
        return code;
    run_count_misses(source);
    run->skipped = run_skipped(run);
    if (run->run.request.recording && run->group)
        run->group->gaps.total = run->skipped;
    count_probes(source);
    return 0;
}

int run_attach_functions(struct bpf_run *run, const atomic_bool *cancelled, struct why *why)
{
    size_t site = 0;

    while (site < run->compiled->nsites && run->compiled->sites[site].kind != SITE_FUNCTIONS)
        site++;
    if (site == run->compiled->nsites)
        return 0;
    struct piece piece = run_piece(run, site);
    if (!(run->retirement = calloc(1, sizeof(*run->retirement))))
        return why_no_memory(why);
    int code = function_hooks_open(&run->run, &run_source(run)->kernel, &piece, cancelled,
                                   &run->retirement->hooks, why);
    if (code >= 0)
        run->functions = run->retirement->hooks;
    return code;
}

/* Their programs keep the run's maps, and do nothing once it has no half to count in. */
static void retire_functions(struct bpf_run *run)
{
    if (run->retirement && run->retirement->hooks) {
        __atomic_store_n(&run_control(run)->half, 0, __ATOMIC_RELEASE);
        LL_APPEND(run_source(run)->retired, run->retirement);
    } else {
        free(run->retirement);
    }
    run->retirement = NULL;
    run->functions = NULL;
}

bool run_close_some_retired(struct bpf_source *source)
{
    fair_lock(&source->lock);
    struct retired_hooks *first = source->retired;
    fair_unlock(&source->lock);
    if (!first || function_hooks_close_some(first->hooks))
        return first;
    fair_lock(&source->lock);
    source->retired = first->next;
    fair_unlock(&source->lock);
    free(first);
    return true;
}

static void close_site(struct bpf_run *run, size_t index)
{
    struct run_site *site = &run->sites[index];

    if (site->hook)
        shared_hook_leave(&run_source(run)->hooks, site->hook, &run->compiled->sites[index]);
    for (size_t i = 0; site->taken && i < site->areas.count; i++)
        free(site->taken[i].words);
    free(site->taken);
    shared_array_close(&site->areas);
}

void run_stop(struct bpf_run *run)
{
    struct bpf_source *source = run_source(run);
    bool needs_cgroups = false;

    if (!run->sites)
        return;
    if (run->is_listed)
        set_listed(run, false);
    retire_functions(run);
    call_group_leave(run);
    for (size_t i = 0; i < run->compiled->nsites; i++)
        close_site(run, i);
    shared_array_close(&run->control);
    if (run->spans >= 0)
        close(run->spans);
    ring_release_kernel(source->source.host->account, run->reserved);
    free(run->sites);
    run->sites = NULL;
    run->reserved = 0;
    count_probes(source);
    for (const struct bpf_run *other = source->runs; other; other = other->next)
        needs_cgroups |= other->compiled->uses_cgroup;
    if (!needs_cgroups)
        cgroup_names_stop(&source->cgroups);
    if (!source->runs)
        messages_close(source);
}

uint64_t run_skipped(const struct bpf_run *run)
{
    uint64_t skipped = 0;

    for (size_t i = 0; i < run->compiled->nsites; i++) {
        enum site_kind kind = run->compiled->sites[i].kind;

        if (kind < SITE_TRACEPOINT)
            skipped += hook_skips(&run->group->hooks.sides[kind > SITE_ENTER]);
        else if (kind != SITE_FUNCTIONS)
            skipped += hook_skips(&run->sites[i].hook->hook);
    }
    if (run->functions)
        skipped += function_hooks_lapses(run->functions) +
                   __atomic_load_n(&run_control(run)->frameless, __ATOMIC_RELAXED);
    return skipped;
}
