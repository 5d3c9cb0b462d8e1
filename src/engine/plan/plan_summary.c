/* plan_summary.c - binds a spec's tables to what its clauses give out. */
#include "engine/plan/builder.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>

static const struct spec *spec_with_tables(const struct builder *builder)
{
    const struct spec *own = builder->specs[builder->nspecs - 1];

    return own->summary.kind ? own : builder->specs[0];
}

const struct spec_summary *builder_tables(const struct builder *builder)
{
    return &spec_with_tables(builder)->summary;
}

size_t builder_table_of(const struct builder *builder, size_t clause)
{
    size_t index = 0;

    for (const struct spec_summary *table = builder_tables(builder);
         table->next && clause >= table->past; table = table->next)
        index++;
    return index;
}

/* A rule whose events lack a value gets no reader. */
static int add_reader(const struct builder *builder, struct rule *rule)
{
    struct summary_shape *shape = builder->plan->summary;
    struct summary_reader reader;

    while (shape->index < builder_table_of(builder, rule->clause))
        shape = shape->next;
    int code = summary_reader_init(&reader, shape, &builder->vocabularies[rule->vocabulary]);
    if (code <= 0)
        return code;
    if (!(rule->reader = malloc(sizeof(reader))))
        return -ENOMEM;
    *rule->reader = reader;
    rule->is_listed = shape->kind == SPEC_LIST;
    builder->plan->uses |= reader.uses;
    return 0;
}

static int add_readers(const struct builder *builder, struct rule *rule)
{
    int code = 0;

    if (!rule->half)
        return builder->plan->open ? 0 : add_reader(builder, rule);
    if (rule->half->open)
        code = add_reader(builder, &rule->half->open->rule);
    for (struct join *join = rule->half->joins; join && code >= 0; join = join->next)
        if (join->rule.half || !(join->is_side || builder->plan->open))
            code = add_readers(builder, &join->rule);
    return code;
}

static int add_shapes(struct builder *builder, struct why *why)
{
    struct plan *plan = builder->plan;
    struct summary_shape **link = &plan->summary;
    size_t nclauses = builder->specs[0]->nclauses, count = 0;

    for (const struct spec_summary *table = builder_tables(builder); table; table = table->next) {
        size_t first = builder->clause_starts[MIN(table->first, nclauses)];
        size_t past = builder->clause_starts[MIN(table->past, nclauses)];
        int code =
            summary_shape_new(table, plan->settings[SPEC_PARTIAL], builder->vocabularies + first,
                              past - first, builder->source, link, why);
        if (code < 0)
            return code;
        (*link)->index = count++;
        link = &(*link)->next;
    }
    if (!(plan->summary_rules = calloc(count * SUMMARY_RECORDS, sizeof(*plan->summary_rules))))
        return why_no_memory(why);
    for (struct summary_shape *shape = plan->summary; shape; shape = shape->next) {
        shape->ntables = count;
        for (size_t i = 0; i < SUMMARY_RECORDS; i++)
            plan->summary_rules[shape->index * SUMMARY_RECORDS + i].layout = shape->layouts[i];
    }
    return 0;
}

static int check_stages(const struct builder *builder, struct why *why)
{
    const struct plan *plan = builder->plan;
    const struct spec *own = builder->specs[builder->nspecs - 1];

    if (plan->period && !builder_tables(builder)->kind)
        return why_set_at(why, -EINVAL, own->period_at,
                          "every needs a table, top or open, as in \"| count | every 1s\"");
    if (plan->period && plan->objects)
        return why_set_at(why, -EINVAL, own->period_at,
                          "objects are listed once, so they cannot have a period");
    if (plan->objects && builder_tables(builder)->next)
        return why_set_at(why, -EINVAL, own->summary.next ? own->summary.next->at : WHY_NOWHERE,
                          "objects can have only one table; use stats for several columns");
    if (plan->open &&
        (!plan->pairing || (plan->open == SPEC_OPEN_ONLY && !named_all_spans(builder->specs[0]))))
        return why_set_at(why, -EINVAL, own->open ? own->open_at : WHY_NOWHERE,
                          "open needs spans that are paired here, from their starts and ends");
    if (builder_tables(builder)->kind && builder->request->lanes.count)
        return why_set(why, -EINVAL,
                       "a chart of spans cannot be a table; store this in trace.events");
    return 0;
}

int builder_add_summaries(struct builder *builder, struct why *why)
{
    struct plan *plan = builder->plan;
    int code = check_stages(builder, why);

    if (code < 0 || !builder_tables(builder)->kind)
        return code;
    if ((code = add_shapes(builder, why)) < 0) {
        if (spec_with_tables(builder) != builder->specs[builder->nspecs - 1])
            why->at = WHY_NOWHERE;
        return code;
    }
    if (builder->request->definition && !plan->period && !plan->functions)
        plan->window = plan->settings[SPEC_WINDOW];
    for (size_t i = 0; i < plan->nrules; i++)
        if (add_readers(builder, &plan->rules[i]) < 0)
            return why_no_memory(why);
    return 0;
}
