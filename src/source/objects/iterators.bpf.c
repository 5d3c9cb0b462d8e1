/* iterators.bpf.c - writes a record for each task, each open file and each mapping of a file. */
#include "source/kernel.bpf.h"
#include "source/objects/iterated.h"

#define CPUS_MAX 8192
#define NICE_0_PRIORITY 120

char LICENSE[] SEC("license") = "GPL"; /* the kernel's name for any licence compatible with it */

/* A record is too large for the stack.  Readers take turns, so they can share one. */
struct iterated_file file_record;

static __always_inline void describe_owner(struct iterated_head *head, struct task_struct *task)
{
    head->pid = task->tgid;
    head->tid = task->pid;
    head->uid = task->real_cred->uid.val;
    head->cgroup = task->cgroups->dfl_cgrp->kn->id;
    bpf_probe_read_kernel_str(head->comm, sizeof(head->comm), task->comm);
}

static __always_inline __u64 at_least_0(__s64 count)
{
    return count > 0 ? count : 0;
}

/* Where each CPU has its copy of this shows where it has its copy of anything. */
struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, __u64);
} landmark SEC(".maps");

/* The sum for the last process, which its other threads share. */
struct {
    __u64 session, mm, landmark, parts[3];
    __s64 pages[3];
} resident;

/* The verifier allows no arithmetic on a pointer until it has been through memory. */
static __always_inline __u64 address_of(const void *pointer)
{
    __u64 address = 0;

    bpf_probe_read_kernel(&address, sizeof(address), &pointer);
    return address;
}

// NOLINTBEGIN(performance-no-int-to-ptr)
static long add_parts(__u32 cpu, void *unused)
{
    const void *copy = bpf_map_lookup_percpu_elem(&landmark, &(__u32){ 0 }, cpu);

    if (!copy)
        return 1;
    __u64 offset = address_of(copy) - resident.landmark;
    for (int i = 0; i < 3; i++) {
        __s32 part = 0;

        if (resident.parts[i])
            bpf_probe_read_kernel(&part, sizeof(part), (void *)(resident.parts[i] + offset));
        resident.pages[i] += part;
    }
    return 0;
}

/* Each CPU keeps back a part of each counter, which is much of a small process. */
static __always_inline void sum_counters(struct mm_struct *mm)
{
    struct bpf_array *array = (void *)address_of(&landmark);

    resident.landmark = (__u64)BPF_CORE_READ(array, pptrs[0]);
    resident.pages[0] = mm->rss_stat[0].count;
    resident.pages[1] = mm->rss_stat[1].count;
    resident.pages[2] = mm->rss_stat[3].count;
    if (!bpf_core_field_exists(mm->rss_stat[0].counters)) /* a kernel for one CPU */
        return;
    resident.parts[0] = (__u64)BPF_CORE_READ(mm, rss_stat[0].counters);
    resident.parts[1] = (__u64)BPF_CORE_READ(mm, rss_stat[1].counters);
    resident.parts[2] = (__u64)BPF_CORE_READ(mm, rss_stat[3].counters);
    bpf_loop(CPUS_MAX, add_parts, NULL, 0);
}
// NOLINTEND(performance-no-int-to-ptr)

/* Pages of files, anonymous pages and shared memory; the third counter is swap. */
static __always_inline __u64 resident_pages(struct mm_struct *mm, __u64 session)
{
    if (bpf_core_type_exists(struct mm_rss_stat)) {
        long counts[4];
        bpf_core_read(counts, sizeof(counts), &((struct mm_struct___before_6_2 *)mm)->rss_stat);
        return at_least_0(counts[0]) + at_least_0(counts[1]) + at_least_0(counts[3]);
    }
    if (resident.mm != address_of(mm) || resident.session != session) {
        resident.mm = address_of(mm);
        resident.session = session;
        sum_counters(mm);
    }
    return at_least_0(resident.pages[0]) + at_least_0(resident.pages[1]) +
           at_least_0(resident.pages[2]);
}

static __always_inline int write_task(struct bpf_iter__task *context, int with_wchan)
{
    struct task_struct *task = context->task;
    struct task_struct___before_5_16 *old = (void *)task;
    struct iterated_task record = { .head.size = sizeof(record) };
    __u64 frame = 0;

    if (!task)
        return 0;
    describe_owner(&record.head, task);
    record.ppid = task->real_parent->tgid;
    record.nice = task->static_prio - NICE_0_PRIORITY;
    record.cpu_ns = task->se.sum_exec_runtime;
    record.cpu = bpf_core_field_exists(old->cpu) ? BPF_CORE_READ(old, cpu)
                                                 : BPF_CORE_READ(task, thread_info.cpu);
    record.state = bpf_core_field_exists(old->state) ? BPF_CORE_READ(old, state)
                                                     : BPF_CORE_READ(task, __state);
    record.state |= task->exit_state;
    struct mm_struct *mm = task->mm;
    if (mm) {
        record.vsize_pages = mm->total_vm;
        record.rss_pages = resident_pages(mm, context->meta->session_id);
    }
    /* The kernel leaves the scheduler's own frames out of another task's stack. */
    if (with_wchan && record.state && !task->exit_state &&
        bpf_get_task_stack(task, &frame, sizeof(frame), 0) > 0)
        BPF_SNPRINTF(record.wchan, sizeof(record.wchan), "%ps", frame);
    bpf_seq_write(context->meta->seq, &record, sizeof(record));
    return 0;
}

SEC("iter/task")
int tasks(struct bpf_iter__task *context)
{
    return write_task(context, 0);
}

SEC("iter/task")
int tasks_with_wchan(struct bpf_iter__task *context)
{
    return write_task(context, 1);
}

static __always_inline void describe_file(struct task_struct *task, struct file *file)
{
    struct iterated_file *record = &file_record;
    struct inode *inode = file->f_inode;

    describe_owner(&record->head, task);
    bpf_core_read(&record->address, sizeof(record->address), &file->f_inode);
    bpf_core_read(record->name, sizeof(record->name), &file->f_path);
    record->inode = inode->i_ino;
    record->size = inode->i_size;
    record->mode = inode->i_mode;
    record->dev = inode->i_sb->s_dev;
    record->cached_pages = file->f_mapping->nrpages;
    record->start = record->end = 0;
}

static __always_inline int write_file(struct seq_file *out, long path_size)
{
    if (path_size <= 0) {
        file_record.path[0] = '\0';
        path_size = 1;
    }
    __u64 size = (__builtin_offsetof(struct iterated_file, path) + path_size + 7) & ~7ULL;
    barrier_var(size);
    if (size <= sizeof(file_record)) {
        file_record.head.size = size;
        bpf_seq_write(out, &file_record, size);
    }
    return 0;
}

SEC("iter/task_file")
int open_files(struct bpf_iter__task_file *context)
{
    struct task_struct *task = context->task;
    struct file *file = context->file;

    if (!task || !file)
        return 0;
    describe_file(task, file);
    return write_file(context->meta->seq,
                      bpf_d_path(&file->f_path, file_record.path, sizeof(file_record.path)));
}

SEC("iter/task_vma")
int mapped_files(struct bpf_iter__task_vma *context)
{
    struct task_struct *task = context->task;
    struct vm_area_struct *mapping = context->vma;
    struct file *file = mapping ? mapping->vm_file : NULL;

    if (!task || !file)
        return 0;
    describe_file(task, file);
    file_record.start = mapping->vm_start;
    file_record.end = mapping->vm_end;
    return write_file(context->meta->seq, 0);
}
