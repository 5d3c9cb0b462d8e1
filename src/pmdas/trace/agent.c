#include "pmdas/trace/agent.h"

#include "base/clock.h"
#include "base/procfs.h"
#include "pmdas/trace/client.h"
#include "pmdas/trace/definitions/definitions.h"
#include "pmdas/trace/definitions/snapshot_writer.h"
#include "pmdas/trace/metrics.h"
#include "pmdas/trace/quotas.h"
#include "pmdas/trace/state/journal.h"
#include "pmdas/trace/state/state.h"
#include "schema/names.h"

#include <errno.h>
#include <limits.h>
#include <unistd.h>

static int acquire_field(void *context, struct pmev_field *field, struct why *why)
{
    struct agent *agent = context;
    char name[NAMES_SIZE];

    if (agent->stopping) /* the table may be the next agent's by now */
        return why_set(why, -ESHUTDOWN, "the agent is stopping");
    if (!names_of_field(field, name))
        return why_set(why, -E2BIG, "the name of the field %.80s is too long", field->name);
    int code = pmids_assign(agent->pmids, name, &field->pmid, why);
    if (code >= 0 && !field->hidden)
        pmids_use(agent->pmids, field->pmid, 1);
    return code;
}

static void release_field(void *context, const struct pmev_field *field)
{
    const struct agent *agent = context;

    if (!field->hidden)
        pmids_use(agent->pmids, field->pmid, -1);
}

/* The tracer's thread asks, without the lock. */
static char *find_spans(void *context, const char *name)
{
    struct agent *agent = context;

    tracer_lock(agent->tracer);
    char *text = definitions_find_spans(agent, name);
    tracer_unlock(agent->tracer);
    return text;
}

int agent_start(struct agent *agent, struct why *why)
{
    struct catalog_namer namer = { agent, agent->common, acquire_field, release_field, find_spans };
    char path[PATH_MAX];

    for (unsigned item = 0; item < PMEV_COMMONS; item++)
        agent->common[item] = pmID_build(agent->domain, CLUSTER_COMMON, item);
    agent->started = clock_now(CLOCK_REALTIME);
    agent->cpus = procfs_cpus();
    snprintf(path, sizeof(path), "%s/pmids", agent->state);
    int code = state_prepare(agent->state, why);
    if (code < 0 || (code = agent->state_lock = state_lock(agent->state, why)) < 0 ||
        (code = journal_prepare(agent, why)) < 0 ||
        (code = pmids_open(path, agent->domain, &agent->pmids, why)) < 0 ||
        (code = tracer_new(&namer, agent->config.memory, &agent->tracer, why)) < 0 ||
        (code = profiler_new(&agent->profiler, why)) < 0)
        return code;
    tracer_lock(agent->tracer);
    code = definitions_load(agent, why);
    tracer_unlock(agent->tracer);
    return code < 0 ? code : saver_new(agent, &agent->saver, why);
}

void agent_stop(struct agent *agent)
{
    agent->stopping = true;
    saver_free(agent->saver);
    if (agent->tracer) {
        tracer_lock(agent->tracer);
        while (agent->clients)
            client_end(agent, agent->clients->context);
        definitions_clear(agent);
        quotas_clear(agent);
        tracer_unlock(agent->tracer);
    }
    /* The kernel can take a minute to let go of many probes, and the next agent need not wait. */
    if (agent->state_lock >= 0)
        close(agent->state_lock);
    tracer_free(agent->tracer);
    profiler_free(agent->profiler);
    pmids_close(agent->pmids);
    config_clear(&agent->config);
}
