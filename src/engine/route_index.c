#include "engine/route_index.h"

#include "spec/guard.h"

#include <stdlib.h>

enum { GUARDS_PER_ROUTE = 4 };

struct entry {
    struct guard guard; /* its key has no field if the route has no guard */
    struct route route;
    union {
        size_t sharers; /* while choosing: the routes that have this very guard */
        uint64_t reach; /* afterwards: the highest value let in by the group up to here */
    };
    size_t group_end; /* the first entry with another key */
};

/* In order of key, then of range. */
struct route_index {
    size_t count;
    struct entry entries[];
};

static int compare_numbers(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}

static int compare_keys(const struct guard_key *a, const struct guard_key *b)
{
    return compare_numbers((uintptr_t)a->field, (uintptr_t)b->field)
               ?: compare_numbers(a->prefix, b->prefix);
}

static int compare_guards(const void *left, const void *right)
{
    const struct guard *a = &((const struct entry *)left)->guard;
    const struct guard *b = &((const struct entry *)right)->guard;

    return compare_keys(&a->key, &b->key)
               ?: compare_numbers(a->low, b->low)
                   ?: compare_numbers(a->high, b->high);
}

/* By route, with its most telling guard first: the least shared, and then the narrowest. */
static int compare_choices(const void *left, const void *right)
{
    const struct entry *a = left;
    const struct entry *b = right;

    return compare_numbers(a->group_end, b->group_end)
               ?: compare_numbers(a->sharers, b->sharers)
                   ?: compare_numbers(a->guard.high - a->guard.low, b->guard.high - b->guard.low);
}

/* Until the choice is made, group_end holds the number of the entry's route. */
static void list_guards(struct route_index *index, const struct route *routes, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const struct rule *rule = routes[i].rules;
        struct guard guards[GUARDS_PER_ROUTE] = { 0 };
        size_t found =
            rule->last && rule->filter ? guard_find(rule->filter, guards, GUARDS_PER_ROUTE) : 0;

        for (size_t j = 0; j < found || j == 0; j++)
            index->entries[index->count++] =
                (struct entry){ .guard = guards[j], .route = routes[i], .group_end = i };
    }
}

static void choose_guards(struct route_index *index)
{
    struct entry *entries = index->entries;
    size_t kept = 0;

    qsort(entries, index->count, sizeof(*entries), compare_guards);
    for (size_t start = 0, end = 0; start < index->count; start = end) {
        while (end < index->count && compare_guards(&entries[start], &entries[end]) == 0)
            end++;
        for (size_t i = start; i < end; i++)
            entries[i].sharers = end - start;
    }
    qsort(entries, index->count, sizeof(*entries), compare_choices);
    for (size_t i = 0; i < index->count; i++)
        if (entries[i].group_end == kept)
            entries[kept++] = entries[i];
    index->count = kept;
}

static void form_groups(struct route_index *index)
{
    struct entry *entries = index->entries;

    qsort(entries, index->count, sizeof(*entries), compare_guards);
    for (size_t start = 0, end = 0; start < index->count; start = end) {
        uint64_t reach = 0;

        for (; end < index->count &&
               compare_keys(&entries[start].guard.key, &entries[end].guard.key) == 0;
             end++) {
            reach = entries[end].guard.high > reach ? entries[end].guard.high : reach;
            entries[end].reach = reach;
        }
        entries[start].group_end = end;
    }
}

struct route_index *route_index_new(const struct route *routes, size_t count)
{
    struct route_index *index =
        malloc(sizeof(*index) + count * GUARDS_PER_ROUTE * sizeof(struct entry));

    if (index) {
        index->count = 0;
        list_guards(index, routes, count);
        choose_guards(index);
        form_groups(index);
    }
    return index;
}

void route_index_free(struct route_index *index)
{
    free(index);
}

static void deliver_to_group(const struct entry *group, size_t count, struct producer *producer,
                             const struct pmev_event *event)
{
    const struct entry *last = group;
    uint64_t value = 0; /* which an entry with no guard lets in */

    if (group->guard.key.field && !guard_read(&group->guard.key, event, &value))
        return;
    /* Finds the last entry that starts at or below the value, with no branch to mispredict. */
    for (; count > 1; count -= count / 2)
        last += last[count / 2].guard.low <= value ? count / 2 : 0;
    for (size_t left = (size_t)(last - group) + 1; left-- > 0 && group[left].reach >= value;) {
        const struct entry *entry = &group[left];

        if (entry->guard.low <= value && value <= entry->guard.high)
            pipeline_offer_from(producer, entry->route.pipeline, entry->route.rules, event);
    }
}

void route_index_deliver(const struct route_index *index, struct producer *producer,
                         const struct pmev_event *event)
{
    for (size_t start = 0; start < index->count; start = index->entries[start].group_end)
        deliver_to_group(&index->entries[start], index->entries[start].group_end - start, producer,
                         event);
}
