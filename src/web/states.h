/* states.h - what one thread was doing, as its changes of state in order of time.  Totals are kept
 * at intervals, so the time in each state is found for any period by a search. */
#ifndef KTRACE_WEB_STATES_H
#define KTRACE_WEB_STATES_H

#include "client/explain/split.h"
#include "web/spill.h"

#define STATES_KNOWN SPLIT_UNKNOWN /* how many come before that one */

struct states {    /* starts as all zeros */
    uint64_t base; /* the time of the first change that there ever was */
    SPILL_ARRAY(uint64_t, changes);
    SPILL_ARRAY(
        struct state_times { uint64_t nsec[STATES_KNOWN]; }, totals);
    size_t count;
    bool has_waits;   /* so its switches are not needed */
    bool is_doubtful; /* a change has been missing, so the last may not have lasted */
};

struct state_change {
    uint64_t nsec;
    enum split_state state;
};

/* A change that is before the last is left out, unless the state since that one is unknown. */
int states_add(struct states *states, struct spill *spill, struct state_change change);
/* Says what the state since the last change really was. */
void states_amend(struct states *states, enum split_state state);
/* Forgets most of the changes that were over by that time. */
void states_forget(struct states *states, struct spill *spill, uint64_t nsec);
void states_free(struct states *states, struct spill *spill); /* accepts NULL */

struct state_change states_get(const struct states *states, size_t index);
/* With no changes, the state has been unknown since 0. */
struct state_change states_last(const struct states *states);
/* How many changes there are up to and at that time. */
size_t states_seek(const struct states *states, uint64_t nsec);
/* The time in each state between two times.  The last state is taken to go on. */
struct state_times states_between(const struct states *states, uint64_t from, uint64_t to);

#endif
