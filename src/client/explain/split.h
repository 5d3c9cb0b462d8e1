/* split.h - splits a thread's time, with no remainder, into findings.
 *
 * The findings below a root are of what was being done.  Below each are its causes: the functions
 * that ran, the tasks that held the CPU, or whatever ended the wait.  A cause that is a thread has
 * below it what that thread was doing meanwhile, in the same form, up to SPLIT_DEPTH threads away.
 */
#ifndef KTRACE_CLIENT_EXPLAIN_SPLIT_H
#define KTRACE_CLIENT_EXPLAIN_SPLIT_H

#include "client/explain/schedule.h"

#define SPLIT_DEPTH 4

enum split_state { SPLIT_RUNNING, SPLIT_RUNNABLE, SPLIT_THROTTLED, SPLIT_BLOCKED, SPLIT_UNKNOWN };

struct finding {
    struct finding_key {
        struct finding *parent;
        int32_t own_tid; /* 0 unless threads are kept apart */
        enum split_state state;
        text_id name; /* a thread's, or a cause's */
        text_id call, object;
        uint32_t is_lock;
    } key;
    uint64_t nsec;    /* in a function, how many samples it had */
    uint64_t typical; /* for the caller: what to set it against */
    int32_t tid;      /* of the longest part */
    bool is_mixed;    /* other parts were of other threads */
    uint64_t longest;
    text_id stack; /* of the longest part */
    struct finding *child, *sibling, *recent;
    UT_hash_handle hh;
};

struct split { /* set the first two, and leave the rest zero */
    const struct schedule *schedule;
    bool by_thread; /* keeps the threads below the root apart, and not only their names */
    struct finding root, *findings;
};

void split_clear(struct split *split);

/* Adds a time at whose end the thread was running, unless runs_at_end is false.  With
 * follows_children, a wait for a child or a thread to end stands for what that one did meanwhile.
 */
void split_add(struct split *split, const struct thread *thread, uint64_t from, uint64_t to,
               bool runs_at_end, bool follows_children);
/* The finding below the root that is like one of another split, or NULL. */
struct finding *split_find(const struct split *split, const struct finding *like);
/* Puts the greatest first, at every level, going by what each has beyond the typical. */
void split_sort(struct split *split);

#endif
