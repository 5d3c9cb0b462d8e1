/* trace.probe.SYSTEM.EVENT: any tracepoint, by name alone. */
#include "pmdas/trace/stream.h"
#include "schema/names.h"
#include "source/tracefs/tracepoints.h"

static int describe(const struct request *request, struct metric *metric)
{
    char tracepoint[NAMES_SIZE];

    metric->desc.type = PM_TYPE_EVENT;
    if (!metrics_may_read(request->client, NULL))
        return PM_ERR_PERMISSION;
    return names_to_tracepoint(metric->name, tracepoint) ? 0 : PM_ERR_NAME;
}

static void help(const struct metric *metric, bool one_line, char *text, size_t size)
{
    char tracepoint[NAMES_SIZE];

    (void)one_line;
    names_to_tracepoint(metric->name, tracepoint);
    snprintf(text, size, "events of the tracepoint %s", tracepoint);
}

static bool exists(const struct request *request, const char *name)
{
    char tracepoint[NAMES_SIZE];

    (void)request;
    return names_to_tracepoint(name, tracepoint) && tracepoints_exists(tracepoint);
}

const struct family probe_family = {
    .prefix = NAMES_PROBE,
    .describe = describe,
    .help = help,
    .exists = exists,
    .fetch = stream_fetch,
    .store = stream_store,
    .narrows = true,
};
