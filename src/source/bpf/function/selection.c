#include "source/bpf/function/selection.h"

#include "source/dynamic/dynamic_probe.h"

#include <errno.h>

static int check_settings(const struct spec_setting *settings, bool definition, struct why *why)
{
    for (int i = 0; i < SPEC_OPTIONS; i++) {
        bool allowed = i == SPEC_TREE || i == SPEC_IDLE ||
                       (definition && (i == SPEC_READERS || i == SPEC_ALWAYS));
        if (settings[i].given && !allowed)
            return why_set_at(why, -EINVAL, settings[i].at,
                              "function statistics can set only tree and idle, and in a definition "
                              "readers and always");
    }
    return 0;
}

int selection_check(const struct spec *spec, bool definition, struct why *why)
{
    if (spec->nclauses == 0)
        return why_set(why, -EINVAL, "expected function:[MODULE:|PATH:]FUNCTION");
    for (size_t i = 0; i < spec->nclauses; i++) {
        const struct spec_word *probe = &spec->clauses[i].probe;
        if (!dynamic_names_function(probe->text))
            return why_set_at(why, -EINVAL, probe->at,
                              "events cannot share a spec with function statistics");
    }
    if (spec->kind != SPEC_FUNCTIONS)
        return why_set(why, -EINVAL,
                       "with a predicate or a stage, function: gives spans; store it in "
                       "trace.events, or define it");
    return check_settings(spec->settings, definition, why);
}

static void add_copy(struct dynamic_probe *first, struct dynamic_probe *probe)
{
    for (; strcmp(first->key, probe->key) != 0; first = first->copy)
        if (!first->copy)
            first->copy = dynamic_probe_hold(probe);
}

/* Returns 1 if the probe is new, and 0 if an earlier one now stands for it. */
static int check_probe(const struct selection *selection, struct dynamic_probe *probe,
                       struct why *why)
{
    for (size_t i = 0; i < selection->count; i++) {
        struct dynamic_probe *other = selection->probes[i];
        if (strcmp(other->name, probe->name) == 0) {
            add_copy(other, probe);
            return 0;
        }
        if (strcmp(other->function, probe->function) == 0)
            return why_set(why, -EEXIST, "%s has the name of %s; put them in different sets",
                           probe->name, other->name);
    }
    if (selection->count == DYNAMIC_GLOB_MAX)
        return why_set(why, -E2BIG, "a set has at most %d functions", DYNAMIC_GLOB_MAX);
    return 1;
}

static int add(void *context, struct dynamic_probe *probe, struct why *why)
{
    struct selection *selection = context;
    int code = check_probe(selection, probe, why);

    if (code > 0)
        selection->probes[selection->count++] = probe;
    else
        dynamic_probe_free(probe);
    return code < 0 ? code : 0;
}

int selection_resolve(const struct spec *spec, struct viewpoint from, struct selection *out,
                      struct why *why)
{
    out->count = 0;
    int code = 0;
    for (size_t i = 0; code >= 0 && i < spec->nclauses; i++) {
        const struct spec_word *probe = &spec->clauses[i].probe;
        if ((code = dynamic_resolve(probe->text, from, false, add, out, why)) < 0)
            why->at += probe->at;
    }
    return code < 0 ? code : 0;
}

void selection_clear(struct selection *selection)
{
    while (selection->count)
        dynamic_probe_free(selection->probes[--selection->count]);
}
