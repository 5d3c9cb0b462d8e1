/* integer.c - turns a comparison with any number into a test on a field's own bits. */
#include "spec/program.h"

void filter_bind_constant(struct node *test, bool holds)
{
    test->kind = holds != test->negated ? NODE_TRUE : NODE_FALSE;
}

static void make_range(struct node *test, uint64_t low, uint64_t span)
{
    test->kind = NODE_RANGE;
    test->low = (test->negated ? low + span + 1 : low) & test->mask;
    test->span = test->negated ? test->mask - span - 1 : span;
    test->negated = false;
}

void filter_bind_integer(struct node *test, enum predicate_kind kind, struct number number)
{
    uint64_t mask = test->mask = filter_mask(test->field->width);
    uint64_t bits = (number.negative ? -number.magnitude : number.magnitude) & mask;
    /* Hexadecimal that fills the field's top bit is a bit pattern, and so has no sign. */
    bool is_pattern =
        number.hex && !number.negative && number.magnitude > mask / 2 && number.magnitude <= mask;
    uint64_t below_zero = test->field->is_signed && !is_pattern ? mask / 2 + 1 : 0;
    uint64_t rank = (bits + below_zero) & mask; /* among the field's values, from the least */

    if (kind == PREDICATE_BITS) {
        test->kind = NODE_BITS;
        test->bits = bits;
        if (bits == 0)
            filter_bind_constant(test, false);
    } else if (number.magnitude > (number.negative ? below_zero : mask - below_zero)) {
        filter_bind_constant(test, kind == (number.negative ? PREDICATE_GREATER : PREDICATE_LESS));
    } else if (kind == PREDICATE_EQUAL) {
        make_range(test, bits, 0);
    } else if (rank == (kind == PREDICATE_LESS ? 0 : mask)) {
        filter_bind_constant(test, false);
    } else if (kind == PREDICATE_LESS) {
        make_range(test, below_zero, rank - 1);
    } else {
        make_range(test, bits + 1, mask - rank - 1);
    }
}
