/* drill.h - from objects to their events.  The agent gives a clause for each related tracepoint,
 * with $FIELD where an object's value goes; this joins a copy of each predicate for each object. */
#ifndef KTRACE_DRILL_H
#define KTRACE_DRILL_H

#include "formats/render/output.h"
#include "pmktrace/print/plans.h"
#include "spec/why.h"

#define DRILL_CLAUSES_MAX 32

struct drill_clause {
    const char *probe, *predicate;
    struct output terms;
};

struct drill { /* starts as all zeros */
    struct drill_clause clauses[DRILL_CLAUSES_MAX];
    size_t count, bytes, objects;
    struct why why; /* empty until drill_add() fails */
};

/* Borrows the lines, and cuts them up. */
void drill_init(struct drill *drill, char *lines);
void drill_clear(struct drill *drill);
/* Reads an object's fields.  Fails once the spec would be longer than the agent takes. */
int drill_add(struct drill *drill, struct plans *plans, struct line_plan *plan,
              struct pmev_cursor cursor);
/* Appends the spec and a NUL.  It is empty if no object can have any events. */
void drill_write(const struct drill *drill, struct output *spec);

#endif
