/* operations.h - the steps that a formula is made of. */
#ifndef KTRACE_SPEC_OPERATIONS_H
#define KTRACE_SPEC_OPERATIONS_H

#include <stdbool.h>

#define FORMULA_OPERANDS_MAX 3

enum formula_kind {
    FORMULA_FIELD,
    FORMULA_NUMBER,
    FORMULA_TEXT,

    FORMULA_ADD,
    FORMULA_SUBTRACT,
    FORMULA_MULTIPLY,
    FORMULA_DIVIDE,
    FORMULA_REMAINDER,
    FORMULA_AND,
    FORMULA_SHIFT_LEFT,
    FORMULA_SHIFT_RIGHT,

    FORMULA_BUCKET, /* from here to FORMULA_WORD are the functions */
    FORMULA_MIN,
    FORMULA_MAX,
    FORMULA_ABS,
    FORMULA_LENGTH,
    FORMULA_BASENAME,
    FORMULA_DIRNAME,
    FORMULA_ANCESTOR,
    FORMULA_SUBSTR,
    FORMULA_WORD,

    /* These are never written; binding makes them. */
    FORMULA_COMPARE, /* -1, 0 or 1, of two numbers or two texts */
    FORMULA_ADDRESS, /* the number that a text spells, as in C */
    FORMULA_NAME,    /* the name of what its operand stands for, as in the key "syscall" */
    FORMULA_OTHER,   /* whatever its maker's render function gives */
    FORMULA_KINDS
};

struct formula_operation {
    const char *name;
    const char *operands; /* a letter for each: n for a number, t for text */
    bool gives_text;
    unsigned precedence; /* of an operator; more binds tighter */
};

extern const struct formula_operation formula_operations[FORMULA_KINDS];

#endif
