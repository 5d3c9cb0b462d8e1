/* worker.h - a thread that does, in order, what may hang: a file system or the account database.
 * pmcd drops an agent that takes five seconds, so its thread only ever waits for this one. */
#ifndef KTRACE_PMDA_STATE_WORKER_H
#define KTRACE_PMDA_STATE_WORKER_H

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

struct chore {                        /* the first member of something larger */
    void (*run)(struct chore *chore); /* which may free it */
    size_t size;                      /* of what waits in memory meanwhile */
    struct chore *prev, *next;
};

struct worker { /* all zero to start with; it has to last as long as the process */
    pthread_mutex_t lock;
    pthread_cond_t queued, finished;
    struct chore *queue;
    bool started;
    uint64_t added, done, busy_since;
    size_t size;
};

void worker_add(struct worker *worker, struct chore *chore);
/* Returns whether all that has been added is done by the monotonic deadline.  The time that a chore
 * has taken already is taken off, so one that hangs is not waited for again and again. */
bool worker_await(struct worker *worker, uint64_t deadline);
/* Whether so much is waiting that nothing should be added which could be refused. */
bool worker_is_full(struct worker *worker);

#endif
