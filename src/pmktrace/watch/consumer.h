/* consumer.h - subscribes live, for the whole machine or one command, on behalf of whatever is to
 * become of the events. */
#ifndef KTRACE_CONSUMER_H
#define KTRACE_CONSUMER_H

#include "client/follow.h"
#include "client/request.h"

#define CONSUMER_CUT_SHORT ", not the whole dump"

struct consumer {
    void *context;
    /* Called once subscribed.  If it fails, the command is not run.  May be NULL. */
    int (*prepare)(void *context, const struct options *options, struct why *why);
    /* Releases the child, which may be NULL.  Returns as follow_into(), having reported any error.
     */
    int (*consume)(void *context, const struct options *options, struct agent *agent,
                   const struct request *request, const struct child *child);
    /* NULL, or what to do in place of storing the request.  tree is a process id, or 0. */
    int (*subscribe)(void *context, const struct options *options, const struct agent *agent,
                     pid_t tree, struct why *why);
    bool repeats_tables; /* -t gives a table a period */
};

/* Returns the exit status. */
int consumer_run(const struct options *options, const struct consumer *consumer);

#endif
