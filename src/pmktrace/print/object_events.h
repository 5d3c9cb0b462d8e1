/* object_events.h - from objects to their events.  The agent gives a clause for each related
 * tracepoint, with $FIELD where an object's value goes; this joins a copy of each predicate for
 * each object. */
#ifndef KTRACE_PMKTRACE_PRINT_OBJECT_EVENTS_H
#define KTRACE_PMKTRACE_PRINT_OBJECT_EVENTS_H

#include "base/output.h"
#include "base/why.h"
#include "pmktrace/print/plans.h"

#define OBJECT_EVENTS_CLAUSES_MAX 32

struct object_events_clause {
    const char *probe, *predicate;
    struct output terms;
};

struct object_events { /* starts as all zeros */
    struct object_events_clause clauses[OBJECT_EVENTS_CLAUSES_MAX];
    size_t count, bytes, objects;
    struct why why; /* empty until object_events_add() fails */
};

/* Borrows the lines, and cuts them up. */
void object_events_init(struct object_events *object_events, char *lines);
void object_events_clear(struct object_events *object_events);
/* Reads an object's fields.  Fails once the spec would be longer than the agent takes. */
int object_events_add(struct object_events *object_events, struct plans *plans,
                      struct line_plan *plan, struct pmev_cursor cursor);
/* Appends the spec and a NUL.  It is empty if no object can have any events. */
void object_events_write(const struct object_events *object_events, struct output *spec);

#endif
