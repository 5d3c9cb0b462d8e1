/* formula.h - what follows the = of a let, as written, before any field is known. */
#ifndef KTRACE_SPEC_FORMULA_H
#define KTRACE_SPEC_FORMULA_H

#include "spec/number.h"
#include "spec/operations.h"
#include "spec/scan.h"

struct formula {
    enum formula_kind kind;
    struct spec_word word; /* the field, constant, operator or function; text has no quotes */
    struct number number;
    struct formula *operands[FORMULA_OPERANDS_MAX];
};

/* The caller owns *out, even on failure. */
int formula_parse(struct scan *scan, struct formula **out);
void formula_free(struct formula *formula); /* accepts NULL */

#endif
