/* anchors.h - keeps the breakpoints of a tree in its processes, on kernels before 6.12.
 *
 * A process has a user probe while some perf event that was made for one of its threads exists.
 * To switch between a parent and a child quickly, perf swaps their inherited events.  If one of
 * the two then ends, it takes the other's events with it, and the survivor silently loses its
 * probes.  Later kernels can be told not to swap.  Here each new process is given events that are
 * not inherited, which hold its probes and stop the swaps.  Not thread-safe. */
#ifndef KTRACE_SOURCE_PERF_ANCHORS_H
#define KTRACE_SOURCE_PERF_ANCHORS_H

#include "base/perf/changes.h"

struct anchors {   /* all zero to start with */
    uint64_t *ids; /* of the kernel's events */
    size_t nids;
    struct anchor *by_pid, *recent;
};

void anchors_clear(struct anchors *anchors);
int anchors_add_event(struct anchors *anchors, uint64_t id);

/* For a process that was there before its changes were followed. */
void anchors_adopt(struct anchors *anchors, int pid, bool has_file);
/* is_file says that a mapping is of a file that is probed.  Returns a process that was anchored
 * too late, and may have missed a probe, or 0. */
int anchors_apply(struct anchors *anchors, const struct change *change, bool is_file);

#endif
