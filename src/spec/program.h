/* program.h - the inside of a filter: one array of nodes that is both a tree, for rendering,
 * and a jump program, for evaluating.
 *
 * Negation is pushed down to the tests, so a test that is unknown can simply fail. */
#ifndef KTRACE_PROGRAM_H
#define KTRACE_PROGRAM_H

#include "spec/filter.h"
#include "spec/number.h"
#include "spec/pattern.h"
#include "spec/predicate.h"

enum node_kind {
    NODE_RANGE, /* the field's bits, counted round from low, are at most span */
    NODE_BITS,  /* the field has one of bits */
    NODE_TEXT,
    NODE_FALSE, /* the constants are never members of a group */
    NODE_TRUE,
    NODE_ALL,
    NODE_ANY,
};

struct node {
    enum node_kind kind;
    bool negated; /* never a range, whose opposite is a range too */
    const struct pmev_field *field;
    const struct node *jump[2]; /* where to go when a test fails, and when it passes */
    union {
        struct {
            uint64_t mask, low, span, bits; /* mask has the bits of the field's width */
        };
        struct {
            struct pattern pattern;
            char *text; /* owned, for the pattern */
        };
        struct node *members; /* two or more */
    };
    struct node *next; /* in its group */
};

struct filter {
    const struct node *entry, *root;
    const struct pmev_layout *layout;
    struct computed *pool; /* of the fields that only its tests have */
    unsigned uses;
    size_t count;
    struct node nodes[];
};

/* Makes a test whose "negated" is set already.  It is false if the comparison does not suit the
 * probe.  Returns false if there is no memory. */
bool comparison_bind(struct node *test, const struct predicate *comparison,
                     const struct vocabulary *vocabulary, struct computed **pool);
/* As filter_check(). */
int comparison_check(const struct predicate *comparison, const struct vocabulary *vocabularies,
                     size_t count, struct why *why);
bool filter_test_passes(const struct node *test, const struct pmev_event *event);
void filter_bind_constant(struct node *test, bool holds);
/* Makes *test a range, a test of bits, or a constant.  Its field is set already. */
void filter_bind_integer(struct node *test, enum predicate_kind kind, struct number number);

static inline uint64_t filter_mask(unsigned bytes)
{
    return bytes >= 8 ? UINT64_MAX : (UINT64_C(1) << 8 * bytes) - 1;
}

static inline bool filter_is_task_field(const struct pmev_field *field, size_t offset)
{
    return field->place == PMEV_HEADER && field->offset == offset;
}

#endif
