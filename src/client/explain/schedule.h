/* schedule.h - what every thread was doing, and when: its waits, and samples of it running.
 * Times are wall times.  A text is a number here, and 0 is the empty one.  Like the buffers of
 * base/output.h, this exits if there is no memory. */
#ifndef KTRACE_CLIENT_EXPLAIN_SCHEDULE_H
#define KTRACE_CLIENT_EXPLAIN_SCHEDULE_H

#include "source/offcpu/omissions.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <uthash.h>

#define SCHEDULE_WAITS_MAX 20000000

typedef uint32_t text_id;

/* A thread runs from ran_since to start.  It is blocked until ready, throttled until released, and
 * runnable until end. */
struct wait {
    uint64_t ran_since, start, ready, released, end;
    text_id comm, call, object, waker, holder, quota, stack;
    int32_t waker_tid; /* 0 unless a thread woke it, or holds the lock that it still waits for */
    int32_t holder_tid;
    bool is_birth, is_death, is_lock, is_uninterruptible;
    bool is_open; /* it was still going on at end, and the rest was never seen */
};

struct sample {
    uint64_t nsec;
    text_id function;
};

struct birth {
    uint64_t nsec;
    int32_t tid;
};

struct thread {
    int32_t tid, pid, ppid; /* the last two are 0 if they are not known */
    text_id comm;
    struct wait *waits; /* in order */
    struct sample *samples;
    struct birth *births; /* of its children, in order */
    size_t nwaits, nsamples, nbirths;
    UT_hash_handle hh;
};

struct schedule { /* starts as all zeros */
    struct thread *threads;
    size_t nwaits, nsamples;
    uint64_t first, last; /* of all that it holds */
    uint64_t since;       /* of what is over by then, only each thread's last wait is kept */
    uint64_t last_gap;
    /* Up to this time, a thread that is in no wait after its last one is known to have run. */
    uint64_t sure_until;
    struct omissions omits; /* the caller sets it before any record is gathered */
    bool lacks_calls;       /* its waits were made from the scheduler's plain tracepoints */
    bool lacks_interrupts;  /* and those did not say which wakings were by one */

    struct text *texts, **by_id;
};

void schedule_clear(struct schedule *schedule);
/* As calloc() and grow(), but they do not fail. */
void *schedule_allocate(size_t size);
void *schedule_grow(void *items, size_t count, size_t size);

text_id schedule_intern(struct schedule *schedule, const char *text, size_t length);
const char *schedule_text(const struct schedule *schedule, text_id id);

struct thread *schedule_find(const struct schedule *schedule, int32_t tid); /* or NULL */
struct thread *schedule_thread(struct schedule *schedule, int32_t tid);     /* finds or adds it */
/* A wait that was open is replaced by any later word of the same one. */
void schedule_add_wait(struct schedule *schedule, struct thread *thread, const struct wait *wait);
void schedule_add_sample(struct schedule *schedule, struct thread *thread, struct sample sample);

/* The thread's last wait, if that is known to have outlasted the schedule, or else NULL. */
const struct wait *schedule_open_wait(const struct schedule *schedule, const struct thread *thread);
/* Whether it is known to have run from the end of its last wait, as far as the schedule goes. */
bool schedule_runs_on(const struct schedule *schedule, const struct thread *thread);
/* The wait that stands for its end, or NULL if it has not ended.  Accepts NULL. */
const struct wait *schedule_death(const struct thread *thread);

#endif
