#include "import/formats/lttng.h"

#include "import/formats/text_kernel.h"

#include <sched.h>

#define MAX_RT_PRIO 100 /* which LTTng takes from each priority */

enum lttng_kind lttng_name_probe(const char *event, char probe[LTTNG_PROBE_SIZE])
{
    /* LTTng starts each name with its subsystem, even where the kernel does not. */
    static const struct {
        const char *theirs, *ours;
    } starts[] = {
        { "syscall_entry_", "syscalls:sys_enter_" },
        { "syscall_exit_", "syscalls:sys_exit_" },
        { "compat_syscall_entry_", "syscalls:sys_enter_" },
        { "compat_syscall_exit_", "syscalls:sys_exit_" },
        { "irq_softirq_", "irq:softirq_" },
        { "timer_hrtimer_", "timer:hrtimer_" },
        { "timer_itimer_", "timer:itimer_" },
        { "kmem_cache_", "kmem:kmem_cache_" },
        { "kmem_", "kmem:" },
        { "power_", "power:" },
        { "x86_irq_vectors_", "irq_vectors:" },
        { "x86_exceptions_", "exceptions:" },
        { "net_if_", "net:netif_" },
        { "skb_kfree", "skb:kfree_skb" },
        { "skb_consume", "skb:consume_skb" },
    };
    struct text name = text_from(event);
    const char *subsystem = text_kernel_subsystem(event);

    for (size_t i = 0; i < ARRAY_COUNT(starts); i++) {
        if (text_skip(&name, starts[i].theirs)) {
            snprintf(probe, LTTNG_PROBE_SIZE, "%s%s", starts[i].ours, name.at);
            return LTTNG_OTHER;
        }
    }
    snprintf(probe, LTTNG_PROBE_SIZE, "%s:%s", strcmp(subsystem, "text") ? subsystem : "lttng",
             event);
    if (text_equals(name, "sched_switch"))
        return LTTNG_SWITCH;
    if (text_equals(name, "sched_process_fork"))
        return LTTNG_FORK;
    if (text_equals(name, "lttng_statedump_process_state"))
        return LTTNG_DUMPED_TASK;
    if (text_starts(name, "sched_"))
        return LTTNG_SCHED;
    return text_starts(name, "block_") ? LTTNG_BLOCK : LTTNG_OTHER;
}

/* The kernel's letters, in the kernel's order, for LTTng's bits. */
static void add_request_flags(struct rows *rows, struct text name, int64_t flags)
{
    static const struct {
        int bit;
        char letter;
    } letters[] = { { 10, 'F' }, { 8, 'F' }, { 1, 'D' }, { 0, 'W' }, { 2, 'R' },
                    { 9, 'F' },  { 3, 'A' }, { 5, 'S' }, { 6, 'M' }, { 7, 'E' } };
    char text[ARRAY_COUNT(letters)], *end = text;

    for (size_t i = 0; i < ARRAY_COUNT(letters); i++)
        if (flags >> letters[i].bit & 1)
            *end++ = letters[i].letter;
    row_text(rows, name, end > text ? (struct text){ text, end } : TEXT("N"));
}

/* The kernel calls a thread's id its pid, and its process's id its tgid. */
void lttng_add_integer(struct rows *rows, enum lttng_kind kind, struct text name, int64_t value,
                       struct lttng_task *task)
{
    struct text start = name;
    char renamed[64];

    if (kind == LTTNG_BLOCK && text_equals(name, "rwbs")) {
        add_request_flags(rows, name, value);
        return;
    }
    if (text_equals(name, "next_tid") || text_equals(name, "child_tid") || text_equals(name, "tid"))
        task->tid = (int32_t)value;
    if (text_equals(name, "prev_tid"))
        task->previous = (int32_t)value;
    if (text_equals(name, "child_pid") || text_equals(name, "pid"))
        task->pid = (int32_t)value;
    if (kind >= LTTNG_SCHED && text_size(name) < sizeof(renamed) - 2) {
        const char *ending = "";

        if (text_cut(&start, "prio"))
            value += MAX_RT_PRIO;
        else if (text_cut(&start, "tid"))
            ending = "pid";
        else if (kind == LTTNG_FORK && text_cut(&start, "pid"))
            ending = "tgid";
        if (*ending)
            name = (struct text){ renamed,
                                  stpcpy(mempcpy(renamed, start.at, text_size(start)), ending) };
    }
    row_signed(rows, name, value);
}

void lttng_add_text(struct rows *rows, enum lttng_kind kind, struct text name, struct text value,
                    struct lttng_task *task)
{
    if (kind != LTTNG_OTHER && (text_equals(name, "next_comm") || text_equals(name, "child_comm") ||
                                text_equals(name, "name")))
        text_copy(task->comm, sizeof(task->comm), value);
    row_text(rows, name, value);
}

/* LTTng has no task_newtask, by which spans:process knows a thread from a process. */
void lttng_follow(struct import_file *file, enum lttng_kind kind, const struct pmev_event *event,
                  const struct lttng_task *task)
{
    struct rows *rows = import_rows(file);

    if (kind == LTTNG_SWITCH) {
        import_running(file, event->nsec, event->cpu, task->tid);
        if (task->tid > 0)
            import_rename(file, event->nsec, task->tid, task->comm, sizeof(task->comm));
    }
    if ((kind == LTTNG_FORK || kind == LTTNG_DUMPED_TASK) && task->tid > 0 && task->pid > 0)
        import_task(file, event->nsec, task->tid, task->pid, task->comm, sizeof(task->comm));
    if (kind != LTTNG_FORK || task->pid <= 0)
        return;
    row_signed(rows, TEXT("pid"), task->tid);
    row_text(rows, TEXT("comm"), text_from(task->comm));
    row_unsigned(rows, TEXT("clone_flags"), task->tid == task->pid ? 0 : CLONE_THREAD);
    row_emit(rows, TEXT("task:task_newtask"), event);
}
