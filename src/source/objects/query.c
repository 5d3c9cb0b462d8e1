#include "source/objects/query.h"

#include "source/objects/collection.h"
#include "symbols/view.h"

#include <errno.h>
#include <limits.h>

struct speller {
    const struct probe *probe;
    int viewer;
    char path[PATH_MAX];
};

static int respell_word(const struct collection_field *field, const char **text, struct why *why)
{
    const char *const *words = field->words;
    const char *found = NULL;
    char choices[256] = "";

    for (size_t i = 0; words[i]; i++) {
        if (strcmp(words[i], *text) == 0 || (!found && strcasecmp(words[i], *text) == 0))
            found = words[i];
        pmstrncat(choices, sizeof(choices), i ? ", " : "");
        pmstrncat(choices, sizeof(choices), words[i]);
    }
    if (!found)
        return why_set(why, -EINVAL, "%s is never \"%.64s\"; it is one of %s", field->field.name,
                       *text, choices);
    *text = found;
    return 0;
}

static int respell(void *context, const struct pmev_field *bound, const char **text,
                   struct why *why)
{
    struct speller *speller = context;
    size_t count;

    if (bound->place == PMEV_HEADER)
        return 0;
    const struct pmev_field *first = pmev_layout_fields(speller->probe->layout, &count);
    const struct collection_field *field = &speller->probe->collection->fields[bound - first];
    if (field->words)
        return respell_word(field, text, why);
    /* A path that leads nowhere may still be that of a file in another mount namespace. */
    if (field->is_path && **text && view_resolve(speller->viewer, *text, speller->path) == 0)
        *text = speller->path;
    return 0;
}

int query_prepare(struct plan *plan, bool definition, int viewer, struct why *why)
{
    struct speller speller = { .probe = plan->objects, .viewer = viewer };
    const char *name = pmev_layout_probe(plan->objects->layout);
    int code = 0;

    if (definition)
        return why_set(why, -EINVAL, "%s cannot be given a name; read trace.objects.%s instead",
                       name, plan->objects->collection->name);
    if (plan->pairing || plan->stacks || plan->given[SPEC_TREE])
        return why_set(why, -EINVAL,
                       "%s cannot have a span, a stack, a tree or a command; those are for "
                       "events",
                       name);
    if (plan->cgroup && !plan->objects->collection->owned)
        return why_set(why, -ENOTSUP, "%s belong to the host and not to any container", name);
    for (size_t i = 0; i < plan->nrules && code >= 0; i++)
        if (plan->rules[i].filter)
            code = filter_respell(plan->rules[i].filter, respell, &speller, why);
    return code;
}
