#include "source/archive/blocks/needs.h"

#include "spec/program.h"

#include <errno.h>

/* Periods and lists of open spans go by the times of all events, and a tree by all births. */
bool needs_can_skip(const struct plan *plan)
{
    unsigned timed = STAGE_BIT(STAGE_SCOPE) | STAGE_BIT(STAGE_OPEN) | STAGE_BIT(STAGE_PERIOD);

    return !plan->window && stage_prefix(plan, ~timed) == plan->nstages;
}

static bool counts_only(const struct plan *plan)
{
    unsigned timeless = STAGE_BIT(STAGE_FILTER) | STAGE_BIT(STAGE_SELECT) | STAGE_BIT(STAGE_TABLE) |
                        STAGE_BIT(STAGE_ROWS);

    return plan->summary && stage_prefix(plan, timeless) == plan->nstages;
}

struct marking {
    struct need *need;
    const struct shape *shape;
    enum field_use use;
};

static void mark(void *context, const struct pmev_field *field)
{
    const struct marking *marking = context;
    size_t index = replay_probes_slot(field);

    if (field->place == PMEV_HEADER)
        marking->need->takes_all |= filter_is_task_field(field, offsetof(struct pmev_event, nsec));
    else if (index >= marking->shape->count)
        marking->need->takes_all |=
            field->size > 0; /* or else it is the same for the whole probe */
    else if (marking->need->uses[index] < marking->use)
        marking->need->uses[index] = (uint8_t)marking->use;
}

static void mark_reader(const struct summary_reader *reader, struct marking *marking)
{
    for (size_t i = 0; i < ARRAY_COUNT(reader->keys); i++)
        if (reader->keys[i])
            computed_visit(reader->keys[i], mark, marking);
    for (size_t i = 0; i < ARRAY_COUNT(reader->values); i++)
        if (reader->values[i])
            computed_visit(reader->values[i], mark, marking);
}

static void mark_rule(const struct plan *plan, const struct rule *rule, bool counts,
                      struct marking *marking)
{
    size_t count;
    const struct pmev_field *sent = pmev_layout_fields(rule->layout, &count);
    /* What spans and lists read of an event is their own affair. */
    bool is_opaque = rule->half || (plan->summary && !counts);

    marking->use = FIELD_DECIDES;
    if (rule->filter)
        filter_visit_fields(rule->filter, mark, marking);
    if (counts && rule->reader)
        mark_reader(rule->reader, marking);
    marking->use = FIELD_SENT;
    for (size_t i = 0; i < count && !counts; i++)
        computed_visit(&sent[i], mark, marking);
    for (size_t i = 0; i < marking->shape->count && !counts; i++) {
        bool is_head = marking->shape->kind == RECORD_SPAN && i <= marking->shape->duration;

        if ((is_opaque || is_head) && marking->need->uses[i] == FIELD_UNUSED)
            marking->need->uses[i] = FIELD_SENT;
    }
}

int needs_init(struct needs *needs, const struct plan *plan, const struct replay_probes *probes)
{
    *needs = (struct needs){ calloc(probes->count + 1, sizeof(struct need)), probes->count + 1,
                             HASH_COUNT(probes->shapes->table), counts_only(plan) };
    if (!needs->of_probes)
        return -ENOMEM;
    for (const struct rule *rule = plan->rules; rule; rule = plan_next_probe(plan, rule))
        needs->of_probes[rule->probe->id].rules = rule;
    for (const struct shape *shape = probes->shapes->table; shape; shape = shape->hh.next) {
        const struct probe *probe = shape->user;
        struct marking marking = { probe ? &needs->of_probes[probe->id] : NULL, shape,
                                   FIELD_UNUSED };

        if (!probe || !marking.need->rules)
            continue;
        if (!(marking.need->uses = calloc(shape->count + 1, 1)))
            return -ENOMEM;
        for (const struct rule *rule = marking.need->rules;; rule++) {
            mark_rule(plan, rule, needs->counts_only, &marking);
            if (rule->last)
                break;
        }
    }
    return 0;
}

void needs_clear(struct needs *needs)
{
    for (uint32_t i = 0; needs->of_probes && i < needs->count; i++)
        free(needs->of_probes[i].uses);
    free(needs->of_probes);
}

const struct need *needs_of(const struct needs *needs, const struct shape *shape)
{
    const struct probe *probe = shape->user;

    return probe && probe->id < needs->count && needs->of_probes[probe->id].rules
               ? &needs->of_probes[probe->id]
               : NULL;
}

static bool are_alike(const struct node *a, const struct node *b)
{
    if (a->kind != b->kind || a->negated != b->negated || a->field != b->field)
        return false;
    if (a->kind == NODE_TEXT)
        return a->pattern.shape == b->pattern.shape && strcmp(a->text, b->text) == 0;
    return a->mask == b->mask && a->low == b->low && a->span == b->span && a->bits == b->bits;
}

/* Every probe of a glob has the same tests, so each is put to the tasks only once. */
static bool some_task_passes(const struct node *test, struct block_facts *facts)
{
    const struct pmev_contents *contents = facts->contents;
    bool passes = false;

    for (size_t i = 0; i < facts->count; i++)
        if (are_alike(test, facts->tests[i]))
            return facts->verdicts[i];
    if (facts->count == NEEDS_VERDICTS)
        return true;
    for (const struct pmev_task *task = contents->tasks;
         task < contents->tasks + contents->ntasks && !passes; task++) {
        struct pmev_event event = { .cpu = task->cpu, .pid = task->pid, .tid = task->tid };

        memcpy(event.comm, task->comm, strnlen(task->comm, PMEV_COMM_SIZE - 1));
        passes = filter_test_passes(test, &event);
    }
    facts->tests[facts->count] = test;
    return facts->verdicts[facts->count++] = passes;
}

static bool could_pass(const struct node *test, const struct pmev_shape *shape,
                       struct block_facts *facts)
{
    const struct pmev_field *field = test->field;
    size_t index = replay_probes_slot(field);

    if (field->place == PMEV_HEADER)
        return shape->form > PMEV_FORM_SPAN || some_task_passes(test, facts);
    if (test->kind != NODE_RANGE || field->place != PMEV_INLINE || index >= shape->count ||
        field->kind != PMEV_INTEGER || shape->fields[index].type > PM_TYPE_U64 ||
        field->width != (shape->fields[index].type >= PM_TYPE_64 ? 8 : 4))
        return true;
    /* Both are arcs of a circle, and so they meet if either has the start of the other. */
    const struct pmev_column *column = &shape->fields[index];
    return ((column->least - test->low) & test->mask) <= test->span ||
           ((test->low - column->least) & test->mask) <= column->greatest - column->least;
}

/* No group is negated, so the best case is that every test passes that could. */
bool needs_could_match(const struct need *need, const struct pmev_shape *shape,
                       struct block_facts *facts)
{
    for (const struct rule *rule = need->rules;; rule++) {
        if (!rule->filter || need->takes_all)
            return true;
        const struct node *at = rule->filter->entry;
        while (at->kind <= NODE_TEXT)
            at = at->jump[could_pass(at, shape, facts)];
        if (at->kind == NODE_TRUE || rule->last)
            return at->kind == NODE_TRUE;
    }
}
