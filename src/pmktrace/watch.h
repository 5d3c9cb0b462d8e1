/* watch.h - what watching live, watching an archive and recording share. */
#ifndef KTRACE_WATCH_H
#define KTRACE_WATCH_H

#include "engine/subscription.h"
#include "pmktrace/follow.h"
#include "pmktrace/request.h"

#define WATCH_CUT_SHORT ", not the whole dump"

/* What becomes of a live subscription's events. */
struct watch_consumer {
    void *context;
    /* Called once subscribed.  If it fails, the command is not run.  May be NULL. */
    int (*prepare)(void *context, const struct options *options, struct why *why);
    /* Releases the child, which may be NULL.  Returns as follow(), having reported any error. */
    int (*consume)(void *context, const struct options *options, struct agent *agent,
                   const struct request *request, const struct child *child);
};

/* The consumer that prints events. */
int watch_print(void *context, const struct options *options, struct agent *agent,
                const struct request *request, const struct child *child);

/* These return the exit status. */
int watch_live(const struct options *options, const struct watch_consumer *consumer);
int watch_archive(const struct options *options);

void watch_report(const struct printer *printer, const struct subscription_counts *counts);

/* Says from when the snapshot that has just been taken is complete, or that there is none. */
int snapshot_announce(const char *name, struct why *why);

#endif
