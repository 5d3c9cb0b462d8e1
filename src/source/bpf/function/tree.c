#include "source/bpf/function/tree.h"

#include "source/bpf/function/tree.skel.h"
#include "source/tasks/namespaces.h"

#include <stdatomic.h>
#include <sys/mman.h>

#define WORDS (4 * 1024 * 1024 / 64) /* for every id that Linux can give out */
#define BYTES (WORDS * sizeof(uint64_t))

struct seeding {
    _Atomic uint64_t *bits;
    bool grew;
};

static void seed_task(void *context, int tid)
{
    struct seeding *seeding = context;
    uint64_t bit = 1ULL << tid % 64;

    if (tid / 64 < WORDS)
        seeding->grew |= !(atomic_fetch_or(&seeding->bits[tid / 64], bit) & bit);
}

/* A process can fork between being seen and being marked, so this goes on until none is new. */
static int seed(const struct tree_bpf *tree, int root)
{
    struct seeding seeding = {
        mmap(NULL, BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, tree_map(tree), 0), true
    };
    int code = 0;

    if (seeding.bits == MAP_FAILED)
        return -errno;
    while (code >= 0 && seeding.grew) {
        seeding.grew = false;
        code = tree_walk_host(root, seed_task, &seeding);
    }
    munmap(seeding.bits, BYTES);
    return code;
}

int tree_follow(int root, struct tree_bpf **out, struct why *why)
{
    struct tree_bpf *tree = tree_bpf__open();

    if (!tree)
        return why_no_memory(why);
    bpf_map__set_max_entries(tree->maps.tree, WORDS);
    int code = tree_bpf__load(tree);
    if (code < 0 || (code = tree_bpf__attach(tree)) < 0 || (code = seed(tree, root)) < 0) {
        tree_free(tree);
        return why_set(why, -ENOTSUP,
                       "cannot follow process %d (%s); that needs BPF and BTF "
                       "(CONFIG_DEBUG_INFO_BTF)",
                       root, strerror(-code));
    }
    *out = tree;
    return 0;
}

void tree_free(struct tree_bpf *tree)
{
    tree_bpf__destroy(tree);
}

int tree_map(const struct tree_bpf *tree)
{
    return bpf_map__fd(tree->maps.tree);
}
