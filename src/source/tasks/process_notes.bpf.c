/* process_notes.bpf.c - notes what the tracepoints of a process's life leave out. */
#include "schema/syscalls/event.h"
#include "source/kernel.bpf.h"
#include "source/tasks/process_note.h"

#define SHORT_ARGUMENTS 512
#define LONG_ARGUMENTS 2048
#define FEW_FDS_BYTES 32
#define MANY_FDS_BYTES 512
#define RING_BYTES (2 << 20)
#define ENDED_MAX 4096
#define SIGNAL_GROUP_EXIT 0x4

char LICENSE[] SEC("license") = "GPL";

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, RING_BYTES);
} notes SEC(".maps");

struct process_id {
    __u64 born, pid;
};

/* The processes of several threads whose last exit has been noted lately. */
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, ENDED_MAX);
    __uint(key_size, sizeof(struct process_id));
    __uint(value_size, 1);
} ended SEC(".maps");

__u64 dropped;
char discarded[2 * SYSCALL_STRING_MAX]; /* only the length of what is read here is used */

static __always_inline void describe(struct process_note *note, struct task_struct *task,
                                     enum process_note_kind kind)
{
    __builtin_memset(note, 0, sizeof(*note));
    note->nsec = bpf_ktime_get_boot_ns();
    note->tid = BPF_CORE_READ(task, pid);
    note->pid = BPF_CORE_READ(task, tgid);
    note->ppid = BPF_CORE_READ(task, real_parent, tgid);
    note->kind = kind;
}

struct bytes {
    const void *start;
    unsigned long size;
};

/* The kernel wants each room to be a constant. */
static __always_inline void send(const struct process_note *head, struct bytes arguments,
                                 const unsigned long room, struct bytes fds,
                                 const unsigned long fds_room)
{
    struct process_note *note = bpf_ringbuf_reserve(&notes, sizeof(*note) + room + fds_room, 0);
    unsigned long size = arguments.size, fds_size = fds.size;

    if (!note) {
        __sync_fetch_and_add(&dropped, 1);
        return;
    }
    *note = *head;
    note->cut = size > room;
    barrier_var(size);
    if (size > room)
        size = room;
    if (room > 0 && bpf_probe_read_user(note + 1, size, arguments.start) == 0)
        note->size = size;
    note->fds_at = room;
    note->fds_cut = fds_size > fds_room;
    barrier_var(fds_size);
    if (fds_size > fds_room)
        fds_size = fds_room;
    if (fds_room > 0 && bpf_probe_read_kernel((char *)(note + 1) + room, fds_size, fds.start) == 0)
        note->fds_size = fds_size;
    int is_filling = bpf_ringbuf_query(&notes, BPF_RB_AVAIL_DATA) > RING_BYTES / 8;
    bpf_ringbuf_submit(note, is_filling ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP);
}

/* A new process has the arguments of the one that is running. */
static __always_inline void send_with_arguments(const struct process_note *note, struct bytes fds,
                                                const unsigned long fds_room)
{
    struct task_struct *running = (struct task_struct *)bpf_get_current_task();
    struct mm_struct *memory = BPF_CORE_READ(running, mm);
    unsigned long start = BPF_CORE_READ(memory, arg_start);
    struct bytes arguments = { (void *)start, BPF_CORE_READ(memory, arg_end) - start };

    if (arguments.size <= SHORT_ARGUMENTS)
        send(note, arguments, SHORT_ARGUMENTS, fds, fds_room);
    else if (arguments.size <= LONG_ARGUMENTS)
        send(note, arguments, LONG_ARGUMENTS, fds, fds_room);
    else
        send(note, arguments, SYSCALL_STRINGS_MAX, fds, fds_room);
}

SEC("raw_tp/task_newtask")
int ktrace_born(struct bpf_raw_tracepoint_args *context)
{
    struct task_struct *task = (struct task_struct *)context->args[0];
    struct process_note note;

    if (BPF_CORE_READ(task, pid) != BPF_CORE_READ(task, tgid))
        return 0;
    describe(&note, task, PROCESS_BORN);
    send_with_arguments(&note, (struct bytes){ 0 }, 0);
    return 0;
}

/* By now the kernel has closed the descriptors that were to close on exec. */
SEC("raw_tp/sched_process_exec")
int ktrace_executed(struct bpf_raw_tracepoint_args *context)
{
    struct task_struct *task = (struct task_struct *)context->args[0];
    struct linux_binprm *program = (struct linux_binprm *)context->args[2];
    struct fdtable *table = BPF_CORE_READ(task, files, fdt);
    struct bytes fds = { BPF_CORE_READ(table, open_fds), BPF_CORE_READ(table, max_fds) / 8 };
    long name_size =
        bpf_probe_read_kernel_str(discarded, sizeof(discarded), BPF_CORE_READ(program, filename));
    struct process_note note;

    describe(&note, task, PROCESS_EXECUTED);
    note.name_size = name_size > 0 ? name_size : 0;
    if (fds.size <= FEW_FDS_BYTES)
        send_with_arguments(&note, fds, FEW_FDS_BYTES);
    else if (fds.size <= MANY_FDS_BYTES)
        send_with_arguments(&note, fds, MANY_FDS_BYTES);
    else
        send_with_arguments(&note, fds, PROCESS_FDS_BYTES_MAX);
    return 0;
}

/* A thread is counted out well before its tracepoint, so several can find that none is left. */
static __always_inline int is_first_to_see_end(const struct process_note *note,
                                               struct signal_struct *signal)
{
    struct process_id id = { note->process_born, note->pid };
    char nothing = 0;

    if (BPF_CORE_READ(signal, nr_threads) == 1)
        return !bpf_map_lookup_elem(&ended, &id);
    return bpf_map_update_elem(&ended, &id, &nothing, BPF_NOEXIST) == 0;
}

SEC("raw_tp/sched_process_exit")
int ktrace_exited(struct bpf_raw_tracepoint_args *context)
{
    struct task_struct *task = (struct task_struct *)context->args[0], *leader = task;
    struct signal_struct *signal = BPF_CORE_READ(task, signal);
    struct process_note note;

    describe(&note, task, PROCESS_EXITED);
    note.process_born = note.born = BPF_CORE_READ(task, start_boottime);
    if (note.tid != note.pid) {
        leader = BPF_CORE_READ(task, group_leader);
        note.process_born = BPF_CORE_READ(leader, start_boottime);
    }
    BPF_CORE_READ_INTO(&note.process_comm, leader, comm);
    note.is_last = BPF_CORE_READ(signal, live.counter) == 0 && is_first_to_see_end(&note, signal);
    /* The last has the status that the parent will get. */
    if (!note.is_last)
        note.status = BPF_CORE_READ(task, exit_code);
    else if (BPF_CORE_READ(signal, flags) & SIGNAL_GROUP_EXIT)
        note.status = BPF_CORE_READ(signal, group_exit_code);
    else
        note.status = BPF_CORE_READ(leader, exit_code);
    send(&note, (struct bytes){ 0 }, 0, (struct bytes){ 0 }, 0);
    return 0;
}
