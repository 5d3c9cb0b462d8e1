#include "pmdas/trace/callbacks/callbacks.h"

#include "base/clock.h"
#include "pmdas/trace/families/shared.h"

#include <errno.h>

/* All of pmcd waits while we do.  A fetch waits long enough for a stream to be running when it
 * returns, and little enough that a walk of the whole namespace stays quick. */
#define FETCH_PATIENCE_NSEC (100 * CLOCK_MSEC)
#define STORE_PATIENCE_NSEC CLOCK_SEC

/* libpcp exports it, and declares it in a header that is not always installed. */
void pmFreeLowResValues(pmLowResResult *result); // NOLINT(bugprone-reserved-identifier,cert-dcl*)

static struct agent *served; /* the end of a context comes with no pointer of ours */

/* There is no client if there is no memory. */
static struct request enter(int context, uint64_t patience)
{
    struct client *client = client_get(served, context);

    return (struct request){ served, client, clock_now(CLOCK_MONOTONIC) + patience };
}

static int leave(int code)
{
    shared_unlock_tables(served);
    return code;
}

static int on_fetch(int count, pmID *pmids, pmLowResResult **result, pmdaExt *pmda)
{
    struct request request = enter(pmda->e_context, FETCH_PATIENCE_NSEC);

    return leave(request.client ? fetch_values(&request, pmda->e_prof, count, pmids, result)
                                : -ENOMEM);
}

static int on_store(pmLowResResult *result, pmdaExt *pmda)
{
    struct request request = enter(pmda->e_context, STORE_PATIENCE_NSEC);
    int code = request.client ? store_values(&request, result) : -ENOMEM;

    /* libpcp_pmda 6.0 and 7.1 never free a store's values, and none frees those that are gone. */
    pmFreeLowResValues(result);
    result->numpmid = 0;
    return leave(code);
}

static int on_pmid(const char *name, pmID *pmid, pmdaExt *pmda)
{
    struct request request = enter(pmda->e_context, STORE_PATIENCE_NSEC);

    return leave(request.client ? metrics_resolve(&request, name, pmid) : -ENOMEM);
}

static int on_children(const char *name, int all, char ***names, int **statuses, pmdaExt *pmda)
{
    struct request request = enter(pmda->e_context, STORE_PATIENCE_NSEC);

    return leave(request.client ? children_list(&request, name, all, names, statuses) : -ENOMEM);
}

static int on_instance(pmInDom indom, int instance, char *name, pmInResult **result, pmdaExt *pmda)
{
    struct request request = enter(pmda->e_context, FETCH_PATIENCE_NSEC);

    return leave(request.client ? instances_list(&request, indom, instance, name, result)
                                : -ENOMEM);
}

static int on_label(int ident, int type, pmLabelSet **sets, pmdaExt *pmda)
{
    if (!(type & PM_LABEL_INSTANCES))
        return pmdaLabel(ident, type, sets, pmda);
    struct request request = enter(pmda->e_context, FETCH_PATIENCE_NSEC);
    return leave(request.client ? labels_list(&request, (pmInDom)ident, sets) : -ENOMEM);
}

static int find(pmID pmid, const pmdaExt *pmda, struct metric *metric)
{
    struct request request = enter(pmda->e_context, 0);

    return leave(request.client ? metrics_find(&request, pmid, metric) : -ENOMEM);
}

static int on_desc(pmID pmid, pmDesc *desc, pmdaExt *pmda)
{
    struct metric metric;
    int code = find(pmid, pmda, &metric);

    if (code >= 0)
        *desc = metric.desc;
    return code;
}

static int on_name(pmID pmid, char ***names, pmdaExt *pmda)
{
    struct metric metric;
    int code = find(pmid, pmda, &metric);

    if (code < 0)
        return code;
    *names = children_pack(metric.name, 1);
    return *names ? 1 : -ENOMEM;
}

static int on_text(int ident, int type, char **text, pmdaExt *pmda)
{
    struct metric metric;
    int code = type & PM_TEXT_PMID ? find((pmID)ident, pmda, &metric) : PM_ERR_TEXT;

    if (code >= 0)
        *text = (char *)metrics_help(served, &metric, type & PM_TEXT_ONELINE);
    return code;
}

static int on_attribute(int context, int attribute, const char *value, int length, pmdaExt *pmda)
{
    struct client *client = client_get(served, context);

    (void)pmda;
    if (client && attribute == PMDA_ATTR_CONTAINER)
        client_confine(client, value, length > 0 ? (size_t)length : 0);
    else if (client)
        access_learn(&client->identity, attribute, value, length > 0 ? (size_t)length : 0);
    return client ? 0 : -ENOMEM;
}

static void on_end(int context)
{
    client_end(served, context);
}

void callbacks_install(pmdaInterface *dispatch, struct agent *agent)
{
    served = agent;
    dispatch->version.seven.fetch = on_fetch;
    dispatch->version.seven.store = on_store;
    dispatch->version.seven.pmid = on_pmid;
    dispatch->version.seven.children = on_children;
    dispatch->version.seven.instance = on_instance;
    dispatch->version.seven.label = on_label;
    dispatch->version.seven.desc = on_desc;
    dispatch->version.seven.name = on_name;
    dispatch->version.seven.text = on_text;
    dispatch->version.seven.attribute = on_attribute;
    pmdaSetResultCallBack(dispatch, fetch_free);
    pmdaSetEndContextCallBack(dispatch, on_end);
    pmdaSetCommFlags(dispatch, PMDA_FLAG_AUTHORIZE | PMDA_FLAG_CONTAINER);
}
