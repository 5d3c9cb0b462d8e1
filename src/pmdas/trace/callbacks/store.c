#include "pmdas/trace/callbacks/callbacks.h"

#include "pmdas/trace/definitions/definitions.h"
#include "pmdas/trace/definitions/snapshot_writer.h"
#include "pmdas/trace/stream.h"

#include <errno.h>

/* A definition gets this much longer than other stores, since pmstore is gone before a later answer
 * could reach it.  pmcd drops an agent that takes 5 s. */
#define DEFINE_EXTRA_NSEC (2500 * CLOCK_MSEC)

static int define(const struct request *request, char *text, struct why *why)
{
    struct agent *agent = request->agent;
    char *name;
    char *spec;
    int code = definition_text_split(text, &name, &spec, why);

    if (code < 0)
        return code;
    code = definitions_set(agent, name, spec, request->deadline + DEFINE_EXTRA_NSEC, why);
    if (code < 0) {
        if (why->at != WHY_NOWHERE)
            why->at += (int)(spec - text);
        return code;
    }
    log_deed(&agent->log, &request->client->identity, *spec ? "defined" : "removed", name, spec);
    if (code > 0)
        stream_redefined(agent, name);
    snapshot_writer_wake(agent->snapshot_writer);
    return 0;
}

static int store_text(const struct request *request, pmID pmid, char *text, struct why *why)
{
    struct metric metric;
    int code = metrics_find(request, pmid, &metric);

    if (code < 0)
        return why_set(why, code, "there is no metric %s", pmIDStr(pmid));
    bool is_shared = metric.family ? !metric.family->narrows
                                   : metric.fixed->value == FIXED_DEFINE ||
                                         metric.fixed->value == FIXED_SNAPSHOT;
    if (is_shared && (code = client_need_host(request->client, metric.name, why)) < 0)
        return code;
    if (metric.family && metric.family->store)
        return metric.family->store(request, &metric, text, why);
    switch (metric.fixed ? metric.fixed->value : FIXED_PARAMETER) {
    case FIXED_EVENTS:
    case FIXED_FILTER:
        metrics_find(request, metrics_events(request->agent), &metric);
        return stream_store(request, &metric, text, why);
    case FIXED_DEFINE:
        code = define(request, text, why);
        why_set(&request->agent->define_error, 0, "%s", code < 0 ? why->text : "");
        /* pmstore would say that trace.define is an unknown metric. */
        return code == PM_ERR_NAME ? PM_ERR_BADSTORE : code;
    case FIXED_SNAPSHOT:
        return snapshot_writer_request(request->agent->snapshot_writer, text, why);
    case FIXED_CHECK:
        return client_check(request, text, why);
    case FIXED_CATALOG:
        return client_list(request, text, why);
    default:
        return why_set(why, PM_ERR_PERMISSION, "%s can only be read", metric.name);
    }
}

/* On success the caller frees *text. */
static int read_text(const pmLowResResult *result, char **text, struct why *why)
{
    /* Two changes could not be refused as one. */
    if (result->numpmid != 1 || result->vset[0]->numval < 1)
        return why_set(why, -EINVAL, "store one value at a time");
    const pmValueSet *set = result->vset[0];
    const pmValueBlock *block = set->valfmt == PM_VAL_INSITU ? NULL : set->vlist[0].value.pval;
    if (!block || block->vlen < PM_VAL_HDR_SIZE ||
        (block->vtype != PM_TYPE_STRING && block->vtype != PM_TYPE_AGGREGATE))
        return why_set(why, PM_ERR_TYPE, "only a string can be stored");
    /* Stock tools send a copy for each instance. */
    for (int i = 1; i < set->numval; i++)
        if (set->vlist[i].value.pval->vlen != block->vlen ||
            memcmp(set->vlist[i].value.pval, block, block->vlen) != 0)
            return why_set(why, -EINVAL, "store the same value in every instance");

    const char *bytes = (const char *)block + PM_VAL_HDR_SIZE;
    size_t size = block->vlen - PM_VAL_HDR_SIZE;
    for (size_t i = strnlen(bytes, size); i < size; i++)
        if (bytes[i])
            return why_set(why, -EINVAL, "the text has a NUL in it; send it as UTF-8");
    *text = strndup(bytes, size);
    return *text ? 0 : why_no_memory(why);
}

int store_values(const struct request *request, const pmLowResResult *result)
{
    struct client *client = request->client;
    struct why why;
    char *text = NULL;
    int code = access_role(&client->identity) == ACCESS_ADMIN
                   ? read_text(result, &text, &why)
                   : why_set(&why, PM_ERR_PERMISSION,
                             "only root and members of the group " ACCESS_GROUP " may store");

    client_settle(request->agent, client);
    why_set(&client->error, 0, "%s", "");
    if (text && (log_is_full() || worker_is_full(&request->agent->disk)))
        code = why_set(&why, PM_ERR_AGAIN, "the file system of the agent's log or state has hung");
    else if (text)
        code = store_text(request, result->vset[0]->pmid, text, &why);
    free(text);
    return code < 0 ? client_refuse(request->agent, client, code, &why) : 0;
}
