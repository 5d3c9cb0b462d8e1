/* follow.h - fetches a subscription's events until it is time to stop, and what came before that
 * time has all been passed on.  An agent that is lost is sought again, behind a mark. */
#ifndef KTRACE_CLIENT_FOLLOW_H
#define KTRACE_CLIENT_FOLLOW_H

#include "client/agent.h"
#include "client/options.h"

/* The nanoseconds of flushing, after which a second signal is obeyed. */
#define FOLLOW_HASTE UINT64_C(2000000000)

enum follow_end {
    FOLLOW_FINISHED = 1, /* by a signal or, if there is a child, by its end */
    FOLLOW_LIMITED,      /* by -s or -T */
    FOLLOW_UNREAD,       /* the reader of our output has gone */
};

/* Where the events go. */
struct follow_sink {
    void *context;
    /* Gets each fetch, empty ones too.  Returns 0 to go on, or as follow_into(). */
    int (*take)(struct follow_sink *sink, const pmValueSet *events, struct why *why);
    uint64_t events;     /* so far; take keeps this */
    uint64_t time_limit; /* starts as UINT64_MAX; take ends with FOLLOW_LIMITED at a later event */
    /* Gets the time from which events are missing, when the agent is lost.  Returns as take.
     * NULL stands for follow_mark(). */
    int (*interrupt)(struct follow_sink *sink, uint64_t nsec, struct why *why);
    uint64_t horizon;    /* for take: all up to this time has now come; 0 if the agent holds more */
    uint64_t most_pause; /* between fetches; 0 for no bound */
};

/* Gives take a gap of 0 records, which says that nobody counted. */
int follow_mark(struct follow_sink *sink, uint64_t nsec, struct why *why);

/* child may be NULL.  Returns how it ended, or an error. */
int follow_into(struct agent *agent, const char *metric, const struct options *options,
                const struct child *child, struct follow_sink *sink, struct why *why);
/* After that, the time up to which the sink has had every event, or 0 if that is not known. */
uint64_t follow_end_time(const struct agent *agent, const struct follow_sink *sink);

#endif
