/* roots.h - the inside of a scope, and the descriptors that it has for each thread. */
#ifndef KTRACE_SOURCE_PERF_ROOTS_H
#define KTRACE_SOURCE_PERF_ROOTS_H

#include "source/perf/anchors.h"
#include "source/perf/scope.h"
#include "source/perf/sightings.h"

#include <pthread.h>
#include <uthash.h>

#define FORMAT_LOST 0x10 /* PERF_FORMAT_LOST, which older headers lack */
#define CHANGES 0        /* the event that follows the tree is the first */

struct descriptor {
    int fd, cpu;
    size_t event;
};

/* The events that were opened on one thread, and that its descendants inherit.  It has none if the
 * thread had ended, or is known to have inherited them. */
struct root {
    int tid;
    struct descriptor *descriptors;
    size_t count;
    UT_hash_handle hh;
};

struct perf_scope {
    int tree, ncpus, most_fds;
    struct ring_account *account;
    size_t ring_bytes; /* that are reserved there for each CPU's changes */
    struct perf_scope_event *events;
    size_t nevents;
    char *left_out; /* of a glob */
    bool swaps, counts_lost;
    atomic_bool has_doubles;
    const atomic_bool *cancelled;
    int failure; /* of the present round, with the event that it was for */
    size_t failed_event, new_roots;
    bool is_starting;
    bool is_outrun; /* threads came and went faster than they could be opened */

    pthread_mutex_t lock; /* for all below, once there is a follower */
    struct root *roots;
    uint64_t *lost; /* by CPU, in roots that have been closed */
    struct changes changes;
    struct sightings sightings;
    struct anchors anchors;
    bool is_blind; /* some changes were lost */

    pthread_t follower;
    int wake; /* an eventfd, or 0 if there is no follower */
    atomic_bool is_stopping;
    _Atomic uint64_t lapses;
    atomic_int lapsed_pid;

    pthread_mutex_t progress_lock; /* for these two, and only for a moment */
    pthread_cond_t progress;
    uint64_t followed_to; /* the monotonic time up to which changes have been applied */
};

struct root *roots_find(const struct perf_scope *scope, int tid); /* or NULL */
struct root *roots_add(struct perf_scope *scope, int tid); /* an empty one; NULL if no memory */
/* Adds one, and opens every event on the thread, or on every CPU if that is PERF_EVERY. */
int roots_open(struct perf_scope *scope, int tid);
void roots_close(struct perf_scope *scope, struct root *root);
/* Closes those whose thread and all its heirs have ended. */
void roots_close_ended(struct perf_scope *scope);
uint64_t roots_lost(const struct perf_scope *scope, int cpu);

#endif
