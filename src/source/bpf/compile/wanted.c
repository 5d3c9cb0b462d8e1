/* wanted.c - finds which of the system calls' captures a plan uses, so that no other is taken. */
#include "schema/syscalls/probes.h"
#include "source/bpf/compile/compiler.h"

#include <search.h>

struct search {
    const struct plan *plan;
    void *captures; /* for tsearch() */
    bool failed;
};

static int compare_addresses(const void *a, const void *b)
{
    return ((uintptr_t)a > (uintptr_t)b) - ((uintptr_t)a < (uintptr_t)b);
}

static void note_stored(void *context, const struct pmev_field *field)
{
    struct search *search = context;
    const struct syscall_capture *capture = syscall_field_capture(field);

    search->failed |= capture && !tsearch(capture, &search->captures, compare_addresses);
}

static void note_filter(struct search *search, const struct filter *filter)
{
    if (filter)
        filter_visit_fields(filter, note_stored, search);
}

/* The rule of a span may be half of another. */
static void note_rule(struct search *search, const struct rule *rule)
{
    const struct half *half = rule->half;

    note_filter(search, rule->filter);
    if (!half) {
        fields_visit_output(search->plan, rule, note_stored, search);
        return;
    }
    note_filter(search, half->late);
    for (size_t i = 0; i < half->nkeys; i++)
        fields_visit_stored(half->keys[i], note_stored, search);
    for (size_t i = 0; i < half->nparent; i++)
        fields_visit_stored(half->parent[i], note_stored, search);
    if (half->set_fields[0])
        fields_visit_stored(half->set_fields[0], note_stored, search);
    for (const struct join *join = half->joins; join; join = join->next)
        note_rule(search, &join->rule);
    if (half->open)
        note_rule(search, &half->open->rule);
}

static void mark_site(const struct search *search, const struct site *site)
{
    enum syscall_side side = site->kind == SITE_ENTER ? SYSCALL_ENTER : SYSCALL_EXIT;

    for (size_t i = 0; i < site->nprobes; i++)
        for (size_t j = 0; j < syscall_at(i)->ncaptures[side]; j++)
            if (tfind(&syscall_at(i)->captures[side][j], &search->captures, compare_addresses))
                site->probes[i].captures |= 1U << j;
}

static void keep(void *capture)
{
    (void)capture;
}

void wanted_find_captures(struct compiler *compiler)
{
    const struct compiled *compiled = compiler->compiled;
    struct search search = { .plan = compiler->plan };

    for (size_t i = 0; i < search.plan->nrules; i++)
        note_rule(&search, &search.plan->rules[i]);
    for (size_t i = 0; i < compiled->nsites; i++)
        if (compiled->sites[i].kind == SITE_ENTER || compiled->sites[i].kind == SITE_EXIT)
            mark_site(&search, &compiled->sites[i]);
    tdestroy(search.captures, keep);
    if (search.failed)
        compiler->error = why_no_memory(compiler->why);
}
