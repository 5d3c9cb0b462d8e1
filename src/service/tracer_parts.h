/* tracer_parts.h - what the tracer's own files share.  Every call needs the lock, and most let go
 * of it meanwhile. */
#ifndef KTRACE_SERVICE_TRACER_PARTS_H
#define KTRACE_SERVICE_TRACER_PARTS_H

#include "service/tracer.h"

#define NEVER UINT64_MAX

struct tracer {
    struct capture *capture;
    pthread_t thread;
    pthread_cond_t work, done;
    bool started;
    bool pids_are_ours;
    int pmcd;

    /* Under the lock. */
    bool stopping;
    bool untidy; /* something has been let go of */
    struct ring_account account;
    struct feed *feeds;
    struct order *orders;
    struct scans *scans;
    uint64_t wakes_at;
    uint64_t misses_counted_to; /* a wall time, or NEVER if no probe can miss */
    uint64_t probe_misses;

    /* The thread's own. */
    struct addresses *addresses;
    struct catalog *catalog;
    struct lifecycle *lifecycle;
    struct pool *pool;
    struct demand *demands;
    uint64_t settle_at, tidy_at, misses_at, audit_at;
};

/* Moves a feed to a demand, behind a gap if it is late or has been without a probe. */
int tracer_switch(struct tracer *tracer, struct feed *feed, struct demand *demand, bool late);

/* Works on the first order, which goes to the back if it is not done. */
void orders_take_turn(struct tracer *tracer);
void orders_clear(struct tracer *tracer);

void upkeep_note_untidy(struct tracer *tracer); /* from any thread */
uint64_t upkeep_end_of_turn(void);
/* Frees the demands that nobody uses.  Returns whether any went. */
bool upkeep_drop_unused(struct tracer *tracer);
/* Works out what the demands need.  Call it whenever they change. */
int upkeep_reconcile(struct tracer *tracer, struct why *why);
void upkeep_count_misses(struct tracer *tracer);
void upkeep_repair(struct tracer *tracer);
void upkeep_audit(struct tracer *tracer);
void upkeep_settle(struct tracer *tracer);
void upkeep_tidy(struct tracer *tracer);

#endif
