#include "spec/guard.h"

#include "spec/program.h"

#include <string.h>

static uint64_t hash_text(const char *text, size_t length)
{
    uint64_t hash = length;
    uint64_t word;

    for (; length >= sizeof(word); length -= sizeof(word), text += sizeof(word)) {
        memcpy(&word, text, sizeof(word));
        hash = (hash ^ word ^ hash >> 32) * 0x9e3779b97f4a7c15;
    }
    while (length--)
        hash = hash * 257 + (unsigned char)*text++;
    return hash;
}

static bool guard_of(const struct node *test, struct guard *guard)
{
    /* A range that wraps round is not one stretch of numbers. */
    if (test->kind == NODE_RANGE && test->span <= test->mask - (test->low & test->mask)) {
        uint64_t low = test->low & test->mask;
        *guard = (struct guard){ { test->field, 0 }, low, low + test->span };
        return true;
    }
    if (test->kind != NODE_TEXT || test->negated || test->pattern.shape > PATTERN_PREFIX)
        return false;
    const struct pattern *pattern = &test->pattern;
    uint64_t hash = hash_text(pattern->text, pattern->length);
    *guard = (struct guard){
        { test->field, pattern->shape == PATTERN_WHOLE ? SIZE_MAX : pattern->length }, hash, hash
    };
    return true;
}

static size_t find_in(const struct node *node, struct guard *guards, size_t most)
{
    size_t found = 0;

    if (node->kind != NODE_ALL)
        return guard_of(node, guards);
    for (const struct node *member = node->members; member && found < most; member = member->next)
        found += find_in(member, guards + found, most - found);
    return found;
}

size_t guard_find(const struct filter *filter, struct guard *guards, size_t most)
{
    return most ? find_in(filter->root, guards, most) : 0;
}

/* Out of line, so that keys that are numbers do not pay for the large frame. */
__attribute__((noinline)) static bool read_text(const struct guard_key *key,
                                                const struct pmev_event *event, uint64_t *value)
{
    char scratch[PMEV_TEXT_MAX];
    const char *text;
    int length = pmev_field_text(key->field, event, scratch, &text);

    if (length >= 0)
        *value = hash_text(text, (size_t)length < key->prefix ? (size_t)length : key->prefix);
    return length >= 0;
}

bool guard_read(const struct guard_key *key, const struct pmev_event *event, uint64_t *value)
{
    if (key->field->kind != PMEV_INTEGER)
        return read_text(key, event, value);
    if (pmev_field_integer(key->field, event, value) < 0)
        return false;
    *value &= filter_mask(key->field->width);
    return true;
}
