/* The least that a hand-written program can do for each job.  -DJOB_NAME chooses one. */
#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

char LICENSE[] SEC("license") = "GPL";

struct task_struct {
    int pid;
} __attribute__((preserve_access_index));

struct pt_regs {
    unsigned long orig_ax;
} __attribute__((preserve_access_index));

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1024);
    __type(key, __u32);
    __type(value, __u64);
} counts SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_TASK_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, int);
    __type(value, __u64);
} starts SEC(".maps");

static __always_inline void add(__u32 key, __u64 amount)
{
    __u64 *count = bpf_map_lookup_elem(&counts, &key);

    if (count)
        *count += amount;
}

static __always_inline void start(struct task_struct *task)
{
    __u64 *since = bpf_task_storage_get(&starts, task, 0, BPF_LOCAL_STORAGE_GET_F_CREATE);

    if (since)
        *since = bpf_ktime_get_ns();
}

static __always_inline void finish(struct task_struct *task, __u32 key)
{
    __u64 *since = bpf_task_storage_get(&starts, task, 0, 0);

    if (since && *since) {
        add(key, bpf_ktime_get_ns() - *since);
        *since = 0;
    }
}

#ifndef JOB_runqueue
SEC("tp_btf/sys_enter")
int enter(__u64 *arguments)
{
#if defined JOB_count
    add(arguments[1], 1);
#elif defined JOB_time
    start(bpf_get_current_task_btf());
#endif
    return 0;
}
#endif

#if defined JOB_time || defined JOB_both
SEC("tp_btf/sys_exit")
int leave(__u64 *arguments)
{
#ifdef JOB_time
    finish(bpf_get_current_task_btf(), ((struct pt_regs *)arguments[0])->orig_ax);
#endif
    return 0;
}
#endif

#ifdef JOB_runqueue
SEC("tp_btf/sched_wakeup")
int wake(__u64 *arguments)
{
    start((struct task_struct *)arguments[0]);
    return 0;
}

SEC("tp_btf/sched_switch")
int change(__u64 *arguments)
{
    struct task_struct *previous = (struct task_struct *)arguments[1];

    if (previous->pid && (__u32)arguments[3] == 0)
        start(previous);
    finish((struct task_struct *)arguments[2], 0);
    return 0;
}
#endif
