#include "engine/plan.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define KIB 1024ULL
#define MIB (1024 * KIB)

static const uint64_t default_settings[SPEC_OPTIONS] = {
    [SPEC_BUFFER] = 32 * MIB,     [SPEC_OVERFLOW] = SPEC_DROP_OLD,
    [SPEC_BATCH] = 8000, /* stock clients take quadratic time to free a batch */
    [SPEC_BATCH_BYTES] = 4 * MIB, [SPEC_IDLE] = 600 * 1000000000ULL,
};

/* The first spec names the probes, and a second may narrow it. */
struct builder {
    const struct probe_source *source;
    struct spec *specs[2];
    size_t nspecs;
    struct plan *plan;
    size_t capacity;
    uint32_t clause;
    const struct pmev_layout **layouts; /* of each rule's probe */
};

struct plan *plan_hold(struct plan *plan)
{
    atomic_fetch_add(&plan->holders, 1);
    return plan;
}

static void rule_clear(struct rule *rule)
{
    filter_free(rule->filter);
    if (rule->layout != rule->probe->layout)
        pmev_layout_free((struct pmev_layout *)rule->layout);
    probe_release(rule->probe);
}

void plan_release(struct plan *plan)
{
    if (!plan || atomic_fetch_sub(&plan->holders, 1) > 1)
        return;
    for (size_t i = 0; i < plan->nrules; i++)
        rule_clear(&plan->rules[i]);
    free(plan->rules);
    free(plan->limits);
    free(plan);
}

const struct rule *plan_next_probe(const struct plan *plan, const struct rule *rule)
{
    while (!rule->last)
        rule++;
    return rule + 1 < plan->rules + plan->nrules ? rule + 1 : NULL;
}

/* A place in the base's text means nothing to whoever wrote the other. */
static int blame(const struct builder *builder, size_t spec, int code, struct why *why)
{
    if (code < 0 && spec + 1 < builder->nspecs)
        why->at = WHY_NOWHERE;
    return code;
}

static int parse_specs(struct builder *builder, const struct plan_request *request, struct why *why)
{
    struct spec *own;
    int code = spec_parse(request->text, strlen(request->text), &own, why);

    if (code < 0)
        return code;
    builder->specs[builder->nspecs++] = own;
    for (int option = SPEC_READERS; option <= SPEC_ALWAYS && !request->definition; option++)
        if (own->settings[option].given)
            return why_set_at(why, -EINVAL, own->settings[option].at,
                              "readers and always apply only to a named definition");
    if (own->nclauses && request->base && !request->may_replace)
        return why_set_at(why, -EINVAL, own->clauses[0].probe.at,
                          "this stream's probes are fixed; store only a predicate here, or "
                          "store the spec in trace.events");
    if (own->nclauses)
        return 0;
    if (!request->base)
        return why_set(why, -EINVAL, "the spec names no probe");
    builder->specs[0] = NULL;
    builder->specs[builder->nspecs++] = own;
    code = spec_parse(request->base, strlen(request->base), &builder->specs[0], why);
    return blame(builder, 0, code, why);
}

static int add_rule(void *context, struct probe *probe, struct why *why)
{
    struct builder *builder = context;
    struct plan *plan = builder->plan;

    if (plan->nrules == PLAN_RULES_MAX)
        return why_set(why, -E2BIG, "the clauses match more than %d probes in all", PLAN_RULES_MAX);
    if (plan->nrules == builder->capacity) {
        size_t capacity = 2 * builder->capacity + 4;
        struct rule *rules = reallocarray(plan->rules, capacity, sizeof(*rules));
        if (!rules)
            return why_no_memory(why);
        plan->rules = rules;
        const struct pmev_layout **layouts =
            reallocarray(builder->layouts, capacity, sizeof(const struct pmev_layout *));
        if (!layouts)
            return why_no_memory(why);
        builder->layouts = layouts;
        builder->capacity = capacity;
    }
    probe_hold(probe);
    builder->layouts[plan->nrules] = probe->layout;
    plan->rules[plan->nrules++] =
        (struct rule){ .probe = probe, .layout = probe->layout, .clause = builder->clause };
    return 0;
}

/* Checks a clause against the probes of the rules from first on. */
static int check_clause(const struct builder *builder, const struct spec_clause *clause,
                        size_t first, struct why *why)
{
    const struct pmev_layout **layouts = builder->layouts + first;
    size_t count = builder->plan->nrules - first;
    int code = clause->predicate ? filter_check(clause->predicate, layouts, count, why) : 0;

    for (size_t i = 0; i < clause->nselect && code >= 0; i++) {
        const struct spec_word *name = &clause->select[i];
        if (strcmp(name->text, "UID") == 0 || strcmp(name->text, "CGROUP") == 0)
            return why_set_at(why, -EINVAL, name->at, "%s can be filtered on but not selected",
                              name->text);
        code = filter_check_field(name, layouts, count, why);
    }
    return code;
}

static int resolve_clauses(struct builder *builder, struct why *why)
{
    const struct probe_source *source = builder->source;
    const struct spec *spec = builder->specs[0];
    int code = 0;

    for (builder->clause = 0; builder->clause < spec->nclauses; builder->clause++) {
        const struct spec_clause *clause = &spec->clauses[builder->clause];
        size_t first = builder->plan->nrules;

        code = source->resolve(source->context, clause->probe.text, add_rule, builder, why);
        if (code < 0)
            why->at = clause->probe.at + (why->at == WHY_NOWHERE ? 0 : why->at);
        else
            code = check_clause(builder, clause, first, why);
        if (code < 0)
            return blame(builder, 0, code, why);
    }
    for (size_t i = 0; i < builder->nspecs && code >= 0; i++)
        code = blame(builder, i, check_clause(builder, &builder->specs[i]->bare, 0, why), why);
    return code;
}

static size_t choose_fields(const struct pmev_layout *layout, const struct spec_clause *chooser,
                            struct pmev_field *chosen)
{
    size_t total;
    size_t count = 0;
    const struct pmev_field *fields = pmev_layout_fields(layout, &total);

    if (!chooser) {
        memcpy(chosen, fields, total * sizeof(*fields));
        return total;
    }
    for (size_t i = 0; i < chooser->nselect; i++) {
        const struct pmev_field *field = filter_field(layout, chooser->select[i].text);
        /* The running task's fields are sent anyway. */
        bool wanted = field && field->place != PMEV_HEADER;

        for (size_t j = 0; j < count && wanted; j++)
            wanted = chosen[j].name != field->name;
        if (wanted) {
            chosen[count] = *field;
            chosen[count++].hidden = false;
        }
    }
    return count;
}

static int shape_rule(const struct builder *builder, struct rule *rule,
                      const struct spec_clause *chooser, enum spec_stack stack, struct why *why)
{
    const struct probe_source *source = builder->source;
    struct pmev_layout *layout;
    size_t count;
    int code = 0;

    pmev_layout_fields(rule->layout, &count);
    struct pmev_field *fields = calloc(count + 1, sizeof(*fields));
    if (!fields)
        return why_no_memory(why);
    count = choose_fields(rule->layout, chooser, fields);
    if (stack != SPEC_NO_STACK) {
        builder->plan->stacks |= 1U << stack;
        code = source->stack_field(source->context, stack, &fields[count++], why);
    }
    if (code >= 0) {
        const char *probe = pmev_layout_probe(rule->layout);
        code = pmev_layout_new(probe, source->common, fields, count, &layout);
        if (code < 0)
            why_set(why, code, "cannot lay out %s: %s", probe, pmErrStr(code));
        else
            rule->layout = layout;
    }
    free(fields);
    return code;
}

/* Predicates add up; of the other stages the outermost wins. */
static int bind_rule(const struct builder *builder, struct rule *rule, struct why *why)
{
    const struct predicate *predicates[3];
    const struct spec_clause *chooser = NULL;
    enum spec_stack stack = SPEC_NO_STACK;

    for (size_t i = 0; i <= builder->nspecs; i++) {
        const struct spec_clause *clause =
            i ? &builder->specs[i - 1]->bare : &builder->specs[0]->clauses[rule->clause];
        predicates[i] = clause->predicate;
        if (clause->nselect)
            chooser = clause;
        if (clause->stack != SPEC_NO_STACK)
            stack = clause->stack;
    }
    int code = filter_new(predicates, builder->nspecs + 1, rule->layout, &rule->filter, why);
    if (code < 0)
        return code;
    if (rule->filter)
        builder->plan->uses |= filter_uses(rule->filter);
    return chooser || stack ? shape_rule(builder, rule, chooser, stack, why) : 0;
}

static int compare_rules(const void *left, const void *right)
{
    const struct rule *a = left;
    const struct rule *b = right;

    if (a->probe->id != b->probe->id)
        return a->probe->id < b->probe->id ? -1 : 1;
    return (a->clause > b->clause) - (a->clause < b->clause);
}

/* Leaves out the rules that nothing can match, so that their probes are not turned on. */
static void group_rules(struct plan *plan)
{
    size_t kept = 0;

    for (size_t i = 0; i < plan->nrules; i++) {
        if (plan->rules[i].filter && filter_rejects_all(plan->rules[i].filter))
            rule_clear(&plan->rules[i]);
        else
            plan->rules[kept++] = plan->rules[i];
    }
    plan->nrules = kept;
    if (kept == 0) {
        free(plan->rules);
        plan->rules = NULL;
        return;
    }
    qsort(plan->rules, kept, sizeof(*plan->rules), compare_rules);
    for (size_t i = 0; i < kept; i++)
        plan->rules[i].last = i + 1 == kept || plan->rules[i + 1].probe != plan->rules[i].probe;
}

static int collect_limits(const struct builder *builder, struct why *why)
{
    struct plan *plan = builder->plan;

    plan->nclauses = builder->specs[0]->nclauses;
    plan->nlimits = plan->nclauses + builder->nspecs;
    plan->limits = calloc(plan->nlimits, sizeof(*plan->limits));
    if (!plan->limits)
        return why_no_memory(why);
    for (size_t i = 0; i < plan->nlimits; i++) {
        const struct spec_clause *clause = i < plan->nclauses
                                               ? &builder->specs[0]->clauses[i]
                                               : &builder->specs[i - plan->nclauses]->bare;
        plan->limits[i] = (struct plan_limit){ clause->limit, clause->limit_nsec };
        plan->limited |= clause->limit != 0;
    }
    return 0;
}

static void collect_settings(const struct builder *builder)
{
    struct plan *plan = builder->plan;

    memcpy(plan->settings, default_settings, sizeof(plan->settings));
    for (size_t i = 0; i < builder->nspecs; i++) {
        for (int option = 0; option < SPEC_OPTIONS; option++) {
            if (builder->specs[i]->settings[option].given) {
                plan->settings[option] = builder->specs[i]->settings[option].value;
                plan->given[option] = true;
            }
        }
    }
    /* Whoever bounds a batch one way is not held to the default of the other. */
    if (plan->given[SPEC_BATCH] && !plan->given[SPEC_BATCH_BYTES])
        plan->settings[SPEC_BATCH_BYTES] = PMEV_ARRAY_MAX;
    if (plan->given[SPEC_BATCH_BYTES] && !plan->given[SPEC_BATCH])
        plan->settings[SPEC_BATCH] = UINT32_MAX;
}

static int build(struct builder *builder, const struct plan_request *request, struct why *why)
{
    struct plan *plan = builder->plan;
    int code = parse_specs(builder, request, why);

    if (code >= 0)
        code = resolve_clauses(builder, why);
    for (size_t i = 0; i < plan->nrules && code >= 0; i++)
        code = bind_rule(builder, &plan->rules[i], why);
    if (code < 0)
        return code;
    group_rules(plan);
    collect_settings(builder);
    return collect_limits(builder, why);
}

int plan_new(const struct plan_request *request, const struct probe_source *source,
             struct plan **out, struct why *why)
{
    struct builder builder = { .source = source, .plan = calloc(1, sizeof(struct plan)) };

    if (!builder.plan)
        return why_no_memory(why);
    plan_hold(builder.plan);
    int code = build(&builder, request, why);
    spec_free(builder.specs[0]);
    spec_free(builder.specs[1]);
    free(builder.layouts);
    if (code < 0) {
        plan_release(builder.plan);
        return code;
    }
    *out = builder.plan;
    return 0;
}
