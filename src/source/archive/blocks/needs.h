/* needs.h - what a plan needs from the blocks of a compact archive: which of them, and which of
 * their columns.  It never changes once it is made, so threads can share it. */
#ifndef KTRACE_SOURCE_ARCHIVE_BLOCKS_NEEDS_H
#define KTRACE_SOURCE_ARCHIVE_BLOCKS_NEEDS_H

#include "source/archive/replay_probes.h"

enum field_use {
    FIELD_UNUSED,
    FIELD_SENT, /* only the rows that are chosen need it */
    FIELD_DECIDES,
};

/* Two rows of one shape and task are alike if they agree in the fields that decide. */
struct need {
    const struct rule *rules;
    bool takes_all; /* whatever the rules' filters say, and each row by itself */
    uint8_t *uses;  /* an enum field_use for each of the shape's fields */
};

struct needs {
    struct need *of_probes; /* by id */
    uint32_t count;
    unsigned listed;  /* the shapes that the plan was made for */
    bool counts_only; /* rows that are alike have the same effect, in any order */
};

/* Whether the plan's answer is the same without the events that its rules turn away. */
bool needs_can_skip(const struct plan *plan);
/* Borrows the plan.  Call needs_clear() even if this fails. */
int needs_init(struct needs *needs, const struct plan *plan, const struct replay_probes *probes);
void needs_clear(struct needs *needs);

/* NULL if no row of the shape is wanted. */
const struct need *needs_of(const struct needs *needs, const struct shape *shape);

#define NEEDS_VERDICTS 8

/* What has been found out about the tasks of one block.  Set the first, and leave the rest zero. */
struct block_facts {
    const struct pmev_contents *contents;
    const struct node *tests[NEEDS_VERDICTS];
    bool verdicts[NEEDS_VERDICTS];
    size_t count;
};

/* Whether a row of one of the block's shapes could pass, by its tasks and its fields' ranges. */
bool needs_could_match(const struct need *need, const struct pmev_shape *shape,
                       struct block_facts *facts);

#endif
