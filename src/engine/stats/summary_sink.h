/* summary_sink.h - a pipeline's table, and when to send a copy of it through its ring.
 * A copy is of one instant, however many batches it takes. */
#ifndef KTRACE_ENGINE_STATS_SUMMARY_SINK_H
#define KTRACE_ENGINE_STATS_SUMMARY_SINK_H

#include "engine/plan/plan.h"
#include "engine/ring.h"
#include "engine/stats/summary.h"

struct summary_sink {  /* set the first, and leave the rest zero */
    struct ring *ring; /* while there is a table, what this is told of losses goes there */
    struct summary *table;
    struct plan *plan; /* held while there is a table */
    uint64_t now;      /* the owner may set this to the wall time, to have copies spaced out */
    uint64_t newest;   /* the time of the last event */
    bool has_sent;
    uint64_t sent_at;
    struct summary_totals sent;
};

/* Starts an empty table, or none if the plan has no summary.  On failure nothing changes. */
int summary_sink_open(struct summary_sink *sink, struct plan *plan);
void summary_sink_close(struct summary_sink *sink);
/* Closes it, and leaves a gap for all that it had counted. */
void summary_sink_drop(struct summary_sink *sink, enum ring_loss cause);

static inline void summary_sink_add(struct summary_sink *sink, const struct summary_reader *reader,
                                    const struct pmev_event *event)
{
    sink->newest = event->nsec;
    summary_add(sink->table, reader, event);
}

/* As summary_merge(), for events that were counted up to nsec. */
static inline void summary_sink_merge(struct summary_sink *sink,
                                      const struct summary_reader *reader,
                                      const struct pmev_event *sample,
                                      const struct summary_counted *counted, uint64_t nsec)
{
    sink->newest = nsec;
    summary_merge(sink->table, reader, sample, counted);
}

/* Pushes a copy if the ring is empty, the table has changed, and it is not too soon. */
void summary_sink_send(struct summary_sink *sink);
/* As pipeline_horizon(). */
uint64_t summary_sink_horizon(const struct summary_sink *sink);

#endif
