/* feed.h - a subscription, and its place in the kernel's routers.  Every call needs the
 * tracer's lock. */
#ifndef KTRACE_SERVICE_FEED_H
#define KTRACE_SERVICE_FEED_H

#include "source/tracefs/pool.h"

struct feed {
    struct pipeline *pipeline;
    struct demand *demand; /* NULL until it has started, and while it sleeps */
    size_t backlog;        /* bytes; a feed that has one is never read, and never sleeps */
    uint64_t read_at;      /* monotonic */
    uint64_t retry_at, retry_delay;
    unsigned switches; /* after each, a table of statistics is a new one */
    /* If it has been given a flight recorder's snapshot in place of a demand: */
    uint64_t snapshot_until;                 /* on the trace clock */
    uint64_t complete_since, complete_until; /* wall times */
    uint64_t snapshot_idle; /* how long it may be left unread, or 0 once it has been */
    struct feed *prev, *next;
};

/* Moves the feed to a demand that the kernel is serving, or to none.  What it holds is kept.
 * On failure nothing changes. */
int feed_switch(struct feed *feed, struct demand *demand);
/* Stops the feed and empties it, leaving a gap that says so. */
void feed_sleep(struct feed *feed, uint64_t wall);
/* When it will have been left unread for too long, or UINT64_MAX. */
uint64_t feed_deadline(const struct feed *feed);
/* Whether one of its probes has left the kernel, and starting it again would lose nothing more.
 * A tree would lose the processes that have left their parents. */
bool feed_lacks_a_probe(const struct feed *feed);
/* Whether it is time to start it again.  Each yes makes the next come later. */
bool feed_may_retry(struct feed *feed);

#endif
