/* selection.h - the functions that a spec of "function:" clauses chooses. */
#ifndef KTRACE_SOURCE_BPF_FUNCTION_SELECTION_H
#define KTRACE_SOURCE_BPF_FUNCTION_SELECTION_H

#include "source/dynamic/dynamic.h"
#include "spec/spec.h"

struct selection {
    struct dynamic_probe *probes[DYNAMIC_GLOB_MAX]; /* no two functions have one name */
    size_t count;
};

/* Refuses whatever only events can have.  No I/O. */
int selection_check(const struct spec *spec, bool definition, struct why *why);
/* Can take long.  The caller clears *out, whatever the result. */
int selection_resolve(const struct spec *spec, struct viewpoint from, struct selection *out,
                      struct why *why);
void selection_clear(struct selection *selection);

#endif
