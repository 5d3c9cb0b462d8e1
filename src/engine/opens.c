#include "engine/opens.h"

#include <stdlib.h>

enum { SMALLEST = 256, FIRST_BUCKETS = 256, SPARE_BYTES_MAX = 1024 * 1024 };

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
            opens->spare[i] = open->chain;
            free(open);
        }
    }
    free((void *)opens->buckets);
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

bool opens_key(struct open_key *key, uint32_t space, const struct pmev_field *const *fields,
               size_t count, const struct pmev_event *event)
{
    uint64_t hash = 0;

    key->words[0] = space;
    key->count = 1;
    for (size_t i = 0; i < count; i++)
        if (fields[i]->kind == PMEV_INTEGER
                ? pmev_field_integer(fields[i], event, &key->words[key->count++]) < 0
                : !add_text(key, fields[i], event))
            return false;
    for (size_t i = 0; i < key->count; i++) {
        hash = (hash ^ key->words[i]) * 0x9e3779b97f4a7c15;
        hash ^= hash >> 29;
    }
    key->hash = (uint32_t)(hash >> 32);
    return true;
}

static bool has_key(const struct open *open, const struct open_key *key)
{
    if (open->hash != key->hash || open->key_words != key->count)
        return false;
    for (size_t i = 0; i < key->count; i++)
        if (open->key[i] != key->words[i])
            return false;
    return true;
}

struct open *opens_find(const struct opens *opens, const struct open_key *key)
{
    struct open *open = opens->buckets ? opens->buckets[key->hash & opens->mask] : NULL;

    while (open && !has_key(open, key))
        open = open->chain;
    return open;
}

static void link_in(struct opens *opens, struct open *open)
{
    struct open **bucket = &opens->buckets[open->hash & opens->mask];

    open->chain = *bucket;
    *bucket = open;
}

static void link_out(struct opens *opens, const struct open *open)
{
    struct open **link = &opens->buckets[open->hash & opens->mask];

    while (*link != open)
        link = &(*link)->chain;
    *link = open->chain;
}

/* Sparse, as each step along a chain is likely to miss the cache. */
static bool grow(struct opens *opens)
{
    size_t count = opens->buckets ? 4 * (opens->mask + 1) : FIRST_BUCKETS;
    struct open **buckets = (struct open **)calloc(count, sizeof(struct open *));

    if (!buckets)
        return false;
    free((void *)opens->buckets);
    opens->buckets = buckets;
    opens->mask = count - 1;
    for (struct open *open = opens->oldest; open; open = open->newer)
        if (!open->inner)
            link_in(opens, open);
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
        opens->spare[size_class] = open->chain;
        opens->spare_bytes -= class_bytes(size_class);
    } else if (!(open = malloc(class_bytes(size_class)))) {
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

    open->inner = open->newer = NULL;
    if ((open->outer = outer)) {
        outer->inner = open;
        link_out(opens, outer);
    }
    link_in(opens, open);
    open->older = opens->newest;
    *(opens->newest ? &opens->newest->newer : &opens->oldest) = open;
    opens->newest = open;
    opens->count++;
    return open;
}

void opens_remove(struct opens *opens, struct open *open)
{
    size_t bytes = class_bytes(open->size_class);

    if (open->outer)
        open->outer->inner = open->inner;
    if (open->inner) {
        open->inner->outer = open->outer;
    } else {
        link_out(opens, open);
        if (open->outer)
            link_in(opens, open->outer);
    }
    *(open->older ? &open->older->newer : &opens->oldest) = open->newer;
    *(open->newer ? &open->newer->older : &opens->newest) = open->older;
    opens->count--;
    opens->bytes -= bytes;
    if (opens->spare_bytes + bytes > SPARE_BYTES_MAX) {
        free(open);
        return;
    }
    open->chain = opens->spare[open->size_class];
    opens->spare[open->size_class] = open;
    opens->spare_bytes += bytes;
}
