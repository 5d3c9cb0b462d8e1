/* expression.h - an argument of a "print fmt" that depends on just one integer field.
 *
 * libtraceevent evaluates only whole formats, gives up on those with any C that it does not know,
 * and trusts its input, which here may come from another host. */
#ifndef KTRACE_SCHEMA_FORMAT_EXPRESSION_H
#define KTRACE_SCHEMA_FORMAT_EXPRESSION_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define EXPRESSION_FIELD_MAX 64

enum expression_shape {
    EXPRESSION_FIELD,       /* the field as it is, but for casts */
    EXPRESSION_NUMBER,      /* any other number */
    EXPRESSION_CHOICE,      /* text, from ?: alone */
    EXPRESSION_PART_NAMED,  /* text, from __print_flags or __print_symbolic of part of the field */
    EXPRESSION_WHOLE_NAMED, /* the same of all of it */
};

struct expression;

/* Reads the argument at *text, and moves that past it and its comma whatever the outcome.
 * Returns NULL for what it cannot evaluate.  The result borrows from the text. */
struct expression *expression_parse(const char **text);
void expression_free(struct expression *expression); /* accepts NULL */
/* Returns the closing quote of the literal that starts at quote, or the end of the text. */
const char *expression_literal_end(const char *quote);

/* Gives each number that is written in it. */
void expression_visit_constants(const struct expression *expression,
                                void (*visit)(void *context, uint64_t value), void *context);

const char *expression_field(const struct expression *expression);
enum expression_shape expression_shape(const struct expression *expression);
/* For the first two shapes. */
uint64_t expression_number(const struct expression *expression, uint64_t field);
/* For the others.  Writes what fits between to and end, and returns the new end. */
char *expression_text(const struct expression *expression, uint64_t field, char *to,
                      const char *end);

#endif
