#include "source/tracefs/probes.h"

#include "source/dynamic/dynamic.h"
#include "source/tasks/process_fields.h"
#include "source/tracefs/mount.h"
#include "source/tracefs/tracepoints.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum { EVENT_NAME_SIZE = 3 * MOUNT_NAME_SIZE };

struct walk {
    struct catalog *catalog;
    probe_found_fn *found;
    void *context;
};

static char *describe(const char *event)
{
    return process_fields_describe(event, tracepoints_read(event, "format"));
}

/* event is "system:event". */
static int load(struct catalog *catalog, struct tracefs_probe *probe, const char *event,
                const char *name, struct why *why)
{
    if (!(probe->event = strdup(event)))
        return why_no_memory(why);
    probe->event[strcspn(event, ":")] = '/';
    return catalog_lay_out_text(catalog, &probe->entry, name, describe(event), why);
}

static int make_tracepoint(struct catalog *catalog, struct catalog_entry *entry, const void *name,
                           struct why *why)
{
    struct tracefs_probe *probe = (struct tracefs_probe *)entry;

    probe->dynamic = tracepoints_is_dynamic(name);
    return load(catalog, probe, name, name, why);
}

static void clear_tracepoint(struct catalog_entry *entry)
{
    free(((struct tracefs_probe *)entry)->event);
}

static int make_dynamic(struct catalog *catalog, struct catalog_entry *entry, const void *dynamic,
                        struct why *why)
{
    static unsigned long made; /* under the catalog's lock */
    struct tracefs_probe *probe = (struct tracefs_probe *)entry;
    const char *name = dynamic_probe_name(dynamic);
    char group[MOUNT_NAME_SIZE], event[EVENT_NAME_SIZE];

    /* kprobe_profile leaves out the group, so the event's own name has to be unique. */
    mount_owned_name("p", group);
    snprintf(event, sizeof(event), "%s:%s%lu", group, group, ++made);
    int code = dynamic_probe_create(dynamic, group, strchr(event, ':') + 1, why);
    probe->dynamic = true;
    probe->can_miss = name[0] == 'k';
    *(probe->can_miss ? &probe->kprobe : &probe->user) =
        dynamic_probe_hold((struct dynamic_probe *)dynamic);
    if (code < 0 || (code = load(catalog, probe, event, name, why)) < 0)
        return code;
    return unread_values_find(entry->probe.layout, &probe->unread) ? code : why_no_memory(why);
}

/* Another tool may have removed it while it was off. */
static bool is_in_kernel(const struct catalog_entry *entry)
{
    char name[EVENT_NAME_SIZE];

    snprintf(name, sizeof(name), "%s", ((const struct tracefs_probe *)entry)->event);
    name[strcspn(name, "/")] = ':';
    return tracepoints_exists(name);
}

static void clear_dynamic(struct catalog_entry *entry)
{
    char *group = ((struct tracefs_probe *)entry)->event, *event = group;

    if (strsep(&event, "/"))
        dynamic_event_remove(group, event);
    free(group);
    free(((struct tracefs_probe *)entry)->unread);
    dynamic_probe_free(((struct tracefs_probe *)entry)->user);
    dynamic_probe_free(((struct tracefs_probe *)entry)->kprobe);
}

static const struct catalog_kind tracepoint_kind = {
    .size = sizeof(struct tracefs_probe),
    .make = make_tracepoint,
    .clear = clear_tracepoint,
};

static const struct catalog_kind dynamic_kind = {
    .size = sizeof(struct tracefs_probe),
    .make = make_dynamic,
    .is_current = is_in_kernel,
    .clear = clear_dynamic,
};

struct tracefs_probe *tracefs_probe(const struct probe *probe)
{
    const struct catalog_kind *kind = ((const struct catalog_entry *)probe)->kind;

    return kind == &tracepoint_kind || kind == &dynamic_kind ? (struct tracefs_probe *)probe : NULL;
}

void tracefs_mark_unread(const struct router *router, uint32_t probe, struct pmev_event *event,
                         char room[UNREAD_VALUES_ROOM])
{
    const struct probe *wanted = router_probe(router, probe);

    if (wanted && tracefs_probe(wanted)->unread)
        unread_values_mark(tracefs_probe(wanted)->unread, event, room);
}

static int found_tracepoint(void *context, const char *name, struct why *why)
{
    const struct walk *walk = context;
    char *id = tracepoints_read(name, "id"); /* a module that is loaded again gets new ids */
    char key[512];

    snprintf(key, sizeof(key), "%s %s", name, id ? id : "");
    free(id);
    return catalog_find(walk->catalog, &tracepoint_kind, key, name, walk->found, walk->context,
                        why);
}

static int found_dynamic(void *context, struct dynamic_probe *probe, struct why *why)
{
    const struct walk *walk = context;
    int code = catalog_find(walk->catalog, &dynamic_kind, dynamic_probe_key(probe), probe,
                            walk->found, walk->context, why);

    dynamic_probe_free(probe);
    return code;
}

int tracefs_resolve(struct source *source, const char *text, struct viewpoint from,
                    probe_found_fn *found, void *context, struct why *why)
{
    struct walk walk = { source->host->catalog, found, context };

    if (dynamic_names_probe(text))
        return dynamic_resolve(text, from, false, found_dynamic, &walk, why);
    return tracepoints_match(text, found_tracepoint, &walk, why);
}

static int list_tracepoint(void *out, const char *name, struct why *why)
{
    (void)why;
    source_describe(out, name, describe(name));
    return 0;
}

static int list_dynamic(void *out, struct dynamic_probe *probe, struct why *why)
{
    (void)why;
    if (dynamic_probe_names(probe))
        source_name_all(out, dynamic_probe_names(probe));
    else
        source_describe(out, dynamic_probe_name(probe), dynamic_probe_describe(probe));
    dynamic_probe_free(probe);
    return 0;
}

int tracefs_list(struct source *source, const char *pattern, int viewer, FILE *out, struct why *why)
{
    (void)source;
    if (dynamic_names_probe(pattern))
        return dynamic_resolve(pattern, (struct viewpoint){ viewer, 0 }, true, list_dynamic, out,
                               why);
    return tracepoints_match(pattern, list_tracepoint, out, why);
}
