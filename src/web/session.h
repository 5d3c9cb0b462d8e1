/* session.h - the traces that the server holds, and where the newest gets its events.
 * Everything runs in one thread: the source takes steps between requests. */
#ifndef KTRACE_WEB_SESSION_H
#define KTRACE_WEB_SESSION_H

#include "base/clock.h"
#include "client/options.h"
#include "web/graphs.h"
#include "web/tables.h"

#define SESSION_IDLE UINT64_MAX

struct session;

/* Those that write JSON write the elements of an array. */
struct source {
    bool is_live;
    /* Sets the session's state, origin, host and hooks.  close() follows even a failure. */
    int (*open)(struct session *session, struct why *why);
    void (*close)(struct session *session);
    /* Events come by this spec from now on.  A refusal changes nothing. */
    int (*start)(struct session *session, const char *spec, struct why *why);
    int (*check)(struct session *session, const char *spec, struct why *why);
    /* Does a few milliseconds' work, and returns the nanoseconds until there may be more. */
    uint64_t (*step)(struct session *session);
    int (*add_graph)(struct session *session, const char *metric, struct why *why);
    int (*write_metrics)(struct session *session, struct output *out, struct why *why);
    /* As [name, [fields]]. */
    int (*write_probes)(struct session *session, struct output *out, struct why *why);
    /* Adds the objects that a spec lists, or at least the first limit of them. */
    int (*list_objects)(struct session *session, const char *spec, struct timeline *objects,
                        uint32_t limit, struct why *why);
};

extern const struct source live_source, merged_source, stored_source;

/* All that came by one spec. */
struct trace {
    char *spec;
    char *served; /* what the source was given, which may ask for the open spans too */
    unsigned generation;
    struct timeline timeline;   /* has only a period and gaps, if the spec gives tables */
    struct page_tables *tables; /* NULL unless it does */
    struct trace *earlier;
};

struct session {
    const struct table_reader *table_reader;
    const struct options *options;
    const struct source *source;
    void *state; /* the source's */
    char host[MAXHOSTNAMELEN];
    uint64_t origin;    /* the page counts time from here, as its numbers have only 53 bits */
    int64_t own_origin; /* when the clock of an imported file read 0; or 0 */
    size_t memory;      /* that the timelines may take */
    uint64_t loaded;    /* the time up to which an archive has been read; 0 when all has */
    bool is_digesting;  /* it has been read, and its digests are being made */
    struct why trouble; /* what is wrong now, or empty */

    struct kinds kinds;
    struct trace *trace; /* the newest */
    struct graphs graphs;
};

/* Borrows the options.  On success the caller owns *out. */
int session_new(const struct options *options, const struct table_reader *table_reader,
                struct session **out, struct why *why);
void session_free(struct session *session); /* accepts NULL */
/* Starts a new trace, unless it has that spec already.  Live, the old one is kept.  A refusal
 * changes nothing. */
int session_start(struct session *session, const char *spec, struct why *why);
int session_check(struct session *session, const char *spec, struct why *why);

/* For a source: adds records to the newest trace, and returns how many there were or an error. */
int session_take(struct session *session, const pmValueSet *records);
/* Its records have ended, or will come from another agent. */
void session_interrupt(struct session *session);
/* Lets the oldest events go, if need be, to stay within its memory. */
void session_limit(struct session *session);

static inline uint64_t session_clock(void)
{
    return clock_now(CLOCK_MONOTONIC);
}

#endif
