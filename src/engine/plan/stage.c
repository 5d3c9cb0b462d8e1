#include "engine/plan/builder.h"

const char *stage_name(enum stage stage)
{
    static const char *const names[STAGE_KINDS] = {
        [STAGE_SCOPE] = "scope",
        [STAGE_FILTER] = "filter",
        [STAGE_PAIR] = "pair",
        [STAGE_SPAN_FILTER] = "span filter",
        [STAGE_LIMIT] = "limit",
        [STAGE_STACK] = "stack",
        [STAGE_SELECT] = "select",
        [STAGE_TABLE] = "table",
        [STAGE_PAIR_SPANS] = "pair spans",
        [STAGE_OPEN] = "open",
        [STAGE_PERIOD] = "every",
        [STAGE_LIST] = "list",
        [STAGE_ROWS] = "rows",
    };

    return names[stage];
}

size_t stage_prefix(const struct plan *plan, unsigned able)
{
    size_t count = 0;

    while (count < plan->nstages && able & STAGE_BIT(plan->stages[count]))
        count++;
    return count;
}

static unsigned stages_of_rule(const struct rule *rule)
{
    unsigned stages = rule->filter ? STAGE_BIT(STAGE_FILTER) : 0;

    if (!rule->half)
        return stages;
    stages |= STAGE_BIT(STAGE_PAIR);
    if (rule->half->late)
        stages |= STAGE_BIT(STAGE_SPAN_FILTER);
    for (const struct join *join = rule->half->joins; join; join = join->next) {
        if (join->rule.filter)
            stages |= STAGE_BIT(STAGE_SPAN_FILTER);
        if (join->is_side)
            stages |= STAGE_BIT(STAGE_PAIR_SPANS);
    }
    return stages;
}

void builder_list_stages(struct builder *builder)
{
    struct plan *plan = builder->plan;
    bool present[STAGE_KINDS] = {
        [STAGE_SCOPE] = plan->given[SPEC_TREE],
        [STAGE_OPEN] = plan->open,
        [STAGE_LIMIT] = plan->limited,
        [STAGE_STACK] = plan->stacks != 0,
        [STAGE_SELECT] = builder->selects && (!plan->summary || plan->summary->kind == SPEC_LIST),
        [STAGE_PERIOD] = plan->period != 0,
    };
    unsigned of_rules = 0;

    for (const struct summary_shape *shape = plan->summary; shape; shape = shape->next) {
        present[shape->kind == SPEC_LIST ? STAGE_LIST : STAGE_TABLE] = true;
        present[STAGE_ROWS] |= shape->kind != SPEC_LIST && (shape->top || shape->rows);
    }
    for (size_t i = 0; i < plan->nrules; i++)
        of_rules |= stages_of_rule(&plan->rules[i]);
    for (enum stage stage = 0; stage < STAGE_KINDS; stage++)
        if (present[stage] || of_rules & STAGE_BIT(stage))
            plan->stages[plan->nstages++] = stage;
}
