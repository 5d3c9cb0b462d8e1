/* opens.h - the spans that have started and not ended, by key and by age.  Memory is used again,
 * so a steady stream allocates nothing.  Not thread-safe. */
#ifndef KTRACE_ENGINE_SPANS_OPENS_H
#define KTRACE_ENGINE_SPANS_OPENS_H

#include "engine/ring.h"
#include "engine/spans/span.h"

#define OPENS_KEY_WORDS 520 /* room for a path */
#define OPENS_CLASSES 11

struct open_key {
    uint32_t count, hash;
    /* If it is not 0, the span is also kept in a group: those whose keys differ only in this word.
     */
    uint32_t free_word;
    uint64_t words[OPENS_KEY_WORDS];
};

struct open {
    uint32_t hash;
    uint16_t key_words, size_class;
    struct open *older, *newer;
    struct open *outer, *inner; /* with the same key */

    const struct half *half;
    struct pmev_event start; /* with the span's own task */
    uint64_t id, parent;
    uint64_t shown; /* a chart has had it up to this time */
    uint16_t lane, parent_lane;
    uint32_t holds; /* ends that are still to come before its own */
    bool muted, in_pieces, crowded, is_grouped;
    uint64_t key[]; /* and then any links in its group, the start's bytes and its cgroup */
};

struct opens {          /* starts as all zero */
    struct ring *payer; /* may be set, to be charged for the memory */
    struct open *oldest, *newest;
    size_t count, bytes;
    struct open_slot *slots; /* of the innermost span of each key */
    size_t mask;
    struct open **groups; /* a list for each hash; NULL until one is needed */
    struct open *spare[OPENS_CLASSES];
    size_t spare_bytes;
};

void opens_clear(struct opens *opens);

/* False if a field lies outside the event, or the key is too long. */
bool opens_key(struct open_key *key, uint32_t space, const struct pmev_field *const *fields,
               size_t count, const struct pmev_event *event);
void opens_set_word(struct open_key *key, size_t index, uint64_t word);
/* The innermost, or NULL. */
struct open *opens_find(const struct opens *opens, const struct open_key *key);
/* Copies the event, and its cgroup if asked to.  outer is what opens_find() gives now.  The members
 * after "start" are left for the caller.  Returns NULL if there is no memory. */
struct open *opens_add(struct opens *opens, const struct open_key *key, struct open *outer,
                       const struct pmev_event *event, bool with_cgroup);
/* The span after another in the key's group, or with NULL the first.  NULL if there is none. */
struct open *opens_next_in_group(const struct opens *opens, const struct open_key *key,
                                 struct open *after);
void opens_remove(struct opens *opens, struct open *open);

#endif
