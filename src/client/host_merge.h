/* host_merge.h - joins several hosts' events into one series of ordinary arrays, in order of time.
 * Each record gains NAMES_HOST as its last parameter, and each name has one PMID.  A gap has no
 * parameters, so a record of RECORD_HOST_NOTE comes first to say whose it is.  Such records also
 * stand where a host that has kept the others waiting falls behind, and where it is back; only
 * between those two can its events be out of order.  One more follows a host's last period.
 * No I/O. */
#ifndef KTRACE_CLIENT_HOST_MERGE_H
#define KTRACE_CLIENT_HOST_MERGE_H

#include <pcp/event_archive.h>

/* The nanoseconds that an event waits for a host. */
#define HOST_MERGE_PATIENCE UINT64_C(1000000000)

struct host_merge;

/* One fetch from a host.  A gap of 0 says that it has been lost, and is not to be waited for. */
struct host_merge_fetch {
    pmValueBlock *events;
    uint64_t horizon; /* nothing earlier is to come after these; 0 if that is not known */
    uint64_t limit;   /* later events are not wanted */
};

/* Borrows the names.  Returns NULL if there is no memory. */
struct host_merge *host_merge_new(char *const *names, size_t count);
void host_merge_free(struct host_merge *merge); /* accepts NULL */

/* Says what one of a host's PMIDs stands for from now on.  Copies the metric. */
int host_merge_describe(struct host_merge *merge, size_t host, const struct pmev_metric *metric);
/* Lends a parameter of the merged records, or NULL. */
const struct pmev_metric *host_merge_metric(const struct host_merge *merge, pmID pmid);

/* Whether a host's last fetch has been used up.  The next two calls need that. */
bool host_merge_wants(const struct host_merge *merge, size_t host);
/* Borrows the events until it wants more. */
int host_merge_give(struct host_merge *merge, size_t host, const struct host_merge_fetch *fetch);
void host_merge_end(struct host_merge *merge, size_t host);

/* Lends what can be told by now, on a monotonic clock, until the next call.  Returns the number of
 * events and gaps, which may be 0. */
int host_merge_take(struct host_merge *merge, uint64_t now, const pmValueSet **batch);
/* The time up to which all has been taken from the hosts that are waited for, or 0. */
uint64_t host_merge_horizon(const struct host_merge *merge);

#endif
