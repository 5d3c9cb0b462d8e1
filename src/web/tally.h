/* tally.h - adds up the events that a flame graph would put in the same frame. */
#ifndef KTRACE_WEB_TALLY_H
#define KTRACE_WEB_TALLY_H

#include "web/events.h"

#define TALLY_RECENT 256U

/* What a flame graph is of: the stacks of instants, counted; those of spans, by their time; or the
 * time of all spans, by task and probe. */
enum flame { FLAME_SAMPLES, FLAME_SPANS, FLAME_TASKS, FLAMES };

#define FLAMES_ALL ((1U << FLAMES) - 1)

/* The weight of some events that are all like one of them. */
struct share {
    uint64_t weight;
    uint32_t id;
    uint32_t hash : 30, flame : 2;
};

struct tally { /* set the first three, and leave the rest zero */
    const struct events *events;
    const struct kinds *kinds;
    unsigned flames; /* a bit for each that is wanted */

    struct share *shares;
    uint32_t *weighed; /* those that have been added to since the last tally_restart() */
    size_t count, nweighed;
    uint32_t *slots; /* by hash: the index of a share, plus one */
    size_t nslots;
    /* A chunk has each task and stack once, so their addresses nearly always tell the share. */
    struct tally_recent {
        const char *comm, *stack;
        uint32_t index;
        uint16_t kind;
    } recent[FLAMES][TALLY_RECENT];
};

/* Adds the event to each flame graph that it belongs in. */
int tally_event(struct tally *tally, uint32_t id);
/* Adds that much time for a span's task.  Less than none wraps around. */
int tally_task_time(struct tally *tally, uint32_t id, uint64_t nsec);
int tally_share(struct tally *tally, struct share share);
/* Sets every weight to 0.  A frame mostly keeps its event, which makes later sums quick. */
void tally_restart(struct tally *tally);
void tally_clear(struct tally *tally); /* it can be used again */

#endif
