/* plan_functions.c - makes bare function: clauses into two tables, of the entries to the functions
 * and of their spans.  A call that never returns is only in the first. */
#include "base/array.h"
#include "engine/plan/builder.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#define CALLS "entries | count by probe"
#define CALLS_AND_TIMES CALLS "; spans | hist duration by probe"
#define CALLS_AT_ONCE                                                                              \
    16384 /* fewer than for other spans, as each metric may have a set of its own */

/* The entries that the clauses name, each once. */
struct entries {
    struct probe *probes[PLAN_FUNCTIONS_MAX];
    struct plan *plan; /* whose functions are in the same order, until they are sorted */
};

static int add_function(void *context, struct probe *probe, struct why *why)
{
    struct entries *entries = context;
    struct plan *plan = entries->plan;
    const char *name = pmev_layout_probe(probe->layout);
    size_t length;
    const char *function = named_function_of(name, &length);

    for (size_t i = 0; i < plan->nfunctions; i++) {
        const char *other = pmev_layout_probe(entries->probes[i]->layout);

        if (strcmp(other, name) == 0)
            return 0;
        if (strncmp(plan->functions[i], function, length) == 0 && !plan->functions[i][length])
            return why_set(why, -EEXIST, "%s has the name of %s; put them in different sets", name,
                           other);
    }
    if (plan->nfunctions == PLAN_FUNCTIONS_MAX)
        return why_set(why, -E2BIG, "a set has at most %d functions", PLAN_FUNCTIONS_MAX);
    if (!(plan->functions[plan->nfunctions] = strndup(function, length)))
        return why_no_memory(why);
    probe_hold(entries->probes[plan->nfunctions++] = probe);
    return 0;
}

static int ignore_probe(void *context, struct probe *probe, struct why *why)
{
    (void)context, (void)probe, (void)why;
    return 0;
}

/* Resolves one end of a clause's spans, and blames the clause as it was written. */
static int resolve_end(const struct builder *builder, const struct spec_word *written,
                       const char *text, probe_found_fn *found, void *context, struct why *why)
{
    int code = builder->source->resolve(builder->source->context, text, found, context, why);
    int prefix = (int)strcspn(text, ":") + 1;

    if (code < 0 && why->at != WHY_NOWHERE && why->at >= prefix)
        why->at += written->at + (int)strlen(SPEC_FUNCTION_PREFIX) - prefix;
    else if (code < 0)
        why->at = written->at;
    return code;
}

/* With no values to fetch, no DWARF is read. */
static int expand_without_values(const struct builder *builder, struct spec *spec, struct why *why)
{
    for (struct spec_clause *each = spec->clauses; each < spec->clauses + spec->nclauses; each++) {
        char *text;

        if (asprintf(&text, "%s()", each->probe.text) < 0)
            return why_no_memory(why);
        free(each->probe.text);
        each->probe.text = text;
    }
    return named_expand(spec, builder->source->find_spans, builder->source->context, why);
}

/* Adds a clause for the entries of one, and moves its spans to the end unless no return of them
 * can be probed. */
static int split_clause(const struct builder *builder, struct entries *entries, struct spec *spec,
                        struct spec_clause *clause, struct why *why)
{
    const struct spec_clause *spans = clause->named->clauses;
    int code = resolve_end(builder, &clause->probe, spans->probe.text, add_function, entries, why);

    if (code < 0)
        return code;
    code = resolve_end(builder, &clause->probe, spans->span->end.text, ignore_probe, NULL, why);
    if (code < 0 && code != -ENOTSUP)
        return code;
    struct spec_clause entry = { .probe = { strdup(spans->probe.text), clause->probe.at } };
    if (!entry.probe.text)
        return why_no_memory(why);
    if (code >= 0) {
        spec->clauses[spec->nclauses++] = *clause;
    } else {
        free(clause->probe.text);
        spec_free(clause->named);
    }
    *clause = entry;
    return 0;
}

static int add_tables(struct spec *spec, size_t nentries, struct why *why)
{
    const char *text = spec->nclauses > nentries ? CALLS_AND_TIMES : CALLS;
    struct spec *tables;
    int code = spec_parse(text, strlen(text), &tables, why);

    if (code < 0)
        return code;
    spec->summary = tables->summary;
    tables->summary = (struct spec_summary){ 0 };
    spec_free(tables);
    if (spec->summary.next)
        spec->summary.past = spec->summary.next->first = nentries;
    return 0;
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

int builder_spell_out_functions(struct builder *builder, struct why *why)
{
    struct spec *spec = builder->specs[0];
    struct plan *plan = builder->plan;
    struct entries entries = { .plan = plan };
    size_t count = spec->nclauses;
    struct spec_clause *clauses = reallocarray(spec->clauses, 2 * count, sizeof(*clauses));

    plan->wants_only_buckets = builder->request->wants_only_buckets;
    if (clauses)
        spec->clauses = clauses;
    if (!clauses || !(plan->functions = (char **)calloc(PLAN_FUNCTIONS_MAX, sizeof(char *))))
        return why_no_memory(why);
    int code = expand_without_values(builder, spec, why);
    for (size_t i = 0; i < count && code >= 0; i++)
        code = split_clause(builder, &entries, spec, &clauses[i], why);
    for (size_t i = 0; i < plan->nfunctions; i++)
        probe_release(entries.probes[i]);
    qsort((void *)plan->functions, plan->nfunctions, sizeof(char *), compare_names);
    return code < 0 ? code : add_tables(spec, count, why);
}

void builder_finish_functions(struct plan *plan)
{
    plan->settings[SPEC_ROWS] = PLAN_FUNCTIONS_MAX;
    if (!plan->given[SPEC_OPEN])
        plan->settings[SPEC_OPEN] = CALLS_AT_ONCE;
    if (!plan->given[SPEC_TIMEOUT])
        plan->settings[SPEC_TIMEOUT] = INT64_MAX;
    /* A function that two clauses match is timed once. */
    for (struct rule *rule = plan->rules; rule < plan->rules + plan->nrules; rule++)
        for (const struct rule *other = plan->rules; other < rule && rule->half; other++)
            rule->half->unwanted |= other->half && other->probe == rule->probe;
}
