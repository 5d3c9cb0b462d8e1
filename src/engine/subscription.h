/* subscription.h - one reader's stream: a plan, and a ring of the events that matched it.
 * A plan with a summary adds them to a table instead, and copies of that go through the ring.
 * Always, matched = delivered + missed + held, where a span counts as one.  Not thread-safe. */
#ifndef KTRACE_SUBSCRIPTION_H
#define KTRACE_SUBSCRIPTION_H

#include "engine/plan.h"
#include "engine/ring.h"
#include "engine/summary.h"

struct subscription;

struct subscription_counts {
    uint64_t delivered;
    uint64_t missed; /* the sum of the gaps delivered */
    uint64_t held;   /* neither of those yet */
    uint64_t open;   /* spans that have yet to end */
    struct span_faults spans;
};

/* The processes that carry the events; 0 where there is none, or it is not known. */
struct subscription_carriers {
    int32_t agent, pmcd, reader;
};

/* Starts with no plan.  Returns NULL if there is no memory. */
struct subscription *subscription_new(struct ring_account *account,
                                      const struct subscription_carriers *carriers);
void subscription_free(struct subscription *subscription); /* accepts NULL */

/* Takes a hold on plan, which may be NULL.  What matched the old plan is still delivered.
 * On failure nothing changes. */
int subscription_set_plan(struct subscription *subscription, struct plan *plan);
/* As ring_charge(). */
void subscription_charge(struct subscription *subscription, struct ring_share *share);
/* Keeps only the newest events that fit in bytes, until the plan is next set. */
void subscription_keep_recent(struct subscription *subscription, size_t bytes);
/* Adds what another subscription with the same plan holds, leaving that one as it is. */
void subscription_copy(struct subscription *subscription, const struct subscription *from);
/* Turns all that is held into a gap. */
void subscription_drop_all(struct subscription *subscription, enum ring_loss cause);

/* rules are the current plan's for the event's probe. */
void subscription_offer(struct subscription *subscription, const struct rule *rules,
                        const struct pmev_event *event);
void subscription_lose(struct subscription *subscription, enum ring_loss cause, uint64_t nsec,
                       uint64_t count);
/* The source is missing events from now until nsec, and will say how many then. */
void subscription_blind(struct subscription *subscription, uint64_t nsec);
/* Every event up to nsec has been offered: open spans time out, or are shown in a chart.
 * Call it before taking. */
void subscription_advance(struct subscription *subscription, uint64_t nsec);
/* The thread is in the current plan's tree; needed if its pairing follows_tree. */
void subscription_adopt(struct subscription *subscription, int tid);

/* These three are for a plan of objects, whose source can wait, and comes to an end.  Its table,
 * if it has one, is sent only then. */
bool subscription_has_room(const struct subscription *subscription, size_t size);
/* Takes that many copies of an object that matches.  Returns how many were dealt with: one, or all.
 */
uint64_t subscription_offer_copies(struct subscription *subscription,
                                   const struct pmev_event *event, uint64_t copies);
/* Sends the table, and then a record.  Its rule is borrowed for the life of the subscription. */
void subscription_end(struct subscription *subscription, const struct rule *rule,
                      const struct pmev_event *event);

/* Takes the oldest batch as a PM_TYPE_EVENT array, which may be empty, for the caller to free.
 * Returns NULL, having taken nothing, if there is no memory. */
pmValueBlock *subscription_take(struct subscription *subscription);
/* The same for a chart, with an array for each of its lanes. */
int subscription_take_lanes(struct subscription *subscription, pmValueBlock **arrays, size_t lanes,
                            size_t gap_lane);
struct subscription_counts subscription_counts(const struct subscription *subscription);

/* Lends the table until the plan is next set, or all is dropped.  NULL if there is none. */
const struct summary *subscription_summary(const struct subscription *subscription);
/* A take sends the table whenever it has changed and the last copy has gone.  After this call it
 * does so only a few times a second, by the wall time last given here. */
void subscription_pace(struct subscription *subscription, uint64_t wall);
/* The time of the last copy, if the table has changed since, or else UINT64_MAX. */
uint64_t subscription_horizon(const struct subscription *subscription);

#endif
