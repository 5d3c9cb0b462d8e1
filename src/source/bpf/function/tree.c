#include "source/bpf/function/tree.h"

#include "source/bpf/function/tree.skel.h"
#include "source/tasks/namespaces.h"

#include <sys/mman.h>

static int seed(const struct tree_bpf *bpf, int root)
{
    struct process_tree *tree =
        mmap(NULL, sizeof(*tree), PROT_READ | PROT_WRITE, MAP_SHARED, tree_map(bpf), 0);

    if (tree == MAP_FAILED)
        return -errno;
    int code = tree_seed(tree, root);
    munmap(tree, sizeof(*tree));
    return code;
}

int tree_follow(int root, struct tree_bpf **out, struct why *why)
{
    struct tree_bpf *tree = tree_bpf__open();

    if (!tree)
        return why_no_memory(why);
    bpf_map__set_max_entries(tree->maps.tree, sizeof(struct process_tree) / sizeof(uint64_t));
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
