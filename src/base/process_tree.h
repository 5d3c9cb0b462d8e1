/* process_tree.h - the threads of a process and of its descendants, as a bit for each id.
 *
 * This is the one rule of membership.  The threads that the root and its descendants have when the
 * tree is seeded are in it.  A new thread is in it if the thread that made it is, whoever had its
 * id before, and stays in it when its parent dies.  The kernel's list of ids for an instance and
 * the BPF maps, which have this layout, follow the same rule by themselves once seeded.
 * Any thread may use a tree. */
#ifndef KTRACE_BASE_PROCESS_TREE_H
#define KTRACE_BASE_PROCESS_TREE_H

#include <stdbool.h>
#include <stdint.h>

#define PROCESS_TREE_IDS (4U * 1024 * 1024) /* all that Linux can give out */

struct process_tree { /* all zero while it is empty */
    uint64_t words[PROCESS_TREE_IDS / 64];
};

static inline bool process_tree_has(const struct process_tree *tree, int32_t tid)
{
    return (uint32_t)tid < PROCESS_TREE_IDS &&
           __atomic_load_n(&tree->words[tid / 64], __ATOMIC_RELAXED) >> tid % 64 & 1;
}

/* Returns whether that was a change. */
static inline bool process_tree_put(struct process_tree *tree, int32_t tid, bool is_member)
{
    if ((uint32_t)tid >= PROCESS_TREE_IDS || process_tree_has(tree, tid) == is_member)
        return false;
    if (is_member)
        __atomic_fetch_or(&tree->words[tid / 64], 1ULL << tid % 64, __ATOMIC_SEQ_CST);
    else
        __atomic_fetch_and(&tree->words[tid / 64], ~(1ULL << tid % 64), __ATOMIC_SEQ_CST);
    return true;
}

#endif
