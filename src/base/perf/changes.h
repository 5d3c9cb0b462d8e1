/* changes.h - what perf tells of the tasks that an event follows, in order of time.
 * Not thread-safe. */
#ifndef KTRACE_BASE_PERF_CHANGES_H
#define KTRACE_BASE_PERF_CHANGES_H

#include "base/perf/ring.h"

#include <sys/types.h>

struct change {
    enum { CHANGE_FORK, CHANGE_EXIT, CHANGE_EXEC, CHANGE_MAP, CHANGE_LOSS } kind;
    uint64_t nsec;
    uint64_t order; /* in which it was read, as a coarse clock gives several one time */
    int pid, tid;
    int parent_pid, parent_tid; /* of a fork */
    /* The rest are of a mapping.  One that is not of a file has no inode. */
    uint64_t start, end, offset, inode;
    dev_t device;
    char *path;
};

struct changes {             /* all zero to start with */
    struct perf_ring *rings; /* by CPU; any may be closed */
    size_t ncpus;
    struct change *pending;
    size_t npending;
    uint64_t gathered;
};

/* Opens an eager ring for each CPU, for events to be sent to. */
int changes_open(struct changes *changes, size_t ncpus, size_t bytes_each, bool of_machine);
/* Exchanges one CPU's ring for another, and keeps what it had. */
void changes_swap_ring(struct changes *changes, size_t cpu, struct perf_ring *other);
void changes_close(struct changes *changes);

/* Of the event to send to the rings. */
struct perf_event_attr changes_attributes(bool of_tasks, bool of_mappings);
/* Visits those up to a time that has passed, on the events' clock.  Returns whether later ones have
 * come already.  It reads only memory. */
bool changes_take(struct changes *changes, uint64_t until,
                  void (*visit)(void *context, const struct change *), void *context);

#endif
