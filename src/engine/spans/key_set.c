#include "engine/spans/key_set.h"

#include <ctype.h>

#define CUT "..."

bool key_set_read(struct key_set *set, const struct half *half, const struct pmev_event *event)
{
    set->kind = half->set;
    set->range = (struct key_range){ 0, UINT64_MAX };
    set->list = set->end = NULL;
    if (set->kind == SPEC_ALL_KEYS)
        return true;
    if (set->kind == SPEC_KEY_RANGE)
        return pmev_field_integer(half->set_fields[0], event, &set->range.least) >= 0 &&
               pmev_field_integer(half->set_fields[1], event, &set->range.greatest) >= 0;
    int length = pmev_field_text(half->set_fields[0], event, set->scratch, &set->list);
    if (length >= 0)
        set->end = set->list + length;
    return length >= 0;
}

static uint64_t take_number(const char **cursor, const char *end)
{
    uint64_t number = 0;

    while (*cursor < end && isdigit((unsigned char)**cursor))
        number = number * 10 + (uint64_t)(*(*cursor)++ - '0');
    return number;
}

bool key_set_next(const struct key_set *set, const char **cursor, struct key_range *range)
{
    while (*cursor < set->end && !isdigit((unsigned char)**cursor))
        ++*cursor;
    if (*cursor == set->end)
        return false;
    range->least = range->greatest = take_number(cursor, set->end);
    if (set->end - *cursor > 1 && **cursor == '-' && isdigit((unsigned char)(*cursor)[1])) {
        ++*cursor;
        range->greatest = take_number(cursor, set->end);
    }
    return true;
}

static bool holds(struct key_range range, uint64_t key)
{
    return range.least <= key && key <= range.greatest;
}

enum key_membership key_set_has(const struct key_set *set, uint64_t key)
{
    struct key_range range = { 0 };

    if (set->kind == SPEC_ALL_KEYS || set->kind == SPEC_KEY_RANGE)
        return holds(set->range, key) ? KEY_IN : KEY_OUT;
    bool is_listed = false;
    for (const char *cursor = set->list; !is_listed && key_set_next(set, &cursor, &range);)
        is_listed = holds(range, key);
    bool is_cut = (size_t)(set->end - set->list) >= strlen(CUT) &&
                  memcmp(set->end - strlen(CUT), CUT, strlen(CUT)) == 0;
    if (is_cut && key > range.greatest)
        return KEY_UNKNOWN;
    return is_listed == (set->kind == SPEC_LISTED_KEYS) ? KEY_IN : KEY_OUT;
}
