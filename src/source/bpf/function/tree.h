/* tree.h - a BPF map of a process and its descendants, kept up to date in the kernel. */
#ifndef KTRACE_SOURCE_BPF_FUNCTION_TREE_H
#define KTRACE_SOURCE_BPF_FUNCTION_TREE_H

#include "base/why.h"

struct tree_bpf;

/* On success the caller owns *out. */
int tree_follow(int root, struct tree_bpf **out, struct why *why);
void tree_free(struct tree_bpf *tree); /* accepts NULL */
/* Lends the descriptor of the map in tree.bpf.h. */
int tree_map(const struct tree_bpf *tree);

#endif
