/* explain.h - says where the time of a command, a process or some spans went. */
#ifndef KTRACE_CLIENT_EXPLAIN_EXPLAIN_H
#define KTRACE_CLIENT_EXPLAIN_EXPLAIN_H

#include "base/output.h"
#include "client/explain/gather.h"
#include "client/explain/split.h"

#define EXPLAIN_CYCLE_MAX 16

struct explain_request {
    const struct schedule *schedule;
    const struct intervals *spans; /* or NULL */
    uint64_t slow_nsec;            /* spans that took less are typical; 0 to have that worked out */
    int32_t pid;                   /* it and its descendants are the subject; 0 for all */
    uint64_t from, to;             /* 0 for the schedule's own */
    bool by_thread;
};

struct explanation {
    enum explain_subject { EXPLAIN_COMMAND, EXPLAIN_THREADS, EXPLAIN_SPANS } subject;
    struct split split;
    size_t count;     /* of the threads or spans that were split */
    size_t others;    /* threads that were idle throughout, or spans that were typical */
    uint64_t typical; /* what as many of those spans took, in all */
    uint64_t idle;    /* of the threads' time, what they spent waiting for work */
    const struct thread *main;
    /* Each of these waits for a lock that the next holds, and the last for the first's. */
    const struct thread *deadlock[EXPLAIN_CYCLE_MAX];
    size_t ndeadlocked;
};

/* Borrows the schedule.  Clear *out whatever this returns. */
int explain(const struct explain_request *request, struct explanation *out, struct why *why);
void explanation_clear(struct explanation *explanation);
/* Whether it is a wait for something to do, as a server's is between requests. */
bool explain_is_idle(const struct schedule *schedule, const struct finding *finding);

/* A sentence or two, and a short tree. */
void explain_write_text(const struct explanation *explanation, struct output *out);
/* A line for each row; pmktrace(1) describes them. */
void explain_write_json(const struct explanation *explanation, struct output *out);

#endif
