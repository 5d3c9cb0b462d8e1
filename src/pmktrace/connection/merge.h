/* merge.h - joins several hosts' events into one series of ordinary arrays, in order of time.
 * Each record gains NAMES_HOST as its last parameter, and each name has one PMID.  A gap has no
 * parameters, so a record of NAMES_HOST_PROBE comes first to say whose it is.  Such records also
 * stand where a host that has kept the others waiting falls behind, and where it is back; only
 * between those two can its events be out of order.  No I/O. */
#ifndef KTRACE_MERGE_H
#define KTRACE_MERGE_H

#include <pcp/event_archive.h>

#define MERGE_PATIENCE UINT64_C(1000000000) /* the nanoseconds that an event waits for a host */

struct merge;

/* One fetch from a host.  A gap of 0 says that it has been lost, and is not to be waited for. */
struct merge_fetch {
    pmValueBlock *events;
    uint64_t horizon; /* nothing earlier is to come after these; 0 if that is not known */
    uint64_t limit;   /* later events are not wanted */
};

/* Borrows the names.  Returns NULL if there is no memory. */
struct merge *merge_new(char *const *names, size_t count);
void merge_free(struct merge *merge); /* accepts NULL */

/* Says what one of a host's PMIDs stands for from now on.  Copies the metric. */
int merge_describe(struct merge *merge, size_t host, const struct pmev_metric *metric);
/* Lends a parameter of the merged records, or NULL. */
const struct pmev_metric *merge_metric(const struct merge *merge, pmID pmid);

/* Whether a host's last fetch has been used up.  The next two calls need that. */
bool merge_wants(const struct merge *merge, size_t host);
/* Borrows the events until it wants more. */
int merge_give(struct merge *merge, size_t host, const struct merge_fetch *fetch);
void merge_end(struct merge *merge, size_t host);

/* Lends what can be told by now, on a monotonic clock, until the next call.  Returns the number of
 * events and gaps, which may be 0. */
int merge_take(struct merge *merge, uint64_t now, const pmValueSet **batch);
/* The time up to which all has been taken from the hosts that are waited for, or 0. */
uint64_t merge_horizon(const struct merge *merge);
/* How many records of NAMES_HOST_PROBE have been taken. */
uint64_t merge_notes(const struct merge *merge);

#endif
