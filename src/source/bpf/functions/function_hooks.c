#include "source/bpf/functions/function_hooks.h"

#include "base/array.h"
#include "source/bpf/code/maps.h"
#include "source/bpf/functions/function_probes.h"
#include "source/bpf/functions/function_sites.h"
#include "source/bpf/hooks/hook.h"
#include "source/perf/placement.h"
#include "source/perf/scope.h"
#include "source/tracefs/tracepoints.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define GROUP_SUFFIX "f"

/* One program, on one group of a probe's sites. */
struct function_hook {
    size_t number;                /* of the probe */
    int program, link;            /* -1 for a user probe, whose placement holds its program */
    char kprobe[MOUNT_NAME_SIZE]; /* its event, or empty */
    struct placement placement;
    _Atomic uint64_t missed; /* by the kprobe, before any program */
    /* In the first hook of a probe, before Linux 6.7: the hits of all its hooks for which no
     * program ran, while they were being attached and since. */
    int64_t early;
    _Atomic uint64_t unserved;
    uint64_t reported;
};

struct function_hooks {
    struct ring_account *account;
    struct source_counts *counts;
    size_t nprobes, nfunctions; /* its share of those */
    struct shared_array frames;
    struct shared_array runs; /* for each CPU, a count for each probe; only if they are needed */
    struct perf_scope *scope; /* if it has user probes */
    bool has_kprobes;
    struct function_hook *each;
    size_t count;
};

struct opening {
    struct function_hooks *hooks;
    const struct source_request *request;
    const struct kernel *kernel;
    const struct piece *piece;
    struct why *why;
};

static const struct dynamic_probe *dynamic_at(const struct site *site, size_t number)
{
    return function_probe(site->probes[number].rules->probe);
}

/* Before Linux 6.7, the skips that are worked out from a kprobe's hits can be a few short.  Bare
 * function: clauses have no other way to be cheap. */
static bool can_use_kprobes(const struct kernel *kernel, const struct plan *plan)
{
    return kernel->counts_skipped || plan->given[SPEC_SOURCE] || plan->functions;
}

int function_hooks_check(const struct kernel *kernel, const struct plan *plan,
                         const struct site *site, struct why *why)
{
    int code = 0;

    for (size_t i = 0; i < site->nprobes && code >= 0; i++) {
        bool needs_trampoline = !dynamic_at(site, i)->file && !can_use_kprobes(kernel, plan);
        struct site_groups groups;

        code = function_sites_sort(plan, &site->probes[i], needs_trampoline, &groups, why);
        function_sites_clear(&groups);
        if (code == -ENOTSUP && needs_trampoline)
            why_set(why, code,
                    "%s with fentry, and before Linux 6.7 the kernel does not count the kprobes "
                    "that it skips",
                    why->text);
    }
    return code;
}

static int open_module_btf(const char *module)
{
    for (__u32 id = 0; bpf_btf_get_next_id(id, &id) == 0;) {
        char name[PROBE_IDENTIFIER_MAX] = "";
        struct bpf_btf_info info = { .name = (uintptr_t)name, .name_len = sizeof(name) };
        __u32 size = sizeof(info);
        int fd = bpf_btf_get_fd_by_id(id);

        if (fd < 0)
            continue;
        if (bpf_obj_get_info_by_fd(fd, &info, &size) == 0 && info.kernel_btf &&
            strcmp(name, module) == 0)
            return fd;
        close(fd);
    }
    return -ENOENT;
}

static int load(const struct opening *opening, struct function_hook *hook,
                const struct site_group *group, struct program_kind kind)
{
    const struct shared_array *runs = &opening->hooks->runs;
    struct code code = { 0 };

    function_sites_write_program(&code, opening->kernel, opening->piece, hook->number, group,
                                 &opening->hooks->frames,
                                 *hook->kprobe && runs->bytes ? runs : NULL);
    hook->program = loader_load(&code, kind, NULL, opening->why);
    code_clear(&code);
    return hook->program;
}

static int explain(const struct dynamic_probe *probe, int code, struct why *why)
{
    return why_set(why, code, "the kernel refused to probe %s: %s", probe->name, strerror(-code));
}

static int attach_trampoline(const struct opening *opening, struct function_hook *hook,
                             const struct dynamic_probe *probe, const struct site_group *group)
{
    struct program_kind kind = { BPF_PROG_TYPE_TRACING, probe->btf_id,
                                 probe->kind->returns ? BPF_TRACE_FEXIT : BPF_TRACE_FENTRY,
                                 *probe->module ? open_module_btf(probe->module) : 0 };

    if (kind.module_btf < 0)
        return explain(probe, kind.module_btf, opening->why);
    int code = load(opening, hook, group, kind);
    if (kind.module_btf)
        close(kind.module_btf);
    if (code >= 0 && (code = hook->link = bpf_raw_tracepoint_open(NULL, hook->program)) < 0)
        explain(probe, code, opening->why);
    return code;
}

/* Only a kretprobe that is made in tracefs can have more than a few callers at once. */
static int attach_kprobe(const struct opening *opening, struct function_hook *hook,
                         const struct dynamic_probe *probe, const struct site_group *group)
{
    static atomic_uint made;
    char system[MOUNT_NAME_SIZE], suffix[MOUNT_NAME_SIZE], event[MOUNT_NAME_SIZE];

    mount_owned_name(GROUP_SUFFIX, system);
    snprintf(suffix, sizeof(suffix), GROUP_SUFFIX "%u", ++made);
    mount_owned_name(suffix, event); /* as kprobe_profile leaves out the group */
    int code = dynamic_probe_create_sites(
        probe, (struct dynamic_sites){ group->lines, group->returns }, system, event, opening->why);
    if (code < 0)
        return code;
    memcpy(hook->kprobe, event, sizeof(event));
    opening->hooks->has_kprobes = true;
    if (!opening->kernel->counts_skipped && !opening->hooks->runs.bytes &&
        (code = shared_array_open_flat(&opening->hooks->runs,
                                       opening->piece->site->nprobes * sizeof(uint64_t),
                                       opening->kernel->cpus, opening->why)) < 0)
        return code;
    if ((code = load(opening, hook, group, (struct program_kind){ .type = BPF_PROG_TYPE_KPROBE })) <
        0)
        return code;
    hook->link = hook_attach_to_event(hook->program, tracepoints_id(system, event));
    return hook->link < 0 ? explain(probe, hook->link, opening->why) : 0;
}

/* The program runs at every hit, whichever task the perf event that it is given to is on. */
static int attach_uprobe(const struct opening *opening, struct function_hook *hook,
                         const struct dynamic_probe *probe, const struct site_group *group)
{
    struct function_hooks *hooks = opening->hooks;
    struct dynamic_sites sites = { group->lines, group->returns };

    if (!hooks->scope && !(hooks->scope = perf_scope_new(opening->request->tree, hooks->account)))
        return why_no_memory(opening->why);
    int code = placement_make(&hook->placement, probe, sites, opening->why);
    if (code < 0 || (code = load(opening, hook, group,
                                 (struct program_kind){ .type = BPF_PROG_TYPE_KPROBE })) < 0)
        return code;
    if (ioctl(hook->placement.keeper, PERF_EVENT_IOC_SET_BPF, hook->program) < 0)
        return perf_explain(-errno, probe->name, opening->why);
    close(hook->program);
    hook->program = -1;
    struct perf_scope_event event = {
        .attributes = perf_attributes(PERF_TYPE_TRACEPOINT, hook->placement.id),
        .name = probe->name,
        .user = probe,
    };
    return perf_scope_add(hooks->scope, &event, opening->why);
}

static int attach_group(const struct opening *opening, size_t number,
                        const struct site_group *group)
{
    const struct dynamic_probe *probe = dynamic_at(opening->piece->site, number);
    struct function_hooks *hooks = opening->hooks;
    struct function_hook *hook = grow(hooks->each, hooks->count, sizeof(*hook));

    if (!hook)
        return why_no_memory(opening->why);
    hooks->each = hook;
    hook += hooks->count++;
    *hook = (struct function_hook){ .number = number, .program = -1, .link = -1 };
    if (group->context == FETCH_FROM_TRAMPOLINE)
        return attach_trampoline(opening, hook, probe, group);
    return (probe->file ? attach_uprobe : attach_kprobe)(opening, hook, probe, group);
}

static int attach_probe(const struct opening *opening, size_t number, bool by_trampoline)
{
    struct site_groups groups;
    int code = function_sites_sort(opening->request->plan, &opening->piece->site->probes[number],
                                   by_trampoline, &groups, opening->why);

    for (size_t i = 0; i < groups.count && code >= 0; i++)
        code = attach_group(opening, number, &groups.each[i]);
    function_sites_clear(&groups);
    return code;
}

static void detach_last(struct function_hooks *hooks)
{
    struct function_hook *hook = &hooks->each[--hooks->count];
    char system[MOUNT_NAME_SIZE];

    mount_owned_name(GROUP_SUFFIX, system);
    if (hook->link >= 0)
        close(hook->link);
    if (hook->program >= 0)
        close(hook->program);
    if (*hook->kprobe)
        dynamic_event_remove(system, hook->kprobe);
    placement_remove(&hook->placement);
}

static bool are_of_one_function(const struct site *site, size_t a, size_t b)
{
    const struct dynamic_probe *one = dynamic_at(site, a), *other = dynamic_at(site, b);

    return !one->file && !other->file && strcmp(one->function, other->function) == 0;
}

static int attach_ends(const struct opening *opening, size_t first, bool by_trampoline)
{
    const struct site *site = opening->piece->site;
    int code = 0;

    for (size_t i = first; i < site->nprobes && code >= 0; i++)
        if (are_of_one_function(site, first, i))
            code = attach_probe(opening, i, by_trampoline);
    return code;
}

/* A trampoline and a kprobe see a call at different depths, so all the probes of a function are
 * attached in one way, along with the first of them. */
static int attach_kernel_function(const struct opening *opening, size_t number)
{
    size_t before = opening->hooks->count;

    for (size_t i = 0; i < number; i++)
        if (are_of_one_function(opening->piece->site, i, number))
            return 0;
    int code = attach_ends(opening, number, true);
    if (code >= 0 || !can_use_kprobes(opening->kernel, opening->request->plan))
        return code;
    while (opening->hooks->count > before)
        detach_last(opening->hooks);
    return attach_ends(opening, number, false);
}

static int64_t count_runs(const struct function_hooks *hooks, size_t number)
{
    uint64_t total = 0;

    for (size_t cpu = 0; cpu < hooks->runs.count; cpu++)
        total += __atomic_load_n((uint64_t *)shared_array_at(&hooks->runs, cpu) + number,
                                 __ATOMIC_RELAXED);
    return (int64_t)total;
}

/* Sums the hits of the probe whose first hook that is, and moves past its hooks. */
static int64_t count_hits(const struct function_hooks *hooks, struct kprobe_counts *counts,
                          size_t *at)
{
    size_t number = hooks->each[*at].number;
    uint64_t total = 0;

    for (; *at < hooks->count && hooks->each[*at].number == number; ++*at)
        if (*hooks->each[*at].kprobe)
            total += kprobe_counts_of(counts, hooks->each[*at].kprobe).hits;
    return (int64_t)total;
}

/* The two counts cannot be read at one instant.  Here and below, their order is such that a call
 * in between is never taken for one that was skipped. */
static void count_early_hits(struct function_hooks *hooks, struct kprobe_counts *counts)
{
    for (struct function_hook *hook = hooks->each; hook < hooks->each + hooks->count; hook++)
        hook->early = -count_runs(hooks, hook->number);
    kprobe_counts_update(counts);
    for (size_t at = 0; at < hooks->count;) {
        struct function_hook *first = &hooks->each[at];

        first->early += count_hits(hooks, counts, &at);
    }
}

static void count_unserved_hits(struct function_hooks *hooks, struct kprobe_counts *counts)
{
    for (size_t at = 0; at < hooks->count;) {
        struct function_hook *first = &hooks->each[at];
        int64_t hits = count_hits(hooks, counts, &at);
        int64_t unserved = hits - count_runs(hooks, first->number) - first->early;

        if (unserved > (int64_t)first->unserved)
            first->unserved = (uint64_t)unserved;
    }
}

int function_hooks_open(const struct source_run *run, const struct kernel *kernel,
                        const struct piece *piece, const atomic_bool *cancelled,
                        struct function_hooks **out, struct why *why)
{
    struct function_hooks *hooks = *out = calloc(1, sizeof(*hooks));
    const struct opening opening = { hooks, &run->request, kernel, piece, why };

    if (!hooks)
        return why_no_memory(why);
    hooks->account = run->source->host->account;
    hooks->counts = &run->source->host->counts;
    int code = shared_array_open_flat(&hooks->frames, sizeof(struct frame), kernel->frames, why);
    for (size_t i = 0; i < piece->site->nprobes && code >= 0 && !*cancelled; i++)
        code = dynamic_at(piece->site, i)->file ? attach_probe(&opening, i, false)
                                                : attach_kernel_function(&opening, i);
    if (code >= 0 && hooks->scope && !*cancelled)
        code = perf_scope_start(hooks->scope, cancelled, why);
    if (code < 0)
        return code;
    if (hooks->runs.bytes)
        count_early_hits(hooks, run->source->host->kprobes);
    hooks->counts->probes += hooks->nprobes = piece->site->nprobes;
    hooks->counts->functions += hooks->nfunctions = run->request.plan->nfunctions;
    return 0;
}

bool function_hooks_close_some(struct function_hooks *hooks)
{
    if (hooks->scope &&
        perf_scope_close_some(hooks->scope, clock_now(CLOCK_MONOTONIC) + SOURCE_TURN_NSEC))
        return true;
    hooks->counts->probes -= hooks->nprobes;
    hooks->nprobes = 0;
    if (hooks->count) {
        detach_last(hooks);
        return true;
    }
    hooks->counts->functions -= hooks->nfunctions;
    perf_scope_free(hooks->scope);
    shared_array_close(&hooks->frames);
    shared_array_close(&hooks->runs);
    free(hooks->each);
    free(hooks);
    return false;
}

void function_hooks_take_skips(struct function_hooks *hooks, function_skips_fn *visit,
                               void *context)
{
    for (struct function_hook *hook = hooks->each; hook < hooks->each + hooks->count; hook++) {
        uint64_t skipped =
            hook->program < 0 ? 0 : hook_recursions(hook->program) + hook->missed + hook->unserved;

        if (skipped > hook->reported) {
            visit(context, hook->number, skipped - hook->reported);
            hook->reported = skipped;
        }
    }
}

bool function_hooks_have_kprobes(const struct function_hooks *hooks)
{
    return hooks->has_kprobes;
}

void function_hooks_count_misses(struct function_hooks *hooks, struct kprobe_counts *counts)
{
    for (struct function_hook *hook = hooks->each; hook < hooks->each + hooks->count; hook++)
        if (*hook->kprobe)
            hook->missed = kprobe_counts_of(counts, hook->kprobe).missed;
    if (hooks->runs.bytes)
        count_unserved_hits(hooks, counts);
}

uint64_t function_hooks_lapses(const struct function_hooks *hooks)
{
    return hooks->scope ? perf_scope_lapses(hooks->scope) : 0;
}

void function_hooks_notes(struct function_hooks *hooks, uint64_t deadline, FILE *out)
{
    if (hooks->scope)
        perf_scope_report(hooks->scope, deadline, out);
}
