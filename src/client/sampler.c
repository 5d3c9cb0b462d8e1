#include "client/sampler.h"

#include "client/agent.h"
#include "source/archive/history.h"

#include <errno.h>
#include <utlist.h>

/* An instance domain as the archive last had it. */
struct sampled_indom {
    pmInDom indom;
    int count, *instances;
    char **names;
    uint64_t checked; /* the time of a result */
    struct sampled_indom *next;
};

struct traversal {
    struct sampler *sampler;
    struct pmev_writer *writer;
    struct why *why;
    int code, found;
};

int sampler_describe(pmID pmid, struct pmev_writer *writer, struct why *why)
{
    struct pmev_metric metric;
    int code = agent_describe(pmid, &metric, why);

    if (code >= 0)
        code = pmev_writer_metric(writer, &metric, why_text(why));
    agent_forget(&metric);
    return code;
}

/* Passes over what cannot be sampled, which a subtree may well hold. */
static void add_leaf(const char *name, void *context)
{
    struct traversal *traversal = context;
    struct sampler *sampler = traversal->sampler;
    struct pmev_metric metric;
    pmID pmid;

    if (traversal->code < 0 || pmLookupName(1, &name, &pmid) < 0 ||
        pmLookupDesc(pmid, &metric.desc) < 0 || history_is_events(&metric) ||
        metric.desc.type == PM_TYPE_NOSUPPORT)
        return;
    traversal->found++;
    for (int i = 0; i < sampler->count; i++)
        if (sampler->pmids[i] == pmid)
            return;
    pmID *pmids = reallocarray(sampler->pmids, (size_t)sampler->count + 1, sizeof(*pmids));
    if (!pmids) {
        traversal->code = why_no_memory(traversal->why);
        return;
    }
    sampler->pmids = pmids;
    pmids[sampler->count++] = pmid;
    traversal->code = sampler_describe(pmid, traversal->writer, traversal->why);
}

int sampler_add(struct sampler *sampler, const char *name, struct pmev_writer *writer,
                struct why *why)
{
    struct traversal traversal = { sampler, writer, why, 0, 0 };
    int code = *name ? pmTraversePMNS_r(name, add_leaf, &traversal) : PM_ERR_NAME;

    if (code < 0)
        return why_set(why, code, "cannot sample \"%.200s\": %s", name, pmErrStr(code));
    if (traversal.found == 0)
        return why_set(why, PM_ERR_TYPE, "cannot sample %.200s: it has events, or no values", name);
    return traversal.code;
}

static bool is_unchanged(const struct sampled_indom *known, int count, const int *instances,
                         char *const *names)
{
    for (int i = 0; i < count && count == known->count; i++)
        if (instances[i] != known->instances[i] || strcmp(names[i], known->names[i]) != 0)
            return false;
    return count == known->count;
}

static int update_indom(struct sampler *sampler, pmInDom indom, uint64_t nsec,
                        struct pmev_writer *writer, struct why *why)
{
    struct sampled_indom *known;
    char **names = NULL;
    int *instances = NULL, code = 0;

    LL_SEARCH_SCALAR(sampler->indoms, known, indom, indom);
    if (!known) {
        if (!(known = calloc(1, sizeof(*known))))
            return why_no_memory(why);
        known->indom = indom;
        LL_PREPEND(sampler->indoms, known);
    }
    int count = known->checked == nsec ? 0 : pmGetInDom(indom, &instances, &names);
    known->checked = nsec;
    if (count <= 0)
        return 0;
    if (!is_unchanged(known, count, instances, names))
        code = pmev_writer_instances(writer, nsec, indom, count, instances, names, why_text(why));
    free(known->instances);
    free((void *)known->names);
    known->count = count;
    known->instances = instances;
    known->names = names;
    return code;
}

/* An instance that went between the fetch and the look-up has no name, and tools balk at that. */
static void drop_nameless(const struct sampler *sampler, pmInDom indom, pmValueSet *set)
{
    pmValue *values = set->vlist;
    struct sampled_indom *known;
    int kept = 0, at = 0;

    LL_SEARCH_SCALAR(sampler->indoms, known, indom, indom);
    for (int i = 0; known && i < set->numval; i++) {
        int tries = known->count;
        for (; tries > 0 && known->instances[at] != values[i].inst; tries--)
            at = (at + 1) % known->count;
        if (tries > 0) { /* swapped, so that all can still be freed */
            pmValue value = values[i];
            values[i] = values[kept];
            values[kept++] = value;
        }
    }
    set->numval = kept;
}

int sampler_take(struct sampler *sampler, struct recorder *recorder, struct why *why)
{
    struct pmev_writer *writer = recorder_writer(recorder);
    int *counts = calloc((size_t)sampler->count + 1, sizeof(*counts));
    pmHighResResult *result;
    int code = counts ? pmFetchHighRes(sampler->count, sampler->pmids, &result) : -ENOMEM;

    if (!counts || code < 0) {
        free(counts);
        return why_set(why, code, "cannot fetch the sampled metrics: %s", pmErrStr(code));
    }
    uint64_t nsec = (uint64_t)result->timestamp.tv_sec * 1000000000 + result->timestamp.tv_nsec;
    pmValueSet **sets = result->vset;
    for (int i = 0; i < result->numpmid; i++) {
        pmInDom indom = pmev_writer_find(writer, sampler->pmids[i])->desc.indom;

        counts[i] = sets[i]->numval;
        if (code < 0 || indom == PM_INDOM_NULL || counts[i] <= 0)
            continue;
        code = update_indom(sampler, indom, nsec, writer, why);
        drop_nameless(sampler, indom, sets[i]);
    }
    if (code >= 0)
        code = recorder_sample(recorder, &(struct pmev_result){ nsec, result->numpmid, sets }, why);
    for (int i = 0; i < result->numpmid; i++)
        sets[i]->numval = counts[i];
    pmFreeHighResResult(result);
    free(counts);
    return code;
}

void sampler_clear(struct sampler *sampler)
{
    for (struct sampled_indom *known = sampler->indoms, *next; known; known = next) {
        next = known->next;
        free(known->instances);
        free((void *)known->names);
        free(known);
    }
    free(sampler->pmids);
}
