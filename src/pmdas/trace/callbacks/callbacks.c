#include "pmdas/trace/callbacks/callbacks.h"

#include "base/clock.h"
#include "pmdas/trace/families/shared.h"
#include "pmdas/trace/reply.h"

#include <errno.h>

/* All of pmcd waits while we do.  A fetch waits long enough for a stream to be running when it
 * returns, and little enough that a walk of the whole namespace stays quick. */
#define FETCH_PATIENCE_NSEC (100 * CLOCK_MSEC)
#define STORE_PATIENCE_NSEC CLOCK_SEC
#define ACCOUNTS_PATIENCE_NSEC (2 * CLOCK_SEC)
#define WRITE_PATIENCE_NSEC (500 * CLOCK_MSEC)

/* libpcp exports it, and declares it in a header that is not always installed. */
void pmFreeLowResValues(pmLowResResult *result); // NOLINT(bugprone-reserved-identifier,cert-dcl*)

static struct agent *served; /* the end of a context comes with no pointer of ours */

/* Fails if there is no memory, or if it cannot be told in time who the client is. */
static int enter(const pmdaExt *pmda, uint64_t patience, struct request *request)
{
    struct client *client = client_get(served, pmda->e_context);
    uint64_t now = clock_now(CLOCK_MONOTONIC);

    *request = (struct request){ served, client, now + patience };
    if (!client)
        return -ENOMEM;
    return access_decide(&client->identity, now + ACCOUNTS_PATIENCE_NSEC) ? 0 : PM_ERR_AGAIN;
}

/* What a reply says is on the disk before it is sent, unless that takes too long.  A trace matters
 * most when a disk has hung, so then the reply goes first. */
static int leave(int code)
{
    uint64_t deadline = clock_now(CLOCK_MONOTONIC) + WRITE_PATIENCE_NSEC;

    shared_unlock_tables(served);
    pmids_save(served->pmids, &served->disk);
    worker_await(&served->disk, deadline);
    log_await(deadline);
    return code;
}

static int on_fetch(int count, pmID *pmids, pmLowResResult **result, pmdaExt *pmda)
{
    struct request request;

    return leave(enter(pmda, FETCH_PATIENCE_NSEC, &request)
                     ?: fetch_values(&request, pmda->e_prof, count, pmids, result));
}

static int on_store(pmLowResResult *result, pmdaExt *pmda)
{
    struct request request;
    int code = enter(pmda, STORE_PATIENCE_NSEC, &request) ?: store_values(&request, result);

    /* libpcp_pmda 6.0 and 7.1 never free a store's values, and none frees those that are gone. */
    pmFreeLowResValues(result);
    result->numpmid = 0;
    return leave(code);
}

/* Names come by the thousand, a request for each.  They share a sync, which the request that first
 * uses one of them waits for. */
static int on_pmid(const char *name, pmID *pmid, pmdaExt *pmda)
{
    struct request request;
    int code = enter(pmda, STORE_PATIENCE_NSEC, &request) ?: metrics_resolve(&request, name, pmid);

    shared_unlock_tables(served);
    pmids_save(served->pmids, &served->disk);
    return code;
}

static int on_children(const char *name, int all, char ***names, int **statuses, pmdaExt *pmda)
{
    struct request request;

    return leave(enter(pmda, STORE_PATIENCE_NSEC, &request)
                     ?: children_list(&request, name, all, names, statuses));
}

static int on_instance(pmInDom indom, int instance, char *name, pmInResult **result, pmdaExt *pmda)
{
    struct request request;
    int code = enter(pmda, FETCH_PATIENCE_NSEC, &request)
                   ?: instances_list(&request, indom, instance, name, result);

    if (code >= 0)
        reply_expect(&request, (uint64_t)(*result)->numinst);
    return leave(code);
}

static int on_label(int ident, int type, pmLabelSet **sets, pmdaExt *pmda)
{
    struct request request;

    if (!(type & PM_LABEL_INSTANCES))
        return pmdaLabel(ident, type, sets, pmda);
    int code =
        enter(pmda, FETCH_PATIENCE_NSEC, &request) ?: labels_list(&request, (pmInDom)ident, sets);
    if (code >= 0)
        reply_expect(&request, (uint64_t)code);
    return leave(code);
}

static int find(pmID pmid, const pmdaExt *pmda, struct metric *metric)
{
    struct request request;

    return leave(enter(pmda, 0, &request) ?: metrics_find(&request, pmid, metric));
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
