#include "source/bpf/hooks/shared_hook.h"

#include "source/bpf/compile/scheduler.h"
#include "source/bpf/hooks/fetches.h"
#include "source/bpf/hooks/program.h"
#include "source/dynamic/dynamic.h"
#include "source/tracefs/probes.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/param.h>
#include <utlist.h>

static bool needs_perf(const struct kernel *kernel, const struct site *site)
{
    return site->kind == SITE_TRACEPOINT && !scheduler_find(kernel, site->probe);
}

static const struct dynamic_probe *kprobe_of(const struct site *site)
{
    return site->probe && tracefs_probe(site->probe) ? tracefs_probe(site->probe)->kprobe : NULL;
}

static const struct pmev_field *write_fetches(struct code *code, const struct site *site,
                                              uint32_t needs)
{
    const char *lines = dynamic_probe_sites(kprobe_of(site), DYNAMIC_ENTRY).lines;

    return fetches_write_image(code, (struct fetch_site){ lines, strlen(lines), FETCH_FROM_KPROBE },
                               site->probe->layout, needs);
}

int shared_hook_check(const struct kernel *kernel, const struct site *site, bool may_skip,
                      struct why *why)
{
    if (!needs_perf(kernel, site))
        return 0;
    const struct tracefs_probe *probe = tracefs_probe(site->probe);
    const char *name = pmev_layout_probe(site->probe->layout);
    if (!probe || (probe->dynamic && !probe->kprobe) ||
        strncmp(name, "ftrace:", strlen("ftrace:")) == 0)
        return why_set(why, -ENOTSUP,
                       "%.200s is not a tracepoint of the kernel, or a probe of ours", name);
    if (!kernel->counts_skipped && !may_skip)
        return why_set(
            why, -ENOTSUP,
            "before Linux 6.7 the kernel does not count the events of %.200s that it skips", name);

    struct code trial = { 0 };
    const struct pmev_field *field =
        probe->kprobe ? write_fetches(&trial, site, site->needs) : NULL;
    code_clear(&trial);
    return field ? why_set(why, -ENOTSUP, "only tracefs can fetch %s", field->name) : 0;
}

bool shared_hook_has_kprobes(const struct shared_hook *list)
{
    while (list && !kprobe_of(list->pieces->site))
        list = list->next;
    return list;
}

void shared_hook_count_misses(struct shared_hook *list, struct kprobe_counts *counts)
{
    for (struct shared_hook *hook = list; hook; hook = hook->next) {
        const struct site *site = hook->pieces->site;

        if (kprobe_of(site))
            hook->hook.missed = kprobe_counts_of(counts, tracefs_probe(site->probe)->event).missed;
    }
}

/* The kernel lets a program read no further than the end of the last field. */
static void write_record(struct code *code, const struct probe *probe, uint32_t needs)
{
    size_t count, end = 0;

    for (const struct pmev_field *field = pmev_layout_fields(probe->layout, &count); count > 0;
         count--, field++)
        end = MAX(end, field->offset + field->size);
    code_load(code, WORD, R2, FP, SLOT_CONTEXT);
    for (size_t at = WORD, size = WORD; at < MIN(end, IMAGE_EVENT_BYTES); at += size) {
        while (size > end - at)
            size /= 2;
        if (needs & IMAGE_WORDS(offsetof(struct image, event) + at, size)) {
            code_load(code, (unsigned)size, R1, R2, (int32_t)at);
            code_store(code, (unsigned)size, FRAME, FRAME_NOW(event) + (int32_t)at, R1);
        }
    }
}

static void write_image(struct code *code, const struct kernel *kernel, const struct site *site,
                        uint32_t needs)
{
    if (site->kind == SITE_BIRTHS) {
        code_load(code, WORD, R1, FP, SLOT_CONTEXT);
        code_load(code, WORD, R1, R1, 0);
        code_store(code, WORD, FP, SLOT_FIRST_TASK, R1);
    } else if (kprobe_of(site)) {
        write_fetches(code, site, needs);
    } else if (needs_perf(kernel, site)) {
        write_record(code, site->probe, needs);
    } else {
        scheduler_write_image(code, kernel, site->probe, needs);
    }
}

static int rebuild(struct shared_hook *hook, struct why *why)
{
    const struct site *site = hook->pieces->site;
    struct code code = { 0 };
    int missing = code_label(&code);
    uint32_t needs = 0;

    for (size_t i = 0; i < hook->npieces; i++)
        needs |= hook->pieces[i].site->needs;
    /* The scheduler, kprobes and perf call programs with preemption off, on every kernel. */
    struct kernel kernel = *hook->kernel;
    kernel.preempt_disable = kernel.preempt_enable = 0;
    program_write_entry(&code);
    program_write_frame(&code, &kernel, &hook->frames, needs, missing);
    write_image(&code, hook->kernel, site, needs);
    for (size_t i = 0; i < hook->npieces; i++)
        compile_link(&code, &hook->pieces[i], 1);
    program_write_exit(&code, &kernel, missing,
                       needs_perf(hook->kernel, site) ? HOOK_PERF_RESULT : 0);
    return hook_run(&hook->hook, &code, NULL, why);
}

static void shared_hook_free(struct shared_hook *hook)
{
    hook_close(&hook->hook);
    shared_array_close(&hook->frames);
    free(hook);
}

static int add(struct shared_hook *hook, const struct piece *piece, struct why *why)
{
    hook->pieces[hook->npieces++] = *piece;
    int code = rebuild(hook, why);
    hook->npieces -= code < 0;
    return code;
}

static struct program_kind kind_of(const struct kernel *kernel, const struct site *site)
{
    if (needs_perf(kernel, site))
        return (struct program_kind){ .type = kprobe_of(site) ? BPF_PROG_TYPE_KPROBE
                                                              : BPF_PROG_TYPE_TRACEPOINT };
    enum kernel_tracepoint tracepoint = site->kind == SITE_BIRTHS
                                            ? KERNEL_TASK_NEWTASK
                                            : scheduler_find(kernel, site->probe)->tracepoint;
    return (struct program_kind){ BPF_PROG_TYPE_TRACING,
                                  .btf_id = kernel->tracepoints[tracepoint].btf_id };
}

int shared_hook_join(struct shared_hook **list, const struct kernel *kernel,
                     const struct piece *piece, struct shared_hook **out, struct why *why)
{
    const struct site *site = piece->site;
    struct shared_hook *hook = *list;

    while (hook &&
           (hook->pieces->site->probe != site->probe || hook->npieces == SHARED_HOOK_PIECES))
        hook = hook->next;
    /* It may fail only because the shared program has grown too long. */
    if (hook && add(hook, piece, why) == 0) {
        *out = hook;
        return 0;
    }
    if (!(hook = calloc(1, sizeof(*hook))))
        return why_no_memory(why);
    hook->kernel = kernel;
    hook->hook.kind = kind_of(kernel, site);
    hook->hook.event = site->probe ? site->probe->id : 0;
    int code = shared_array_open_flat(&hook->frames, sizeof(struct frame), kernel->cpus, why);
    if (code < 0 || (code = add(hook, piece, why)) < 0) {
        shared_hook_free(hook);
        return code;
    }
    LL_PREPEND(*list, hook);
    *out = hook;
    return 0;
}

/* If the new program fails, the old one goes on counting in maps that nobody reads. */
void shared_hook_leave(struct shared_hook **list, struct shared_hook *hook, const struct site *site)
{
    size_t kept = 0;

    for (size_t i = 0; i < hook->npieces; i++)
        if (hook->pieces[i].site != site)
            hook->pieces[kept++] = hook->pieces[i];
    hook->npieces = kept;
    if (kept > 0) {
        rebuild(hook, &(struct why){ 0 });
        return;
    }
    LL_DELETE(*list, hook);
    shared_hook_free(hook);
}
