/* computed.h - fields whose values are worked out from other fields whenever they are read.
 * They can be compared, counted and sent like any others.  None changes once it is made. */
#ifndef KTRACE_SPEC_COMPUTED_H
#define KTRACE_SPEC_COMPUTED_H

#include "spec/operations.h"
#include "spec/units.h"

#include <pcp/event.h>

struct computed {
    /* Its place is PMEV_COMPUTED, unless the kind is FORMULA_FIELD: that is another name or type
     * for bytes that the event has. */
    struct pmev_field field;
    enum formula_kind kind;
    const struct pmev_field *operands[FORMULA_OPERANDS_MAX];
    uint64_t number;     /* of a FORMULA_NUMBER */
    char *text;          /* of a FORMULA_TEXT */
    const void *context; /* for its maker's render function */
    bool is_reversible;  /* of a FORMULA_NAME: the lexicon can read every name back */
    struct unit unit;
    unsigned uses;         /* FILTER_USES_* */
    unsigned cost;         /* the steps that one reading takes */
    struct computed *next; /* in its pool */
    char name[];
};

/* These add to a pool, which starts as NULL, and return NULL if there is no memory.  Operands are
 * borrowed, and those left over are NULL.  A number has 64 bits. */
struct computed *computed_new(struct computed **pool, const char *name, enum formula_kind kind,
                              const struct pmev_field *const operands[FORMULA_OPERANDS_MAX]);
struct computed *computed_number(struct computed **pool, uint64_t number, bool is_signed);
struct computed *computed_text(struct computed **pool, const char *name, const char *text);
/* The same value under another name. */
struct computed *computed_rename(struct computed **pool, const char *name,
                                 const struct pmev_field *field);
void computed_free_pool(struct computed *pool);

/* NULL if the field is stored in the event. */
static inline const struct computed *computed_of(const struct pmev_field *field)
{
    return field->place == PMEV_COMPUTED ? field->render_context : NULL;
}

static inline bool computed_is(const struct pmev_field *field, enum formula_kind kind)
{
    return computed_of(field) && computed_of(field)->kind == kind;
}

typedef void computed_visit_fn(void *context, const struct pmev_field *stored);
/* Visits the stored fields that a field's value comes from, which may be just itself. */
void computed_visit(const struct pmev_field *field, computed_visit_fn *visit, void *context);

/* For render functions: puts a value where the reader wants it, and returns what they must. */
size_t computed_give_text(const char *text, size_t length, char *to, size_t size);

#endif
