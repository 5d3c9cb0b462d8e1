/* tree.bpf.h - the processes of one tree, as a bit for each id. */
#ifndef KTRACE_SOURCE_BPF_FUNCTION_TREE_BPF_H
#define KTRACE_SOURCE_BPF_FUNCTION_TREE_BPF_H

#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, __u64);
} tree SEC(".maps");

static __always_inline int in_tree(void)
{
    __u32 pid = bpf_get_current_pid_tgid() >> 32, index = pid / 64;
    __u64 *word = bpf_map_lookup_elem(&tree, &index);

    return word && *word >> pid % 64 & 1;
}

#endif
