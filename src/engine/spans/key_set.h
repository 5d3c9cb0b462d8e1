/* key_set.h - the numbers that a start's key in [ ] stands for in one event. */
#ifndef KTRACE_ENGINE_SPANS_KEY_SET_H
#define KTRACE_ENGINE_SPANS_KEY_SET_H

#include "engine/spans/span.h"

struct key_range {
    uint64_t least, greatest;
};

struct key_set {
    enum spec_key_set kind;
    struct key_range range;
    const char *list, *end; /* such as "0-2,5" or "[3, 4]"; it ends in "..." if it was cut */
    char scratch[PMEV_TEXT_MAX];
};

enum key_membership { KEY_OUT, KEY_IN, KEY_UNKNOWN };

/* Borrows the event.  False if it is malformed. */
bool key_set_read(struct key_set *set, const struct half *half, const struct pmev_event *event);
/* Takes the next range of a list, from *cursor, which starts as set->list. */
bool key_set_next(const struct key_set *set, const char **cursor, struct key_range *range);
enum key_membership key_set_has(const struct key_set *set, uint64_t key);

#endif
