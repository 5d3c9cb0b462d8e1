#include "engine/plan/builder.h"

#include "spec/number.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define KIB 1024ULL
#define MIB (1024 * KIB)

static const uint64_t default_settings[SPEC_OPTIONS] = {
    [SPEC_BUFFER] = 32 * MIB,
    [SPEC_OVERFLOW] = SPEC_DROP_OLD,
    [SPEC_BATCH] = 8000, /* stock clients take quadratic time to free a batch */
    [SPEC_BATCH_BYTES] = 4 * MIB,
    [SPEC_IDLE] = 600 * NUMBER_SEC,
    [SPEC_TIMEOUT] = 3600 * NUMBER_SEC,
    [SPEC_OPEN] = 131072,
    [SPEC_ROWS] = 4096,
    [SPEC_WINDOW] = 60 * NUMBER_SEC,
};

struct plan *plan_hold(struct plan *plan)
{
    atomic_fetch_add(&plan->holders, 1);
    return plan;
}

void builder_drop_rule(struct rule *rule)
{
    builder_free_half(rule->half);
    filter_free(rule->filter);
    free(rule->reader);
    if (rule->layout != rule->probe->layout)
        pmev_layout_free((struct pmev_layout *)rule->layout);
    probe_release(rule->probe);
}

void plan_release(struct plan *plan)
{
    if (!plan || atomic_fetch_sub(&plan->holders, 1) > 1)
        return;
    for (size_t i = 0; i < plan->nrules; i++)
        builder_drop_rule(&plan->rules[i]);
    free(plan->rules);
    free(plan->limits);
    free(plan->cgroup);
    for (size_t i = 0; i < plan->nfunctions; i++)
        free(plan->functions[i]);
    free((void *)plan->functions);
    if (plan->objects)
        probe_release(plan->objects);
    summary_shape_free(plan->summary);
    free(plan->summary_rules);
    computed_free_pool(plan->pool);
    builder_free_pairing(plan->pairing);
    free(plan);
}

const struct rule *plan_next_probe(const struct plan *plan, const struct rule *rule)
{
    while (!rule->last)
        rule++;
    return rule + 1 < plan->rules + plan->nrules ? rule + 1 : NULL;
}

unsigned plan_stacks_of(const struct plan *plan, const struct rule *rules)
{
    unsigned stacks = 0;

    /* A start that opens no span has no use for one. */
    for (const struct rule *rule = rules; rule; rule = rule->last ? NULL : rule + 1)
        if (!rule->half || rule->half->role != HALF_START || rule->half->repeat < SPEC_CANCEL)
            stacks |= plan->clause_stacks[rule->clause % PLAN_STACK_CLAUSES];
    return stacks;
}

/* A place in the base's text means nothing to whoever wrote the other. */
static int blame(const struct builder *builder, size_t spec, int code, struct why *why)
{
    if (code < 0 && spec + 1 < builder->nspecs)
        why->at = WHY_NOWHERE;
    return code;
}

/* A base that does not parse matters only if the text turns out to narrow it. */
static int parse_specs(struct builder *builder, const struct plan_request *request, struct why *why)
{
    struct spec *own, *base = NULL;
    struct why of_base;
    int base_code =
        request->base ? spec_parse(request->base, strlen(request->base), &base, &of_base) : 0;
    int code = spec_parse_narrowing(request->text, strlen(request->text), base, &own, why);
    bool narrows = code >= 0 && !own->nclauses;

    if (narrows && base)
        builder->specs[builder->nspecs++] = base;
    else
        spec_free(base);
    if (code < 0)
        return code;
    builder->specs[builder->nspecs++] = own;
    for (int option = SPEC_READERS; option <= SPEC_DISK && !request->definition; option++)
        if (own->settings[option].given)
            return why_set_at(why, -EINVAL, own->settings[option].at,
                              "this option applies only to a named definition");
    if (own->nclauses && request->base && !request->may_replace)
        return why_set_at(why, -EINVAL, own->clauses[0].probe.at,
                          "this stream's probes are fixed; store only a predicate here, or "
                          "store the spec in trace.events");
    if (narrows && !request->base)
        return why_set(why, -EINVAL, "the spec names no probe");
    return narrows && base_code < 0 ? why_set(why, base_code, "%s", of_base.text) : 0;
}

static int add_rule(void *context, struct probe *probe, struct why *why)
{
    struct builder *builder = context;
    struct plan *plan = builder->plan;

    if (plan->nrules && (plan->objects || probe->collection) && plan->objects != probe)
        return why_set(why, -EINVAL, "%s cannot be mixed with other probes or collections",
                       pmev_layout_probe((plan->objects ? plan->objects : probe)->layout));
    if (probe->collection && !plan->objects)
        probe_hold(plan->objects = probe);
    if (plan->nrules == PLAN_RULES_MAX)
        return why_set(why, -E2BIG, "the clauses match more than %d probes in all", PLAN_RULES_MAX);
    struct rule *rules = grow(plan->rules, plan->nrules, sizeof(*rules));
    if (!rules)
        return why_no_memory(why);
    plan->rules = rules;
    probe_hold(probe);
    plan->rules[plan->nrules++] = (struct rule){
        .probe = probe, .layout = probe->layout, .of_spans = probe->spans, .clause = builder->clause
    };
    return 0;
}

int builder_resolve(struct builder *builder, const struct spec_word *probe, struct why *why)
{
    const struct probe_source *source = builder->source;
    int code = source->resolve(source->context, probe->text, add_rule, builder, why);

    if (code < 0)
        why->at = probe->at + (why->at == WHY_NOWHERE ? 0 : why->at);
    return code;
}

static int add_events(struct builder *builder, const struct layer *layer, struct why *why)
{
    size_t first = builder->plan->nrules;
    int code = builder_resolve(builder, &layer->clause->probe, why);

    for (size_t i = first; i < builder->plan->nrules && code >= 0; i++)
        code = builder_bind(builder, &builder->plan->rules[i], NULL, layer, why);
    return code;
}

/* Named spans may speak of their ends, which open ones lack. */
static bool is_checked(const struct builder *builder, const struct spec *spec)
{
    return spec == builder->specs[0] || builder->sides || builder->plan->open != SPEC_OPEN_ONLY;
}

static int check_clause(const struct builder *builder, const struct spec *spec,
                        const struct layer *layer, size_t first, bool can_match, struct why *why)
{
    int code = builder_check(builder, layer, first, spec == builder->specs[0], why);

    /* An archive may have only some of a tool's calls, and so only some of its fields. */
    return spec->is_tool && (code == PM_ERR_TYPE || (code == PM_ERR_NAME && can_match)) ? 0 : code;
}

int builder_add_spec(struct builder *builder, const struct spec *spec, const struct layer *outer,
                     struct why *why)
{
    struct layer shared = layer_within(&spec->bare, outer);
    size_t first_of_all = builder->nvocabularies, matchable = builder->matchable;
    uint16_t outer_tool = builder->tool;
    struct space *spaces = calloc(spec->nclauses + 1, sizeof(*spaces));
    int code = spaces ? 0 : why_no_memory(why);

    builder->terms += spec->terms;
    if (spec->is_tool)
        builder->tool = ++builder->tools;
    for (size_t i = 0; i < spec->nclauses && code >= 0; i++) {
        const struct spec_clause *clause = &spec->clauses[i];
        struct layer layer = layer_within(clause, &shared);
        size_t first = builder->nvocabularies;

        if (spec == builder->specs[0]) {
            builder->clause = (uint32_t)i;
            builder->clause_starts[i] = first;
        }
        if (builder->request->triggers && spec == builder->specs[0] && !clause->trigger)
            continue;
        if (clause->span)
            code = builder_add_spans(builder, spec, i, spaces, &layer, why);
        else if (!clause->named)
            code = add_events(builder, &layer, why);
        else if ((code = builder_add_spec(builder, clause->named, &layer, why)) < 0)
            why->at = clause->probe.at;
        if (code >= 0 && is_checked(builder, spec))
            code = check_clause(builder, spec, &layer, first, builder->matchable > matchable, why);
    }
    builder->terms -= spec->terms;
    builder->tool = outer_tool;
    free(spaces);
    /* The bare clause may be meant for the probes that do not trigger. */
    if (code < 0 || builder->request->triggers || !is_checked(builder, spec))
        return code;
    return builder_check(builder, &shared, first_of_all, spec == builder->specs[0], why);
}

static int add_specs(struct builder *builder, struct why *why)
{
    const struct probe_source *source = builder->source;
    struct plan *plan = builder->plan;
    struct spec *spec = builder->specs[0], *own = builder->specs[builder->nspecs - 1];
    struct layer narrowing = layer_within(&own->bare, NULL);
    int code = named_expand(spec, source->find_spans, source->context, why);

    if (code < 0)
        return blame(builder, 0, code, why);
    if (!(builder->clause_starts = calloc(spec->nclauses + 1, sizeof(size_t))))
        return why_no_memory(why);
    plan->period = own->names_period ? own->period : spec->period;
    plan->open = own->open ? own->open : spec->open;
    plan->has_end_stacks = own->has_end_stack || named_has_end_stack(spec);
    builder->terms = own == spec ? 0 : own->terms;
    code = builder_add_spec(builder, spec, own == spec ? NULL : &narrowing, why);
    builder->clause_starts[spec->nclauses] = builder->nvocabularies;
    if (code < 0 || own == spec)
        return blame(builder, 0, code, why);
    return builder_check(builder, &narrowing, 0, true, why);
}

static int rank(const struct rule *rule)
{
    if (!rule->half)
        return HALF_START + 2;
    return rule->half->departs ? HALF_START + 1 : (int)rule->half->role;
}

static int compare_rules(const void *left, const void *right)
{
    const struct rule *a = left;
    const struct rule *b = right;

    if (a->probe->id != b->probe->id)
        return a->probe->id < b->probe->id ? -1 : 1;
    if (rank(a) != rank(b))
        return rank(a) - rank(b);
    if (a->clause != b->clause)
        return a->clause < b->clause ? -1 : 1;
    return (a->vocabulary > b->vocabulary) - (a->vocabulary < b->vocabulary);
}

static bool is_useless(const struct plan *plan, const struct rule *rule)
{
    return (rule->filter && filter_rejects_all(rule->filter)) ||
           (rule->half ? rule->half->unwanted
                       : plan->summary && plan->open != SPEC_OPEN_TOO && !rule->reader);
}

/* An event goes to the first clause that it matches, of those that each table has. */
static void link_tables(struct plan *plan)
{
    for (size_t i = plan->nrules; i-- > 0;) {
        struct rule *rule = &plan->rules[i];

        if (!rule->last && rule->of_spans && plan_same_tool(rule, rule + 1))
            rule->next_table = &rule[1];
        else if (!rule->last && rule->reader && rule[1].reader)
            rule->next_table =
                rule[1].reader->table == rule->reader->table ? rule[1].next_table : &rule[1];
    }
}

/* Leaves out the rules that nothing can match, so that their probes are not turned on. */
static void group_rules(struct plan *plan)
{
    size_t kept = 0;

    for (size_t i = 0; i < plan->nrules; i++) {
        plan->rules[i].vocabulary = (uint32_t)i; /* so that the sort keeps the written order */
        if (is_useless(plan, &plan->rules[i]))
            builder_drop_rule(&plan->rules[i]);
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
    link_tables(plan);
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
    for (int option = SPEC_TIMEOUT; option <= SPEC_RESOLUTION; option++) {
        struct spec_setting setting = named_setting(builder->specs[0], option);
        if ((plan->given[option] = setting.given))
            plan->settings[option] = setting.value;
    }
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

static bool has_waits(const struct plan *plan)
{
    for (size_t i = 0; i < plan->nrules; i++) {
        const char *probe = pmev_layout_probe(plan->rules[i].probe->layout);

        if (strcmp(probe, SPEC_OFFCPU) == 0 || strncmp(probe, "wait:", strlen("wait:")) == 0)
            return true;
    }
    return false;
}

/* An option that would have no effect is a mistake.  Those of a base are for all who narrow it. */
static int check_options(const struct builder *builder, struct why *why)
{
    const struct plan *plan = builder->plan;
    const struct spec_setting *settings = builder->specs[builder->nspecs - 1]->settings;
    const struct {
        enum spec_option option;
        bool applies;
        const char *needs;
    } needs[] = {
        { SPEC_ROWS, plan->summary, "rows applies only to a table; for the first few, use top" },
        { SPEC_PARTIAL, plan->summary, "partial applies only to a table" },
        { SPEC_WINDOW, plan->summary, "window applies only to a table" },
        { SPEC_PREVIEW, plan->period, "preview applies only with the stage every" },
        { SPEC_LANES, builder->request->lanes.count, "lanes applies only to a definition's chart" },
        { SPEC_RESOLUTION, builder->request->lanes.count,
          "resolution applies only to a chart, in trace.spans" },
        { SPEC_STACKS_OVER, has_waits(plan), "stacks_over applies only to waits" },
        { SPEC_STACK_COPY, plan->stacks & 1U << SPEC_USER_STACK || has_waits(plan),
          "stack_copy applies only to user stacks" },
        { SPEC_TIMEOUT, !plan->open, "with the stage open, spans have no timeout" },
        { SPEC_TIMEOUT, builder->specs[0]->has_spans, "timeout applies only to spans" },
        { SPEC_OPEN, builder->specs[0]->has_spans, "the option open applies only to spans" },
    };

    /* A definition that was stored with one has to go on working. */
    for (size_t i = 0; i < ARRAY_COUNT(needs) && !builder->request->definition; i++)
        if (settings[needs[i].option].given && !needs[i].applies)
            return why_set_at(why, -EINVAL, settings[needs[i].option].at, "%s", needs[i].needs);
    return 0;
}

static int build(struct builder *builder, const struct plan_request *request, struct why *why)
{
    struct plan *plan = builder->plan;
    int code = parse_specs(builder, request, why);

    if (code >= 0 && builder->specs[0]->is_functions)
        code = blame(builder, 0, builder_spell_out_functions(builder, why), why);
    if (code >= 0 && request->cgroup)
        code = (plan->cgroup = strdup(request->cgroup))
                   ? scope_init(&builder->scope, plan->cgroup, why)
                   : why_no_memory(why);
    if (code < 0 || (code = add_specs(builder, why)) < 0)
        return code;
    collect_settings(builder);
    if (plan->functions)
        builder_finish_functions(plan);
    if ((code = builder_add_summaries(builder, why)) < 0 ||
        (plan->pairing && (code = builder_finish_spans(builder, why)) < 0) ||
        (code = check_options(builder, why)) < 0)
        return code;
    builder_prune_calls(plan);
    group_rules(plan);
    if (plan->pairing && (code = builder_link_twins(builder, why)) < 0)
        return code;
    if (request->triggers && plan->nrules == 0)
        return why_set(why, -EINVAL,
                       "no event can match a clause that triggers; a bare predicate applies to "
                       "those too");
    if ((code = collect_limits(builder, why)) >= 0)
        builder_list_stages(builder);
    return code;
}

static int make_plan(const struct plan_request *request, const struct probe_source *source,
                     struct plan **out, struct why *why)
{
    struct builder builder = { .source = source,
                               .request = request,
                               .plan = calloc(1, sizeof(struct plan)) };

    if (!builder.plan)
        return why_no_memory(why);
    plan_hold(builder.plan);
    int code = build(&builder, request, why);
    spec_free(builder.specs[0]);
    spec_free(builder.specs[1]);
    free(builder.vocabularies);
    free(builder.clause_starts);
    builder_free_lexicons(&builder);
    scope_clear(&builder.scope);
    if (code < 0) {
        plan_release(builder.plan);
        return code;
    }
    *out = builder.plan;
    return 0;
}

/* A named statistic is the base that the rest of the text narrows. */
int plan_new(const struct plan_request *request, const struct probe_source *source,
             struct plan **out, struct why *why)
{
    struct plan_request narrowing = *request;
    char *text = strdup(request->text), *base = NULL;
    int code = text ? 0 : why_no_memory(why);

    if (text && !request->definition && (!request->base || request->may_replace))
        code = named_take_statistic(text, source->find_spans, source->context, &base, why);
    narrowing.text = text;
    narrowing.base = base;
    narrowing.may_replace = false;
    if (code >= 0)
        code = make_plan(narrowing.base ? &narrowing : request, source, out, why);
    free(text);
    free(base);
    return code;
}
