#include "source/bpf/function/meter.h"

#include "base/clock.h"
#include "source/bpf/function/hook.h"
#include "source/bpf/function/meter.skel.h"
#include "source/bpf/function/tree.h"
#include "source/dynamic/dynamic_probe.h"

#include <bpf/bpf.h>
#include <stdatomic.h>

#define TURN_NSEC (20 * CLOCK_MSEC)

struct metered {
    struct hook hook;
    struct metered *copy; /* of the function, in another copy of its file */
    _Atomic uint64_t kprobe_misses;
};

struct meter {
    struct meter_bpf *bpf;
    struct tree_bpf *tree;    /* NULL if every process counts */
    struct perf_scope *scope; /* of the user functions */
    unsigned serial;
    bool has_kprobes, has_uprobes;
    int cpus;
    struct timing *per_cpu; /* room for one function's */
    size_t count;
    struct metered functions[];
};

static int load(struct meter *meter, size_t functions, int tree, struct why *why)
{
    struct meter_bpf *bpf = meter->bpf;
    int code = tree ? tree_follow(tree, &meter->tree, why) : 0;

    if (code < 0)
        return code;
    bpf->rodata->scoped = tree != 0;
    bpf_map__set_max_entries(bpf->maps.timings, functions);
    if ((tree && (code = bpf_map__reuse_fd(bpf->maps.tree, tree_map(meter->tree))) < 0) ||
        (code = meter_bpf__load(bpf)) < 0)
        return why_set(why, -ENOTSUP,
                       "the kernel refused the BPF programs (%s); function statistics need Linux "
                       "5.15 with CONFIG_BPF_EVENTS",
                       strerror(-code));
    return 0;
}

int meter_new(size_t functions, unsigned serial, int tree, struct meter **out, struct why *why)
{
    struct meter *meter = calloc(1, sizeof(*meter) + functions * sizeof(struct metered));

    if (!meter)
        return why_no_memory(why);
    meter->serial = serial;
    meter->cpus = libbpf_num_possible_cpus();
    meter->per_cpu = meter->cpus > 0 ? calloc(meter->cpus, sizeof(struct timing)) : NULL;
    meter->bpf = meter_bpf__open();
    meter->scope = perf_scope_new(tree);
    int code = meter->per_cpu && meter->bpf && meter->scope ? load(meter, functions, tree, why)
                                                            : why_no_memory(why);
    if (code < 0)
        meter_free(meter);
    else
        *out = meter;
    return code;
}

static void detach(struct metered *metered)
{
    hook_detach(&metered->hook);
    if (metered->copy)
        detach(metered->copy);
    free(metered->copy);
    metered->copy = NULL;
}

static int attach(struct meter *meter, struct metered *metered, const struct dynamic_probe *probe,
                  struct why *why)
{
    const struct meter_bpf *bpf = meter->bpf;
    struct hook_programs programs = { { bpf->progs.ktrace_enter, bpf->progs.ktrace_leave },
                                      { bpf->progs.ktrace_fentry, bpf->progs.ktrace_fexit } };
    int code = hook_attach(&metered->hook, &programs, probe, meter->serial, meter->count, why);

    if (code < 0 || (code = hook_add_to_scope(&metered->hook, probe, meter->scope, why)) < 0 ||
        !probe->copy)
        return code;
    if (!(metered->copy = calloc(1, sizeof(*metered))))
        return why_no_memory(why);
    return attach(meter, metered->copy, probe->copy, why);
}

int meter_attach(struct meter *meter, const struct dynamic_probe *probe, struct why *why)
{
    struct metered *metered = &meter->functions[meter->count];
    int code = attach(meter, metered, probe, why);

    if (code < 0) {
        detach(metered);
        return code;
    }
    meter->count++;
    meter->has_kprobes |= !probe->file && *metered->hook.events[HOOK_ENTRY];
    meter->has_uprobes |= probe->file != NULL;
    return 0;
}

int meter_start(struct meter *meter, const atomic_bool *cancelled, struct why *why)
{
    int code = meter->has_uprobes ? perf_scope_start(meter->scope, cancelled, why) : 0;

    meter->bpf->bss->running = code >= 0;
    return code;
}

void meter_stop(struct meter *meter)
{
    meter->bpf->bss->running = false;
}

void meter_notes(struct meter *meter, FILE *out)
{
    perf_scope_report(meter->scope, out);
}

int meter_read(struct meter *meter, size_t function, struct timing *timing, uint64_t *missed)
{
    const struct metered *metered = &meter->functions[function];
    int code = bpf_map_lookup_elem(bpf_map__fd(meter->bpf->maps.timings), &(__u32){ function },
                                   meter->per_cpu);

    *timing = (struct timing){ 0 };
    *missed = hook_skipped(&metered->hook) + metered->kprobe_misses;
    if (metered->hook.placements[HOOK_ENTRY].id)
        *missed += perf_scope_lapses(meter->scope);
    for (int cpu = 0; code >= 0 && cpu < meter->cpus; cpu++) {
        timing->calls += meter->per_cpu[cpu].calls;
        timing->nsec += meter->per_cpu[cpu].nsec;
        for (int i = 0; i < TIMING_BUCKETS; i++)
            timing->buckets[i] += meter->per_cpu[cpu].buckets[i];
    }
    return code;
}

bool meter_can_miss(const struct meter *meter)
{
    return meter->has_kprobes;
}

static void note_misses(void *context, const char *event, uint64_t missed)
{
    struct meter *meter = context;

    for (size_t i = 0; missed && i < meter->count; i++)
        if (strcmp(meter->functions[i].hook.events[HOOK_ENTRY], event) == 0)
            meter->functions[i].kprobe_misses = missed;
}

void meter_count_misses(struct meter *meter)
{
    dynamic_event_misses(note_misses, meter);
}

bool meter_close_some(struct meter *meter)
{
    return perf_scope_close_some(meter->scope, clock_now(CLOCK_MONOTONIC) + TURN_NSEC);
}

bool meter_detach_one(struct meter *meter)
{
    if (meter->count == 0)
        return false;
    detach(&meter->functions[--meter->count]);
    return true;
}

void meter_free(struct meter *meter)
{
    if (!meter)
        return;
    perf_scope_free(meter->scope);
    while (meter_detach_one(meter))
        continue;
    meter_bpf__destroy(meter->bpf);
    tree_free(meter->tree);
    free(meter->per_cpu);
    free(meter);
}
