#include "source/catalog.h"

#include "base/array.h"
#include "base/clock.h"
#include "schema/key_names.h"
#include "source/capture/stacks.h"
#include "source/dynamic/dynamic.h"
#include "source/objects/collection.h"
#include "source/tracefs/mount.h"
#include "source/tracefs/tracepoints.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <uthash.h>

struct entry {
    struct probe probe;
    char *key;   /* a tracepoint's name and id, since a reloaded module gets new ids */
    char *event; /* "system/event" */
    bool dynamic, ours, can_miss, gone;
    uint64_t missed;
    UT_hash_handle hh;
};

struct catalog {
    struct catalog_namer namer;
    struct addresses *addresses;
    struct entry *entries;
    char group[MOUNT_NAME_SIZE];
    unsigned long made;
    int viewer;
    struct resolved_probes **resolved;
    pmID stack_pmid;
};

struct walk {
    struct catalog *catalog;
    probe_found_fn *found;
    void *context;
    const char *text;
};

int catalog_new(const struct catalog_namer *namer, struct addresses *addresses,
                struct catalog **out, struct why *why)
{
    struct catalog *catalog = calloc(1, sizeof(*catalog));

    if (!catalog)
        return why_no_memory(why);
    catalog->namer = *namer;
    catalog->addresses = addresses;
    mount_owned_name("p", catalog->group);
    *out = catalog;
    return 0;
}

static void release_fields(struct catalog *catalog, const struct pmev_field *fields, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        catalog->namer.release(catalog->namer.context, &fields[i]);
        addresses_release(catalog->addresses, &fields[i]);
    }
}

static void entry_free(struct catalog *catalog, struct entry *entry)
{
    if (entry->probe.layout) {
        size_t count;
        const struct pmev_field *fields = pmev_layout_fields(entry->probe.layout, &count);
        release_fields(catalog, fields, count);
    }
    if (entry->ours)
        dynamic_event_remove(catalog->group, strchr(entry->event, '/') + 1);
    pmev_layout_free(entry->probe.layout);
    free(entry->key);
    free(entry->event);
    free(entry);
}

bool catalog_collect(struct catalog *catalog, uint64_t deadline)
{
    struct entry *entry;
    struct entry *next;

    HASH_ITER (hh, catalog->entries, entry, next) {
        if (entry->probe.holders == 0) {
            HASH_DEL(catalog->entries, entry); // NOLINT(clang-analyzer-*): it cannot follow uthash
            entry_free(catalog, entry);
            if (clock_now(CLOCK_MONOTONIC) >= deadline)
                return false;
        }
    }
    return true;
}

void catalog_free(struct catalog *catalog)
{
    if (catalog)
        catalog_collect(catalog, UINT64_MAX);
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

static int lay_out(struct catalog *catalog, struct format *format, const char *name,
                   struct pmev_layout **layout, struct why *why)
{
    size_t named = 0;
    int code = 0;

    for (; named < format->count; named++) {
        struct pmev_field *field = &format->fields[named];

        addresses_attach(catalog->addresses, format->hints[named], field);
        if ((code = catalog->namer.acquire(catalog->namer.context, field, why)) < 0) {
            addresses_release(catalog->addresses, field);
            break;
        }
    }
    if (code >= 0 &&
        (code = pmev_layout_new(name, catalog->namer.common, format->fields, named, layout)) < 0)
        why_set(why, code, "%s", pmErrStr(code));
    if (code < 0)
        release_fields(catalog, format->fields, named);
    return code;
}

/* Takes over entry, whose key is set, and fills it in from the kernel's event. */
static int load(struct catalog *catalog, struct entry *entry, const char *event, const char *name,
                struct why *why)
{
    struct format *format = NULL;
    const struct collection *collection = entry->probe.collection;
    char *text = collection ? collection_format(collection) : tracepoints_read(event, "format");
    int code = text ? format_parse(text, strlen(text), &format, why)
                    : why_set(why, -EIO, "cannot read its format");

    if (format && (code = lay_out(catalog, format, name, &entry->probe.layout, why)) >= 0) {
        entry->probe.id = (uint32_t)format->id;
        entry->probe.echo = echo_of(name);
        HASH_ADD_STR(catalog->entries, key, entry);
    } else {
        entry_free(catalog, entry);
        why_set(why, code, "%s: %s", name, why->text);
    }
    format_free(format);
    free(text);
    return code;
}

static struct entry *entry_new(const char *key, const char *event)
{
    struct entry *entry = calloc(1, sizeof(*entry));

    if (entry && (entry->key = strdup(key)) && (entry->event = strdup(event))) {
        entry->event[strcspn(event, ":")] = '/';
        return entry;
    }
    if (entry)
        free(entry->key);
    free(entry);
    return NULL;
}

static struct entry *find(struct catalog *catalog, const char *key)
{
    struct entry *entry;

    HASH_FIND_STR(catalog->entries, key, entry);
    if (!entry || !entry->gone)
        return entry;
    /* It stays until it is let go of, under a key that nothing has. */
    HASH_DEL(catalog->entries, entry);
    entry->key[0] = '\0';
    HASH_ADD_STR(catalog->entries, key, entry);
    return NULL;
}

static int deliver(const struct walk *walk, struct entry *entry, struct why *why)
{
    if (walk->catalog->resolved &&
        resolved_probes_add(walk->catalog->resolved, walk->text, &entry->probe) < 0)
        return why_no_memory(why);
    return walk->found(walk->context, &entry->probe, why);
}

static int found_tracepoint(void *context, const char *name, struct why *why)
{
    const struct walk *walk = context;
    char *id = tracepoints_read(name, "id");
    char key[512];

    snprintf(key, sizeof(key), "%s %s", name, id ? id : "");
    free(id);
    struct entry *entry = find(walk->catalog, key);
    if (!entry) {
        if (!(entry = entry_new(key, name)))
            return why_no_memory(why);
        entry->dynamic = tracepoints_is_dynamic(name);
        int code = load(walk->catalog, entry, name, name, why);
        if (code < 0)
            return code;
    }
    return deliver(walk, entry, why);
}

static int found_collection(void *context, const char *name, const struct collection *collection,
                            struct why *why)
{
    const struct walk *walk = context;
    struct entry *entry = find(walk->catalog, name);

    if (!entry) {
        if (!(entry = entry_new(name, name)))
            return why_no_memory(why);
        entry->probe.collection = collection;
        int code = load(walk->catalog, entry, name, name, why);
        if (code < 0)
            return code;
    }
    return deliver(walk, entry, why);
}

static int make_dynamic(struct catalog *catalog, const struct dynamic_probe *probe, struct why *why)
{
    const char *name = dynamic_probe_name(probe);
    char event[3 * MOUNT_NAME_SIZE];

    /* kprobe_profile leaves out the group, so the event's own name has to be unique. */
    snprintf(event, sizeof(event), "%s:%s%lu", catalog->group, catalog->group, ++catalog->made);
    struct entry *entry = entry_new(dynamic_probe_key(probe), event);
    if (!entry)
        return why_no_memory(why);
    int code = dynamic_probe_create(probe, catalog->group, strchr(event, ':') + 1, why);
    if (code < 0) {
        entry_free(catalog, entry);
        return code;
    }
    entry->dynamic = entry->ours = true;
    entry->can_miss = name[0] == 'k';
    return load(catalog, entry, event, name, why);
}

static bool is_in_kernel(const struct entry *entry)
{
    char name[3 * MOUNT_NAME_SIZE];

    snprintf(name, sizeof(name), "%s", entry->event);
    name[strcspn(name, "/")] = ':';
    return tracepoints_exists(name);
}

static int found_dynamic(void *context, struct dynamic_probe *probe, struct why *why)
{
    const struct walk *walk = context;
    const char *key = dynamic_probe_key(probe);
    struct entry *known = find(walk->catalog, key);

    if (known && !is_in_kernel(known)) /* another tool removed it while it was off */
        known->gone = true;
    int code = find(walk->catalog, key) ? 0 : make_dynamic(walk->catalog, probe, why);

    if (code >= 0)
        code = deliver(walk, find(walk->catalog, key), why);
    dynamic_probe_free(probe);
    return code;
}

static int resolve(void *source, const char *text, probe_found_fn *found, void *context,
                   struct why *why)
{
    struct catalog *catalog = source;
    struct walk walk = { catalog, found, context, text };
    const struct resolved_probes *known =
        catalog->resolved ? resolved_probes_find(*catalog->resolved, text) : NULL;

    if (known)
        return resolved_probes_recall(known, found, context, why);
    if (dynamic_names_function(text))
        return why_set_at(why, -EINVAL, 0,
                          "function: gives statistics and no events; define it in trace.define, "
                          "or give it alone to pmktrace watch");
    if (collection_is_named(text))
        return collection_match(text, found_collection, &walk, why);
    if (dynamic_names_probe(text))
        return dynamic_resolve(text, catalog->viewer, false, found_dynamic, &walk, why);
    return tracepoints_match(text, found_tracepoint, &walk, why);
}

static int stack_field(void *source, enum spec_stack stack, struct pmev_field *field,
                       struct why *why)
{
    struct catalog *catalog = source;

    stacks_field(stack, field);
    if (!catalog->stack_pmid) { /* once used it stays listed */
        int code = catalog->namer.acquire(catalog->namer.context, field, why);
        if (code < 0)
            return code;
        catalog->stack_pmid = field->pmid;
    }
    field->pmid = catalog->stack_pmid;
    return 0;
}

/* Once used, such a field stays listed. */
static int name_field(void *source, struct pmev_field *field, struct why *why)
{
    const struct catalog *catalog = source;

    return catalog->namer.acquire(catalog->namer.context, field, why);
}

static char *find_spans(void *source, const char *name)
{
    const struct catalog_namer *namer = &((const struct catalog *)source)->namer;

    return namer->find_spans ? namer->find_spans(namer->context, name) : NULL;
}

struct probe_source catalog_source(struct catalog *catalog, int viewer,
                                   struct resolved_probes **resolved)
{
    catalog->resolved = resolved;
    catalog->viewer = viewer;
    return (
        struct probe_source){ catalog,    catalog->namer.common, resolve, stack_field, name_field,
                              find_spans, .namers = key_names };
}

static int describe(FILE *out, const char *name, char *description)
{
    fprintf(out, "probe: %s\n", name);
    if (description)
        fprintf(out, "%s%s", description, description[strlen(description) - 1] == '\n' ? "" : "\n");
    else
        fputs("refused: cannot read its format\n", out);
    free(description);
    return 0;
}

static int list_tracepoint(void *out, const char *name, struct why *why)
{
    (void)why;
    return describe(out, name, tracepoints_read(name, "format"));
}

static int list_collection(void *out, const char *name, const struct collection *collection,
                           struct why *why)
{
    (void)why;
    return describe(out, name, collection_format(collection));
}

static int list_dynamic(void *out, struct dynamic_probe *probe, struct why *why)
{
    (void)why;
    describe(out, dynamic_probe_name(probe), dynamic_probe_describe(probe));
    dynamic_probe_free(probe);
    return 0;
}

int catalog_list(const char *pattern, int viewer, FILE *out, struct why *why)
{
    if (collection_is_named(pattern))
        return collection_match(pattern, list_collection, out, why);
    if (dynamic_names_probe(pattern))
        return dynamic_resolve(pattern, viewer, true, list_dynamic, out, why);
    return tracepoints_match(pattern, list_tracepoint, out, why);
}

struct miss_walk {
    struct catalog *catalog;
    void (*report)(void *context, const struct probe *probe, uint64_t count);
    void *context;
};

static void note_misses(void *context, const char *event, uint64_t missed)
{
    const struct miss_walk *walk = context;

    for (struct entry *entry = walk->catalog->entries; missed && entry; entry = entry->hh.next) {
        if (entry->can_miss && strcmp(strchr(entry->event, '/') + 1, event) == 0) {
            if (missed > entry->missed)
                walk->report(walk->context, &entry->probe, missed - entry->missed);
            entry->missed = missed;
        }
    }
}

void catalog_misses(struct catalog *catalog,
                    void (*report)(void *context, const struct probe *probe, uint64_t count),
                    void *context)
{
    dynamic_event_misses(note_misses, &(struct miss_walk){ catalog, report, context });
}

const char *catalog_event(const struct probe *probe)
{
    return ((const struct entry *)probe)->event;
}

bool catalog_is_dynamic(const struct probe *probe)
{
    return ((const struct entry *)probe)->dynamic;
}

bool catalog_can_miss(const struct probe *probe)
{
    return ((const struct entry *)probe)->can_miss;
}

void catalog_note_gone(struct probe *probe)
{
    ((struct entry *)probe)->gone = true;
}

bool catalog_is_gone(const struct probe *probe)
{
    return ((const struct entry *)probe)->gone;
}
