/* pipeline.h - runs a plan for one reader, into a ring of the events that matched it.
 * A plan with a summary adds them to a table instead, and copies of that go through the ring.
 * Always, matched = delivered + missed + held, where a span counts as one.
 * Where threads share a pipeline, each call on it needs its lock. */
#ifndef KTRACE_ENGINE_PIPELINE_H
#define KTRACE_ENGINE_PIPELINE_H

#include "base/process_tree.h"
#include "engine/plan/plan.h"
#include "engine/relay.h"
#include "engine/ring.h"
#include "engine/stats/summary.h"

struct pipeline;
struct producer;

struct pipeline_counts {
    uint64_t delivered;
    uint64_t missed; /* the sum of the gaps delivered */
    uint64_t held;   /* neither of those yet */
    uint64_t open;   /* spans that have yet to end */
    struct span_faults spans;
};

/* The processes that carry the events; 0 where there is none, or it is not known. */
struct pipeline_carriers {
    int32_t agent, pmcd, reader;
};

/* Starts with no plan.  Returns NULL if there is no memory. */
struct pipeline *pipeline_new(struct ring_account *account,
                              const struct pipeline_carriers *carriers);
void pipeline_free(struct pipeline *pipeline); /* accepts NULL */

void pipeline_lock(struct pipeline *pipeline);
void pipeline_unlock(struct pipeline *pipeline);

/* Takes a hold on plan, which may be NULL.  What matched the old plan is still delivered.
 * On failure nothing changes. */
int pipeline_set_plan(struct pipeline *pipeline, struct plan *plan);
/* Whether printing the plan's events would make more of them. */
bool pipeline_would_echo(const struct plan *plan);
/* Leaves out the calls with which these carry the events.  It needs the producer's lock. */
void pipeline_set_relays(struct pipeline *pipeline, const struct relay *relays, size_t count);
/* As ring_charge(). */
void pipeline_charge(struct pipeline *pipeline, struct ring_share *share);
/* Keeps only the newest events that fit in bytes, until the plan is next set. */
void pipeline_keep_recent(struct pipeline *pipeline, size_t bytes);
/* Gives a pipeline that has had only one plan what another with that plan holds. */
void pipeline_copy(struct pipeline *pipeline, const struct pipeline *from);
/* The same, again and again: *seen starts as 0, and counts the other's events.  Those before a time
 * are left out.  Returns the time of the first that it gave, or 0. */
uint64_t pipeline_copy_unseen(struct pipeline *pipeline, const struct pipeline *from,
                              uint64_t *seen, uint64_t since);
/* Turns all that is held into a gap. */
void pipeline_drop_all(struct pipeline *pipeline, enum ring_loss cause);

/* rules are the current plan's for the event's probe. */
void pipeline_offer(struct pipeline *pipeline, const struct rule *rules,
                    const struct pmev_event *event);
/* The same without the lock, which the producer takes only if the event is wanted. */
void pipeline_offer_from(struct producer *producer, struct pipeline *pipeline,
                         const struct rule *rules, const struct pmev_event *event);
/* For a source that pairs events itself: rule is the join's, and the rest is as for a span that
 * the pipeline has made. */
void pipeline_offer_span(struct pipeline *pipeline, const struct rule *rule,
                         const struct pmev_event *span);
/* For a source that counts rows by itself: it has given all those up to nsec, so no later period
 * can be over.  This lasts until the plan is next set. */
void pipeline_hold_back(struct pipeline *pipeline, uint64_t nsec);
/* One of the plan's limits admits nothing before this time.  For the producer, without the lock. */
uint64_t pipeline_limited_until(const struct pipeline *pipeline, const struct plan_limit *limit);
void pipeline_add_span_faults(struct pipeline *pipeline, const struct span_faults *faults);
struct pipeline_carriers pipeline_carriers(const struct pipeline *pipeline); /* needs no lock */
/* As that many offers, for a plan that only filters events and counts them in tables. */
void pipeline_offer_counted(struct pipeline *pipeline, const struct rule *rules,
                            const struct pmev_event *event, uint64_t copies);
/* Lends the producer's own record of it, which needs no lock. */
struct producer_client *pipeline_client(struct pipeline *pipeline);
/* Adds a row that a source has counted to the table, as summary_sink_merge() does. */
void pipeline_merge(struct pipeline *pipeline, const struct summary_reader *reader,
                    const struct pmev_event *sample, const struct summary_counted *counted,
                    uint64_t nsec);
void pipeline_lose(struct pipeline *pipeline, enum ring_loss cause, uint64_t nsec, uint64_t count);
/* The source is missing events from now until nsec, and will say how many then. */
void pipeline_blind(struct pipeline *pipeline, uint64_t nsec);
/* Every event up to nsec has been offered: open spans time out, or are shown in a chart.
 * Call it before taking. */
void pipeline_advance(struct pipeline *pipeline, uint64_t nsec);
/* There will be no more events: sends the tables as they stand, whatever their period. */
void pipeline_finish(struct pipeline *pipeline);
/* Lends the tree of the current plan, which may be seeded without the lock.  The pairer follows it
 * if its pairing follows_tree.  Returns NULL if there is no memory. */
struct process_tree *pipeline_tree(struct pipeline *pipeline);

/* These three are for a plan of objects, whose source can wait, and comes to an end.  Its table,
 * if it has one, is sent only then. */
bool pipeline_has_room(const struct pipeline *pipeline, size_t size);
/* Takes that many copies of an object that matches.  Returns how many were dealt with: one, or all.
 */
uint64_t pipeline_offer_copies(struct pipeline *pipeline, const struct pmev_event *event,
                               uint64_t copies);
/* Sends the table, and then a record.  Its rule is borrowed for the life of the pipeline. */
void pipeline_end(struct pipeline *pipeline, const struct rule *rule,
                  const struct pmev_event *event);

/* Bounds the batches to come by that many bytes, if the plan's own bound is higher.  Any but 0
 * lets a batch have one record, however large. */
void pipeline_bound_batch(struct pipeline *pipeline, size_t bytes);
/* For a reader that logs: each stack goes once until the volume changes, or with 0 always whole. */
void pipeline_note_volume(struct pipeline *pipeline, uint64_t volume);
/* Takes the oldest batch as a PM_TYPE_EVENT array, which may be empty, for the caller to free.
 * Returns NULL, having taken nothing, if there is no memory. */
pmValueBlock *pipeline_take(struct pipeline *pipeline);
/* The same for a chart, with an array for each of its lanes. */
int pipeline_take_lanes(struct pipeline *pipeline, pmValueBlock **arrays, size_t lanes,
                        size_t gap_lane);
struct pipeline_counts pipeline_counts(const struct pipeline *pipeline);

const struct plan *pipeline_plan(const struct pipeline *pipeline); /* lent; may be NULL */
/* Lends the table until the plan is next set, or all is dropped.  NULL if there is none. */
const struct summary *pipeline_summary(const struct pipeline *pipeline);
/* The same for any of its tables, from 0. */
const struct summary *pipeline_table(const struct pipeline *pipeline, size_t index);
/* Changes whenever the table is a new one. */
unsigned pipeline_generation(const struct pipeline *pipeline);
/* A take sends the table whenever it has changed and the last copy has gone.  After this call it
 * does so only a few times a second, by the wall time last given here. */
void pipeline_pace(struct pipeline *pipeline, uint64_t wall);
/* The time of the last copy, if the table has changed since, or else UINT64_MAX.  If its
 * events await names, it is no later than the last advance. */
uint64_t pipeline_horizon(const struct pipeline *pipeline);
/* Whether its plan has user stacks, which make events reach it late. */
bool pipeline_awaits_names(const struct pipeline *pipeline);

#endif
