#include "kernel/memo.h"

#include "spec/array.h"

#include <errno.h>
#include <string.h>

struct memo {
    struct memo *next;
    struct probe **probes;
    size_t count;
    char text[];
};

int memo_add(struct memo **memo, const char *text, struct probe *probe)
{
    struct memo *first = *memo;

    if (!first || strcmp(first->text, text) != 0) {
        size_t size = strlen(text) + 1;

        if (!(first = calloc(1, sizeof(*first) + size)))
            return -ENOMEM;
        memcpy(first->text, text, size);
        first->next = *memo;
        *memo = first;
    }
    struct probe **probes = grow(first->probes, first->count, sizeof(struct probe *));
    if (!probes)
        return -ENOMEM;
    probe_hold(probe);
    first->probes = probes;
    probes[first->count++] = probe;
    return 0;
}

void memo_free(struct memo *memo)
{
    while (memo) {
        struct memo *next = memo->next;

        for (size_t i = 0; i < memo->count; i++)
            probe_release(memo->probes[i]);
        free(memo->probes);
        free(memo);
        memo = next;
    }
}

const struct memo *memo_find(const struct memo *memo, const char *text)
{
    while (memo && strcmp(memo->text, text) != 0)
        memo = memo->next;
    return memo;
}

int memo_recall(const struct memo *memo, probe_found_fn *found, void *context, struct why *why)
{
    int code = 0;

    for (size_t i = 0; i < memo->count && code >= 0; i++)
        code = found(context, memo->probes[i], why);
    return code;
}
