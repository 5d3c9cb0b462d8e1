#include "pmdas/trace/callbacks/callbacks.h"

#include "base/array.h"

#include <errno.h>

struct listing {
    pmLabelSet *sets;
    int count;
};

static int add(void *context, int instance, const char *json)
{
    struct listing *listing = context;
    pmLabelSet *set = NULL;
    pmLabelSet *sets = grow(listing->sets, (size_t)listing->count, sizeof(*sets));

    if (!sets)
        return -ENOMEM;
    listing->sets = sets;
    int code = pmdaAddLabels(&set, "%s", json);
    if (code < 0)
        return code;
    pmdaAddLabelFlags(set, PM_LABEL_INSTANCES);
    set->inst = (unsigned)instance;
    listing->sets[listing->count++] = *set;
    free(set);
    return 0;
}

int labels_list(const struct request *request, pmInDom indom, pmLabelSet **out)
{
    struct listing listing = { 0 };
    int code = indom == PM_INDOM_NULL ? 0 : metrics_labels(request, indom, add, &listing);

    if (code < 0) {
        pmFreeLabelSets(listing.sets, listing.count);
        return code;
    }
    *out = listing.sets;
    return listing.count;
}
