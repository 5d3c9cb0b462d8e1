/* flight_gaps.h - the losses of a flight recorder that its buffers do not show.  Each has a date,
 * so that every snapshot of that time shows it, whoever takes it. */
#ifndef KTRACE_SOURCE_FLIGHT_GAPS_H
#define KTRACE_SOURCE_FLIGHT_GAPS_H

#include <pthread.h>
#include <stddef.h>
#include <stdint.h>

enum { FLIGHT_GAPS_MAX = 1024 }; /* past this the oldest is added to the next */

struct flight_gap {
    uint64_t noticed; /* on the boot clock */
    uint64_t count;
};

struct flight_gaps { /* all zero to start with; thread-safe */
    pthread_mutex_t lock;
    struct flight_gap each[FLIGHT_GAPS_MAX];
    size_t count;
    uint64_t total;
};

/* One snapshot's copy. */
struct snapshot_gaps {
    struct flight_gap each[FLIGHT_GAPS_MAX];
    size_t count, next;
};

void flight_gaps_note(struct flight_gaps *gaps, uint64_t count);
/* The same for a count that only grows: notes what it has gained on gaps->total. */
void flight_gaps_note_total(struct flight_gaps *gaps, uint64_t total);
/* Copies those of a snapshot.  A loss is noticed after it has happened, so any that has been
 * noticed since until is given that date.  A recorder must take its snapshots one at a time. */
void flight_gaps_copy(struct flight_gaps *gaps, uint64_t after, uint64_t until,
                      struct snapshot_gaps *copy);

/* Lends the next gap if it is no later than until, and else gives NULL. */
static inline const struct flight_gap *snapshot_gaps_next(struct snapshot_gaps *gaps,
                                                          uint64_t until)
{
    if (gaps->next == gaps->count || gaps->each[gaps->next].noticed > until)
        return NULL;
    return &gaps->each[gaps->next++];
}

#endif
