/* parts.h - the inside of a capture, for capture.c and needs.c. */
#ifndef KTRACE_SOURCE_CAPTURE_PARTS_H
#define KTRACE_SOURCE_CAPTURE_PARTS_H

#include "source/capture/capture.h"
#include "source/capture/overload.h"
#include "source/capture/stack_records.h"
#include "source/dynamic/unread_values.h"

/* What the thread tells others, at the end of each pass. */
struct progress {
    pthread_mutex_t lock;
    pthread_cond_t made;
    uint64_t drained_at, routed_to; /* boot times: when the last whole pass began, and its end */
    uint64_t horizon, stack_horizon;
    bool busy, behind;
    struct capture_counts counts;
};

struct capture {
    struct fair_lock lock;
    struct progress progress;
    pthread_mutex_t needs_lock; /* comes before the capture's own */
    struct capture_needs *needs;
    struct producer producer;
    struct overload_sample overload;
    uint64_t judged_at;
    pthread_t thread;
    bool started, stopping;
    struct waiter *waiter;
    struct tap *taps;
    struct merge *merge;
    struct fence *fence;
    struct wallclock clock;
    struct tasks *tasks;
    struct uids *uids;
    struct stacks *stacks;
    struct stack_queue *stack_queue;
    atomic_bool is_awaited; /* a reader has asked for events since the last pass began */
    struct stack_records stack_records;
    unsigned stack_kinds; /* that it can name */
    struct task_history *history;
    struct process_notes *process_notes;
    struct process_fields process_fields;
    uint64_t routed_to;
    bool detailed, tasks_stale, seeding;
    uint64_t seed_at;
    uint64_t events, overruns;
    char marked[UNREAD_VALUES_ROOM];
};

/* Needs the lock, and lets whoever is waiting for it have a turn. */
void capture_yield(struct capture *capture);

#endif
