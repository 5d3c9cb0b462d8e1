/* plan_fields.c - applies a rule's clauses to it: its lets, filter, stack and selected fields. */
#include "base/array.h"
#include "engine/plan/builder.h"
#include "engine/spans/join.h"
#include "schema/syscalls/probes.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/param.h>

#define STACK "stack"
#define END_STACK "end_stack"

struct binding {
    struct builder *builder;
    struct rule *rule;
    struct join *join;
    struct vocabulary *vocabulary;
    struct why *why;
    struct filter_part *parts;
    size_t nparts;
    const struct spec_clause *chooser; /* the outermost with a select */
    bool reshapes;                     /* it sends other fields than the probe's own */
    struct pmev_field *chosen;
    size_t nchosen;
    /* A definition that is open to pcp sends a private field only if its own text names it. */
    bool is_public;
    bool has_own_chooser;
    unsigned own_layers; /* how many, from the outermost, are not those of named spans */
};

int builder_charge(struct builder *builder, struct why *why)
{
    builder->work += builder->terms;
    builder->plan->most_terms = MAX(builder->plan->most_terms, builder->terms);
    if (builder->work > PLAN_WORK_MAX)
        return why_set(why, -E2BIG,
                       "the spec is too costly: its %llu terms, times the probes that it matches, "
                       "come to more than %d; name fewer probes",
                       (unsigned long long)builder->terms, PLAN_WORK_MAX);
    return 0;
}

static int add_let(struct binding *binding, const struct pmev_field *field, unsigned depth,
                   unsigned index)
{
    if (!field || !builder_add_let(binding->vocabulary,
                                   (struct let){ field, .depth = depth, .index = index }))
        return why_no_memory(binding->why);
    binding->reshapes |= !field->hidden;
    return 0;
}

/* Every clause can use such a field. */
static int add_own(struct binding *binding, const char *name, const struct pmev_field *field,
                   bool hidden)
{
    struct computed *copy = computed_rename(&binding->builder->plan->pool, name, field);

    if (copy)
        copy->field.hidden = hidden;
    return add_let(binding, copy ? &copy->field : NULL, UINT_MAX, 0);
}

/* Whether the clause's table has a stack among its keys. */
static bool counts_stacks(const struct builder *builder)
{
    const struct spec_summary *table = builder_tables(builder);

    for (size_t i = builder_table_of(builder, builder->clause); i > 0; i--)
        table = table->next;
    for (size_t i = 0; i < table->nkeys && !builder->sides; i++)
        if (strcmp(table->keys[i].text, STACK) == 0 || strcmp(table->keys[i].text, END_STACK) == 0)
            return true;
    return false;
}

static int add_stack(struct binding *binding, const struct layer *layer)
{
    const struct probe_source *source = binding->builder->source;
    const struct pmev_field *recorded = filter_field(binding->vocabulary->layout, STACK);
    enum spec_stack stack = SPEC_NO_STACK;
    struct pmev_field field = { 0 };

    for (; layer; layer = layer->outer)
        stack = layer->clause->stack != SPEC_NO_STACK ? layer->clause->stack : stack;
    /* A source that can take none leaves the key unknown. */
    if (stack == SPEC_NO_STACK && !recorded && counts_stacks(binding->builder) &&
        source->stack_field &&
        source->stack_field(source->context, SPEC_BOTH_STACKS, &field, binding->why) >= 0)
        stack = SPEC_BOTH_STACKS;
    if (stack == SPEC_NO_STACK || (recorded && recorded->kind == PMEV_STRING))
        return 0;
    struct plan *plan = binding->builder->plan;
    plan->stacks |= spec_stack_kinds(stack);
    plan->clause_stacks[binding->builder->clause % PLAN_STACK_CLAUSES] |= spec_stack_kinds(stack);
    int code = source->stack_field(source->context, stack, &field, binding->why);
    if (code < 0 || !binding->join)
        return code < 0 ? code : add_own(binding, STACK, &field, false);
    field.place = PMEV_DATA_LOC;
    field.offset = offsetof(struct span_head, start_loc);
    if ((code = add_own(binding, STACK, &field, false)) < 0 || !binding->join->end_layout ||
        !(binding->join->keeps_end = binding->builder->plan->has_end_stacks))
        return code;
    field.offset = offsetof(struct span_head, end_loc);
    return add_own(binding, END_STACK, &field, true);
}

static int add_interrupt(struct binding *binding)
{
    const struct pmev_layout *layout = binding->vocabulary->layout;

    if (binding->join || !probe_tells_of_interrupts(pmev_layout_probe(layout)) ||
        filter_field(layout, PROBE_INTERRUPT))
        return 0;
    const struct pmev_field *field = vocabulary_field(binding->vocabulary, PROBE_INTERRUPT);
    return field ? add_own(binding, PROBE_INTERRUPT, field, false) : 0;
}

static int add_part(struct binding *binding, const struct predicate *predicate)
{
    struct filter_part *parts = grow(binding->parts, binding->nparts, sizeof(*parts));

    if (!parts)
        return why_no_memory(binding->why);
    binding->parts = parts;
    parts[binding->nparts++] = (struct filter_part){ predicate, *binding->vocabulary };
    return 0;
}

static bool is_own_clause(const struct builder *builder, const struct spec_clause *clause)
{
    for (size_t i = 0; i < builder->nspecs; i++) {
        const struct spec *spec = builder->specs[i];

        for (size_t k = 0; k <= spec->nclauses; k++)
            if (clause == (k < spec->nclauses ? &spec->clauses[k] : &spec->bare))
                return true;
    }
    return false;
}

/* A let that does not suit this probe is left out, as a field that it lacks. */
static int apply_layer(struct binding *binding, const struct layer *layer)
{
    const struct spec_clause *clause = layer->clause;
    int code = add_part(binding, clause->predicate);

    if (binding->is_public && !binding->own_layers && is_own_clause(binding->builder, clause))
        binding->own_layers = layer->depth + 1;
    if (clause->nselect) {
        binding->chooser = clause;
        binding->has_own_chooser = binding->own_layers > 0;
    }
    for (unsigned i = 0; i < clause->nlets && code >= 0; i++) {
        const struct pmev_field *field;

        code = vocabulary_compute(binding->vocabulary, &clause->lets[i],
                                  &binding->builder->plan->pool, &field, binding->why);
        if (code == 0)
            code = add_let(binding, field, layer->depth, i);
        if (code != -ENOMEM)
            code = add_part(binding, clause->lets[i].predicate);
    }
    return code;
}

/* The running task's fields are sent anyway. */
static int choose(struct binding *binding, const struct pmev_field *field, bool hidden)
{
    if (!field || field->place == PMEV_HEADER)
        return 0;
    for (size_t i = 0; i < binding->nchosen; i++) {
        if (strcmp(binding->chosen[i].name, field->name) == 0) {
            binding->chosen[i].hidden &= hidden;
            return 0;
        }
    }
    struct pmev_field *chosen = grow(binding->chosen, binding->nchosen, sizeof(*chosen));
    if (!chosen)
        return why_no_memory(binding->why);
    binding->chosen = chosen;
    chosen[binding->nchosen] = *field;
    chosen[binding->nchosen++].hidden = hidden;
    return 0;
}

static void note_private(void *found, const struct pmev_field *field)
{
    *(bool *)found |= syscall_field_is_private(field);
}

static bool is_withheld(const struct binding *binding, const struct pmev_field *field)
{
    bool found = false;

    if (field && binding->is_public)
        computed_visit(field, note_private, &found);
    return found;
}

/* The field that has a name now, which may be a let's. */
static const struct pmev_field *current(const struct binding *binding,
                                        const struct pmev_field *field)
{
    for (const struct let *let = binding->vocabulary->lets; let; let = let->earlier)
        if (strcmp(let->field->name, field->name) == 0)
            return let->field;
    return field;
}

static int choose_lets(struct binding *binding, const struct let *let)
{
    int code = let ? choose_lets(binding, let->earlier) : 0;

    if (!let || code < 0 || strcmp(let->field->name, STACK) == 0)
        return code;
    const struct pmev_field *field = current(binding, let->field);
    bool is_own = field == let->field && let->depth < binding->own_layers;
    return choose(binding, field, let->field->hidden || (!is_own && is_withheld(binding, field)));
}

static int choose_all(struct binding *binding)
{
    size_t count;
    const struct pmev_field *fields = pmev_layout_fields(binding->vocabulary->layout, &count);
    int code = 0;

    for (size_t i = 0; i < count && code >= 0; i++) {
        const struct pmev_field *field = current(binding, &fields[i]);
        code = choose(binding, field, field->hidden || is_withheld(binding, field));
    }
    return code < 0 ? code : choose_lets(binding, binding->vocabulary->lets);
}

static int choose_selected(struct binding *binding, const char *name)
{
    if (strcmp(name, SPEC_SELECT_ALL) == 0)
        return choose_all(binding);
    const struct pmev_field *field = vocabulary_field(binding->vocabulary, name);
    return choose(binding, field, !binding->has_own_chooser && is_withheld(binding, field));
}

static int choose_fields(struct binding *binding)
{
    const struct vocabulary *vocabulary = binding->vocabulary;
    const struct spec_clause *chooser = binding->chooser;
    size_t count;
    const struct pmev_field *fields = pmev_layout_fields(vocabulary->layout, &count);
    bool has_length = binding->join || binding->rule->of_spans;
    int code = has_length ? choose(binding, fields, false) : 0;

    if (!chooser && code >= 0)
        code = choose_all(binding);
    for (size_t i = 0; chooser && i < chooser->nselect && code >= 0; i++)
        code = choose_selected(binding, chooser->select[i].text);
    if (code >= 0)
        code = choose(binding, filter_field(vocabulary->layout, PROBE_HOST), false);
    for (const struct let *let = vocabulary->lets; let && code >= 0; let = let->earlier)
        if (strcmp(let->field->name, STACK) == 0)
            code = choose(binding, let->field, false);
    return code;
}

/* The events that a table counts are never sent, so their fields need no names. */
static int name_fields(struct binding *binding)
{
    const struct builder *builder = binding->builder;
    int code = 0;

    for (size_t i = 0; i < binding->nchosen && code >= 0; i++) {
        struct pmev_field *field = &binding->chosen[i];

        if (field->hidden || field->pmid != PM_ID_NULL)
            continue;
        if (filter_field_uses(field) & (FILTER_USES_UID | FILTER_USES_CGROUP))
            return why_set(binding->why, -EINVAL,
                           "%.64s comes from UID or CGROUP, which can be filtered on and counted "
                           "but not sent; leave it out with select",
                           field->name);
        builder->plan->uses |= filter_field_uses(field);
        code = probe_name_field(builder->source, field, binding->why);
    }
    return code;
}

static int shape_rule(struct binding *binding)
{
    const struct builder *builder = binding->builder;
    struct rule *rule = binding->rule;
    enum spec_summary_kind kind = builder_tables(builder)->kind;
    struct pmev_layout *layout;

    for (const struct spec_summary *table = builder_tables(builder); table; table = table->next)
        kind = builder->clause >= table->first ? table->kind : kind;
    if (!binding->chooser && !binding->reshapes && !binding->is_public)
        return 0;
    if (kind != SPEC_NO_SUMMARY && kind != SPEC_LIST && !builder->sides)
        return 0;
    int code = choose_fields(binding);
    if (code >= 0 && !builder->sides)
        code = name_fields(binding);
    if (code >= 0)
        code = probe_lay_out(builder->source, pmev_layout_probe(rule->layout), binding->chosen,
                             binding->nchosen, &layout, binding->why);
    if (code >= 0)
        rule->layout = layout;
    return code;
}

/* Predicates and lets add up; of the other stages the outermost wins. */
static int apply_layers(struct binding *binding, const struct layer *layer)
{
    struct builder *builder = binding->builder;
    struct rule *rule = binding->rule;
    int code = add_interrupt(binding);

    if (code >= 0)
        code = add_stack(binding, layer);
    /* This comes before any let, which could take the name CGROUP. */
    if (code >= 0 && builder->plan->cgroup && !builder->sides)
        code = add_part(binding, &builder->scope.either);
    for (; layer && code >= 0; layer = layer->outer)
        code = apply_layer(binding, layer);
    if (code < 0 ||
        (code = filter_bind(binding->parts, binding->nparts, &rule->filter, binding->why)) < 0)
        return code;
    if (rule->filter)
        builder->plan->uses |= filter_uses(rule->filter);
    builder->selects |= binding->chooser != NULL;
    return shape_rule(binding);
}

int builder_bind(struct builder *builder, struct rule *rule, struct join *join,
                 const struct layer *layer, struct why *why)
{
    struct vocabulary *all = builder->vocabularies;
    int code = builder_charge(builder, why);

    if (code < 0)
        return code;
    if (builder->nvocabularies == PLAN_RULES_MAX)
        return why_set(why, -E2BIG, "the clauses make more than %d kinds of span", PLAN_RULES_MAX);
    if (!(all = reallocarray(all, builder->nvocabularies + 1, sizeof(*all))))
        return why_no_memory(why);
    builder->vocabularies = all;
    struct binding binding = {
        builder,    rule,
        join,       &all[builder->nvocabularies],
        .why = why, .is_public = builder->specs[0]->settings[SPEC_READERS].value
    };
    if ((code = builder_vocabulary(builder, rule->probe, join, binding.vocabulary, why)) < 0)
        return code;
    rule->vocabulary = (uint32_t)builder->nvocabularies++;
    rule->tool = builder->tool;
    code = apply_layers(&binding, layer);
    builder->matchable += !rule->filter || !filter_rejects_all(rule->filter);
    free(binding.parts);
    free(binding.chosen);
    return code;
}

static int check_selected(const struct spec_word *name, const struct vocabulary *all, size_t count,
                          struct why *why)
{
    if (strcmp(name->text, "UID") == 0 || strcmp(name->text, "CGROUP") == 0)
        return why_set_at(why, -EINVAL, name->at, "%s can be filtered on but not selected",
                          name->text);
    return strcmp(name->text, SPEC_SELECT_ALL) ? vocabulary_check(name, all, count, why) : 0;
}

int builder_check(const struct builder *builder, const struct layer *layer, size_t first,
                  bool is_own, struct why *why)
{
    const struct spec_clause *clause = layer->clause;
    size_t count = builder->nvocabularies - first;
    struct vocabulary *seen = calloc(count + 1, sizeof(*seen));
    int code = 0;

    if (!seen)
        return why_no_memory(why);
    for (unsigned step = 0; step <= clause->nlets && code >= 0; step++) {
        for (size_t i = 0; i < count; i++)
            seen[i] = vocabulary_before(builder->vocabularies[first + i], layer->depth, step);
        code = filter_check(step ? clause->lets[step - 1].predicate : clause->predicate, seen,
                            count, why);
        if (code >= 0 && step < clause->nlets)
            code = vocabulary_check_let(&clause->lets[step], seen, count, why);
    }
    for (size_t i = 0; is_own && i < clause->nselect && code >= 0; i++)
        code = check_selected(&clause->select[i], seen, count, why);
    free(seen);
    return code;
}
