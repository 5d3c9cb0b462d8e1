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

/* Writes to standard output.  child may be NULL.  Returns how it ended, or an error. */
int follow(const struct agent *agent, const char *metric, const struct options *options,
           const struct child *child, struct printer *printer, struct why *why);

#endif
