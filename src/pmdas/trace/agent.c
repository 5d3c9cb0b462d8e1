#include "pmdas/trace/agent.h"

#include "base/clock.h"
#include "base/procfs.h"
#include "pmdas/trace/client.h"
#include "pmdas/trace/definitions/definitions.h"
#include "pmdas/trace/definitions/salvage.h"
#include "pmdas/trace/definitions/snapshot_writer.h"
#include "pmdas/trace/metrics.h"
#include "pmdas/trace/quotas.h"
#include "pmdas/trace/state/journal.h"
#include "pmdas/trace/state/state.h"
#include "schema/names.h"
#include "source/sources.h"

#include <errno.h>
#include <limits.h>
#include <unistd.h>

#define STOP_PATIENCE_NSEC (5 * CLOCK_SEC)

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

static char *find_spans(void *context, enum spec_kind kind, const char *name)
{
    struct agent *agent = context;

    pthread_mutex_lock(&agent->lock);
    char *text = definitions_find_spans(agent, kind, name);
    pthread_mutex_unlock(&agent->lock);
    return text;
}

int agent_start(struct agent *agent, struct why *why)
{
    const struct service_config config = {
        .sources = live_sources,
        .namer = { agent, agent->common, acquire_field, release_field, find_spans },
        .memory = agent->config.memory,
        .lazy = agent->lazy,
    };
    char path[PATH_MAX];

    for (unsigned item = 0; item < PMEV_COMMONS; item++)
        agent->common[item] = pmID_build(agent->domain, CLUSTER_COMMON, item);
    agent->started = clock_now(CLOCK_REALTIME);
    agent->cpus = procfs_cpus();
    snprintf(path, sizeof(path), "%s/pmids", agent->state);
    int code = state_prepare(agent->state, why);
    if (code < 0 || (code = agent->state_lock = state_lock(agent->state, why)) < 0 ||
        (code = journal_prepare(agent, why)) < 0 ||
        (code = pmids_open(path, agent->domain, &agent->pmids, why)) < 0)
        return code;
    state_anchor(&agent->disk, agent->state);
    if ((code = service_new(&config, &agent->service, why)) < 0 ||
        (code = salvage_new(agent, &config.namer, &agent->salvage, why)) < 0 ||
        (code = definitions_load(agent, why)) < 0)
        return code;
    return snapshot_writer_new(agent, &agent->snapshot_writer, why);
}

void agent_stop(struct agent *agent)
{
    salvage_free(agent->salvage);
    agent->stopping = true;
    snapshot_writer_free(agent->snapshot_writer);
    while (agent->clients)
        client_end(agent, agent->clients->context);
    definitions_clear(agent);
    journal_clear(agent);
    if (agent->pmids)
        pmids_save(agent->pmids, &agent->disk);
    bool written = worker_await(&agent->disk, clock_now(CLOCK_MONOTONIC) + STOP_PATIENCE_NSEC);
    /* The kernel can take a minute to let go of many probes, and the next agent need not wait. */
    if (written && agent->state_lock >= 0)
        close(agent->state_lock);
    service_free(agent->service);
    quotas_clear(agent);
    if (written)
        pmids_close(agent->pmids);
    config_clear(&agent->config);
}
