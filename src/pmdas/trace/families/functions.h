/* functions.h - the sets of functions that contexts read.  A stem is a metric's name without its
 * last part.  Calls that wait let go of the tracer's lock, so that capture goes on. */
#ifndef KTRACE_PMDA_FAMILIES_FUNCTIONS_H
#define KTRACE_PMDA_FAMILIES_FUNCTIONS_H

#include "pmdas/trace/metrics.h"

/* One context's hold on the set behind one stem. */
struct reading {
    char *stem, *spec;
    struct function_set *set;
    enum profiler_use use;
    struct reading *next;
};

/* As profiler_await(). */
int functions_await(struct agent *agent, struct function_set *set, uint64_t deadline,
                    struct why *why);
/* Finds the spec's functions and counts nothing.  Returns as profiler_await(). */
int functions_check(const struct request *request, const char *spec, struct why *why);

struct reading *functions_reading(const struct client *client, const char *stem);
/* Replaces what the client reads at that stem, unless this fails in good time. */
int functions_begin(const struct request *request, const char *stem, const char *spec, int viewer,
                    enum profiler_use use, struct why *why);
void functions_end(struct client *client, struct reading *reading); /* accepts NULL */
/* Makes every reader of a definition let go of its old self. */
void functions_redefined(struct agent *agent, const char *name);

#endif
