#include "pmdas/trace/callbacks/callbacks.h"

#include "base/array.h"

#include <errno.h>

struct listing {
    int instance;     /* the one whose name is wanted, or PM_IN_NULL */
    const char *name; /* the one whose number is wanted, or NULL */
    pmInResult *result;
};

/* In PCP a name's first word stands for the whole. */
static bool is_named(const char *name, const char *wanted)
{
    size_t length = strlen(wanted);

    return strncmp(name, wanted, length) == 0 &&
           (name[length] == '\0' || (name[length] == ' ' && !strchr(wanted, ' ')));
}

static int add(void *context, int instance, const char *name)
{
    struct listing *listing = context;
    pmInResult *result = listing->result;

    if (listing->name ? !is_named(name, listing->name)
                      : listing->instance != (int)PM_IN_NULL && listing->instance != instance)
        return 0;
    int *numbers = grow(result->instlist, (size_t)result->numinst, sizeof(*numbers));
    if (!numbers)
        return -ENOMEM;
    result->instlist = numbers;
    char **names = grow(result->namelist, (size_t)result->numinst, sizeof(*names));
    if (!names)
        return -ENOMEM;
    result->namelist = names;
    if (!(result->namelist[result->numinst] = strdup(name)))
        return -ENOMEM;
    result->instlist[result->numinst++] = instance;
    return 0;
}

int instances_list(const struct request *request, pmInDom indom, int instance, const char *name,
                   pmInResult **out)
{
    struct listing listing = { instance, name, calloc(1, sizeof(pmInResult)) };
    pmInResult *result = listing.result;

    if (!result)
        return -ENOMEM;
    result->indom = indom;
    int code = metrics_instances(request, indom, add, &listing);
    if (code >= 0 && result->numinst == 0 && (name || instance != (int)PM_IN_NULL))
        code = PM_ERR_INST;
    if (code >= 0) {
        *out = result;
        return 0;
    }
    for (int i = 0; i < result->numinst; i++)
        free(result->namelist[i]);
    free(result->namelist);
    free(result->instlist);
    free(result);
    return code;
}
