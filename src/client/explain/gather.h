/* gather.h - fills a schedule from records: waits and samples, or failing those, the scheduler's
 * own tracepoints, as an imported trace has them. */
#ifndef KTRACE_CLIENT_EXPLAIN_GATHER_H
#define KTRACE_CLIENT_EXPLAIN_GATHER_H

#include "base/why.h"
#include "client/explain/schedule.h"
#include "schema/glossary.h"

/* What to subscribe to.  Of a sample only the innermost function is used. */
#define GATHER_SPEC "wait:*; profile:499hz; | stack user; set stack_copy=256"
/* For a kernel that cannot run our BPF. */
#define GATHER_PLAIN_SPEC "sched:sched_switch; sched:sched_waking; sched:sched_wakeup_new"
/* A wait is told of once it has lasted this long, at the latest. */
#define GATHER_LONG_NSEC UINT64_C(350000000)

/* The time of one thread that is to be explained. */
struct interval {
    int32_t tid;
    uint64_t start, end;
};

struct intervals {
    struct interval *items;
    size_t count;
};

struct gatherer;

/* Both are borrowed, and either may be NULL.  Every span but a wait becomes an interval. */
struct gatherer *gatherer_new(struct glossary glossary, struct schedule *schedule,
                              struct intervals *spans);
/* Closes the schedule, and frees the gatherer.  Returns how many events were missed. */
uint64_t gatherer_finish(struct gatherer *gatherer);

/* Returns 1 if the last record was after that time, and otherwise 0 or an error. */
int gatherer_take(struct gatherer *gatherer, const pmValueSet *records, uint64_t until,
                  struct why *why);

#endif
