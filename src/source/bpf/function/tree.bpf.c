/* tree.bpf.c - follows a tree as it forks.  It needs BTF, which counting does not. */
#include "source/bpf/function/tree.bpf.h"

#include <bpf/bpf_core_read.h>

char LICENSE[] SEC("license") = "GPL";

struct task_struct {
    int pid;
} __attribute__((preserve_access_index));

/* Every new task's bit is written, so an id that is used again carries nothing over. */
SEC("raw_tp/task_newtask")
int ktrace_inherit(struct bpf_raw_tracepoint_args *context)
{
    struct task_struct *task = (struct task_struct *)context->args[0];
    __u32 pid = BPF_CORE_READ(task, pid), index = pid / 64;
    __u64 *word = bpf_map_lookup_elem(&tree, &index), bit = 1ULL << pid % 64;

    if (word && in_tree())
        __sync_fetch_and_or(word, bit);
    else if (word)
        __sync_fetch_and_and(word, ~bit);
    return 0;
}
