/* trace.stream.NAME: a definition's events. */
#include "pmdas/trace/stream.h"
#include "pmdas/trace/definitions/definitions.h"
#include "schema/names.h"

/* The default stream can be seen by all, since a subtree with no leaf looks broken. */
static bool may_see(const struct request *request, const char *name)
{
    return strcmp(name, DEFINITION_DEFAULT) == 0 ||
           metrics_may_read(request->client, definitions_find(request->agent, name));
}

static int describe(const struct request *request, struct metric *metric)
{
    const char *name = names_after(metric->name, NAMES_STREAM);

    if (!may_see(request, name))
        return PM_ERR_PERMISSION;
    metric->desc.type = PM_TYPE_EVENT;
    metric->definition = definitions_find_kind(request->agent, name, SPEC_EVENTS);
    if (!metric->definition) /* not listed: a table of the context's own, as records */
        metric->definition = definitions_find_kind(request->agent, name, SPEC_TABLE);
    metric->readable = metrics_may_read(request->client, metric->definition);
    return metric->definition ? 0 : PM_ERR_NAME;
}

static void help(const struct metric *metric, bool one_line, char *text, size_t size)
{
    const struct definition *definition = metric->definition;

    if (one_line || !metric->readable)
        snprintf(text, size, "events of the named stream %s", definition->name);
    else
        snprintf(text, size, NAMES_STREAM_HELP "%s:\n%s", definition->name, definition->spec);
}

static void walk(const struct request *request, metrics_name_fn *visit, void *context)
{
    char name[NAMES_SIZE];
    bool any = false;

    for (const struct definition *each = request->agent->definitions; each; each = each->next) {
        snprintf(name, sizeof(name), NAMES_STREAM "%s", each->name);
        if (each->traits.kind == SPEC_EVENTS && metrics_may_read(request->client, each)) {
            visit(context, name);
            any = true;
        }
    }
    /* Only then, or pmlogger would log its refusal with every batch. */
    if (!any)
        visit(context, NAMES_STREAM DEFINITION_DEFAULT);
}

const struct family stream_family = {
    .prefix = NAMES_STREAM,
    .describe = describe,
    .help = help,
    .walk = walk,
    .fetch = stream_fetch,
    .store = stream_store,
    .narrows = true,
};
