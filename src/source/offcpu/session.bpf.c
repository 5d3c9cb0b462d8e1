/* session.bpf.c - writes a record for each time that a thread is off the CPU, or adds it to a sum.
 *
 * Leaving the CPU only notes the time.  All else is read when the thread is about to run again: it
 * is still in the same call then, and the length of the wait says whether stacks are worth taking.
 * No system call is hooked.  A thread is traced if it has a struct thread. */
#include "source/offcpu/files.bpf.h"
#include "source/offcpu/kernel_stack.bpf.h"
#include "source/offcpu/sums.bpf.h"

#include <bpf/bpf_tracing.h>

char LICENSE[] SEC("license") = "GPL";

enum { ANCESTORS = 128, GROUP_DEPTH = 8, LIMITS = 2, PAGE = 4096, NET_RX = 3 };
enum { TASK_STACK_BYTES = 16384 };

const volatile struct offcpu_settings settings;
__u64 lost[OFFCPU_CPUS];
__u64 wall_offset;                      /* the wall clock less the boot clock */
static struct scratch iterator_scratch; /* one iterator runs at a time, and may be preempted */

struct thread {
    __u64 resumed_at, left_at, ready_at; /* the last two are 0 until then */
    __u64 runtime;                       /* the kernel's count, when it last left */
    __u64 tell_at;                       /* when the sweep is next to tell of this wait */
    __u32 state;
    __s32 waker_tid, preemptor_tid;
    __s32 throttles[LIMITS]; /* of its nearest cgroups that have a quota, when it became ready */
    __u8 waker_kind, flags, guessed, woken_early;
    char waker[OFFCPU_WAKER_SIZE], preemptor[16];
};

__u8 cannot_copy; /* nothing runs after a switch, so no record may wait for that */

/* What this CPU is in the middle of. */
struct context {
    __u64 irq_name;
    volatile __u64 pointer; /* where the verifier lets one become a number */
    __u8 in_timer, in_softirq, softirq, sent_packet, delivers_own_packet;
};

struct {
    __uint(type, BPF_MAP_TYPE_TASK_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, int);
    __type(value, struct thread);
} threads SEC(".maps");

struct cpu {
    struct context context;
    struct scratch scratch;
};

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct cpu);
} cpus SEC(".maps");

struct ring {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, 65536);
};

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);
    __uint(max_entries, OFFCPU_CPUS);
    __type(key, __u32);
    __array(values, struct ring);
} rings SEC(".maps");

static __always_inline struct cpu *this_cpu(void)
{
    __u32 zero = 0;

    return bpf_map_lookup_elem(&cpus, &zero);
}

static __always_inline void count_loss(void)
{
    __sync_fetch_and_add(&lost[bpf_get_smp_processor_id() % OFFCPU_CPUS], 1);
}

static __always_inline void send(struct scratch *scratch, __u64 now)
{
    __u32 cpu = bpf_get_smp_processor_id(), size = scratch->used;
    void *ring = bpf_map_lookup_elem(&rings, &cpu);

    scratch->pending = 0;
    scratch->record.nsec = now;
    if (!ring || size > SCRATCH_BYTES) {
        count_loss();
        return;
    }
    if (bpf_ringbuf_output(ring, scratch->bytes, size, BPF_RB_NO_WAKEUP))
        count_loss();
}

/* A copy of a stack takes the room of a hundred waits, and it is the waits that must not be lost.
 */
static __always_inline int has_room_for_copy(void)
{
    __u32 cpu = bpf_get_smp_processor_id();
    void *ring = bpf_map_lookup_elem(&rings, &cpu);

    return ring && bpf_ringbuf_query(ring, BPF_RB_AVAIL_DATA) <
                       bpf_ringbuf_query(ring, BPF_RB_RING_SIZE) / 2;
}

static __always_inline int has_quotas(struct task_struct *task)
{
    return bpf_core_field_exists(task->sched_task_group) &&
           bpf_core_field_exists(task->sched_task_group->cfs_bandwidth.quota);
}

/* That group or the nearest above it that has a quota; NULL if there is none. */
static __always_inline struct task_group *limited(struct task_group *group)
{
    for (int i = 0; i < GROUP_DEPTH && group; i++, group = group->parent)
        if (group->cfs_bandwidth.quota != ~0ULL)
            return group;
    return NULL;
}

static __always_inline void note_ready(struct thread *thread, struct task_struct *task, __u64 now)
{
    thread->ready_at = now;
    if (!has_quotas(task))
        return;
    struct task_group *group = limited(task->sched_task_group);
    if (group)
        thread->throttles[0] = group->cfs_bandwidth.nr_throttled;
    if (group && (group = limited(group->parent)))
        thread->throttles[1] = group->cfs_bandwidth.nr_throttled;
}

/* A cgroup counts a throttle when its quota is renewed, so the thread was held back until then. */
static __always_inline void put_quota(struct scratch *scratch, const struct thread *thread,
                                      struct task_struct *task)
{
    struct task_group *group = has_quotas(task) ? limited(task->sched_task_group) : NULL;
    struct offcpu_record *record = &scratch->record;

    if (group && group->cfs_bandwidth.nr_throttled == thread->throttles[0] &&
        (group = limited(group->parent)) &&
        group->cfs_bandwidth.nr_throttled == thread->throttles[1])
        group = NULL;
    if (!group)
        return;
    __s64 since_renewal = bpf_ktime_get_ns() - (group->cfs_bandwidth.period_timer._softexpires -
                                                group->cfs_bandwidth.period);
    __s64 throttled = record->end_at - record->ready_at - (since_renewal > 0 ? since_renewal : 0);
    if (throttled <= 0)
        return;
    record->throttled = throttled;
    __u32 start = scratch->used;
    for (int i = 0; i < GROUP_DEPTH && group->parent && scratch->used - start < NAME_BYTES; i++) {
        put_name(scratch, BPF_CORE_READ(group, css.cgroup, kn, name));
        group = group->parent;
    }
    record->quota_bytes = scratch->used - start;
}

static __always_inline __u64 saved_register(struct task_struct *task, int word)
{
    __u64 value = 0;

    bpf_probe_read_kernel(&value, sizeof(value), (__u64 *)bpf_task_pt_regs(task) + word);
    return value;
}

/* A mutex sleeps while its word is 2, and a condition variable or a semaphore while it is not. */
static __always_inline int waits_for_mutex(struct task_struct *task, int compat)
{
    enum { COMMAND_MASK = 0x7f, LOCK_PI = 6, LOCK_PI2 = 13, CONTENDED = 2 };
    int command = saved_register(task, compat ? REGS_COMPAT_SECOND : REGS_SECOND) & COMMAND_MASK;

    return command == LOCK_PI || command == LOCK_PI2 ||
           (int)saved_register(task, REGS_THIRD) == CONTENDED;
}

/* Returns what the call's first argument is. */
static __always_inline int put_call(struct scratch *scratch, struct task_struct *task,
                                    struct file **file)
{
    struct offcpu_record *record = &scratch->record;
    int compat = (saved_register(task, REGS_MODE) & REGS_COMPAT_MASK) == REGS_COMPAT;
    __u32 call = record->call = saved_register(task, REGS_CALL);
    int kind = call < OFFCPU_CALLS ? settings.calls[compat][call % OFFCPU_CALLS] : OFFCPU_OTHER;

    record->flags |= compat ? OFFCPU_COMPAT : 0;
    if (kind == OFFCPU_OTHER)
        return kind;
    __u64 first = saved_register(task, compat ? REGS_COMPAT_FIRST : REGS_FIRST);
    if (kind == OFFCPU_FILE_LOCK || (kind == OFFCPU_FUTEX && waits_for_mutex(task, compat)))
        record->flags |= OFFCPU_LOCK;
    if (kind == OFFCPU_FUTEX)
        record->address = first;
    else if (settings.names_files && (*file = file_of(task, first)))
        put_file(scratch, *file);
    return kind;
}

static __always_inline void begin_record(struct scratch *scratch, const struct thread *thread,
                                         struct task_struct *task, __u64 now)
{
    struct offcpu_record *record = &scratch->record;

    *record = (struct offcpu_record){
        .left_at = thread->left_at,
        .ready_at = thread->ready_at ?: now,
        .end_at = now,
        .ran = thread->left_at - thread->resumed_at,
        .tid = task->pid,
        .pid = task->tgid,
        .ppid = task->real_parent->tgid,
        .waker_tid = thread->waker_tid,
        .call = -1,
        .state = thread->state,
        .waker_kind = thread->waker_kind,
        .flags = thread->flags,
    };
    __builtin_memcpy(record->comm, task->comm, sizeof(record->comm));
    __builtin_memcpy(record->waker, thread->waker, sizeof(record->waker));
    scratch->used = sizeof(*record);
}

/* Returns as put_call(). */
static __always_inline int describe(struct scratch *scratch, const struct thread *thread,
                                    struct task_struct *task, __u64 now, int is_switching,
                                    struct file **file)
{
    struct offcpu_record *record = &scratch->record;
    int kind = OFFCPU_OTHER;

    begin_record(scratch, thread, task, now);
    if (task->flags & PF_KTHREAD)
        record->flags |= OFFCPU_IN_KERNEL;
    else if (thread->state)
        kind = put_call(scratch, task, file);
    if (thread->ready_at)
        put_quota(scratch, thread, task);
    __builtin_memset(scratch->bytes + (scratch->used & TEXT_MASK), 0, sizeof(__u64));
    scratch->used = (scratch->used + 7) & ~7;
    if (now - thread->left_at >= settings.kernel_over) {
        __u64 *frames = (void *)scratch->bytes + (scratch->used & TEXT_MASK & ~7);

        record->frames =
            is_switching ? recall_or_walk(task, record->call, frames) : walk(task, frames);
        scratch->used += record->frames * sizeof(__u64);
    }
    return kind;
}

static __always_inline void note_leaving(struct thread *thread, struct task_struct *task,
                                         __u32 state, __u64 now)
{
    int stalls = bpf_core_field_exists(task->in_memstall) &&
                 BPF_CORE_READ_BITFIELD(task, in_memstall) &&
                 !BPF_CORE_READ_BITFIELD(task, in_iowait);

    thread->left_at = now;
    thread->runtime = task->se.sum_exec_runtime;
    thread->ready_at = thread->waker_kind = thread->waker_tid = 0;
    thread->tell_at = now + OFFCPU_LONG_NSEC;
    thread->state = state;
    thread->flags = stalls || (task->flags & PF_MEMALLOC) ? OFFCPU_RECLAIMS : 0;
    if (!state)
        note_ready(thread, task, now);
}

/* The kernel can pass over a program, so a switch may go unseen.  The thread's own count of its
 * time still says when the wait ended, though no longer which call it was in. */
static __always_inline void tell_late(struct thread *thread, struct task_struct *task,
                                      struct scratch *scratch, __u64 now)
{
    __u64 ran = task->se.sum_exec_runtime - thread->runtime;
    __u64 end = ran < now - thread->left_at ? now - ran : thread->left_at;

    begin_record(scratch, thread, task, end);
    scratch->record.flags |= OFFCPU_IN_KERNEL;
    send(scratch, now);
    thread->resumed_at = end;
    thread->woken_early = 0;
}

static __always_inline void leave(struct thread *thread, struct task_struct *task, int preempted,
                                  struct task_struct *next, struct scratch *scratch, __u64 now)
{
    if (thread->left_at)
        tell_late(thread, task, scratch, now);
    thread->guessed = 0;
    note_leaving(thread, task, preempted ? 0 : task->__state, now);
    thread->preemptor_tid = thread->state ? 0 : next->pid;
    if (thread->preemptor_tid)
        __builtin_memcpy(thread->preemptor, next->comm, sizeof(thread->preemptor));
}

/* Only this says how long a thread ran after its last wait. */
static __always_inline void tell_of_death(const struct thread *thread, struct task_struct *task,
                                          struct scratch *scratch)
{
    scratch->record = (struct offcpu_record){ .left_at = thread->left_at,
                                              .end_at = thread->left_at,
                                              .ran = thread->left_at - thread->resumed_at,
                                              .tid = task->pid,
                                              .pid = task->tgid,
                                              .state = OFFCPU_DEAD };
    __builtin_memcpy(scratch->record.comm, task->comm, sizeof(task->comm));
    scratch->used = sizeof(scratch->record);
    send(scratch, thread->left_at);
}

static __always_inline __u64 end_of_period(__u64 now)
{
    return settings.period ? now - (now + wall_offset) % settings.period + settings.period : 0;
}

static __always_inline void resume(struct thread *thread, struct task_struct *task,
                                   struct task_struct *prev, struct scratch *scratch, __u64 now)
{
    struct offcpu_record *record = &scratch->record;
    struct file *file;

    if (thread->left_at) {
        /* It was woken before it had left, so it never slept. */
        if (!thread->ready_at && thread->woken_early)
            note_ready(thread, task, thread->left_at);
        describe(scratch, thread, task, now, 1, &file);
        if ((record->holder_tid = prev->pid))
            __builtin_memcpy(record->holder, prev->comm, sizeof(record->holder));
        else if ((record->holder_tid = thread->preemptor_tid))
            __builtin_memcpy(record->holder, thread->preemptor, sizeof(record->holder));
        if (now - thread->left_at >= settings.user_over && !(record->flags & OFFCPU_IN_KERNEL) &&
            thread->waker_kind != OFFCPU_PARENT) {
            record->flags |= OFFCPU_WANTS_COPY;
            scratch->pending = !cannot_copy && has_room_for_copy();
        }
        if (!scratch->pending &&
            !(settings.sums && add_to_sum(scratch, settings.key.words, end_of_period(now))))
            send(scratch, now);
    } else if (!thread->guessed) {
        count_loss();
    }
    thread->resumed_at = now;
    thread->left_at = thread->guessed = thread->woken_early = 0;
}

SEC("tp_btf/sched_switch")
int BPF_PROG(ktrace_switch, _Bool preempted, struct task_struct *prev, struct task_struct *next)
{
    struct thread *leaving = prev->pid ? bpf_task_storage_get(&threads, prev, 0, 0) : NULL;
    struct thread *coming = next->pid ? bpf_task_storage_get(&threads, next, 0, 0) : NULL;
    struct cpu *cpu = this_cpu();
    __u64 now = 0;

    if (!cpu)
        return 0;
    if (cpu->scratch.pending)
        send(&cpu->scratch, bpf_ktime_get_boot_ns());
    if (leaving)
        leave(leaving, prev, preempted, next, &cpu->scratch, now = bpf_ktime_get_boot_ns());
    if (leaving && (leaving->state & OFFCPU_DEAD))
        tell_of_death(leaving, prev, &cpu->scratch);
    if (coming)
        resume(coming, next, prev, &cpu->scratch, now ?: bpf_ktime_get_boot_ns());
    return 0;
}

/* The thread's memory can be read only once it is the current one. */
static __always_inline int add_user_stack(void)
{
    struct cpu *cpu = this_cpu();

    if (!cpu || !cpu->scratch.pending)
        return 0;
    struct scratch *scratch = &cpu->scratch;
    __u64 *registers = (void *)scratch->bytes + (scratch->used & TEXT_MASK);
    bpf_probe_read_kernel(registers, REGS_WORDS * sizeof(__u64),
                          (void *)bpf_task_pt_regs(bpf_get_current_task_btf()));
    scratch->used += REGS_WORDS * sizeof(__u64);
    __u64 at = registers[REGS_SP];
    for (int i = 0; i <= OFFCPU_COPY_PAGES; i++) {
        __u32 used = scratch->used, size = PAGE - at % PAGE;
        if (used > SCRATCH_BYTES - PAGE ||
            bpf_probe_read_user(scratch->bytes + used, size, (void *)at))
            break;
        scratch->used = used + size;
        at += size;
    }
    send(scratch, bpf_ktime_get_boot_ns());
    return 0;
}

SEC("tp_btf/sched_exit_tp")
int ktrace_resumed(void *ctx)
{
    return add_user_stack();
}

/* For kernels before 6.15, which lack that tracepoint. */
SEC("kprobe")
int ktrace_switched(void *ctx)
{
    return add_user_stack();
}

/* Not every interrupt has a tracepoint.  One that came in the kernel runs on a stack of its own,
 * and one that came in user space has left no call in the task's registers. */
static __always_inline int is_interrupted(struct context *context, struct task_struct *task,
                                          void *on_stack)
{
    context->pointer = (__u64)on_stack;
    if (task->pid == 0 ||
        context->pointer - (__u64)BPF_CORE_READ(task, stack) >= 2 * TASK_STACK_BYTES)
        return 1;
    return !(task->flags & (PF_KTHREAD | PF_EXITING)) && (int)saved_register(task, REGS_CALL) < 0;
}

SEC("tp_btf/sched_waking")
int BPF_PROG(ktrace_waking, struct task_struct *task)
{
    struct thread *thread = bpf_task_storage_get(&threads, task, 0, 0);
    struct cpu *cpu = thread && thread->left_at && !thread->ready_at ? this_cpu() : NULL;

    if (thread && !cpu)
        thread->woken_early = 1;
    if (!cpu)
        return 0;
    struct context *context = &cpu->context;
    struct task_struct *waker = bpf_get_current_task_btf();
    note_ready(thread, task, bpf_ktime_get_boot_ns());
    thread->waker[0] = '\0';
    if (context->in_timer) {
        thread->waker_kind = OFFCPU_TIMER;
    } else if (context->irq_name) {
        thread->waker_kind = OFFCPU_IRQ;
        bpf_probe_read_kernel_str(thread->waker, sizeof(thread->waker), (void *)context->irq_name);
    } else if (context->in_softirq && !context->delivers_own_packet) {
        thread->waker_kind = OFFCPU_SOFTIRQ;
        thread->waker_tid = context->softirq;
    } else if (!context->in_softirq && is_interrupted(context, waker, ctx)) {
        thread->waker_kind = OFFCPU_IRQ;
    } else {
        thread->waker_kind = OFFCPU_TASK;
        thread->waker_tid = waker->pid;
        __builtin_memcpy(thread->waker, waker->comm, sizeof(waker->comm));
    }
    return 0;
}

/* No lock of the scheduler's is held here, so it is safe to allocate. */
SEC("tp_btf/task_newtask")
int BPF_PROG(ktrace_born, struct task_struct *task)
{
    struct task_struct *parent = bpf_get_current_task_btf();

    if (settings.tree && !bpf_task_storage_get(&threads, parent, 0, 0))
        return 0;
    struct thread *thread = bpf_task_storage_get(&threads, task, 0, BPF_LOCAL_STORAGE_GET_F_CREATE);
    if (!thread) {
        count_loss();
        return 0;
    }
    note_leaving(thread, task, 0, thread->resumed_at = bpf_ktime_get_boot_ns());
    thread->waker_kind = OFFCPU_PARENT;
    thread->waker_tid = parent->pid;
    __builtin_memcpy(thread->waker, parent->comm, sizeof(parent->comm));
    return 0;
}

#define NOTE(tracepoint, statements)                                                               \
    SEC("raw_tp/" #tracepoint)                                                                     \
    int ktrace_##tracepoint(__u64 *arguments)                                                      \
    {                                                                                              \
        struct cpu *cpu = this_cpu();                                                              \
        struct context *context = &cpu->context;                                                   \
        if (cpu) {                                                                                 \
            statements;                                                                            \
        }                                                                                          \
        return 0;                                                                                  \
    }

NOTE(hrtimer_expire_entry, context->in_timer = 1)
NOTE(hrtimer_expire_exit, context->in_timer = 0)
NOTE(irq_handler_entry,
     context->irq_name = (__u64)BPF_CORE_READ((struct irqaction *)arguments[1], name))
NOTE(irq_handler_exit, context->irq_name = 0)
/* A packet for this machine is received in a soft interrupt of its sender's own. */
NOTE(netif_rx, context->sent_packet |= !context->in_softirq && !context->irq_name)
NOTE(softirq_entry, context->in_softirq = 1; context->softirq = arguments[0];
     context->delivers_own_packet = context->sent_packet && arguments[0] == NET_RX;
     context->sent_packet &= arguments[0] != NET_RX)
NOTE(softirq_exit, context->in_softirq = 0)

static __always_inline int is_in_tree(struct task_struct *task)
{
    for (int i = 0; i < ANCESTORS && task->pid; i++, task = task->real_parent)
        if (task->tgid == settings.tree)
            return 1;
    return 0;
}

/* Takes on the threads that were there first.  Their waits count from now. */
SEC("iter/task")
int ktrace_adopt(struct bpf_iter__task *context)
{
    struct task_struct *task = context->task;

    if (!task || (settings.tree && !is_in_tree(task)) || bpf_task_storage_get(&threads, task, 0, 0))
        return 0;
    struct thread first = { .resumed_at = bpf_ktime_get_boot_ns(), .guessed = 1 };
    if (task->__state)
        note_leaving(&first, task, task->__state, first.resumed_at);
    bpf_task_storage_get(&threads, task, &first, BPF_LOCAL_STORAGE_GET_F_CREATE);
    return 0;
}

/* glibc's mutex, when it is contended. */
struct mutex {
    __s32 lock, count, owner;
};

/* Tells of each wait that has grown long, with the holder of its lock if that is evident. */
SEC("iter.s/task")
int ktrace_sweep(struct bpf_iter__task *context)
{
    struct task_struct *task = context->task;
    struct thread *thread = task ? bpf_task_storage_get(&threads, task, 0, 0) : NULL;
    struct scratch *scratch = &iterator_scratch;
    struct mutex mutex = { 0 };
    struct file *file = NULL;

    if (!thread || (task->__state & OFFCPU_DEAD))
        return 0;
    struct thread seen = *thread;
    __u64 now = bpf_ktime_get_boot_ns();
    if (!seen.left_at || now < seen.tell_at)
        return 0;
    int kind = describe(scratch, &seen, task, now, 0, &file);
    if (kind == OFFCPU_FILE_LOCK && file)
        scratch->record.holder_tid = file_locker(file);
    if (kind == OFFCPU_FUTEX && settings.can_sleep &&
        !bpf_copy_from_user_task(&mutex, sizeof(mutex), (void *)scratch->record.address, task, 0) &&
        mutex.lock == 2 && (__u32)mutex.count <= 1 && mutex.owner > 0)
        scratch->record.holder_tid = mutex.owner;
    scratch->record.flags |= OFFCPU_STILL_WAITS;
    if (thread->left_at != seen.left_at) /* it has run meanwhile */
        return 0;
    int is_stuck =
        (scratch->record.flags & OFFCPU_LOCK) ||
        (seen.state & (OFFCPU_UNINTERRUPTIBLE | OFFCPU_NO_LOAD)) == OFFCPU_UNINTERRUPTIBLE;
    thread->tell_at = settings.repeats && is_stuck ? now + OFFCPU_REPEAT_NSEC : ~0ULL;
    send(scratch, bpf_ktime_get_boot_ns());
    return 0;
}
