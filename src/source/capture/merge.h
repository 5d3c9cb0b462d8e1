/* merge.h - puts the records of many per-CPU buffers in time order.  No I/O of
 * its own, so recorded pages drive it as well as the kernel.  Not thread-safe.
 *
 * A record is stamped a little before it can be read, so a pass stops at a watermark behind
 * the present.  A CPU that was writing all the time and has gone quiet may have been stalled in
 * mid-write, as virtual CPUs are: it holds the watermark until a fence shows that it was not.
 * The hold ends early once a ring is a third full, as one late record is better than many lost. */
#ifndef KTRACE_SOURCE_CAPTURE_MERGE_H
#define KTRACE_SOURCE_CAPTURE_MERGE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define MERGE_SLACK_NSEC 1000000

struct merge;

/* A tracefs buffer, which is read a page at a time. */
struct merge_source {
    void *context;
    /* Fills page with the next one of that CPU, or returns false if there is none yet. */
    bool (*read)(void *context, int cpu, void *page);
    /* How many records that CPU has lost since the start, or 0 if that is not known. */
    uint64_t (*overruns)(void *context, int cpu);
    size_t page_size;
};

struct merge_record {
    uint64_t nsec;
    const void *data;
    uint32_t size;
    int cpu;
    uint64_t missed; /* records lost just before this one */
    void *owner;
    bool is_dated_early; /* its ring sets this if it does not stamp the time of writing */
    bool owes_count;     /* its ring sets this while it is dry, and has a loss yet to count */
};

/* Any other buffer, which is read a record at a time. */
struct merge_ring {
    void *context;
    /* Lets go of the record that it gave last, and sets nsec, data and size to those of the next
     * one, and missed if there was a loss.  Returns false if there is none yet.
     * A loss that no record follows can be given as a record of size 0 with any data but NULL. */
    bool (*next)(void *context, struct merge_record *record);
    unsigned (*percent_full)(void *context); /* may be NULL */
};

typedef void merge_warn_fn(void *context, const struct merge_record *record);

struct merge *merge_new(void);        /* NULL if there is no memory */
void merge_free(struct merge *merge); /* accepts NULL */
/* Has warn called as soon as a buffer is found to have lost records, with the one that follows
 * them: before any other buffer's records from the time of the loss are taken. */
void merge_warn_of_loss(struct merge *merge, merge_warn_fn *warn, void *context);

/* Between passes only. */
int merge_add(struct merge *merge, const struct merge_source *source, int cpu, void *owner);
int merge_add_ring(struct merge *merge, const struct merge_ring *ring, int cpu, void *owner);
void merge_remove(struct merge *merge, const void *owner);

/* Starts a pass.  Both times are on the records' clock, and were read before this call. */
void merge_begin(struct merge *merge, uint64_t now, uint64_t fence);
/* Lends the next record until the next call; NULL at the watermark.  A pass may stop early. */
const struct merge_record *merge_next(struct merge *merge);
/* Lends the record that follows the last one taken in its own buffer, or NULL. */
const struct merge_record *merge_peek_cpu_buffer(struct merge *merge);
/* Takes that record out of turn. */
void merge_skip_peeked(struct merge *merge);

/* Every record up to this time has been taken. */
uint64_t merge_horizon(const struct merge *merge);
/* As that, but every loss up to this time has been taken too.  One is dated when it ends. */
uint64_t merge_accounted_to(const struct merge *merge);
/* Of the fullest ring that can tell. */
unsigned merge_percent_full(const struct merge *merge);
/* Whether a later fence would have let the last pass go further. */
bool merge_wants_fence(const struct merge *merge);
/* Records that came after later ones had been taken, and were given the time of those. */
uint64_t merge_late(const struct merge *merge);

/* The records lost just before a page that has just been read.  *lost is that CPU's sum so far. */
uint64_t merge_count_lost(const struct merge_source *source, int cpu, const void *bytes,
                          uint64_t *lost);

#endif
