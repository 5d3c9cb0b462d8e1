/* inspect.c - what a filter reads and could accept, for sources that can spare themselves work. */
#include "spec/program.h"

#include <stdlib.h>
#include <string.h>

void filter_visit_fields(const struct filter *filter, computed_visit_fn *visit, void *context)
{
    for (size_t i = 0; i < filter->count; i++)
        if (filter->nodes[i].kind <= NODE_TEXT)
            computed_visit(filter->nodes[i].field, visit, context);
}

bool filter_test_passes(const struct node *test, const struct pmev_event *event)
{
    static const struct node failed = { .kind = NODE_FALSE }, passed = { .kind = NODE_TRUE };
    struct node alone = *test;

    alone.jump[false] = &failed;
    alone.jump[true] = &passed;
    return filter_accepts(&(struct filter){ .entry = &alone }, event);
}

struct knowledge {
    filter_known_fn *is_known;
    void *context;
    bool is_whole;
};

static void ask(void *context, const struct pmev_field *stored)
{
    struct knowledge *knowledge = context;

    knowledge->is_whole &= knowledge->is_known(knowledge->context, stored);
}

/* No group is negated, so the best case is that every test of an unknown field passes. */
bool filter_could_accept(const struct filter *filter, const struct pmev_event *event,
                         filter_known_fn *is_known, void *context)
{
    const struct node *at = filter->entry;

    while (at->kind <= NODE_TEXT) {
        struct knowledge knowledge = { is_known, context, true };

        computed_visit(at->field, ask, &knowledge);
        at = at->jump[!knowledge.is_whole || filter_test_passes(at, event)];
    }
    return at->kind == NODE_TRUE;
}

int filter_respell(struct filter *filter, filter_respell_fn *respell, void *context,
                   struct why *why)
{
    for (struct node *test = filter->nodes; test < filter->nodes + filter->count; test++) {
        if (test->kind != NODE_TEXT || test->pattern.shape != PATTERN_WHOLE ||
            computed_of(test->field))
            continue;
        const char *text = test->pattern.text;
        int code = respell(context, test->field, &text, why);
        if (code < 0)
            return code;
        char *copy = strdup(text);
        if (!copy)
            return why_no_memory(why);
        free(test->text);
        test->text = copy;
        test->pattern = pattern_literal(copy);
    }
    return 0;
}
