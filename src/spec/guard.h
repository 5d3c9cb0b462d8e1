/* guard.h - conditions that every event accepted by a filter meets, each a range of one number
 * read from the event, so that many filters can be sorted by them. */
#ifndef KTRACE_GUARD_H
#define KTRACE_GUARD_H

#include "spec/filter.h"

/* The number is an integer field's value, or a hash of the start of a text. */
struct guard_key {
    const struct pmev_field *field;
    size_t prefix; /* how much of a text is hashed, at most */
};

struct guard {
    struct guard_key key;
    uint64_t low, high; /* low is above high if no event can meet it */
};

/* Returns how many it found, which may be none. */
size_t guard_find(const struct filter *filter, struct guard *guards, size_t most);
/* Returns false if the event lacks the field, and so meets no guard with that key. */
bool guard_read(const struct guard_key *key, const struct pmev_event *event, uint64_t *value);

#endif
