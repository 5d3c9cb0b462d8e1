#include "source/perf/members.h"

#include "base/clock.h"
#include "base/process_tree.h"
#include "base/procfs.h"

#include <stdlib.h>

#define SEED_PERIOD_NSEC CLOCK_SEC

struct members {
    int tree;
    bool is_doubted;
    uint64_t seed_at;
    struct process_tree ids; /* ours, as perf gives, rather than the host's */
};

struct members *members_new(int tree)
{
    struct members *members = calloc(1, sizeof(*members));

    if (members)
        members->tree = tree;
    return members;
}

static void add(void *ids, int tid)
{
    process_tree_put(ids, tid, true);
}

void members_seed(struct members *members)
{
    procfs_walk_tree(members->tree, add, &members->ids);
    members->is_doubted = false;
}

/* Every new process's bit is written, so an id that is used again carries nothing over. */
void members_born(struct members *members, int parent, int child)
{
    process_tree_put(&members->ids, child, process_tree_has(&members->ids, parent));
}

void members_doubt(struct members *members)
{
    members->is_doubted = true;
}

bool members_have(struct members *members, int pid, uint64_t nsec)
{
    if (members->is_doubted && nsec >= members->seed_at) {
        members->seed_at = nsec + SEED_PERIOD_NSEC;
        members_seed(members);
    }
    return process_tree_has(&members->ids, pid);
}
