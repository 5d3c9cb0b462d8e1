/* plan.h - a spec bound to its probes: which events it wants and how each is sent.
 * A plan never changes once it is made, so pipelines can share one. */
#ifndef KTRACE_ENGINE_PLAN_PLAN_H
#define KTRACE_ENGINE_PLAN_PLAN_H

#include "engine/plan/stage.h"
#include "engine/spans/lane_map.h"
#include "engine/stats/summary_shape.h"
#include "spec/filter.h"

#define PLAN_RULES_MAX 20000

/* What one clause says about one probe. */
struct rule {
    struct probe *probe;
    struct filter *filter;            /* NULL accepts all */
    const struct pmev_layout *layout; /* the probe's own, unless fields were chosen or added */
    struct half *half;                /* if the events go to make spans; see span.h */
    const struct pairing *of_spans;   /* if its events are finished spans */
    struct summary_reader *reader;    /* if the plan has a summary */
    uint32_t clause;
    bool last; /* of the rules for this probe, which are adjacent: halves, then in written order */
};

struct plan_limit {
    uint64_t events, nsec; /* no limit if events is 0 */
};

struct plan {
    enum stage stages[STAGE_KINDS];
    size_t nstages;
    struct rule *rules;
    size_t nrules;
    /* One for each clause, then those that apply to the whole stream. */
    struct plan_limit *limits;
    size_t nclauses, nlimits;
    bool limited;
    struct summary_shape *summary;              /* NULL if the events themselves are sent */
    struct rule summary_rules[SUMMARY_RECORDS]; /* for the records that the table is sent as */
    uint64_t settings[SPEC_OPTIONS];            /* as given, or the defaults */
    bool given[SPEC_OPTIONS];
    unsigned uses;           /* FILTER_USES_* */
    unsigned stacks;         /* 1 << enum spec_stack, for each kind that is wanted */
    struct pairing *pairing; /* NULL if there are no spans */
    struct probe *objects;   /* if its one probe is a collection */
    struct spec *functions;  /* if it is of function statistics, which have no rules */
    char *cgroup;            /* as requested */
    atomic_uint holders;
};

struct plan_request {
    const char *text;
    const char *base;      /* the stream that a text with no probe narrows, or NULL */
    bool may_replace;      /* whether text may name probes of its own in spite of a base */
    bool definition;       /* whether text may hold the options that only definitions have */
    const char *cgroup;    /* confines it to the tasks in and below this one; may be NULL */
    struct lane_map lanes; /* if it has any, the spans are shaped for a chart */
    bool functions;        /* text is of function statistics */
    bool triggers;         /* take only the clauses that trigger a snapshot */
};

/* On success the caller holds *out.  why->at refers to request->text. */
int plan_new(const struct plan_request *request, const struct probe_source *source,
             struct plan **out, struct why *why);
struct plan *plan_hold(struct plan *plan);
void plan_release(struct plan *plan); /* accepts NULL */

/* The first rule of the next probe, for: for (rule = plan->rules; rule; rule = ...) */
const struct rule *plan_next_probe(const struct plan *plan, const struct rule *rule);

#endif
