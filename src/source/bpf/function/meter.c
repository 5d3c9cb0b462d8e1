#include "source/bpf/function/meter.h"

#include "source/bpf/function/hook.h"
#include "source/bpf/function/meter.skel.h"
#include "source/bpf/function/tree.h"
#include "source/dynamic/dynamic_probe.h"

#include <bpf/bpf.h>
#include <stdatomic.h>

struct metered {
    struct hook hook;
    _Atomic uint64_t kprobe_misses;
};

struct meter {
    struct meter_bpf *bpf;
    struct tree_bpf *tree; /* NULL if every process counts */
    unsigned serial;
    bool has_kprobes;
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
    int code =
        meter->per_cpu && meter->bpf ? load(meter, functions, tree, why) : why_no_memory(why);
    if (code < 0)
        meter_free(meter);
    else
        *out = meter;
    return code;
}

int meter_attach(struct meter *meter, const struct dynamic_probe *probe, struct why *why)
{
    const struct meter_bpf *bpf = meter->bpf;
    struct hook_programs programs = { { bpf->progs.ktrace_enter, bpf->progs.ktrace_leave },
                                      { bpf->progs.ktrace_fentry, bpf->progs.ktrace_fexit } };
    struct hook *hook = &meter->functions[meter->count].hook;
    int code = hook_attach(hook, &programs, probe, meter->serial, meter->count, why);

    if (code < 0)
        return code;
    meter->count++;
    meter->has_kprobes |= !probe->file && *hook->events[HOOK_ENTRY];
    return 0;
}

void meter_switch(struct meter *meter, bool running)
{
    meter->bpf->bss->running = running;
}

int meter_read(struct meter *meter, size_t function, struct timing *timing, uint64_t *missed)
{
    const struct metered *metered = &meter->functions[function];
    int code = bpf_map_lookup_elem(bpf_map__fd(meter->bpf->maps.timings), &(__u32){ function },
                                   meter->per_cpu);

    *timing = (struct timing){ 0 };
    *missed = hook_skipped(&metered->hook) + metered->kprobe_misses;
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

bool meter_detach_one(struct meter *meter)
{
    if (meter->count == 0)
        return false;
    hook_detach(&meter->functions[--meter->count].hook);
    return true;
}

void meter_free(struct meter *meter)
{
    if (!meter)
        return;
    while (meter_detach_one(meter))
        continue;
    meter_bpf__destroy(meter->bpf);
    tree_free(meter->tree);
    free(meter->per_cpu);
    free(meter);
}
