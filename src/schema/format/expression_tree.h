/* expression_tree.h - what the parser of expressions makes and the evaluator reads. */
#ifndef KTRACE_SCHEMA_FORMAT_EXPRESSION_TREE_H
#define KTRACE_SCHEMA_FORMAT_EXPRESSION_TREE_H

#include "schema/format/expression.h"

// clang-format off
enum op {
    CONSTANT, FIELD, CAST, CHOOSE, STRING, FLAGS, SYMBOLS, ENTRY,
    OR, AND, BIT_OR, BIT_XOR, BIT_AND, EQUAL, UNEQUAL, AT_MOST, AT_LEAST, LESS, MORE,
    LEFT, RIGHT, ADD, SUBTRACT, MULTIPLY, DIVIDE, REMAINDER,
};
// clang-format on

/* A table's entries follow it, up to the node at a[1]. */
struct node {
    enum op op;
    int a[3];
    uint64_t value;   /* of a constant or entry; a cast's width in bits, negated if it is signed */
    const char *text; /* of a string or entry; the separator of flags */
    size_t length;
    bool is_text;
};

struct expression {
    char field[EXPRESSION_FIELD_MAX];
    enum expression_shape shape;
    int root, count;
    struct node nodes[];
};

/* The value of a node that is not text. */
uint64_t expression_evaluate(const struct node *nodes, int index, uint64_t field);

#endif
