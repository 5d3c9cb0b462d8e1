/* process_notes.bpf.c - notes what the tracepoints of a process's life leave out. */
#include "schema/syscalls/event.h"
#include "source/kernel.bpf.h"
#include "source/tasks/process_note.h"

#define SHORT_ARGUMENTS 512
#define LONG_ARGUMENTS 2048
#define RING_BYTES (2 << 20)

char LICENSE[] SEC("license") = "GPL";

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, RING_BYTES);
} notes SEC(".maps");

__u64 dropped;
char discarded[2 * SYSCALL_STRING_MAX]; /* only the length of what is read here is used */

/* The kernel wants room to be a constant. */
static __always_inline void send(struct task_struct *task, enum process_note_kind kind,
                                 unsigned long start, unsigned long size, const unsigned long room,
                                 long name_size)
{
    struct process_note *note = bpf_ringbuf_reserve(&notes, sizeof(*note) + room, 0);

    if (!note) {
        __sync_fetch_and_add(&dropped, 1);
        return;
    }
    *note = (struct process_note){ .nsec = bpf_ktime_get_boot_ns(),
                                   .born = BPF_CORE_READ(task, start_boottime),
                                   .tid = BPF_CORE_READ(task, pid),
                                   .pid = BPF_CORE_READ(task, tgid),
                                   .ppid = BPF_CORE_READ(task, real_parent, tgid),
                                   .status = BPF_CORE_READ(task, exit_code),
                                   .name_size = name_size > 0 ? name_size : 0,
                                   .kind = kind,
                                   .cut = size > room,
                                   .is_last = BPF_CORE_READ(task, signal, live.counter) == 0 };
    barrier_var(size);
    if (size > room)
        size = room;
    if (room > 0 && bpf_probe_read_user(note + 1, size, (void *)start) == 0)
        note->size = size;
    int is_filling = bpf_ringbuf_query(&notes, BPF_RB_AVAIL_DATA) > RING_BYTES / 8;
    bpf_ringbuf_submit(note, is_filling ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP);
}

/* A new process has the arguments of the one that is running. */
static void send_with_arguments(struct task_struct *task, enum process_note_kind kind,
                                long name_size)
{
    struct task_struct *running = (struct task_struct *)bpf_get_current_task();
    unsigned long start = BPF_CORE_READ(running, mm, arg_start);
    unsigned long size = BPF_CORE_READ(running, mm, arg_end) - start;

    if (size <= SHORT_ARGUMENTS)
        send(task, kind, start, size, SHORT_ARGUMENTS, name_size);
    else if (size <= LONG_ARGUMENTS)
        send(task, kind, start, size, LONG_ARGUMENTS, name_size);
    else
        send(task, kind, start, size, SYSCALL_STRINGS_MAX, name_size);
}

SEC("raw_tp/task_newtask")
int ktrace_born(struct bpf_raw_tracepoint_args *context)
{
    struct task_struct *task = (struct task_struct *)context->args[0];

    if (BPF_CORE_READ(task, pid) == BPF_CORE_READ(task, tgid))
        send_with_arguments(task, PROCESS_BORN, 0);
    return 0;
}

SEC("raw_tp/sched_process_exec")
int ktrace_executed(struct bpf_raw_tracepoint_args *context)
{
    struct linux_binprm *program = (struct linux_binprm *)context->args[2];
    long name_size =
        bpf_probe_read_kernel_str(discarded, sizeof(discarded), BPF_CORE_READ(program, filename));

    send_with_arguments((struct task_struct *)context->args[0], PROCESS_EXECUTED, name_size);
    return 0;
}

SEC("raw_tp/sched_process_exit")
int ktrace_exited(struct bpf_raw_tracepoint_args *context)
{
    send((struct task_struct *)context->args[0], PROCESS_EXITED, 0, 0, 0, 0);
    return 0;
}
