/* plan_summary.c - binds a count, sum or hist stage to all that a plan gives out. */
#include "engine/plan/builder.h"

#include <errno.h>
#include <stdlib.h>

/* A rule whose events lack the value gets no reader. */
static int add_reader(struct plan *plan, struct rule *rule, const struct pmev_layout *layout)
{
    struct summary_reader reader;

    if (!summary_reader_init(&reader, plan->summary, layout))
        return 0;
    if (!(rule->reader = malloc(sizeof(reader))))
        return -ENOMEM;
    *rule->reader = reader;
    plan->uses |= reader.uses;
    return 0;
}

static int add_readers(struct plan *plan, struct rule *rule)
{
    int code = 0;

    if (!rule->half)
        return add_reader(plan, rule, rule->probe->layout);
    for (struct join *join = rule->half->joins; join && code >= 0; join = join->next)
        code = add_reader(plan, &join->rule, join->probe.layout);
    return code;
}

/* Those of an archive were paired before. */
static bool has_spans(const struct plan *plan)
{
    for (size_t i = 0; i < plan->nrules; i++)
        if (plan->rules[i].of_spans)
            return true;
    return plan->pairing;
}

int builder_add_summary(struct builder *builder, struct why *why)
{
    struct plan *plan = builder->plan;
    const struct spec *own = builder->specs[builder->nspecs - 1];
    const struct spec *spec = own->summary.kind ? own : builder->specs[0];

    if (!spec->summary.kind)
        return 0;
    if (builder->request->lanes.count)
        return why_set(why, -EINVAL,
                       "a chart of spans cannot be a table; store this in trace.events");
    int code = summary_shape_new(&spec->summary, builder->layouts, builder->nlayouts,
                                 builder->source, &plan->summary, why);
    if (code < 0) {
        why->at = spec == own ? why->at : WHY_NOWHERE;
        return code;
    }
    pmUnits units = summary_units(spec->summary.value.text, has_spans(plan));
    plan->summary->in_nsec = units.dimTime && units.scaleTime == PM_TIME_NSEC;
    for (size_t i = 0; i < SUMMARY_RECORDS; i++)
        plan->summary_rules[i].layout = plan->summary->layouts[i];
    for (size_t i = 0; i < plan->nrules; i++)
        if (add_readers(plan, &plan->rules[i]) < 0)
            return why_no_memory(why);
    return 0;
}
