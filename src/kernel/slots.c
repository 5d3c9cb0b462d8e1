#include "kernel/slots.h"

#include "kernel/catalog.h"
#include "kernel/clock.h"
#include "spec/array.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <uthash.h>

struct slot {
    struct probe *probe;
    const struct filter **filters; /* of all who want it; borrowed until slots_want_none() */
    size_t nfilters, most_filters;
    char *filter; /* as the kernel has it, or NULL */
    bool on;
    bool applied; /* the kernel has been told what is wanted now */
    UT_hash_handle hh;
};

static void drop(struct slots *slots, struct slot *slot)
{
    HASH_DEL(slots->by_probe, slot); // NOLINT(clang-analyzer-*): it cannot follow uthash
    probe_release(slot->probe);
    free(slot->filters);
    free(slot->filter);
    free(slot);
}

void slots_clear(struct slots *slots)
{
    while (slots->by_probe)
        drop(slots, slots->by_probe);
    slots->wanted = slots->on = 0;
}

void slots_want_none(struct slots *slots)
{
    for (struct slot *slot = slots->by_probe; slot; slot = slot->hh.next) {
        slot->nfilters = 0;
        slot->applied = false;
    }
    slots->wanted = 0;
}

static struct slot *find(const struct slots *slots, const struct probe *probe)
{
    struct slot *slot;

    HASH_FIND_PTR(slots->by_probe, &probe, slot);
    return slot;
}

bool slots_wants(const struct slots *slots, const struct probe *probe)
{
    const struct slot *slot = find(slots, probe);

    return slot && slot->nfilters;
}

bool slots_clash(const struct slots *slots, const struct plan *plan)
{
    for (const struct slot *slot = slots->by_probe; slot; slot = slot->hh.next)
        for (size_t i = 0; i < plan->nrules && slot->nfilters; i++)
            if (plan->rules[i].probe->id == slot->probe->id && plan->rules[i].probe != slot->probe)
                return true;
    return false;
}

int slots_want(struct slots *slots, const struct rule *rules)
{
    struct slot *slot = find(slots, rules->probe);

    if (!slot) {
        if (!(slot = calloc(1, sizeof(*slot))))
            return -ENOMEM;
        slot->probe = rules->probe;
        probe_hold(slot->probe);
        HASH_ADD_PTR(slots->by_probe, probe, slot);
    }
    for (const struct rule *rule = rules;; rule++) {
        if (slot->nfilters == slot->most_filters) { /* only a new demand may need memory */
            const struct filter **filters =
                grow(slot->filters, slot->most_filters, sizeof(const struct filter *));
            if (!filters)
                return -ENOMEM;
            slot->filters = filters;
            slot->most_filters++;
        }
        slots->wanted += slot->nfilters == 0;
        slot->filters[slot->nfilters++] = rule->filter;
        if (rule->last)
            return 0;
    }
}

/* Whatever fails, the kernel is left passing more, never less.  Returns whether it wrote. */
static bool set_filter(struct slot *slot, struct instance *instance, const char *text)
{
    const char *event = catalog_event(slot->probe);

    if (strcmp(text, slot->filter ? slot->filter : "") == 0)
        return false;
    free(slot->filter);
    slot->filter = *text ? strdup(text) : NULL;
    if (!slot->filter || instance_write_event(instance, event, "filter", text) < 0)
        instance_write_event(instance, event, "filter", "0");
    return true;
}

static void set_on(struct slots *slots, struct slot *slot, bool on)
{
    slots->on += (size_t)on - slot->on;
    slot->on = on;
}

/* Returns whether it wrote, or why the probe is not on. */
static int apply(struct slots *slots, struct slot *slot, struct instance *instance)
{
    char text[FILTER_KERNEL_MAX];
    bool wanted = slot->nfilters > 0;
    bool wrote = false;

    slot->applied = true;
    if (catalog_is_gone(slot->probe)) {          /* its name may be another probe's by now */
        set_on(slots, slot, slot->on && wanted); /* for the audit to mark the gap */
        return -ENODEV;
    }
    if (wanted) {
        filter_render(slot->filters, slot->nfilters, text);
        wrote = set_filter(slot, instance, text);
    }
    if (wanted == slot->on)
        return wrote;
    int code =
        instance_write_event(instance, catalog_event(slot->probe), "enable", wanted ? "1" : "0");
    set_on(slots, slot, wanted && code == 0);
    return code < 0 && wanted ? code : 1;
}

int slots_serve(struct slots *slots, const struct probe *probe, struct instance *instance,
                struct why *why)
{
    struct slot *slot = find(slots, probe);
    int code = !slot ? -ENOMEM : slot->applied && slot->on ? 0 : apply(slots, slot, instance);

    if (code < 0)
        why_set(why, code, "the kernel would not turn on %s: %s", pmev_layout_probe(probe->layout),
                strerror(-code));
    return code;
}

void slots_serve_all(struct slots *slots, struct instance *instance)
{
    for (struct slot *slot = slots->by_probe; slot; slot = slot->hh.next)
        if (slot->nfilters && !slot->applied)
            apply(slots, slot, instance);
}

bool slots_settle(struct slots *slots, struct instance *instance, uint64_t deadline)
{
    for (struct slot *slot = slots->by_probe; slot; slot = slot->hh.next)
        if (!slot->applied && apply(slots, slot, instance) > 0 &&
            clock_now(CLOCK_MONOTONIC) >= deadline)
            return false;
    return true;
}

bool slots_audit(struct slots *slots, struct instance *instance)
{
    char path[PATH_MAX];
    bool found = false;

    if (slots->on == 0 || instance_events_on(instance) >= slots->on)
        return false;
    for (struct slot *slot = slots->by_probe; slot; slot = slot->hh.next) {
        snprintf(path, sizeof(path), "events/%s/enable", catalog_event(slot->probe));
        int enabled = slot->on ? instance_holds(instance, path, "1") : 1;
        if (enabled <= 0) {
            set_filter(slot, instance, "");
            set_on(slots, slot, false);
            slot->applied = false;
            if (enabled < 0)
                catalog_note_gone(slot->probe);
            found = true;
        }
    }
    return found;
}

bool slots_drop_one(struct slots *slots, struct instance *instance)
{
    struct slot *slot;
    struct slot *next;
    bool dropped = false;

    /* Those with no filter cost nothing, and go all at once. */
    HASH_ITER (hh, slots->by_probe, slot, next) {
        if (slot->nfilters == 0 && !slot->on && !(dropped && slot->filter)) {
            dropped |= slot->filter != NULL;
            set_filter(slot, instance, "");
            drop(slots, slot);
        }
    }
    return dropped;
}
