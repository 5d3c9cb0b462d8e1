/* pairer.h - makes one pipeline's spans from their halves.  Every start becomes a span, is
 * still open, or is counted as incomplete, unless it was never wanted.  Not thread-safe. */
#ifndef KTRACE_ENGINE_SPANS_PAIRER_H
#define KTRACE_ENGINE_SPANS_PAIRER_H

#include "base/process_tree.h"
#include "engine/ring.h"
#include "engine/spans/span.h"
#include "engine/spans/task_source.h"

struct pairer;

/* Where spans go.  All is borrowed. */
struct pairer_outlet {
    void *context;
    /* Whether a span that has passed its filter and ends at nsec is within the rate limits. */
    bool (*admit)(void *context, const struct rule *rule, uint64_t nsec);
    /* Takes such a span, unless the plan has lanes: then bars go straight to the ring. */
    void (*sink)(void *context, const struct rule *rule, const struct pmev_event *span);
    struct ring *ring;
    struct span_faults *faults[2]; /* both are added to */
    uint64_t *last_id;
    struct process_tree *tree; /* if the plan follows one */
};

/* Borrows a plan that has spans.  Returns NULL if there is no memory. */
struct pairer *pairer_new(const struct plan *plan, const struct pairer_outlet *outlet);
void pairer_free(struct pairer *pairer); /* accepts NULL */

/* The event has passed the filter of the rule, which is a half.  tasks may be NULL. */
void pairer_offer(struct pairer *pairer, const struct rule *rule, const struct pmev_event *event,
                  const struct task_source *tasks);
/* Events have been lost, from now until nsec: nothing is paired across that. */
void pairer_break(struct pairer *pairer, uint64_t nsec);
/* Every event up to nsec has been offered.  Times spans out, and brings a chart up to date. */
void pairer_advance(struct pairer *pairer, uint64_t nsec);
/* Lends each open span that passes its filter, as it is at nsec.  The plan has the stage open. */
typedef void pairer_visit_fn(void *context, const struct rule *rule, const struct pmev_event *span);
void pairer_visit_open(struct pairer *pairer, uint64_t nsec, pairer_visit_fn *visit, void *context);
size_t pairer_open(const struct pairer *pairer);

#endif
