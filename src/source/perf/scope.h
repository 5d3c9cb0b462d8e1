/* scope.h - perf events on one tree of processes, or on the whole machine.
 *
 * A user probe that is opened so has its breakpoints in that tree alone, later threads and
 * children included.  A thread follows the tree, to mend what perf drops by itself.  One thread at
 * a time sets a scope up or stops it, and any may ask about it in between. */
#ifndef KTRACE_SOURCE_PERF_SCOPE_H
#define KTRACE_SOURCE_PERF_SCOPE_H

#include "base/perf/ring.h"
#include "source/dynamic/dynamic.h"

#include <stdatomic.h>
#include <stdio.h>

struct perf_scope;
struct ring_account;

struct perf_scope_event {
    struct perf_event_attr attributes;
    const char *name;
    const char *filter;               /* for the kernel, or NULL */
    const struct perf_ring *rings;    /* by CPU; NULL if it only places breakpoints */
    const struct dynamic_probe *user; /* if it is a user probe; only for the call */
};

/* tree is a process, or 0 for the machine.  Its own rings are charged to the account, which it
 * borrows.  NULL if there is no memory. */
struct perf_scope *perf_scope_new(int tree, struct ring_account *account);
void perf_scope_free(struct perf_scope *scope); /* accepts NULL */

/* Copies all but the rings, which it borrows. */
int perf_scope_add(struct perf_scope *scope, const struct perf_scope_event *event, struct why *why);
/* Opens the events on every thread.  It gives up once *cancelled is set, unless that is NULL. */
int perf_scope_start(struct perf_scope *scope, const atomic_bool *cancelled, struct why *why);
/* Taking breakpoints out can be slow, so this stops at a monotonic deadline.  Returns whether more
 * is left. */
bool perf_scope_close_some(struct perf_scope *scope, uint64_t deadline);

/* Whether a thread may have an event twice, as it was born while they were being opened. */
bool perf_scope_has_doubles(const struct perf_scope *scope);
/* How many times the events have been off some process for a moment. */
uint64_t perf_scope_lapses(const struct perf_scope *scope);
/* The records that found no room on a CPU so far.  -EAGAIN if the scope is busy, and -ENOTSUP
 * before Linux 6.0. */
int64_t perf_scope_lost(struct perf_scope *scope, int cpu);
/* Writes a line for each reason why the events may not be all that the user meant.  It waits
 * until a monotonic deadline at most. */
void perf_scope_report(struct perf_scope *scope, uint64_t deadline, FILE *out);

#endif
