/* plan_twins.c - finds the joins of different clauses that could make one and the same span. */
#include "base/array.h"
#include "engine/plan/builder.h"
#include "schema/syscalls/probes.h"

#include <stdlib.h>

/* The joins that give out spans, of those that begin with one probe. */
struct givers {
    const struct builder *builder;
    struct giver {
        struct join *join;
        const struct half *start;
        size_t table;
    } * each;
    size_t count;
    bool failed;
};

static void add_giver(struct givers *givers, struct join *join, const struct half *start)
{
    if (!builder_wants(givers->builder->plan, join) || givers->failed)
        return;
    struct giver *each = grow(givers->each, givers->count, sizeof(*each));
    givers->failed = !each;
    if (!each)
        return;
    givers->each = each;
    each[givers->count++] =
        (struct giver){ join, start, builder_table_of(givers->builder, join->rule.clause) };
}

static void add_givers(struct givers *givers, const struct half *half)
{
    add_giver(givers, half->open, half);
    for (struct join *join = half->joins; join; join = join->next) {
        if (join->rule.half)
            add_givers(givers, join->rule.half);
        else if (!join->is_side && givers->builder->plan->open != SPEC_OPEN_ONLY)
            add_giver(givers, join, half);
    }
}

static bool is_same_key(const struct pmev_field *a, const struct pmev_field *b)
{
    if (a->place == PMEV_HEADER || b->place == PMEV_HEADER)
        return a->place == b->place && a->offset == b->offset;
    return strcmp(a->name, b->name) == 0;
}

/* Two switches can bound both one task's turn and another's wait, which only their keys tell
 * apart. */
static bool have_same_keys(const struct half *a, const struct half *b)
{
    for (size_t i = 0; i < a->nkeys; i++) {
        bool is_found = false;

        for (size_t j = 0; j < b->nkeys; j++)
            is_found |= is_same_key(a->keys[i], b->keys[j]);
        if (!is_found)
            return false;
    }
    return a->nkeys == b->nkeys;
}

/* One event opens only one span in a space. */
static bool are_twins(const struct giver *a, const struct giver *b)
{
    bool end_alike = a->join->end == b->join->end ||
                     (a->join->end && b->join->end && a->join->end_is_span && b->join->end_is_span);

    return end_alike && a->table == b->table && a->start->space != b->start->space &&
           !plan_same_tool(&a->join->rule, &b->join->rule) && have_same_keys(a->start, b->start);
}

static void enrol(struct pairing *pairing, struct join *join, struct join *next)
{
    join->twin = next;
    join->twin_number = pairing->twins++;
}

static void link_givers(struct pairing *pairing, const struct givers *givers)
{
    const struct giver *past = givers->each + givers->count;

    for (const struct giver *giver = givers->each; giver < past; giver++) {
        for (const struct giver *other = givers->each; other < past && !giver->join->twin;
             other++) {
            if (!are_twins(giver, other))
                continue;
            if (!other->join->twin)
                enrol(pairing, other->join, other->join);
            enrol(pairing, giver->join, other->join->twin);
            other->join->twin = giver->join;
        }
    }
}

static bool is_of_unknown_calls(const struct rule *rule)
{
    struct syscall_probe found;

    return syscall_probe_find(pmev_layout_probe(rule->probe->layout), &found) &&
           found.call == syscall_unknown();
}

static bool link_twins(struct builder *builder, bool of_unknown_calls)
{
    struct plan *plan = builder->plan;
    struct givers givers = { .builder = builder };
    size_t starts = 0;

    for (const struct rule *rule = plan->rules; rule < plan->rules + plan->nrules; rule++) {
        if (rule->half && rule->half->role == HALF_START &&
            is_of_unknown_calls(rule) == of_unknown_calls) {
            add_givers(&givers, rule->half);
            starts++;
        }
        if (!rule->last)
            continue;
        if (starts > 1)
            link_givers(plan->pairing, &givers);
        givers.count = starts = 0;
    }
    free(givers.each);
    return !givers.failed;
}

/* No test of a call's name rules out the unknown calls beforehand.  Clauses that share no known
 * call are taken to share none of those, so that they can run in the kernel. */
int builder_link_twins(struct builder *builder, struct why *why)
{
    const struct pairing *pairing = builder->plan->pairing;

    if (!link_twins(builder, false) || (pairing && pairing->twins && !link_twins(builder, true)))
        return why_no_memory(why);
    return 0;
}
