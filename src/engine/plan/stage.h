/* stage.h - the steps that a plan puts each event through.  A plan lists those that it has, in the
 * order below.  A source may run the first few of them, and the engine runs the rest. */
#ifndef KTRACE_ENGINE_PLAN_STAGE_H
#define KTRACE_ENGINE_PLAN_STAGE_H

#include <stddef.h>

struct plan;

enum stage {
    STAGE_SCOPE,       /* keeps the events of the process tree in settings[SPEC_TREE] */
    STAGE_FILTER,      /* each rule's filter, which includes the plan's cgroup */
    STAGE_PAIR,        /* makes spans from the events of the rules that are halves */
    STAGE_PAIR_SPANS,  /* makes spans from spans, where a join's rule is a half */
    STAGE_OPEN,        /* takes the spans that have not ended, in place of the others or as well */
    STAGE_SPAN_FILTER, /* each half's late filter, and the filter of each join's rule */
    STAGE_LIMIT,       /* the plan's limits */
    STAGE_STACK,       /* the plan's stacks */
    STAGE_SELECT,      /* each rule's layout, where it is not the probe's own */
    STAGE_PERIOD,      /* starts tables afresh at each multiple of plan->period in wall time */
    STAGE_LIST,        /* keeps the top few events, or lists the open spans */
    STAGE_TABLE,       /* counts events in rows, through each rule's reader */
    STAGE_ROWS,        /* chooses among the rows, with "if" or top */
    STAGE_KINDS
};

#define STAGE_BIT(stage) (1U << (stage))

/* The word for it that people see. */
const char *stage_name(enum stage stage);
/* How many of a plan's stages are run by a source that can do those in able, a set of STAGE_BITs.
 * They end before the first that it cannot do. */
size_t stage_prefix(const struct plan *plan, unsigned able);

#endif
