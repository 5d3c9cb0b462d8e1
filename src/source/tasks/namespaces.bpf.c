/* namespaces.bpf.c - looks a task up by its id.  It is attached to nothing, and is run on demand.
 */
#include "source/kernel.bpf.h"
#include "source/tasks/host_task.h"

#define SLOTS XA_SLOTS /* in a node of the tree that holds a namespace's ids */
#define LEVELS 4       /* which is enough for 22 bits */

char LICENSE[] SEC("license") = "GPL"; /* the kernel's name for any licence compatible with it */

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl*,performance-no-int-to-ptr)
struct host_question question;
struct host_task answer;
char cgroup_names[HOST_CGROUP_DEPTH][256]; /* the innermost first */

static __always_inline struct upid *number_at(struct pid *pid, __u64 level)
{
    return (void *)((char *)pid + bpf_core_field_offset(pid->numbers) +
                    level * bpf_core_type_size(struct upid));
}

static __always_inline void *slot_at(struct xa_node *node, __u64 index)
{
    void *entry = NULL;

    bpf_probe_read_kernel(&entry, sizeof(entry),
                          (char *)node + bpf_core_field_offset(node->slots) +
                              index * sizeof(entry));
    return entry;
}

static __always_inline struct pid *find_pid(struct pid_namespace *namespace, __u64 id)
{
    void *entry = BPF_CORE_READ(namespace, idr.idr_rt.xa_head);

    for (int level = 0; level < LEVELS && ((__u64)entry & 3) == 2; level++) {
        struct xa_node *node = (void *)((char *)entry - 2);
        __u64 shift = BPF_CORE_READ(node, shift), index = (id >> shift) % SLOTS;

        if (level == 0 && id >> shift >= SLOTS)
            return NULL;
        entry = slot_at(node, index);
        answer.next = ((id >> shift) + 1) << shift;
    }
    return (__u64)entry & 3 ? NULL : entry;
}

static __always_inline void name_cgroup(struct css_set *set)
{
    struct kernfs_node *node = BPF_CORE_READ(set, dfl_cgrp, kn);

    for (__u32 depth = 0; depth < HOST_CGROUP_DEPTH; depth++) {
        struct kernfs_node___before_6_15 *old = (void *)node;
        struct kernfs_node *parent = bpf_core_field_exists(old->parent)
                                         ? BPF_CORE_READ(old, parent)
                                         : BPF_CORE_READ(node, __parent);
        if (!parent)
            return;
        bpf_probe_read_kernel_str(cgroup_names[depth], sizeof(cgroup_names[0]),
                                  BPF_CORE_READ(node, name));
        answer.depth = depth + 1;
        node = parent;
    }
}

SEC("raw_tp")
int look_up(void *context)
{
    struct task_struct *task = (void *)bpf_get_current_task();
    struct pid *own = BPF_CORE_READ(task, thread_pid);
    __u64 level = BPF_CORE_READ(own, level);
    struct upid *ours = number_at(own, level),
                *asked = question.id_is_ours ? ours : number_at(own, 0);
    struct pid *pid = find_pid(BPF_CORE_READ(asked, ns), question.id);
    char *link = pid ? (char *)BPF_CORE_READ(pid, tasks[0].first) : NULL;

    if (!link)
        return 0;
    task = (void *)(link - bpf_core_field_offset(task->pid_links));
    struct upid *its = number_at(pid, level);
    if (BPF_CORE_READ(pid, level) >= level && BPF_CORE_READ(its, ns) == BPF_CORE_READ(ours, ns))
        answer.our_tid = BPF_CORE_READ(its, nr);
    answer.tid = BPF_CORE_READ(task, pid);
    answer.pid = BPF_CORE_READ(task, tgid);
    answer.uid = BPF_CORE_READ(task, real_cred, uid.val);
    bpf_core_read_str(answer.comm, sizeof(answer.comm), &task->comm);
    if (question.cgroup != HOST_NO_CGROUP)
        name_cgroup(question.cgroup == HOST_ITS_CGROUP
                        ? BPF_CORE_READ(task, cgroups)
                        : BPF_CORE_READ(task, nsproxy, cgroup_ns, root_cset));
    return 0;
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl*,performance-no-int-to-ptr)
