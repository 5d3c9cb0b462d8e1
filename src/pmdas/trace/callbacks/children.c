#include "pmdas/trace/callbacks/callbacks.h"

#include "schema/names.h"

#include <errno.h>

struct below {
    const char *parent;
    FILE *out;
    size_t count;
};

static void keep_if_below(void *context, const char *name)
{
    struct below *below = context;
    const char *rest = names_after(name, below->parent);

    if (rest && *rest == '.')
        below->count += fwrite(name, strlen(name) + 1, 1, below->out);
}

static int compare_names(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

char **children_pack(const char *names, size_t count)
{
    size_t size = 0;

    for (size_t i = 0; i < count; i++)
        size += strlen(names + size) + 1;
    char **list = malloc(count * sizeof(char *) + size);
    char *text = list ? memcpy(list + count, names, size) : NULL;
    for (size_t i = 0; list && i < count; i++, text += strlen(text) + 1)
        list[i] = text;
    return list;
}

/* Cuts sorted whole names down to their different next parts.  Returns how many there are. */
static int keep_next_parts(char **names, size_t count, size_t skip, int *statuses)
{
    int kept = 0;

    for (size_t i = 0; i < count; i++) {
        char *part = names[i] + skip;
        char *end = strchrnul(part, '.');
        int status = *end ? PMNS_NONLEAF_STATUS : PMNS_LEAF_STATUS;

        *end = '\0';
        if (kept == 0 || strcmp(names[kept - 1], part) != 0) {
            statuses[kept] = status;
            names[kept++] = part;
        }
    }
    return kept;
}

static int list_leaf(const struct request *request, const char *name, bool all, char ***names)
{
    pmID pmid;
    int code = metrics_resolve(request, name, &pmid);

    if (code < 0 || !all)
        return code;
    *names = children_pack(name, 1);
    return *names ? 1 : -ENOMEM;
}

int children_list(const struct request *request, const char *name, bool all, char ***names,
                  int **statuses)
{
    char *found = NULL;
    size_t size;
    struct below below = { name, open_memstream(&found, &size), 0 };
    const struct family *family;
    int code = -ENOMEM;

    *names = NULL;
    *statuses = NULL;
    if (!below.out)
        return code;
    request->client->walked |= strchr(name, '.') == strrchr(name, '.');
    metrics_walk(request, keep_if_below, &below);
    for (size_t i = 0; below.count == 0 && (family = metrics_family(i)); i++)
        if (family->walk_unlisted && names_after(name, family->prefix))
            family->walk_unlisted(request, name, keep_if_below, &below);
    bool whole = fclose(below.out) == 0;
    size_t count = below.count;

    request->client->has_browsed |= count > 0;
    if (whole && count == 0) {
        code = list_leaf(request, name, all, names);
    } else if (whole && (*names = children_pack(found, count)) &&
               (all || (*statuses = calloc(count, sizeof(int))))) {
        qsort(*names, count, sizeof(char *), compare_names);
        code = all ? (int)count : keep_next_parts(*names, count, strlen(name) + 1, *statuses);
    }
    free(found);
    return code;
}
