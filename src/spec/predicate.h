/* predicate.h - a predicate as written, before any field is known.
 * A chain of && or || is one node, so only parentheses make the tree deep.
 * "in" becomes a chain of == joined by ||. */
#ifndef KTRACE_PREDICATE_H
#define KTRACE_PREDICATE_H

#include "spec/scan.h"

enum predicate_kind {
    PREDICATE_ALL,
    PREDICATE_ANY,
    PREDICATE_EQUAL, /* this kind and the rest are comparisons */
    PREDICATE_LESS,
    PREDICATE_GREATER,
    PREDICATE_BITS,
    PREDICATE_GLOB,
};

struct predicate {
    enum predicate_kind kind;
    bool negated; /* a >= b is a negated a < b */
    struct predicate *members, *prev, *next;
    struct spec_word field, value; /* the value is without its quotes, parentheses or $ */
    bool quoted, names_field, operator_negates;
    const char *operator_text;
    int operator_at;
};

/* Parses a predicate and joins it to *conjunction, which may be NULL, with &&.
 * The caller owns *conjunction, even on failure. */
int predicate_parse(struct scan *scan, struct predicate **conjunction);
void predicate_free(struct predicate *predicate); /* accepts NULL */
/* Whether any of its comparisons starts with that field.  It accepts NULL. */
bool predicate_tests(const struct predicate *predicate, const char *field);

static inline bool predicate_is_group(const struct predicate *predicate)
{
    return predicate->kind == PREDICATE_ALL || predicate->kind == PREDICATE_ANY;
}

#endif
