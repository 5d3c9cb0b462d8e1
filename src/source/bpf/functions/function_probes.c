#include "source/bpf/functions/function_probes.h"

#include "source/tracefs/probes.h"

#include <stdlib.h>
#include <string.h>

#define FIRST_ID (1U << 20) /* past those of every other source */

struct counted_probe {
    struct catalog_entry entry;
    struct dynamic_probe *dynamic;
};

struct walk {
    struct catalog *catalog;
    probe_found_fn *found;
    void *context;
};

/* A kernel function always has its arguments, whose names would each take a PMID for nothing. */
static char *describe(const struct dynamic_probe *probe)
{
    char *text = dynamic_probe_describe(probe);
    char *own = text && !probe->file ? strstr(text, "\n\n") : NULL;
    const char *rest = own ? strstr(own, "\nprint fmt:") : NULL;

    if (rest)
        memmove(own + strlen("\n\n"), rest, strlen(rest) + 1);
    return text;
}

static int make(struct catalog *catalog, struct catalog_entry *entry, const void *argument,
                struct why *why)
{
    static uint32_t made; /* under the catalog's lock */
    struct dynamic_probe *probe = dynamic_probe_hold((struct dynamic_probe *)argument);
    int code = catalog_lay_out_text(catalog, entry, probe->name, describe(probe), why);

    ((struct counted_probe *)entry)->dynamic = probe;
    entry->probe.id = FIRST_ID + made++ % (UINT32_MAX - FIRST_ID);
    return code;
}

static void clear(struct catalog_entry *entry)
{
    dynamic_probe_free(((struct counted_probe *)entry)->dynamic);
}

static const struct catalog_kind counted_kind = {
    .size = sizeof(struct counted_probe),
    .make = make,
    .clear = clear,
};

static int found_dynamic(void *context, struct dynamic_probe *probe, struct why *why)
{
    const struct walk *walk = context;
    char *key;

    if (probe->kind->returns) { /* the calls of those that it lacks are still counted */
        free(probe->left_out);
        probe->left_out = NULL;
    }
    if (asprintf(&key, "counted %s", probe->key) < 0)
        key = NULL;
    int code = key ? catalog_find(walk->catalog, &counted_kind, key, probe, walk->found,
                                  walk->context, why)
                   : why_no_memory(why);
    free(key);
    dynamic_probe_free(probe);
    return code;
}

static int found_entry(void *walk, struct probe *entry, struct why *why)
{
    struct dynamic_probe *probe = kprobe_return_of(function_probe(entry));

    return probe ? found_dynamic(walk, probe, why) : why_no_memory(why);
}

/* Lends what the entries of a kernel function's returns were resolved to, or NULL. */
static const struct resolved_probes *find_entries(const struct resolved_probes *earlier,
                                                  const char *text)
{
    static const char prefix[] = "kretprobe:";
    char *entry;

    if (strncmp(text, prefix, strlen(prefix)) != 0 ||
        asprintf(&entry, "kprobe:%s", text + strlen(prefix)) < 0)
        return NULL;
    earlier = resolved_probes_find(earlier, entry);
    free(entry);
    return earlier;
}

/* Reading the kernel's symbols and types is most of the time that a set takes to start. */
int function_probes_resolve(struct source *source, const char *text, struct viewpoint from,
                            const struct resolved_probes *earlier, probe_found_fn *found,
                            void *context, struct why *why)
{
    struct walk walk = { source->host->catalog, found, context };
    const struct resolved_probes *entries = find_entries(earlier, text);

    if (entries)
        return resolved_probes_recall(entries, found_entry, &walk, why);
    return dynamic_resolve(text, from, false, found_dynamic, &walk, why);
}

const struct dynamic_probe *function_probe(const struct probe *probe)
{
    const struct tracefs_probe *event = tracefs_probe(probe);

    if (event)
        return event->user ?: event->kprobe;
    bool is_counted = ((const struct catalog_entry *)probe)->kind == &counted_kind;
    return is_counted ? ((const struct counted_probe *)probe)->dynamic : NULL;
}
