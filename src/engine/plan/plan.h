/* plan.h - a spec bound to its probes: which events it wants and how each is sent.
 * A plan never changes once it is made, so pipelines can share one. */
#ifndef KTRACE_ENGINE_PLAN_PLAN_H
#define KTRACE_ENGINE_PLAN_PLAN_H

#include "engine/plan/stage.h"
#include "engine/spans/lane_map.h"
#include "engine/stats/summary_shape.h"
#include "spec/filter.h"

#define PLAN_RULES_MAX 20000
#define PLAN_WORK_MAX 250000   /* the terms of a spec, times the probes that it matches */
#define PLAN_PAIRS_MAX 2000000 /* starts times ends */
#define PLAN_STACK_CLAUSES 64

#define PLAN_FUNCTIONS_MAX 512

enum plan_function_table { PLAN_CALLS, PLAN_TIMES };

/* What one clause says about one probe. */
struct rule {
    struct probe *probe;
    struct filter *filter;            /* NULL accepts all */
    const struct pmev_layout *layout; /* the probe's own, unless fields were chosen or added */
    struct half *half;                /* if the events go to make spans; see span.h */
    const struct pairing *of_spans;   /* if its events are finished spans */
    struct summary_reader *reader;    /* if its events go to a table or a list */
    const struct rule *next_table;    /* this probe's first rule for a later table, or NULL */
    uint32_t clause;
    uint32_t vocabulary; /* only while the plan is being made */
    uint16_t tool;       /* which of the spec's tools it is from, counting from 1; or 0 */
    bool is_listed;      /* its reader is for a list */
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
    uint64_t most_terms;           /* that any one probe has */
    struct summary_shape *summary; /* the first table; NULL if the events themselves are sent */
    struct rule *summary_rules;    /* SUMMARY_RECORDS for each table, to send it with */
    uint64_t period;               /* nanoseconds after which tables start afresh, or 0 */
    uint64_t window;               /* nanoseconds that percentiles cover, or 0 for all */
    enum spec_open open;
    struct computed *pool; /* of the fields that lets and keys have made */
    bool has_end_stacks;
    uint64_t settings[SPEC_OPTIONS]; /* as given, or the defaults */
    bool given[SPEC_OPTIONS];
    unsigned uses;   /* FILTER_USES_* */
    unsigned stacks; /* 1 << enum spec_stack, for each kind that is wanted */
    uint8_t clause_stacks[PLAN_STACK_CLAUSES]; /* the same for each clause, modulo their number */
    struct pairing *pairing;                   /* NULL if there are no spans */
    struct probe *objects;                     /* if its one probe is a collection */
    /* If its spec is_functions, their names in the order of strcmp().  Its tables are then those of
     * enum plan_function_table, and the second is absent if none of them can be timed. */
    char **functions;
    size_t nfunctions;
    bool wants_only_buckets; /* so a source may count each value in the first slice of its bucket */
    char *cgroup;            /* as requested */
    atomic_uint holders;
};

struct plan_request {
    const char *text;
    const char *base;        /* the stream that a text with no probe narrows, or NULL */
    bool may_replace;        /* whether text may name probes of its own in spite of a base */
    bool definition;         /* whether text may hold the options that only definitions have */
    const char *cgroup;      /* confines it to the tasks in and below this one; may be NULL */
    struct lane_map lanes;   /* if it has any, the spans are shaped for a chart */
    bool wants_only_buckets; /* of a set of functions, and so no percentile */
    bool triggers;           /* take only the clauses that trigger a snapshot */
};

/* On success the caller holds *out.  why->at refers to request->text. */
int plan_new(const struct plan_request *request, const struct probe_source *source,
             struct plan **out, struct why *why);
struct plan *plan_hold(struct plan *plan);
void plan_release(struct plan *plan); /* accepts NULL */

/* The clauses of a tool may take one span twice, as a copy counts for both of its files. */
static inline bool plan_same_tool(const struct rule *a, const struct rule *b)
{
    return a->tool && a->tool == b->tool;
}

/* The first rule of the next probe, for: for (rule = plan->rules; rule; rule = ...) */
const struct rule *plan_next_probe(const struct plan *plan, const struct rule *rule);
/* The kinds of stack that one probe's rules want, as in struct plan.  Its events have to wait for
 * the names of all the plan's stacks, to stay in order, but only these have to be taken. */
unsigned plan_stacks_of(const struct plan *plan, const struct rule *rules);

#endif
