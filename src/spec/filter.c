/* filter.c - binds predicates to a layout, and runs the result. */
#include "spec/program.h"

#include <stdlib.h>
#include <string.h>

static const struct node reject_event = { .kind = NODE_FALSE },
                         accept_event = { .kind = NODE_TRUE };

/* A group that is being filled. */
struct group {
    enum node_kind kind;
    struct node *first, *last;
    struct node *decider; /* a constant member that settles the whole */
};

static struct node *bind_predicate(struct filter *filter, const struct vocabulary *vocabulary,
                                   const struct predicate *predicate, bool negated);

void filter_free(struct filter *filter)
{
    if (!filter)
        return;
    computed_free_pool(filter->pool);
    for (size_t i = 0; i < filter->count; i++)
        if (filter->nodes[i].kind == NODE_TEXT)
            free(filter->nodes[i].text);
    free(filter);
}

/* The most nodes that binding can use.  A group of one is replaced by its member. */
static size_t count_nodes(const struct predicate *predicate)
{
    size_t count = !predicate->members || predicate->members->next;

    for (const struct predicate *member = predicate->members; member; member = member->next)
        count += count_nodes(member);
    return count;
}

static struct node *add_node(struct filter *filter, enum node_kind kind)
{
    struct node *node = &filter->nodes[filter->count++];

    node->kind = kind;
    return node;
}

static struct node *bind_comparison(struct filter *filter, const struct vocabulary *vocabulary,
                                    const struct predicate *comparison, bool negated)
{
    struct node *test = add_node(filter, NODE_FALSE);

    test->negated = negated;
    return comparison_bind(test, comparison, vocabulary, &filter->pool) ? test : NULL;
}

static enum node_kind neutral_in(const struct group *group)
{
    return group->kind == NODE_ALL ? NODE_TRUE : NODE_FALSE;
}

static bool add_to_group(struct filter *filter, const struct vocabulary *vocabulary,
                         struct group *group, const struct predicate *predicate, bool negated)
{
    struct node *member = bind_predicate(filter, vocabulary, predicate, negated);

    if (!member || member->kind == neutral_in(group))
        return member != NULL;
    if (member->kind == NODE_TRUE || member->kind == NODE_FALSE)
        group->decider = member;
    *(group->last ? &group->last->next : &group->first) = member;
    group->last = member;
    return true;
}

static struct node *close_group(struct filter *filter, const struct group *group)
{
    if (group->decider)
        return group->decider;
    if (!group->first)
        return add_node(filter, neutral_in(group));
    if (group->first == group->last)
        return group->first;

    struct node *node = add_node(filter, group->kind);
    node->members = group->first;
    return node;
}

/* Returns NULL if there is no memory. */
static struct node *bind_predicate(struct filter *filter, const struct vocabulary *vocabulary,
                                   const struct predicate *predicate, bool negated)
{
    negated ^= predicate->negated;
    if (!predicate_is_group(predicate))
        return bind_comparison(filter, vocabulary, predicate, negated);
    if (!predicate->members->next)
        return bind_predicate(filter, vocabulary, predicate->members, negated);

    bool is_all = (predicate->kind == PREDICATE_ALL) != negated;
    struct group group = { .kind = is_all ? NODE_ALL : NODE_ANY };
    for (const struct predicate *member = predicate->members; member && !group.decider;
         member = member->next)
        if (!add_to_group(filter, vocabulary, &group, member, negated))
            return NULL;
    return close_group(filter, &group);
}

static bool is_group(const struct node *node)
{
    return node->kind == NODE_ALL || node->kind == NODE_ANY;
}

static const struct node *first_test(const struct node *node)
{
    while (is_group(node))
        node = node->members;
    return node;
}

unsigned filter_field_uses(const struct pmev_field *field)
{
    if (computed_of(field))
        return computed_of(field)->uses;
    if (filter_is_task_field(field, offsetof(struct pmev_event, pid)))
        return FILTER_USES_PID;
    if (filter_is_task_field(field, offsetof(struct pmev_event, uid)))
        return FILTER_USES_UID;
    if (filter_is_task_field(field, offsetof(struct pmev_event, cgroup)))
        return FILTER_USES_CGROUP;
    if (filter_is_task_field(field, offsetof(struct pmev_event, comm)))
        return FILTER_USES_COMM;
    return 0;
}

/* Sets every test's jumps, and returns what the tests use. */
static unsigned link_tests(struct node *node, const struct node *failed, const struct node *passed)
{
    unsigned uses = 0;

    if (!is_group(node)) {
        node->jump[false] = failed;
        node->jump[true] = passed;
        return node->kind == NODE_FALSE ? 0 : filter_field_uses(node->field);
    }
    for (struct node *member = node->members; member; member = member->next) {
        if (!member->next)
            uses |= link_tests(member, failed, passed);
        else if (node->kind == NODE_ALL)
            uses |= link_tests(member, failed, first_test(member->next));
        else
            uses |= link_tests(member, first_test(member->next), passed);
    }
    return uses;
}

int filter_check(const struct predicate *predicate, const struct vocabulary *vocabularies,
                 size_t count, struct why *why)
{
    int status = 0;

    if (!predicate)
        return 0;
    if (!predicate_is_group(predicate))
        return comparison_check(predicate, vocabularies, count, why);
    for (const struct predicate *member = predicate->members; member && status == 0;
         member = member->next)
        status = filter_check(member, vocabularies, count, why);
    return status;
}

int filter_bind(const struct filter_part *parts, size_t count, struct filter **out, struct why *why)
{
    struct group all = { .kind = NODE_ALL };
    size_t nodes = 1;

    for (size_t i = 0; i < count; i++)
        nodes += parts[i].predicate ? count_nodes(parts[i].predicate) : 0;
    struct filter *filter = calloc(1, sizeof(*filter) + nodes * sizeof(struct node));
    if (!filter)
        return why_no_memory(why);
    filter->layout = parts->vocabulary.layout;
    for (size_t i = 0; i < count && !all.decider; i++)
        if (parts[i].predicate &&
            !add_to_group(filter, &parts[i].vocabulary, &all, parts[i].predicate, false)) {
            filter_free(filter);
            return why_no_memory(why);
        }

    struct node *root = close_group(filter, &all);
    if (root->kind == NODE_TRUE) {
        filter_free(filter);
        *out = NULL;
        return 0;
    }
    filter->root = root;
    filter->entry = first_test(root);
    filter->uses = link_tests(root, &reject_event, &accept_event);
    *out = filter;
    return 0;
}

/* Out of line, so that tests on numbers do not pay for the large frame. */
__attribute__((noinline)) static bool text_passes(const struct node *test,
                                                  const struct pmev_event *event)
{
    char scratch[PMEV_TEXT_MAX];
    const char *text;
    int length = pmev_field_text(test->field, event, scratch, &text);

    return length >= 0 && pattern_matches(&test->pattern, text, (size_t)length) != test->negated;
}

static bool integer_passes(const struct node *test, const struct pmev_event *event)
{
    uint64_t value;

    if (pmev_field_integer(test->field, event, &value) < 0)
        return false;
    if (test->kind == NODE_RANGE)
        return ((value - test->low) & test->mask) <= test->span;
    return ((value & test->bits) != 0) != test->negated;
}

bool filter_accepts(const struct filter *filter, const struct pmev_event *event)
{
    const struct node *at = filter->entry;

    while (at->kind <= NODE_TEXT)
        at = at->jump[at->kind == NODE_TEXT ? text_passes(at, event) : integer_passes(at, event)];
    return at->kind == NODE_TRUE;
}

bool filter_rejects_all(const struct filter *filter)
{
    return filter->root->kind == NODE_FALSE;
}

unsigned filter_uses(const struct filter *filter)
{
    return filter->uses;
}
