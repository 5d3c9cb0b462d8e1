#include "pmdas/trace/families/functions.h"

#include "schema/names.h"

#include <utlist.h>

int functions_await(struct agent *agent, struct function_set *set, uint64_t deadline,
                    struct why *why)
{
    int code = profiler_await(set, 0, why);

    if (code > 0)
        return code;
    tracer_unlock(agent->tracer);
    code = profiler_await(set, deadline, why);
    tracer_lock(agent->tracer);
    return code;
}

int functions_check(const struct request *request, const char *spec, struct why *why)
{
    struct function_set *set = NULL;
    int code = profiler_open(request->agent->profiler, spec, request->client->identity.pid,
                             PROFILER_DEFINE, &set, why);

    if (code >= 0)
        code = functions_await(request->agent, set, request->deadline, why);
    profiler_close(set, PROFILER_DEFINE);
    return code;
}

struct reading *functions_reading(const struct client *client, const char *stem)
{
    struct reading *reading = client->readings;

    while (reading && strcmp(reading->stem, stem) != 0)
        reading = reading->next;
    return reading;
}

static void reading_free(struct reading *reading)
{
    profiler_close(reading->set, reading->use);
    free(reading->stem);
    free(reading->spec);
    free(reading);
}

int functions_begin(const struct request *request, const char *stem, const char *spec, int viewer,
                    enum profiler_use use, struct why *why)
{
    struct reading *reading = malloc(sizeof(*reading));

    if (!reading)
        return why_no_memory(why);
    *reading = (struct reading){ strdup(stem), strdup(spec), .use = use };
    int code = reading->stem && reading->spec
                   ? profiler_open(request->agent->profiler, spec, viewer, use, &reading->set, why)
                   : why_no_memory(why);
    if (code >= 0)
        code = functions_await(request->agent, reading->set, request->deadline, why);
    if (code < 0) {
        reading_free(reading);
        return code;
    }
    functions_end(request->client, functions_reading(request->client, stem));
    LL_PREPEND(request->client->readings, reading);
    log_deed(&request->agent->log, &request->client->identity, "counts", "", spec);
    return 0;
}

void functions_end(struct client *client, struct reading *reading)
{
    if (reading) {
        LL_DELETE(client->readings, reading);
        reading_free(reading);
    }
}

void functions_redefined(struct agent *agent, const char *name)
{
    char stem[NAMES_SIZE];

    snprintf(stem, sizeof(stem), NAMES_FUNCTION_SET "%s", name);
    for (struct client *client = agent->clients; client; client = client->hh.next)
        functions_end(client, functions_reading(client, stem));
}
