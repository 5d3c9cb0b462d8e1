/* summary_sink.h - a pipeline's tables and lists, and when to send copies of them through its ring.
 * A copy is of one instant, however many batches it takes.  With a period, each period's tables
 * are sent once, when it is over. */
#ifndef KTRACE_ENGINE_STATS_SUMMARY_SINK_H
#define KTRACE_ENGINE_STATS_SUMMARY_SINK_H

#include "engine/plan/plan.h"
#include "engine/stats/ranking.h"
#include "engine/stats/summary.h"

struct summary_sink {      /* set the first, and leave the rest zero */
    struct ring *ring;     /* while there is a table, what this is told of losses goes there */
    struct pairer *pairer; /* the owner sets this, if the plan gives open spans */
    uint64_t now;          /* the owner may set this to the wall time, to have copies spaced out */

    struct summary *table; /* the first; NULL if there is none, or events are sent beside it */
    struct summary *tables[SPEC_TABLES_MAX];
    struct ranking lists[SPEC_TABLES_MAX];
    struct plan *plan; /* held while there is a table */
    uint64_t changes;
    uint64_t newest;       /* the time of the last event */
    uint64_t reached;      /* every event up to this time has been added */
    uint64_t held_back_to; /* the owner may set this, to keep it from reaching further */
    uint64_t due;          /* just before the next period or step of the window; 0 for none */
    uint64_t start;        /* of the period; 0 before the first */
    struct {
        bool ever;
        uint64_t first_at, at, reached, changes, lost, pause;
    } sent;
};

/* Starts empty tables, or none if the plan has no summary.  On failure nothing changes. */
int summary_sink_open(struct summary_sink *sink, struct plan *plan);
void summary_sink_close(struct summary_sink *sink);
/* Closes it, and leaves a gap for all that it had counted. */
void summary_sink_drop(struct summary_sink *sink, enum ring_loss cause);

void summary_sink_turn(struct summary_sink *sink, uint64_t nsec);

/* Call this before an event is paired or added.  The time of a finished span is its end. */
static inline void summary_sink_expect(struct summary_sink *sink, uint64_t nsec)
{
    if (sink->due && nsec > sink->due)
        summary_sink_turn(sink, nsec);
}

void summary_sink_list(struct summary_sink *sink, const struct rule *rule,
                       const struct pmev_event *event, uint64_t copies);

static inline void summary_sink_add(struct summary_sink *sink, const struct rule *rule,
                                    const struct pmev_event *event, uint64_t copies)
{
    sink->newest = event->nsec;
    sink->changes++;
    if (rule->is_listed)
        summary_sink_list(sink, rule, event, copies);
    else if (copies == 1)
        summary_add(sink->tables[rule->reader->table], rule->reader, event);
    else
        summary_add_copies(sink->tables[rule->reader->table], rule->reader, event, copies);
}

/* As summary_merge(), for events that were counted up to nsec, all in the period that has it. */
void summary_sink_merge(struct summary_sink *sink, const struct summary_reader *reader,
                        const struct pmev_event *sample, const struct summary_counted *counted,
                        uint64_t nsec);
/* Every event up to nsec has been added. */
void summary_sink_advance(struct summary_sink *sink, uint64_t nsec);

/* Pushes a copy if the ring is empty, the tables have changed, and it is not too soon. */
void summary_sink_send(struct summary_sink *sink);
/* There will be no more events: pushes whatever has not been sent. */
void summary_sink_finish(struct summary_sink *sink);
/* As pipeline_horizon(). */
uint64_t summary_sink_horizon(const struct summary_sink *sink);

#endif
