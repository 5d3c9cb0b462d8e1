/* timeline.h - all that the page can show of one trace: its events, in lanes of each grouping, and
 * its gaps.  Every event that it was given is held, or counted as forgotten. */
#ifndef KTRACE_WEB_TIMELINE_H
#define KTRACE_WEB_TIMELINE_H

#include "web/digests.h"
#include "web/open_spans.h"

/* From the last event before a loss to the first after it. */
struct gap {
    struct period period;
    uint64_t missed; /* 0 where nothing was being recorded */
    unsigned host;   /* 0 unless it is that of one among several */
    bool is_unread;  /* an archive has events there, for which there was no room */
    bool is_open;    /* that host was lost, and has not been heard from since */
};

struct timeline {
    struct kinds *kinds;
    struct events events;
    struct spill spill; /* has the large arrays of the next two */
    struct tracks tracks[GROUPINGS];
    struct digests digests;
    struct open_spans opens;
    bool is_filtered;   /* set it if a predicate may leave out some of the scheduler's switches */
    bool has_wait_ends; /* set it if they are to come; a long wait then lasts until its end does */
    bool has_switches, has_wakings;
    struct gap *gaps;
    size_t ngaps;
    bool gap_is_open, gap_is_new; /* no event has followed the last; nor has timeline_reach() */
    size_t open_gaps;             /* of hosts */
    unsigned gap_host;            /* whose the next gap is, if a note has just said so */
    struct period period;         /* what it holds; the source may widen this */
    uint64_t latest;              /* the end of the last event or gap */
    uint64_t horizon;             /* the last that the source has said that it reached */
    uint64_t began;               /* where its period did, once some events are forgotten */
    uint64_t missed, forgotten;
    struct shaped record; /* scratch */
};

/* Zero it beforehand, and do not move it afterwards. */
void timeline_init(struct timeline *timeline, struct kinds *kinds);
/* Takes an array of records.  Returns how many there were. */
int timeline_add(struct timeline *timeline, const pmValueSet *values);
/* Adds a time when nothing was recorded, or makes the last such longer if it starts with this. */
int timeline_add_outage(struct timeline *timeline, struct period period);
/* Says that the source has reached nsec.  If it told of a loss on the way, and has had no event
 * since, the gap may be that long. */
void timeline_reach(struct timeline *timeline, uint64_t nsec);
size_t timeline_size(const struct timeline *timeline); /* of what it has in memory */
/* Forgets the oldest events, if need be, to stay within that many bytes. */
void timeline_limit(struct timeline *timeline, size_t size);
void timeline_clear(struct timeline *timeline); /* it can be used again */

/* A track's key is the number of its host, above 32 bits for its CPU, task or probe. */
static inline int64_t timeline_key(unsigned host, int32_t number)
{
    return (int64_t)((uint64_t)host << 32 | (uint32_t)number);
}

static inline const char *timeline_host(const struct timeline *timeline, const struct track *track)
{
    return hosts_name(&timeline->kinds->hosts, (unsigned)(track->key >> 32));
}

/* Gives a record's track in each grouping, and returns the number of its host. */
unsigned timeline_keys(struct timeline *timeline, const struct kind *kind,
                       const struct shaped *record, int64_t keys[GROUPINGS]);

/* Whether some of the events that it forgot may have been in the period. */
static inline bool timeline_lacks_forgotten(const struct timeline *timeline, struct period period)
{
    return timeline->forgotten && period.from < timeline->period.from &&
           period.to > timeline->began;
}

/* The time up to which it has been told of everything. */
static inline uint64_t timeline_reached(const struct timeline *timeline)
{
    return timeline->latest > timeline->horizon ? timeline->latest : timeline->horizon;
}

/* The first gap that ends after that time, or NULL. */
const struct gap *timeline_next_gap(const struct timeline *timeline, uint64_t nsec);
/* At most how many events of the period it lacks, of those that were counted. */
uint64_t timeline_missed(const struct timeline *timeline, struct period period);
/* The nanoseconds for which nothing was recorded. */
uint64_t timeline_unrecorded(const struct timeline *timeline);

/* Lends the tracks, linked by hh.next, in the order in which they are shown.  The busiest tasks
 * come first. */
const struct track *timeline_tracks(struct timeline *timeline, enum grouping grouping);

static inline const struct kind *timeline_kind(const struct timeline *timeline, uint32_t id)
{
    return timeline->kinds->list[events_get(&timeline->events, id)->kind];
}

#endif
