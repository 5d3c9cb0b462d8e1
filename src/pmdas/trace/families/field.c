/* trace.field.TYPE.NAME: the parameters of records. */
#include "pmdas/trace/metrics.h"
#include "schema/names.h"

static bool may_see(const struct request *request)
{
    return access_role(&request->client->identity) >= ACCESS_PCP;
}

static int describe(const struct request *request, struct metric *metric)
{
    names_describe_field(metric->name, &metric->desc);
    return may_see(request) ? 0 : PM_ERR_PERMISSION;
}

static void help(const struct metric *metric, bool one_line, char *text, size_t size)
{
    names_field_help(metric->name, one_line, text, size);
}

/* Only a probe can bring a field into being. */
static bool exists(const struct request *request, const char *name)
{
    return pmids_find(request->agent->pmids, name) != PM_ID_NULL;
}

static void walk(const struct request *request, metrics_name_fn *visit, void *context)
{
    if (may_see(request))
        pmids_walk_used(request->agent->pmids, visit, context);
}

const struct family field_family = {
    .prefix = NAMES_FIELD, .describe = describe, .help = help, .exists = exists, .walk = walk
};
