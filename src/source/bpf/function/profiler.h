/* profiler.h - the source of function statistics, which are counted in the kernel. */
#ifndef KTRACE_SOURCE_BPF_FUNCTION_PROFILER_H
#define KTRACE_SOURCE_BPF_FUNCTION_PROFILER_H

#include "source/bpf/function/timing.h"
#include "source/sources.h"

struct function_figures {
    uint64_t calls, timed, untimed, missed, nsec;
    uint64_t buckets[TIMING_BUCKETS];
};

/* An error ends the walk. */
typedef int profiler_visit_fn(void *context, const char *name,
                              const struct function_figures *figures);
/* Visits a run's functions.  Calls with one stamp see the same figures, and a stamp of 0 reads
 * none, so the run need not have started.  One thread at a time may call this. */
int profiler_read(struct source_run *run, uint64_t stamp, profiler_visit_fn *visit, void *context);

#endif
