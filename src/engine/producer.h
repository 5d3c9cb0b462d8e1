/* producer.h - one thread's work for many pipelines: locking them, and charging each for its time.
 *
 * It keeps the lock of the last pipeline that wanted an event, as the next event is most likely for
 * that one too.  A pipeline that has been shed costs nothing: its events are only counted, as a
 * gap.  Not thread-safe. */
#ifndef KTRACE_ENGINE_PRODUCER_H
#define KTRACE_ENGINE_PRODUCER_H

#include "base/threads.h"
#include "engine/spans/task_source.h"

#define PRODUCER_SIMPLE_TERMS 64

struct producer_client {
    struct pipeline *pipeline;
    struct fair_lock *lock;
    bool listed, shed;
    bool is_simple;          /* its spec has so few terms that, if it seems slow, the machine is */
    uint64_t spent, keeping; /* nanoseconds since timing began: in all, and in keeping events */
    uint64_t skipped, skipped_since;
    struct producer_client *next;
};

struct producer { /* all zero to start with */
    struct producer_client *held;
    bool timing;
    uint64_t off_cpu; /* the monotonic clock less the thread's, when both were last read */
    unsigned unsure;  /* FILTER_USES_* for what is not known of the current event's task */
    /* The current event stands for this many others too, and its values are the sums of all.  That
     * is only for a plan whose tables count and add up, and whose keys and filters cannot tell. */
    unsigned more;
    struct task_source tasks;
    struct producer_client *clients; /* those that have been timed or shed */
};

/* Call this before waiting for anything, and before locking a pipeline by hand. */
static inline void producer_release(struct producer *producer)
{
    if (producer->held)
        fair_unlock(producer->held->lock);
    producer->held = NULL;
}

/* Locks the pipeline, unless producer is NULL. */
static inline void producer_claim(struct producer *producer, struct producer_client *client)
{
    if (!producer || producer->held == client)
        return;
    producer_release(producer);
    fair_lock(client->lock);
    producer->held = client;
}

static inline void producer_skip(struct producer_client *client, uint64_t nsec, uint64_t count)
{
    if (client->skipped == 0)
        client->skipped_since = nsec;
    client->skipped += count;
}

void producer_start_timing(struct producer *producer);
/* Charges the time since a monotonic start, and returns the time now. */
uint64_t producer_charge(struct producer *producer, struct producer_client *client, uint64_t start,
                         bool keeping);
/* Whether the pipelines took at least that long together, since the timing started.  Keeping one
 * pipeline's events does not count towards that, since nobody could ask for less.  Nor does its
 * filter, if that is simple. */
bool producer_is_busy(const struct producer *producer, uint64_t least_nsec);
void producer_shed(struct producer *producer); /* those that took the most */
/* Marks the gaps of the events that have been skipped so far. */
void producer_mark_gaps(struct producer *producer);
/* These mark the gaps too, and then serve one pipeline in full again, or all of them. */
void producer_forget(struct producer *producer, struct producer_client *client);
void producer_forget_all(struct producer *producer);

#endif
