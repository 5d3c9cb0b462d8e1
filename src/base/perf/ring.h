/* ring.h - one CPU's buffer of perf records, which any number of events write to.
 * Not thread-safe. */
#ifndef KTRACE_BASE_PERF_RING_H
#define KTRACE_BASE_PERF_RING_H

#include "base/perf/event.h"

#include <stdbool.h>

#define PERF_RING_LEAST (128 << 10)

struct perf_ring { /* all zero to start with */
    int fd;        /* for events to write to, and to wait on */
    struct perf_event_mmap_page *page;
    const char *data;
    uint64_t size, head, next;
    char *joined; /* a record that runs round the end */
    /* The kernel tells of a loss only before its next record, which may never come.  So this is
     * set whenever there may have been no room, and the reader clears it. */
    bool was_full;
    uint32_t record_max; /* for that; lower it if the ring's records are all small */
};

/* A fork or an exit. */
struct perf_task_record {
    struct perf_event_header header;
    int32_t pid, parent_pid, tid, parent_tid;
    uint64_t nsec;
};

enum perf_ring_trait {
    PERF_RING_EAGER = 1,      /* it wakes its reader for each record, not when a quarter full */
    PERF_RING_OF_MACHINE = 2, /* its events will be on the CPU, and none on a thread */
};

/* size is a power of two, and is lowered if that much cannot be locked. */
int perf_ring_open(struct perf_ring *ring, int cpu, size_t size, unsigned traits);
/* Makes the ring that of an event, whose descriptor it takes over even if it fails. */
int perf_ring_map(struct perf_ring *ring, int fd, size_t size);
void perf_ring_close(struct perf_ring *ring);

/* How much of it is still to be read. */
unsigned perf_ring_percent_full(const struct perf_ring *ring);
/* Lends the next record until the next call; NULL if there is none yet. */
const struct perf_event_header *perf_ring_next(struct perf_ring *ring);

#endif
