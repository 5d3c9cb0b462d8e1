#include "source/tasks/lifecycle.h"

#include "base/array.h"
#include "spec/filter.h"

#include <stdio.h>
#include <stdlib.h>

struct change {
    int running, tid;
    uint64_t number;
    const char *text;
    size_t length;
};

static void born(struct tasks *tasks, const struct change *change)
{
    tasks_born(tasks, change->running, change->tid, change->number, change->text, change->length);
}

static void renamed(struct tasks *tasks, const struct change *change)
{
    tasks_renamed(tasks, change->tid, change->text, change->length);
}

static void executed(struct tasks *tasks, const struct change *change)
{
    tasks_executed(tasks, change->tid, (int)change->number);
}

static void moved(struct tasks *tasks, const struct change *change)
{
    if (change->number == 0) /* the unified hierarchy */
        tasks_moved(tasks, change->tid, change->text, change->length);
}

static void exited(struct tasks *tasks, const struct change *change)
{
    tasks_exited(tasks, change->tid);
}

static void freed(struct tasks *tasks, const struct change *change)
{
    tasks_freed(tasks, change->tid);
}

static const struct meaning {
    const char *probe, *number, *text;
    void (*apply)(struct tasks *tasks, const struct change *change);
    bool optional;
} meanings[] = {
    { "task:task_newtask", "clone_flags", "comm", born, false },
    { "task:task_rename", NULL, "newcomm", renamed, false },
    { "sched:sched_process_exec", "old_pid", NULL, executed, false },
    { "sched:sched_process_exit", NULL, NULL, exited, false },
    { "sched:sched_process_free", NULL, NULL, freed, false },
    { "cgroup:cgroup_attach_task", "dst_root", "dst_path", moved, true },
    { "sched:sched_process_fork", NULL, NULL, NULL, false },
    { "oom:mark_victim", NULL, NULL, NULL, true },
};

enum { MEANINGS = ARRAY_COUNT(meanings) };

struct lifecycle {
    struct binding {
        const struct meaning *meaning;
        struct probe *probe;
        const struct pmev_field *tid, *number, *text, *old_name;
    } bindings[MEANINGS];
    size_t count;
};

static const struct pmev_field *own_field(const struct probe *probe, const char *name)
{
    const struct pmev_field *field = name ? filter_field(probe->layout, name) : NULL;

    return field && field->place != PMEV_HEADER ? field : NULL;
}

static int bind_probe(void *context, struct probe *probe, struct why *why)
{
    struct binding *binding = context;

    (void)why;
    probe_hold(probe);
    binding->probe = probe;
    binding->tid = own_field(probe, "pid");
    binding->old_name = binding->tid ? NULL : own_field(probe, "oldcomm");
    binding->number = own_field(probe, binding->meaning->number);
    binding->text = own_field(probe, binding->meaning->text);
    return 0;
}

int lifecycle_new(const struct probe_source *source, struct lifecycle **out, struct why *why)
{
    struct lifecycle *lifecycle = calloc(1, sizeof(*lifecycle));

    if (!lifecycle)
        return why_no_memory(why);
    for (size_t i = 0; i < MEANINGS; i++) {
        struct binding *binding = &lifecycle->bindings[lifecycle->count];

        binding->meaning = &meanings[i];
        int code = source->resolve(source->context, meanings[i].probe, bind_probe, binding, why);
        if (code >= 0) {
            lifecycle->count++;
        } else if (!meanings[i].optional) {
            lifecycle_free(lifecycle);
            return code;
        }
    }
    *out = lifecycle;
    return 0;
}

void lifecycle_free(struct lifecycle *lifecycle)
{
    for (size_t i = 0; lifecycle && i < lifecycle->count; i++)
        probe_release(lifecycle->bindings[i].probe);
    free(lifecycle);
}

struct probe *lifecycle_probe(const struct lifecycle *lifecycle, size_t index)
{
    return index < lifecycle->count ? lifecycle->bindings[index].probe : NULL;
}

/* From about Linux 6.14 to 6.18, task_rename has no pid. */
static int find_renamed(const struct binding *binding, struct tasks *tasks,
                        const struct pmev_event *event, const struct change *change)
{
    char scratch[PMEV_TEXT_MAX], old[PMEV_COMM_SIZE], comm[PMEV_COMM_SIZE];
    const char *text;
    int length = pmev_field_text(binding->old_name, event, scratch, &text);

    if (length < 0)
        return 0;
    snprintf(old, sizeof(old), "%.*s", length, text);
    snprintf(comm, sizeof(comm), "%.*s", (int)change->length, change->text);
    return tasks_find_renamed(tasks, event->tid, old, comm);
}

static void apply_binding(const struct binding *binding, struct tasks *tasks,
                          const struct pmev_event *event)
{
    char scratch[PMEV_TEXT_MAX];
    struct change change = { .running = event->tid, .text = "" };
    uint64_t tid = (uint64_t)event->tid;
    int length = binding->text ? pmev_field_text(binding->text, event, scratch, &change.text) : 0;

    if (length < 0 || (binding->tid && pmev_field_integer(binding->tid, event, &tid) < 0) ||
        (binding->number && pmev_field_integer(binding->number, event, &change.number) < 0))
        return;
    change.length = (size_t)length;
    change.tid = binding->old_name ? find_renamed(binding, tasks, event, &change) : (int)tid;
    if (change.tid || !binding->old_name)
        binding->meaning->apply(tasks, &change);
}

void lifecycle_apply(const struct lifecycle *lifecycle, struct tasks *tasks, uint32_t probe,
                     const struct pmev_event *event)
{
    for (size_t i = 0; i < lifecycle->count; i++) {
        const struct meaning *meaning = lifecycle->bindings[i].meaning;

        if (lifecycle->bindings[i].probe->id == probe && meaning->apply) {
            apply_binding(&lifecycle->bindings[i], tasks, event);
            return;
        }
    }
}
