/* profiler.h - sets of functions, counted in the kernel while somebody reads them.
 * A thread of the profiler's does all that is slow, so only profiler_await() and profiler_free()
 * wait.  Thread-safe. */
#ifndef KTRACE_SOURCE_BPF_FUNCTION_PROFILER_H
#define KTRACE_SOURCE_BPF_FUNCTION_PROFILER_H

#include "base/why.h"
#include "source/bpf/function/timing.h"

#include <stdbool.h>
#include <stdint.h>

struct profiler;
struct function_set;

int profiler_new(struct profiler **out, struct why *why);
void profiler_free(struct profiler *profiler); /* accepts NULL; all sets have been closed */

enum profiler_use {
    PROFILER_DEFINE, /* finds the functions, and counts them only if the spec says always */
    PROFILER_SHARE,  /* reads what a definition with that spec would count */
    PROFILER_READ,
};

/* viewer is the process whose paths and pids the spec means, or 0.  Equal specs share one set.
 * On success the caller closes *out, for the same use. */
int profiler_open(struct profiler *profiler, const char *spec, int viewer, enum profiler_use use,
                  struct function_set **out, struct why *why);
void profiler_close(struct function_set *set, enum profiler_use use); /* accepts NULL */

/* Says that a reader is still there.  That wakes a set that was idle, and retries a failure. */
void profiler_poll(struct function_set *set);
/* Returns 1 once the set is as it is wanted, 0 at the monotonic deadline, or why it failed. */
int profiler_await(struct function_set *set, uint64_t deadline, struct why *why);

struct function_figures {
    uint64_t calls, timed, untimed, missed, nsec;
    uint64_t buckets[TIMING_BUCKETS];
};

/* A function keeps its number for the life of the set.  An error ends the walk. */
typedef int profiler_visit_fn(void *context, int number, const char *name,
                              const struct function_figures *figures);
/* Visits the functions, with no figures. */
int profiler_list(struct function_set *set, profiler_visit_fn *visit, void *context);
/* Visits those that are being counted.  Calls with one stamp see the same figures. */
int profiler_read(struct function_set *set, uint64_t stamp, profiler_visit_fn *visit,
                  void *context);

/* How many functions are attached. */
uint64_t profiler_attached(struct profiler *profiler);

#endif
