/* lookup.c - libpcp's metadata calls, answered here for anonymous metrics. */
#include "anon.h"
#include "stock.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define ANON_SUBTREE "anon"

/* Whether libpcp's error only means that it knows none of the metrics that it was asked about. */
static bool knows_none(int error)
{
    static const int errors[] = { PM_ERR_NAME,    PM_ERR_NONLEAF,  PM_ERR_NOPMNS, PM_ERR_NOCONTEXT,
                                  PM_ERR_NOAGENT, PM_ERR_PMID_LOG, PM_ERR_PMID };

    for (size_t i = 0; i < sizeof(errors) / sizeof(errors[0]); i++)
        if (error == errors[i])
            return true;
    return false;
}

/* Asks libpcp for the other names, which number rest. */
static int lookup_mixed_names(int count, const char **names, pmID *pmids, int rest)
{
    const char **asked = (const char **)calloc((size_t)rest + 1, sizeof(*asked));
    pmID *answers = calloc((size_t)rest + 1, sizeof(*answers));
    int found = -ENOMEM;

    if (!asked || !answers)
        goto out;
    for (int i = 0, next = 0; i < count; i++)
        if (!anon_by_name(names[i]))
            asked[next++] = names[i];
    found = rest > 0 ? stock()->pmLookupName(rest, asked, answers) : 0;
    for (int i = 0, next = 0; i < count; i++) {
        const struct anon_metric *metric = anon_by_name(names[i]);

        if (metric)
            pmids[i] = anon_pmid(metric->item);
        else
            pmids[i] = found > 0 ? answers[next++] : PM_ID_NULL;
    }
    if (found >= 0 || knows_none(found))
        found = (found > 0 ? found : 0) + count - rest;
out:
    free((void *)asked);
    free(answers);
    return found;
}

int pmLookupName(int count, const char **names, pmID *pmids)
{
    int rest = count;

    for (int i = 0; i < count; i++)
        rest -= anon_by_name(names[i]) != NULL;
    if (rest == count)
        return stock()->pmLookupName(count, names, pmids);
    return lookup_mixed_names(count, names, pmids, rest);
}

static int give_copy(const char *text, char **out)
{
    *out = strdup(text);
    return *out ? 0 : -ENOMEM;
}

int pmNameID(pmID pmid, char **name)
{
    const struct anon_metric *metric = anon_by_pmid(pmid);

    return metric ? give_copy(metric->name, name) : stock()->pmNameID(pmid, name);
}

int pmNameAll(pmID pmid, char ***names)
{
    const struct anon_metric *metric = anon_by_pmid(pmid);

    if (!metric)
        return stock()->pmNameAll(pmid, names);
    size_t size = strlen(metric->name) + 1;
    char **list = (char **)malloc(sizeof(*list) + size); /* the caller frees only the list */
    if (!list)
        return -ENOMEM;
    list[0] = memcpy((void *)(list + 1), metric->name, size);
    *names = list;
    return 1;
}

int pmLookupText(pmID pmid, int level, char **text)
{
    const struct anon_metric *metric = anon_by_pmid(pmid);

    return metric ? give_copy(metric->help, text) : stock()->pmLookupText(pmid, level, text);
}

static pmDesc describe(pmID pmid, const struct anon_metric *metric)
{
    return (pmDesc){
        .pmid = pmid, .type = metric->type, .indom = PM_INDOM_NULL, .sem = PM_SEM_DISCRETE
    };
}

int pmLookupDesc(pmID pmid, pmDesc *desc)
{
    const struct anon_metric *metric = anon_by_pmid(pmid);

    if (!metric)
        return stock()->pmLookupDesc(pmid, desc);
    *desc = describe(pmid, metric);
    return 0;
}

/* Asks libpcp for the other descriptors, which number rest. */
static int lookup_mixed_descs(int count, const pmID *pmids, pmDesc *descs, int rest)
{
    pmID *asked = calloc((size_t)count, sizeof(*asked));
    int next = 0;

    if (!asked)
        return -ENOMEM;
    for (int i = 0; i < count; i++)
        if (!anon_by_pmid(pmids[i]))
            asked[next++] = pmids[i];
    int found = rest > 0 ? stock()->pmLookupDescs(rest, asked, descs) : 0;
    free(asked);
    if (found < 0 && !knows_none(found))
        return found;
    for (int i = count - 1; i >= 0; i--) { /* backwards, as the answers are spread out in place */
        const struct anon_metric *metric = anon_by_pmid(pmids[i]);

        if (metric)
            descs[i] = describe(pmids[i], metric);
        else
            descs[i] = found > 0 ? descs[--next] : (pmDesc){ .pmid = PM_ID_NULL };
    }
    return (found > 0 ? found : 0) + count - rest;
}

int pmLookupDescs(int count, pmID *pmids, pmDesc *descs)
{
    int rest = count;

    for (int i = 0; i < count; i++)
        rest -= anon_by_pmid(pmids[i]) != NULL;
    if (rest == count)
        return stock()->pmLookupDescs(count, pmids, descs);
    return lookup_mixed_descs(count, pmids, descs, rest);
}

/* The anon subtree is walked only when it is asked for, so that listings stay as they were. */
static int traverse_anon(const char *root, void (*visit)(const char *, void *), void *closure)
{
    int visited = 0;

    for (size_t i = 0; root && i < anon_metric_count; i++) {
        const struct anon_metric *metric = &anon_metrics[i];

        if (metric->item < ANON_FLAGS &&
            (strcmp(root, ANON_SUBTREE) == 0 || strcmp(root, metric->name) == 0)) {
            visit(metric->name, closure);
            visited++;
        }
    }
    return visited;
}

int pmTraversePMNS_r(const char *root, void (*visit)(const char *, void *), void *closure)
{
    int visited = traverse_anon(root, visit, closure);

    return visited > 0 ? visited : stock()->pmTraversePMNS_r(root, visit, closure);
}

static void visit_without_closure(const char *name, void *closure)
{
    void (**visit)(const char *) = (void (**)(const char *))closure;

    (*visit)(name);
}

int pmTraversePMNS(const char *root, void (*visit)(const char *))
{
    int visited = traverse_anon(root, visit_without_closure, (void *)&visit);

    return visited > 0 ? visited : stock()->pmTraversePMNS(root, visit);
}
