#include "source/archive/replay_tree.h"

#include "base/array.h"
#include "schema/names.h"

#include <errno.h>

#define TID_LIMIT (1U << 22)
#define BIRTHS_MAX 16

static const struct {
    const char *probe, *child;
} births[] = {
    { "sched:sched_process_fork", NAMES_FIELD "s32.child_pid" },
    { "task:task_newtask", NAMES_FIELD "s32.pid" },
};

struct replay_tree {
    uint32_t root;
    struct {
        const struct shape *shape;
        size_t child; /* among its fields */
    } births[BIRTHS_MAX];
    size_t nbirths;
    uint8_t members[TID_LIMIT / CHAR_BIT];
};

static void note_shape(struct replay_tree *tree, const struct replay_probes *probes,
                       const struct shape *shape, const char *child)
{
    for (size_t i = 0; i < shape->count && tree->nbirths < BIRTHS_MAX; i++) {
        const char *name = replay_probes_name(probes, shape->fields[i].pmid);

        if (name && strcmp(name, child) == 0) {
            tree->births[tree->nbirths].shape = shape;
            tree->births[tree->nbirths++].child = i;
        }
    }
}

int replay_tree_new(const struct replay_probes *probes, int root, struct replay_tree **out,
                    struct why *why)
{
    struct replay_tree *tree = calloc(1, sizeof(*tree));

    if (!tree)
        return why_no_memory(why);
    tree->root = (uint32_t)root;
    for (const struct shape *shape = probes->shapes->table; shape; shape = shape->hh.next)
        for (size_t i = 0; i < ARRAY_COUNT(births); i++)
            if (strcmp(shape->probe, births[i].probe) == 0)
                note_shape(tree, probes, shape, births[i].child);
    if (tree->nbirths == 0) {
        free(tree);
        return why_set(why, -EINVAL,
                       "set tree needs the events of %s, which the archive lacks; TGID == %d "
                       "gives the process without its descendants",
                       births[0].probe, root);
    }
    *out = tree;
    return 0;
}

void replay_tree_free(struct replay_tree *tree)
{
    free(tree);
}

static bool is_member(const struct replay_tree *tree, uint32_t tid)
{
    return tid == tree->root ||
           (tid < TID_LIMIT && tree->members[tid / CHAR_BIT] >> tid % CHAR_BIT & 1);
}

bool replay_tree_follow(struct replay_tree *tree, const struct shaped *record)
{
    bool inside = is_member(tree, record->common[PMEV_TID].atom.ul) ||
                  is_member(tree, record->common[PMEV_PID].atom.ul);

    for (size_t i = 0; i < tree->nbirths; i++) {
        if (record->shape != tree->births[i].shape)
            continue;
        uint32_t child = record->fields[tree->births[i].child].atom.ul % TID_LIMIT;
        uint8_t *byte = &tree->members[child / CHAR_BIT];
        /* A birth outside the tree may take the id of a member that has gone. */
        *byte = (uint8_t)((*byte & ~(1U << child % CHAR_BIT)) | inside << child % CHAR_BIT);
    }
    return inside;
}
