#include "export/profile/call_tree.h"

#include "base/hashes.h"
#include "libpcp_event/seeded_hash.h"
#include "schema/frame.h"

#include <stdlib.h>
#include <sys/param.h>
#include <utlist.h>

enum { NAME_MOST = 4096, NODE_KEY = offsetof(struct call_node, child) };

void call_tree_clear(struct call_tree *tree)
{
    HASH_RELEASE(tree->nodes, free);
    HASH_RELEASE(tree->functions, free);
    *tree = (struct call_tree){ 0 };
}

static char *put_text(char *to, struct frame_text text)
{
    if (text.length)
        to = mempcpy(to, text.start, strnlen(text.start, MIN(text.length, NAME_MOST)));
    *to++ = '\0';
    return to;
}

static struct call_function *find_function(struct call_tree *tree, enum call_kind kind,
                                           const struct frame *frame)
{
    char key[2 * (NAME_MOST + 1) + 1]; /* too large to clear for each frame */
    key[0] = (char)kind;
    char *object = put_text(key + 1, frame->function);
    size_t size = (size_t)(put_text(object, frame->object) - key);
    unsigned hash = (unsigned)hash_bytes(0, key, size);
    struct call_function *function;

    HASH_FIND_BYHASHVALUE(hh, tree->functions, key, size, hash, function);
    if (function || !(function = calloc(1, sizeof(*function) + size)))
        return function;
    memcpy(function->key, key, size);
    function->name = function->key + 1;
    function->object = function->key + (object - key);
    function->kind = kind;
    function->number = HASH_COUNT(tree->functions);
    HASH_ADD_BYHASHVALUE(hh, tree->functions, key, size, hash, function);
    return function;
}

static struct call_node *find_child(struct call_tree *tree, struct call_node *parent,
                                    enum call_kind kind, const struct frame *frame)
{
    const struct call_node key = { .parent = parent, .function = find_function(tree, kind, frame) };
    unsigned hash = (unsigned)hash_bytes(0, &key, NODE_KEY);
    struct call_node *node;

    if (!parent || !key.function)
        return NULL;
    // NOLINTNEXTLINE(clang-analyzer-*): it cannot follow uthash
    HASH_FIND_BYHASHVALUE(hh, tree->nodes, &key, NODE_KEY, hash, node);
    if (node || !(node = malloc(sizeof(*node))))
        return node;
    *node = key;
    LL_PREPEND2(parent->child, node, sibling);
    HASH_ADD_BYHASHVALUE(hh, tree->nodes, parent, NODE_KEY, hash, node);
    return node;
}

struct call_node *call_tree_label(struct call_tree *tree, struct call_node *node, const char *text,
                                  size_t length)
{
    const struct frame label = { .function = { text, length } };

    return find_child(tree, node, CALL_LABEL, &label);
}

struct call_node *call_tree_stack(struct call_tree *tree, struct call_node *node, const char *stack,
                                  size_t length)
{
    for (const char *end = stack + length; end > stack && node;) {
        const char *before = memrchr(stack, '\n', (size_t)(end - stack));
        const char *line = before ? before + 1 : stack;
        struct frame frame;

        if (frame_next(&line, end, &frame))
            node = find_child(tree, node, frame.is_kernel ? CALL_KERNEL : CALL_USER, &frame);
        end = before ?: stack;
    }
    return node;
}

void call_tree_weigh(struct call_node *node, uint64_t weight)
{
    node->self += weight;
    if (node->function)
        node->function->self += weight;
    for (; node; node = node->parent)
        node->total += weight;
}

static int compare_names(const struct call_node *a, const struct call_node *b)
{
    return strcmp(a->function->name, b->function->name)
               ?: strcmp(a->function->object, b->function->object);
}

static int compare_weights(const struct call_node *a, const struct call_node *b)
{
    return (a->total < b->total) - (a->total > b->total) ?: compare_names(a, b);
}

static void sort_children(struct call_node *node, bool by_weight)
{
    int (*compare)(const struct call_node *, const struct call_node *) =
        by_weight ? compare_weights : compare_names;

    LL_SORT2(node->child, compare, sibling);
}

void call_tree_sort(struct call_tree *tree, bool by_weight)
{
    sort_children(&tree->root, by_weight);
    for (struct call_node *node = tree->nodes; node; node = node->hh.next)
        sort_children(node, by_weight);
}

const struct call_node *call_tree_next(const struct call_node *node, bool descend, size_t *depth)
{
    do {
        if (descend && node->child) {
            node = node->child;
            ++*depth;
        } else {
            for (; node->parent && !node->sibling; node = node->parent)
                --*depth;
            node = node->sibling;
        }
        descend = false;
    } while (node && node->total == 0);
    return node;
}
