#include "source/resolved_probes.h"

#include "base/array.h"

#include <errno.h>
#include <string.h>

struct resolved_probes {
    struct resolved_probes *next;
    struct probe **probes;
    size_t count;
    char text[];
};

int resolved_probes_add(struct resolved_probes **resolved, const char *text, struct probe *probe)
{
    struct resolved_probes *first = *resolved;

    if (!first || strcmp(first->text, text) != 0) {
        size_t size = strlen(text) + 1;

        if (!(first = calloc(1, sizeof(*first) + size)))
            return -ENOMEM;
        memcpy(first->text, text, size);
        first->next = *resolved;
        *resolved = first;
    }
    struct probe **probes = grow(first->probes, first->count, sizeof(struct probe *));
    if (!probes)
        return -ENOMEM;
    probe_hold(probe);
    first->probes = probes;
    probes[first->count++] = probe;
    return 0;
}

void resolved_probes_free(struct resolved_probes *resolved)
{
    while (resolved) {
        struct resolved_probes *next = resolved->next;

        for (size_t i = 0; i < resolved->count; i++)
            probe_release(resolved->probes[i]);
        free(resolved->probes);
        free(resolved);
        resolved = next;
    }
}

const struct resolved_probes *resolved_probes_find(const struct resolved_probes *resolved,
                                                   const char *text)
{
    while (resolved && strcmp(resolved->text, text) != 0)
        resolved = resolved->next;
    return resolved;
}

int resolved_probes_recall(const struct resolved_probes *resolved, probe_found_fn *found,
                           void *context, struct why *why)
{
    int code = 0;

    for (size_t i = 0; i < resolved->count && code >= 0; i++)
        code = found(context, resolved->probes[i], why);
    return code;
}
