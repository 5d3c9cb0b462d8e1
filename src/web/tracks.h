/* tracks.h - one way to share events among lanes.  A track's first row has its instants, and each
 * of the others has spans that do not overlap.  Every row is in order of start, so the events of
 * any pixel are found, and counted, by a search. */
#ifndef KTRACE_WEB_TRACKS_H
#define KTRACE_WEB_TRACKS_H

#include "web/events.h"
#include "web/states.h"

#define TRACK_ROWS_MAX 33 /* a span that fits in none goes with the instants */

#define TOTALS_BUCKETS 65
#define TOTALS_BUSY_BLOCK 32U
#define TOTALS_BUCKETS_BLOCK 1024U

enum grouping { BY_CPU, BY_PROCESS, BY_THREAD, BY_NAME, GROUPINGS };

struct period {
    uint64_t from, to; /* the second is just past it */
};

struct row {
    struct spill *spill;
    SPILL_ARRAY(uint32_t, ids);
    uint32_t count;
    uint64_t start, end;      /* of the last */
    bool has_strays;          /* spans among instants */
    uint64_t longest;         /* of those */
    uint32_t nbusy, nbuckets; /* how many of the next two are up to date; see totals.h */
    SPILL_ARRAY(uint64_t, busy);
    SPILL_ARRAY(
        struct bucket_totals { uint64_t counts[TOTALS_BUCKETS]; }, buckets);
    size_t digests; /* its first, plus one, once it has them all; see digests.h */
};

struct track {
    int64_t key;
    uint32_t newest;              /* an event that it has or that tells of it, or did */
    uint32_t leader;              /* the last of a main thread, or else its first */
    bool has_leader, has_threads; /* the latter besides the main one */
    char *name;                   /* of its task, if it was mentioned */
    struct states *states;        /* of a thread; may be NULL */
    struct period open;           /* that of its oldest open span, or all zeros */
    uint64_t weight;              /* the nanoseconds of its spans, and one for each event */
    /* Of a CPU: when its last span of spans:cpu began, and its last switch, and to whom.
     * Some kernels leave a switch out, and these show that a run has ended all the same. */
    uint64_t last_run, last_switch;
    int32_t running;
    uint32_t nrows;
    int64_t outward; /* above 0 if spans tend to come after those that they enclose */
    struct row *rows;
    UT_hash_handle hh;
};

struct tracks { /* set spill, and leave the rest zero */
    struct spill *spill;
    struct track *table, *last;
    size_t size; /* in bytes, less what the spill counts */
    bool is_sorted;
};

/* Some of a row: the indexes from first up to past. */
struct stretch {
    struct row *row;
    uint32_t first, past;
    bool has_spans;
};

/* end is NULL for an instant.  Afterwards tracks->last is its track. */
int tracks_add(struct tracks *tracks, const struct events *events, int64_t key, uint32_t id,
               const uint64_t *end);
/* Finds or adds a track that need have no events, and makes it tracks->last.  This and the next
 * return NULL if there is no memory. */
struct track *tracks_mention(struct tracks *tracks, int64_t key, const char *name, size_t size);
struct states *tracks_states(struct tracks *tracks, struct track *track);
void tracks_weigh(struct tracks *tracks, struct track *track, uint64_t nsec);
void tracks_set_open(struct tracks *tracks, struct track *track, struct period open);
/* Leaves out what events no longer has, the states before that time, and any track that had
 * nothing else. */
void tracks_prune(struct tracks *tracks, const struct events *events, uint64_t nsec);
void tracks_clear(struct tracks *tracks);
struct track *tracks_find(const struct tracks *tracks, int64_t key);

/* How busy it is, only by powers of two, so that lanes seldom change places as they grow. */
static inline int track_rank(const struct track *track)
{
    return __builtin_clzll((track->weight + track->open.to - track->open.from) | 1);
}

/* The first index from low on whose event starts at or after nsec.  Quickest if that is near. */
uint32_t row_seek(const struct row *row, const struct events *events, uint32_t low, uint64_t nsec);
/* Finds what touches the period in each row: spans from the outside in, and then instants.
 * Returns the number of rows that have any. */
size_t track_stretches(const struct track *track, const struct events *events, struct period period,
                       struct stretch stretches[TRACK_ROWS_MAX]);

#endif
