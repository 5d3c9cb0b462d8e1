/* tracks.h - one way to share events among lanes.  A track's first row has its instants, and each
 * of the others has spans that do not overlap.  Every row is in order of start, so the events of
 * any pixel are found, and counted, by a search. */
#ifndef KTRACE_WEB_TRACKS_H
#define KTRACE_WEB_TRACKS_H

#include "web/events.h"

#define TRACK_ROWS_MAX 33 /* a span that fits in none goes with the instants */

#define TOTALS_BUCKETS 65
#define TOTALS_BUSY_BLOCK 32U
#define TOTALS_BUCKETS_BLOCK 1024U

struct row {
    uint32_t *ids;
    uint32_t count, capacity;
    uint64_t start, end;      /* of the last */
    bool has_strays;          /* spans among instants */
    uint64_t longest;         /* of those */
    uint32_t nbusy, nbuckets; /* how many of the next two are up to date; see totals.h */
    uint64_t *busy, (*buckets)[TOTALS_BUCKETS];
};

struct track {
    int64_t key;
    uint32_t newest; /* an event that it has, or had */
    uint32_t leader; /* the last of a main thread, or else its first */
    uint64_t weight; /* the nanoseconds of its spans, and one for each event */
    uint32_t nrows;
    int64_t outward; /* above 0 if spans tend to come after those that they enclose */
    struct row *rows;
    UT_hash_handle hh;
};

struct tracks { /* starts as all zeros */
    struct track *table, *last;
    size_t size; /* in bytes */
    bool is_sorted;
};

struct period {
    uint64_t from, to; /* the second is just past it */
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
/* Leaves out what events no longer has, and so any track that had nothing else. */
void tracks_prune(struct tracks *tracks, const struct events *events);
void tracks_clear(struct tracks *tracks);
struct track *tracks_find(const struct tracks *tracks, int64_t key);

/* The first index from low on whose event starts at or after nsec.  Quickest if that is near. */
uint32_t row_seek(const struct row *row, const struct events *events, uint32_t low, uint64_t nsec);
/* Finds what touches the period in each row: spans from the outside in, and then instants.
 * Returns the number of rows that have any. */
size_t track_stretches(const struct track *track, const struct events *events, struct period period,
                       struct stretch stretches[TRACK_ROWS_MAX]);

#endif
