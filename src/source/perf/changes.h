/* changes.h - what perf tells of the tasks that an event follows, in order of time.
 * Not thread-safe. */
#ifndef KTRACE_SOURCE_PERF_CHANGES_H
#define KTRACE_SOURCE_PERF_CHANGES_H

#include "source/perf/ring.h"

struct change {
    enum { CHANGE_FORK, CHANGE_EXIT, CHANGE_EXEC, CHANGE_MAP, CHANGE_LOSS } kind;
    uint64_t nsec;
    int pid, tid;
    int parent_pid, parent_tid; /* of a fork */
    uint64_t inode;             /* of a mapping, like path */
    char *path;
};

struct changes {             /* all zero to start with */
    struct perf_ring *rings; /* by CPU */
    size_t ncpus;
    struct change *pending;
    size_t npending;
};

int changes_open(struct changes *changes, size_t ncpus, bool of_machine);
void changes_close(struct changes *changes);

/* Of the event to send to the rings. */
struct perf_event_attr changes_attributes(bool of_tasks, bool of_mappings);
/* Visits those up to now.  Returns whether later ones have come already. */
bool changes_take(struct changes *changes, void (*visit)(void *context, const struct change *),
                  void *context);

#endif
