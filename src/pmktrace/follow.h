/* follow.h - fetches a subscription's events until it is time to stop, and what came before that
 * time has all been printed. */
#ifndef KTRACE_FOLLOW_H
#define KTRACE_FOLLOW_H

#include "pmktrace/agent.h"
#include "pmktrace/options.h"
#include "pmktrace/printer.h"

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
};

/* child may be NULL.  Returns how it ended, or an error. */
int follow_into(const struct agent *agent, const char *metric, const struct options *options,
                const struct child *child, struct follow_sink *sink, struct why *why);
/* The same, printing on standard output. */
int follow(const struct agent *agent, const char *metric, const struct options *options,
           const struct child *child, struct printer *printer, struct why *why);

#endif
