#include "engine/spans/opens.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <sys/param.h>

enum {
    CACHE_LINE = 64,
    NEIGHBOURS = 8,
    SMALLEST = 256,
    FIRST_SLOTS = 256,
    GROUP_BITS = 12,
    HUGE_PAGE = 2 * 1024 * 1024,
    SPARE_BYTES_MAX = 1024 * 1024
};

/* With the hash beside it, a search touches no span but the one that it wants. */
struct open_slot {
    struct open *open;
    uint32_t hash;
};

struct group_links {
    struct open *next, **from;
};

static size_t class_bytes(unsigned size_class)
{
    return (size_t)SMALLEST << size_class;
}

void opens_clear(struct opens *opens)
{
    struct open *open;

    while ((open = opens->oldest)) {
        opens->oldest = open->newer;
        free(open);
    }
    for (size_t i = 0; i < OPENS_CLASSES; i++) {
        while ((open = opens->spare[i])) {
            opens->spare[i] = open->newer;
            free(open);
        }
    }
    ring_release(opens->payer, opens->bytes + opens->spare_bytes);
    free(opens->slots);
    free((void *)opens->groups);
    *opens = (struct opens){ 0 };
}

/* Out of line, so that keys of numbers do not pay for the large frame. */
__attribute__((noinline)) static bool add_text(struct open_key *key, const struct pmev_field *field,
                                               const struct pmev_event *event)
{
    char scratch[PMEV_TEXT_MAX];
    const char *text;
    int length = pmev_field_text(field, event, scratch, &text);
    uint32_t words = (uint32_t)length / sizeof(uint64_t) + 1;

    if (length < 0 || key->count + words + SPEC_KEYS_MAX > OPENS_KEY_WORDS)
        return false;
    key->words[key->count + words - 1] = 0;
    memcpy(&key->words[key->count], text, (size_t)length);
    key->count += words;
    return true;
}

/* Keys such as thread ids come in runs, so neighbours get slots that share a cache line. */
static inline void hash_key(struct open_key *key)
{
    uint64_t hash = 0, last = key->words[key->count - 1];

    for (size_t i = 0; i < key->count; i++) {
        hash =
            (hash ^ (i + 1 < key->count ? key->words[i] : last / NEIGHBOURS)) * 0x9e3779b97f4a7c15;
        hash ^= hash >> 29;
    }
    key->hash = (uint32_t)((hash >> 32) + last % NEIGHBOURS);
}

bool opens_key(struct open_key *key, uint32_t space, const struct pmev_field *const *fields,
               size_t count, const struct pmev_event *event)
{
    key->words[0] = space;
    key->count = 1;
    for (size_t i = 0; i < count; i++)
        if (fields[i]->kind == PMEV_INTEGER
                ? pmev_field_integer(fields[i], event, &key->words[key->count++]) < 0
                : !add_text(key, fields[i], event))
            return false;
    hash_key(key);
    return true;
}

void opens_set_word(struct open_key *key, size_t index, uint64_t word)
{
    key->words[index] = word;
    hash_key(key);
}

static struct group_links *links_of(struct open *open)
{
    return (struct group_links *)(open->key + open->key_words);
}

static struct open **list_of(const struct opens *opens, const struct open_key *key)
{
    uint64_t hash = 0;

    for (size_t i = 0; i < key->count; i++)
        hash = (hash ^ (i == key->free_word ? 0 : key->words[i])) * 0x9e3779b97f4a7c15;
    return &opens->groups[hash >> (64 - GROUP_BITS)];
}

static bool is_in_group(const struct open *open, const struct open_key *key)
{
    if (open->key_words != key->count)
        return false;
    for (size_t i = 0; i < key->count; i++)
        if (i != key->free_word && open->key[i] != key->words[i])
            return false;
    return true;
}

struct open *opens_next_in_group(const struct opens *opens, const struct open_key *key,
                                 struct open *after)
{
    if (!opens->groups)
        return NULL;
    struct open *open = after ? links_of(after)->next : *list_of(opens, key);
    while (open && !is_in_group(open, key))
        open = links_of(open)->next;
    return open;
}

static void join_group(struct open **list, struct open *open)
{
    *links_of(open) = (struct group_links){ *list, list };
    if (*list)
        links_of(*list)->from = &links_of(open)->next;
    *list = open;
}

static void leave_group(struct open *open)
{
    struct group_links links = *links_of(open);

    *links.from = links.next;
    if (links.next)
        links_of(links.next)->from = links.from;
}

static bool has_key(const struct open *open, const struct open_key *key)
{
    if (open->key_words != key->count)
        return false;
    for (size_t i = 0; i < key->count; i++)
        if (open->key[i] != key->words[i])
            return false;
    return true;
}

struct open *opens_find(const struct opens *opens, const struct open_key *key)
{
    for (size_t at = key->hash; opens->slots; at++) {
        const struct open_slot *slot = &opens->slots[at & opens->mask];

        if (!slot->open || (slot->hash == key->hash && has_key(slot->open, key)))
            return slot->open;
    }
    return NULL;
}

/* The slot that holds this span; for NULL, the first free one. */
static struct open_slot *find_slot(const struct opens *opens, uint32_t hash,
                                   const struct open *open)
{
    size_t at = hash;

    while (opens->slots[at & opens->mask].open != open)
        at++;
    return &opens->slots[at & opens->mask];
}

/* Moves later slots back, so that no search stops short at the hole. */
static void empty_slot(struct opens *opens, size_t hole)
{
    struct open_slot *slots = opens->slots;
    size_t mask = opens->mask;

    for (size_t at = (hole + 1) & mask; slots[at].open; at = (at + 1) & mask) {
        if (((at - slots[at].hash) & mask) >= ((at - hole) & mask)) {
            slots[hole] = slots[at];
            hole = at;
        }
    }
    slots[hole].open = NULL;
}

static bool grow(struct opens *opens)
{
    struct open_slot *old = opens->slots;
    size_t old_count = old ? opens->mask + 1 : 0;
    size_t count = MAX(2 * old_count, FIRST_SLOTS), bytes = count * sizeof(*old);
    struct open_slot *slots = aligned_alloc(MIN(bytes, HUGE_PAGE), bytes);

    if (!slots)
        return false;
    if (bytes >= HUGE_PAGE) /* or each search would miss the TLB too */
        madvise(slots, bytes, MADV_HUGEPAGE);
    opens->slots = memset(slots, 0, bytes);
    opens->mask = count - 1;
    for (size_t i = 0; i < old_count; i++)
        if (old[i].open)
            *find_slot(opens, old[i].hash, NULL) = old[i];
    free(old);
    return true;
}

static struct open *allocate(struct opens *opens, size_t bytes)
{
    uint16_t size_class = 0;

    while (class_bytes(size_class) < bytes)
        if (++size_class == OPENS_CLASSES)
            return NULL;
    struct open *open = opens->spare[size_class];
    if (open) {
        opens->spare[size_class] = open->newer;
        opens->spare_bytes -= class_bytes(size_class);
    } else if (!(open = malloc(class_bytes(size_class))) ||
               !ring_reserve(opens->payer, class_bytes(size_class))) {
        free(open);
        return NULL;
    }
    open->size_class = size_class;
    opens->bytes += class_bytes(size_class);
    return open;
}

struct open *opens_add(struct opens *opens, const struct open_key *key, struct open *outer,
                       const struct pmev_event *event, bool with_cgroup)
{
    size_t cgroup_size = with_cgroup && event->cgroup ? strlen(event->cgroup) + 1 : 0;
    size_t fixed = sizeof(struct open) + key->count * sizeof(uint64_t);

    if (key->free_word) {
        fixed += sizeof(struct group_links);
        if (!opens->groups &&
            !(opens->groups = (struct open **)calloc(1 << GROUP_BITS, sizeof(void *))))
            return NULL;
    }
    if (2 * opens->count >= opens->mask && !grow(opens))
        return NULL;
    struct open *open = allocate(opens, fixed + event->size + cgroup_size);
    if (!open)
        return NULL;
    char *data = (char *)open + fixed;
    open->hash = key->hash;
    open->key_words = (uint16_t)key->count;
    for (size_t i = 0; i < key->count; i++)
        open->key[i] = key->words[i];
    open->start = *event;
    open->start.data = memcpy(data, event->data, event->size);
    open->start.cgroup =
        cgroup_size ? memcpy(data + event->size, event->cgroup, cgroup_size) : NULL;

    if ((open->is_grouped = key->free_word))
        join_group(list_of(opens, key), open);
    open->inner = open->newer = NULL;
    if ((open->outer = outer))
        outer->inner = open;
    *find_slot(opens, key->hash, outer) = (struct open_slot){ open, key->hash };
    open->older = opens->newest;
    *(opens->newest ? &opens->newest->newer : &opens->oldest) = open;
    opens->newest = open;
    opens->count++;
    return open;
}

void opens_remove(struct opens *opens, struct open *open)
{
    size_t bytes = class_bytes(open->size_class);

    if (open->is_grouped)
        leave_group(open);
    if (open->outer)
        open->outer->inner = open->inner;
    if (open->inner)
        open->inner->outer = open->outer;
    else if (open->outer)
        find_slot(opens, open->hash, open)->open = open->outer;
    else
        empty_slot(opens, (size_t)(find_slot(opens, open->hash, open) - opens->slots));
    *(open->older ? &open->older->newer : &opens->oldest) = open->newer;
    *(open->newer ? &open->newer->older : &opens->newest) = open->older;
    /* Spans tend to end in the order that they began. */
    if (!open->older && open->newer && open->newer->newer) {
        const struct open *soon = open->newer->newer;
        __builtin_prefetch(&opens->slots[soon->hash & opens->mask]);
        for (size_t at = 0; at < SMALLEST; at += CACHE_LINE)
            __builtin_prefetch((const char *)(soon->newer ? soon->newer : soon) + at);
    }
    opens->count--;
    opens->bytes -= bytes;
    if (opens->spare_bytes + bytes > SPARE_BYTES_MAX) {
        ring_release(opens->payer, bytes);
        free(open);
        return;
    }
    open->newer = opens->spare[open->size_class];
    opens->spare[open->size_class] = open;
    opens->spare_bytes += bytes;
}
