/* scope.h - the predicate that confines a plan to one cgroup and those below it. */
#ifndef KTRACE_ENGINE_PLAN_SCOPE_H
#define KTRACE_ENGINE_PLAN_SCOPE_H

#include "spec/predicate.h"

/* It points into itself, so it cannot be moved. */
struct scope {
    struct predicate either, same, below;
};

/* Borrows cgroup, which may hold any characters.  Clear the scope whatever this returns. */
int scope_init(struct scope *scope, const char *cgroup, struct why *why);
void scope_clear(struct scope *scope); /* accepts one that is all zeros */

#endif
