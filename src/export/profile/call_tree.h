/* call_tree.h - stacks merged from their outermost frames inwards, each node with a weight. */
#ifndef KTRACE_EXPORT_PROFILE_CALL_TREE_H
#define KTRACE_EXPORT_PROFILE_CALL_TREE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <uthash.h>

/* A label is no code: it is a task's name, or another key of a table, above all the frames. */
enum call_kind { CALL_LABEL, CALL_USER, CALL_KERNEL };

struct call_function {
    const char *name, *object; /* any bytes but NUL; the object may be empty */
    enum call_kind kind;
    uint32_t number; /* from 0, in the order of the table */
    uint64_t self;
    UT_hash_handle hh;
    char key[];
};

struct call_node {
    struct call_node *parent;
    struct call_function *function; /* NULL in the root */
    struct call_node *child, *sibling;
    uint64_t total, self;
    UT_hash_handle hh;
};

struct call_tree { /* starts as all zeros */
    struct call_node root;
    struct call_node *nodes;
    struct call_function *functions;
    bool in_nsec; /* or else the weights are counts */
};

void call_tree_clear(struct call_tree *tree);

/* These two find or add nodes below one, and return the innermost, or NULL if there is no memory or
 * they are given NULL.  A stack has a frame to a line, the innermost first. */
struct call_node *call_tree_label(struct call_tree *tree, struct call_node *node, const char *text,
                                  size_t length);
struct call_node *call_tree_stack(struct call_tree *tree, struct call_node *node, const char *stack,
                                  size_t length);
void call_tree_weigh(struct call_node *node, uint64_t weight);

/* Puts each node's children in order of weight, or of name. */
void call_tree_sort(struct call_tree *tree, bool by_weight);
/* Walks the nodes that have any weight, parents first, starting from the root with a depth of 0.
 * Without descend it passes over this one's children.  Returns NULL after the last. */
const struct call_node *call_tree_next(const struct call_node *node, bool descend, size_t *depth);

#endif
