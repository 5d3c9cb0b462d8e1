#include "pmdas/trace/families/function_set.h"

#include "base/array.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>

void function_set_clear(struct function_set *set)
{
    while (set->count)
        free(set->members[--set->count].name);
    free(set->members);
    set->members = NULL;
}

/* The search starts at a guess, since functions nearly always come in the order of their numbers.
 */
static struct function_member *find(const struct function_set *set, const char *name, size_t length,
                                    size_t guess)
{
    for (size_t i = 0; i < set->count; i++) {
        struct function_member *member = &set->members[(guess + i) % set->count];

        if (strncmp(member->name, name, length) == 0 && !member->name[length])
            return member;
    }
    return NULL;
}

static struct function_member *add(struct function_set *set, const char *name)
{
    struct function_member *members = grow(set->members, set->count, sizeof(*members));

    if (!members)
        return NULL;
    set->members = members;
    members[set->count] = (struct function_member){ .name = strdup(name) };
    return members[set->count].name ? &members[set->count++] : NULL;
}

int function_set_name(struct function_set *set, const struct plan *plan)
{
    for (size_t i = 0; i < set->count; i++)
        set->members[i].is_present = false;
    for (size_t i = 0; plan && i < plan->nfunctions; i++) {
        const char *name = plan->functions[i];
        struct function_member *member = find(set, name, strlen(name), i) ?: add(set, name);

        if (!member)
            return -ENOMEM;
        member->is_present = true;
    }
    return 0;
}

static void read_times(const struct summary_row *row, struct function_figures *figures)
{
    figures->timed = row->count;
    figures->nsec = row->measures->sum;
    for (int bits = 0; bits < HISTOGRAM_BUCKETS - HISTOGRAM_ZERO; bits++)
        figures->buckets[MIN(MAX(bits - FUNCTION_FIRST_BITS, 0), FUNCTION_BUCKETS - 1)] +=
            histogram_count(row->measures->histogram, (unsigned)(HISTOGRAM_ZERO + bits));
}

/* Returns how many of the table's lost events are of no known function. */
static uint64_t read_table(const struct function_set *set, const struct pipeline *pipeline,
                           enum plan_function_table which)
{
    const struct summary *table = pipeline_table(pipeline, which);
    struct summary_totals totals = table ? summary_totals(table) : (struct summary_totals){ 0 };

    for (size_t i = 0; i < totals.rows; i++) {
        const struct summary_row *row = summary_row(table, i);
        size_t length;
        const char *name = named_function_of(row->parts->text, &length);
        struct function_member *member = find(set, name, length, i);

        if (!member)
            continue;
        totals.lost -= row->missed;
        if (which == PLAN_TIMES)
            read_times(row, &member->figures);
        else
            member->figures = (struct function_figures){ row->count, .missed = row->missed };
    }
    return totals.lost + (table ? summary_overflow(table)->count : 0);
}

int function_set_read(struct function_set *set, const struct pipeline *pipeline)
{
    int code = function_set_name(set, pipeline ? pipeline_plan(pipeline) : NULL);

    if (code < 0 || !pipeline)
        return code;
    for (size_t i = 0; i < set->count; i++)
        set->members[i].figures = (struct function_figures){ 0 };
    uint64_t lost = read_table(set, pipeline, PLAN_CALLS);
    read_table(set, pipeline, PLAN_TIMES);
    for (size_t i = 0; i < set->count; i++) {
        struct function_figures *figures = &set->members[i].figures;

        figures->missed += lost;
        /* The CPUs are read one after another, so a return can be seen without its call. */
        figures->untimed = figures->calls - MIN(figures->timed, figures->calls);
    }
    return 0;
}
