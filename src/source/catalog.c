#include "source/catalog.h"

#include "base/array.h"
#include "schema/syscalls/probes.h"
#include "source/tasks/process_fields.h"
#include "symbols/addresses.h"

#include <errno.h>
#include <fnmatch.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <uthash.h>

struct item {
    struct catalog_entry *entry;
    UT_hash_handle hh;
    char key[];
};

struct catalog {
    pthread_mutex_t lock;
    struct catalog_namer namer;
    struct addresses *addresses;
    struct item *items;
};

int catalog_new(const struct catalog_namer *namer, struct catalog **out, struct why *why)
{
    return catalog_new_with(namer, addresses_new(), out, why);
}

int catalog_new_with(const struct catalog_namer *namer, struct addresses *addresses,
                     struct catalog **out, struct why *why)
{
    struct catalog *catalog = calloc(1, sizeof(*catalog));

    if (!catalog || !(catalog->addresses = addresses)) {
        addresses_free(addresses);
        free(catalog);
        return why_no_memory(why);
    }
    catalog->namer = *namer;
    *out = catalog;
    return 0;
}

const struct catalog_namer *catalog_namer(const struct catalog *catalog)
{
    return &catalog->namer;
}

static void release_fields(struct catalog *catalog, const struct pmev_field *fields, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        catalog->namer.release(catalog->namer.context, &fields[i]);
        addresses_release(catalog->addresses, &fields[i]);
    }
}

/* Takes an item that is not in the table, and gives up the lock. */
static void discard(struct catalog *catalog, struct item *item)
{
    struct catalog_entry *entry = item->entry;
    size_t count = 0;
    const struct pmev_field *fields =
        entry->probe.layout ? pmev_layout_fields(entry->probe.layout, &count) : NULL;

    release_fields(catalog, fields, count);
    pthread_mutex_unlock(&catalog->lock);
    if (entry->kind->clear)
        entry->kind->clear(entry);
    pmev_layout_free(entry->probe.layout);
    free(entry);
    free(item);
}

bool catalog_collect_one(struct catalog *catalog)
{
    pthread_mutex_lock(&catalog->lock);
    struct item *item = catalog->items;
    while (item && item->entry->probe.holders)
        item = item->hh.next;
    if (!item) {
        pthread_mutex_unlock(&catalog->lock);
        return false;
    }
    HASH_DEL(catalog->items, item); // NOLINT(clang-analyzer-*): it cannot follow uthash
    discard(catalog, item);
    return true;
}

void catalog_free(struct catalog *catalog)
{
    if (!catalog)
        return;
    while (catalog_collect_one(catalog))
        continue;
    addresses_free(catalog->addresses);
    free(catalog);
}

static enum probe_echo echo_of(const char *name)
{
    static const char *const carrying[] = {
        "read", "readv", "write", "writev", "recv*", "send*", "*poll*", "*select*", "*nanosleep",
    };
    static const char *const prefixes[] = { "syscalls:sys_enter_", "syscalls:sys_exit_" };

    if (fnmatch("raw_syscalls:*", name, 0) == 0)
        return PROBE_ECHOES_ALL;
    for (size_t i = 0; i < ARRAY_COUNT(prefixes); i++) {
        if (strncmp(name, prefixes[i], strlen(prefixes[i])) != 0)
            continue;
        for (size_t j = 0; j < ARRAY_COUNT(carrying); j++)
            if (fnmatch(carrying[j], name + strlen(prefixes[i]), 0) == 0)
                return PROBE_ECHOES_ALL;
        return PROBE_ECHOES_SERVERS;
    }
    return PROBE_NO_ECHO;
}

int catalog_lay_out(struct catalog *catalog, struct catalog_entry *entry, const char *name,
                    struct format *format, struct why *why)
{
    size_t named = 0, count = format->count;
    int code = 0;

    if (count == 0 || !syscall_field_is_name(&format->fields[count - 1]))
        count = syscall_add_name_field(name, format->fields, count); /* a format has room for it */
    for (; named < count; named++) {
        struct pmev_field *field = &format->fields[named];
        addresses_attach(catalog->addresses, format->hints[named], field);
        if ((code = catalog->namer.acquire(catalog->namer.context, field, why)) < 0) {
            addresses_release(catalog->addresses, field);
            break;
        }
    }
    if (code >= 0 && (code = pmev_layout_new(name, catalog->namer.common, format->fields, named,
                                             &entry->probe.layout)) < 0)
        why_set(why, code, "%s", pmErrStr(code));
    if (code < 0)
        release_fields(catalog, format->fields, named);
    entry->probe.id = (uint32_t)format->id;
    entry->probe.echo = echo_of(name);
    return code;
}

int catalog_lay_out_text(struct catalog *catalog, struct catalog_entry *entry, const char *name,
                         char *text, struct why *why)
{
    struct format *format = NULL;
    struct why reason;
    int code = text ? format_parse(text, strlen(text), &format, &reason)
                    : why_set(&reason, -EIO, "cannot read its format");

    if (format) {
        process_fields_refine(name, format);
        code = catalog_lay_out(catalog, entry, name, format, &reason);
    }
    format_free(format);
    free(text);
    return code < 0 ? why_set(why, code, "%s: %s", name, reason.text) : 0;
}

static struct item *find_current(struct catalog *catalog, const char *key)
{
    struct item *item;

    HASH_FIND_STR(catalog->items, key, item);
    if (item && item->entry->kind->is_current && !item->entry->kind->is_current(item->entry))
        item->entry->gone = true;
    if (!item || !item->entry->gone)
        return item;
    /* It stays until it is let go of, under a key that nothing has. */
    HASH_DEL(catalog->items, item);
    item->key[0] = '\0';
    HASH_ADD_STR(catalog->items, key, item);
    return NULL;
}

static struct item *item_new(const struct catalog_kind *kind, const char *key)
{
    struct item *item = calloc(1, sizeof(*item) + strlen(key) + 1);

    if (!item || !(item->entry = calloc(1, kind->size))) {
        free(item);
        return NULL;
    }
    stpcpy(item->key, key);
    item->entry->kind = kind;
    return item;
}

int catalog_find(struct catalog *catalog, const struct catalog_kind *kind, const char *key,
                 const void *argument, probe_found_fn *found, void *context, struct why *why)
{
    int code;

    pthread_mutex_lock(&catalog->lock);
    struct item *item = find_current(catalog, key);
    if (!item && (item = item_new(kind, key))) {
        if ((code = kind->make(catalog, item->entry, argument, why)) < 0) {
            discard(catalog, item);
            return code;
        }
        HASH_ADD_STR(catalog->items, key, item);
    }
    struct probe *probe = item ? &item->entry->probe : NULL;
    if (probe)
        probe_hold(probe);
    pthread_mutex_unlock(&catalog->lock);
    if (!probe)
        return why_no_memory(why);
    code = found(context, probe, why);
    probe_release(probe);
    return code;
}
