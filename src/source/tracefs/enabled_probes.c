#include "source/tracefs/enabled_probes.h"

#include "base/array.h"
#include "base/clock.h"
#include "source/tracefs/probes.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <uthash.h>

struct enabled_probe {
    struct probe *probe;
    const struct filter *
        *filters; /* of all who want it; borrowed until enabled_probes_want_none() */
    size_t nfilters, most_filters;
    char *filter; /* as the kernel has it, or NULL */
    bool on;
    bool applied; /* the kernel has been told what is wanted now */
    UT_hash_handle hh;
};

static void drop(struct enabled_probes *enabled, struct enabled_probe *entry)
{
    HASH_DEL(enabled->by_probe, entry); // NOLINT(clang-analyzer-*): it cannot follow uthash
    probe_release(entry->probe);
    free(entry->filters);
    free(entry->filter);
    free(entry);
}

void enabled_probes_clear(struct enabled_probes *enabled)
{
    while (enabled->by_probe)
        drop(enabled, enabled->by_probe);
    enabled->wanted = enabled->on = 0;
}

void enabled_probes_want_none(struct enabled_probes *enabled)
{
    for (struct enabled_probe *entry = enabled->by_probe; entry; entry = entry->hh.next) {
        entry->nfilters = 0;
        entry->applied = false;
    }
    enabled->wanted = 0;
}

static struct enabled_probe *find(const struct enabled_probes *enabled, const struct probe *probe)
{
    struct enabled_probe *entry;

    HASH_FIND_PTR(enabled->by_probe, &probe, entry);
    return entry;
}

bool enabled_probes_wants(const struct enabled_probes *enabled, const struct probe *probe)
{
    const struct enabled_probe *entry = find(enabled, probe);

    return entry && entry->nfilters;
}

bool enabled_probes_clash(const struct enabled_probes *enabled, const struct plan *plan)
{
    for (const struct enabled_probe *entry = enabled->by_probe; entry; entry = entry->hh.next)
        for (size_t i = 0; i < plan->nrules && entry->nfilters; i++)
            if (plan->rules[i].probe->id == entry->probe->id &&
                plan->rules[i].probe != entry->probe)
                return true;
    return false;
}

int enabled_probes_want(struct enabled_probes *enabled, const struct rule *rules)
{
    struct enabled_probe *entry = find(enabled, rules->probe);

    if (!entry) {
        if (!(entry = calloc(1, sizeof(*entry))))
            return -ENOMEM;
        entry->probe = rules->probe;
        probe_hold(entry->probe);
        HASH_ADD_PTR(enabled->by_probe, probe, entry);
    }
    for (const struct rule *rule = rules;; rule++) {
        if (entry->nfilters == entry->most_filters) { /* only a new run may need memory */
            const struct filter **filters =
                grow(entry->filters, entry->most_filters, sizeof(const struct filter *));
            if (!filters)
                return -ENOMEM;
            entry->filters = filters;
            entry->most_filters++;
        }
        enabled->wanted += entry->nfilters == 0;
        entry->filters[entry->nfilters++] = rule->filter;
        if (rule->last)
            return 0;
    }
}

/* Whatever fails, the kernel is left passing more, never less.  Returns whether it wrote. */
static bool set_filter(struct enabled_probe *entry, struct instance *instance, const char *text)
{
    const char *event = tracefs_probe(entry->probe)->event;

    if (strcmp(text, entry->filter ? entry->filter : "") == 0)
        return false;
    free(entry->filter);
    entry->filter = *text ? strdup(text) : NULL;
    if (!entry->filter || instance_write_event(instance, event, "filter", text) < 0)
        instance_write_event(instance, event, "filter", "0");
    return true;
}

static void set_on(struct enabled_probes *enabled, struct enabled_probe *entry, bool on)
{
    enabled->on += (size_t)on - entry->on;
    entry->on = on;
}

/* Returns whether it wrote, or why the probe is not on. */
static int apply(struct enabled_probes *enabled, struct enabled_probe *entry,
                 struct instance *instance)
{
    char text[FILTER_KERNEL_MAX];
    bool wanted = entry->nfilters > 0;
    bool wrote = false;

    entry->applied = true;
    if (tracefs_probe(entry->probe)->entry.gone) {   /* its name may be another probe's by now */
        set_on(enabled, entry, entry->on && wanted); /* for the audit to mark the gap */
        return -ENODEV;
    }
    if (wanted) {
        filter_render(entry->filters, entry->nfilters, text);
        wrote = set_filter(entry, instance, text);
    }
    if (wanted == entry->on)
        return wrote;
    int code = instance_write_event(instance, tracefs_probe(entry->probe)->event, "enable",
                                    wanted ? "1" : "0");
    set_on(enabled, entry, wanted && code == 0);
    return code < 0 && wanted ? code : 1;
}

int enabled_probes_serve(struct enabled_probes *enabled, const struct probe *probe,
                         struct instance *instance, struct why *why)
{
    struct enabled_probe *entry = find(enabled, probe);
    int code = !entry ? -ENOMEM : entry->applied && entry->on ? 0 : apply(enabled, entry, instance);

    if (code < 0)
        why_set(why, code, "the kernel would not turn on %s: %s", pmev_layout_probe(probe->layout),
                strerror(-code));
    return code;
}

void enabled_probes_serve_all(struct enabled_probes *enabled, struct instance *instance)
{
    for (struct enabled_probe *entry = enabled->by_probe; entry; entry = entry->hh.next)
        if (entry->nfilters && !entry->applied)
            apply(enabled, entry, instance);
}

bool enabled_probes_settle(struct enabled_probes *enabled, struct instance *instance,
                           uint64_t deadline)
{
    for (struct enabled_probe *entry = enabled->by_probe; entry; entry = entry->hh.next)
        if (!entry->applied && apply(enabled, entry, instance) > 0 &&
            clock_now(CLOCK_MONOTONIC) >= deadline)
            return false;
    return true;
}

bool enabled_probes_audit(struct enabled_probes *enabled, struct instance *instance)
{
    char path[PATH_MAX];
    bool found = false;

    if (enabled->on == 0 || instance_events_on(instance) >= enabled->on)
        return false;
    for (struct enabled_probe *entry = enabled->by_probe; entry; entry = entry->hh.next) {
        snprintf(path, sizeof(path), "events/%s/enable", tracefs_probe(entry->probe)->event);
        int holds = entry->on ? instance_holds(instance, path, "1") : 1;
        if (holds <= 0) {
            set_filter(entry, instance, "");
            set_on(enabled, entry, false);
            entry->applied = false;
            if (holds < 0)
                tracefs_probe(entry->probe)->entry.gone = true;
            found = true;
        }
    }
    return found;
}

bool enabled_probes_drop_one(struct enabled_probes *enabled, struct instance *instance)
{
    struct enabled_probe *entry;
    struct enabled_probe *next;
    bool dropped = false;

    /* Those with no filter cost nothing, and go all at once. */
    HASH_ITER (hh, enabled->by_probe, entry, next) {
        if (entry->nfilters == 0 && !entry->on && !(dropped && entry->filter)) {
            dropped |= entry->filter != NULL;
            set_filter(entry, instance, "");
            drop(enabled, entry);
        }
    }
    return dropped;
}
