#include "pmdas/trace/metrics.h"

#include "base/array.h"
#include "pmdas/trace/definitions/definitions.h"
#include "schema/names.h"

enum { ITEM_BITS = 10 };

static const struct family *const families[] = {
    &field_family, &function_family, &objects_family, &probe_family,
    &spans_family, &stats_family,    &stream_family,
};

void request_refresh(const struct request *request)
{
    if (request->agent->refreshed_for != request->deadline)
        service_refresh(request->agent->service);
    request->agent->refreshed_for = request->deadline;
}

const struct family *metrics_family(size_t index)
{
    return index < ARRAY_COUNT(families) ? families[index] : NULL;
}

pmID metrics_events(const struct agent *agent)
{
    return pmID_build(agent->domain, CLUSTER_TOP, 0);
}

static pmID fixed_pmid(const struct agent *agent, const struct fixed *fixed)
{
    return pmID_build(agent->domain, fixed->cluster, fixed->item);
}

bool metrics_may_read(struct client *client, const struct definition *definition)
{
    bool open = definition && definition->traits.open;

    return access_role(&client->identity) >= (open ? ACCESS_PCP : ACCESS_ADMIN);
}

int metrics_confine(const struct request *request, const struct metric *metric)
{
    struct why why;
    int code = metric->family->narrows ? 0 : client_need_host(request->client, metric->name, &why);

    return code < 0 ? client_refuse(request->agent, request->client, code, &why) : 0;
}

static void describe_fixed(const struct request *request, const struct fixed *fixed,
                           struct metric *metric)
{
    pmID pmid = fixed_pmid(request->agent, fixed);

    *metric = (struct metric){
        .name = fixed->name,
        .desc = { pmid, fixed->type, PM_INDOM_NULL, fixed->sem, fixed->units },
        .fixed = fixed,
        .readable = fixed->reader == ACCESS_ANYONE ||
                    access_role(&request->client->identity) >= fixed->reader,
    };
    if (fixed->value == FIXED_EVENTS) {
        metric->definition = definitions_find(request->agent, DEFINITION_DEFAULT);
        metric->readable = metrics_may_read(request->client, metric->definition);
    }
}

static int describe_made(const struct request *request, const char *name, pmID pmid,
                         struct metric *metric)
{
    *metric = (struct metric){
        .name = name,
        .desc = { .pmid = pmid, .indom = PM_INDOM_NULL, .sem = PM_SEM_INSTANT },
        .readable = true,
    };
    for (size_t i = 0; (metric->family = metrics_family(i)); i++)
        if (names_after(name, metric->family->prefix))
            return metric->family->describe(request, metric);
    return PM_ERR_NAME;
}

int metrics_find(const struct request *request, pmID pmid, struct metric *metric)
{
    const struct fixed *fixed;

    for (size_t i = 0; (fixed = fixed_at(i)); i++) {
        if (pmID_item(pmid) == fixed->item && fixed_pmid(request->agent, fixed) == pmid) {
            describe_fixed(request, fixed, metric);
            return 0;
        }
    }
    const char *name = pmids_name(request->agent->pmids, pmid);
    if (!name)
        return metrics_may_read(request->client, NULL) ? PM_ERR_PMID : PM_ERR_PERMISSION;
    int code = describe_made(request, name, pmid, metric);
    return code == PM_ERR_NAME ? PM_ERR_PMID : code;
}

static int assign(const struct request *request, const char *name, pmID *pmid)
{
    struct why why;
    int code = pmids_assign(request->agent->pmids, name, pmid, &why);

    return code < 0 ? client_refuse(request->agent, request->client, code, &why) : 0;
}

int metrics_resolve(const struct request *request, const char *name, pmID *pmid)
{
    const struct fixed *fixed;
    struct metric metric;

    for (size_t i = 0; (fixed = fixed_at(i)); i++) {
        if (strcmp(fixed->name, name) == 0) {
            *pmid = fixed_pmid(request->agent, fixed);
            return 0;
        }
    }
    int code = describe_made(request, name, PM_ID_NULL, &metric);
    if (code < 0)
        return code;
    if (metric.family->exists && !metric.family->exists(request, name))
        return PM_ERR_NAME;
    return assign(request, name, pmid);
}

void metrics_walk(const struct request *request, metrics_name_fn *visit, void *context)
{
    const struct fixed *fixed;
    const struct family *family;

    for (size_t i = 0; (fixed = fixed_at(i)); i++)
        visit(context, fixed->name);
    for (size_t i = 0; (family = metrics_family(i)); i++)
        if (family->walk)
            family->walk(request, visit, context);
}

const char *metrics_help(struct agent *agent, const struct metric *metric, bool one_line)
{
    if (metric->fixed)
        return one_line || !metric->fixed->detail ? metric->fixed->summary : metric->fixed->detail;
    metric->family->help(metric, one_line, agent->help, sizeof(agent->help));
    return agent->help;
}

int metrics_indom(const struct request *request, const char *owner, pmInDom *indom)
{
    pmID pmid = PM_ID_NULL;
    int code = assign(request, owner, &pmid);

    *indom =
        pmInDom_build(request->agent->domain, pmID_cluster(pmid) << ITEM_BITS | pmID_item(pmid));
    return code;
}

static int find_owner(const struct request *request, pmInDom indom, struct metric *metric)
{
    unsigned serial = pmInDom_serial(indom);
    pmID owner =
        pmID_build(request->agent->domain, serial >> ITEM_BITS, serial % (1U << ITEM_BITS));
    int code = metrics_find(request, owner, metric);

    if (code == PM_ERR_PERMISSION || (code >= 0 && !metric->readable))
        return PM_ERR_PERMISSION;
    if (code < 0 || !metric->family || !metric->family->instances || metric->desc.indom != indom)
        return PM_ERR_INDOM;
    return metrics_confine(request, metric);
}

int metrics_instances(const struct request *request, pmInDom indom, metrics_instance_fn *visit,
                      void *context)
{
    struct metric metric;
    int code = find_owner(request, indom, &metric);

    return code < 0 ? code : metric.family->instances(request, &metric, visit, context);
}

int metrics_labels(const struct request *request, pmInDom indom, metrics_instance_fn *visit,
                   void *context)
{
    struct metric metric;
    int code = find_owner(request, indom, &metric);

    if (code < 0 || !metric.family->labels)
        return code;
    return metric.family->labels(request, &metric, visit, context);
}
