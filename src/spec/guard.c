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

/* Puts a signed field's values in the order of unsigned ones. */
static uint64_t ordered(const struct pmev_field *field, uint64_t bits)
{
    uint64_t mask = filter_mask(field->width);

    return (field->is_signed ? bits ^ (mask - mask / 2) : bits) & mask;
}

static bool guard_of(const struct node *test, struct guard *guard)
{
    if (test->kind == NODE_RANGE) {
        uint64_t low = ordered(test->field, test->low);

        *guard = (struct guard){ { test->field, 0 }, low, low + test->span };
        return test->span <= test->mask - low; /* one that wraps round is not one stretch */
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

/* Returns the new count.  Guards with one key become their overlap, as in a < x && x < b. */
static size_t add_guards(const struct node *node, struct guard *guards, size_t count, size_t most)
{
    struct guard guard;

    if (node->kind == NODE_ALL) {
        for (const struct node *member = node->members; member; member = member->next)
            count = add_guards(member, guards, count, most);
        return count;
    }
    if (!guard_of(node, &guard))
        return count;
    for (struct guard *old = guards; old < guards + count; old++) {
        if (old->key.field == guard.key.field && old->key.prefix == guard.key.prefix) {
            old->low = guard.low > old->low ? guard.low : old->low;
            old->high = guard.high < old->high ? guard.high : old->high;
            return count;
        }
    }
    if (count < most)
        guards[count++] = guard;
    return count;
}

size_t guard_find(const struct filter *filter, struct guard *guards, size_t most)
{
    return add_guards(filter->root, guards, 0, most);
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
    *value = ordered(key->field, *value);
    return true;
}
