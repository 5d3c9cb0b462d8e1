/* agent.h - what the agent's parts share.  All of them run in the thread that talks to pmcd,
 * with the tracer's lock held.  Only that thread uses the clients. */
#ifndef KTRACE_AGENT_H
#define KTRACE_AGENT_H

#include "pmdas/trace/config.h"
#include "pmdas/trace/log.h"
#include "pmdas/trace/state/pmids.h"
#include "service/tracer.h"
#include "source/bpf/function/profiler.h"

struct agent {
    unsigned domain;
    const char *state; /* a directory */
    struct config config;
    struct pmids *pmids;
    pmID common[PMEV_COMMONS];
    struct tracer *tracer;
    struct profiler *profiler;
    struct definition *definitions;
    const struct definition *coming; /* is being checked, as if it had replaced its namesake */
    struct client *clients;
    struct tally *tallies;
    uint64_t tallied_for; /* the deadline of the last request to read one */
    uint64_t tallied_to;  /* the horizon then */
    unsigned cpus;
    struct user_quota *quotas;
    struct saver *saver;
    char pmcd[48];    /* tells this pmcd from any other, in the journal */
    uint64_t started; /* wall time */
    _Atomic bool stopping;
    bool inherited; /* an earlier agent left entries in the journal */
    int state_lock; /* a descriptor, or -1 */
    struct log log;
    bool names_changed;
    uint64_t refused, delivered_to_departed;
    char help[1024]; /* the last text that was made up for a metric */
};

/* Brings up an agent whose first three members are set.  Stop it whatever this returns. */
int agent_start(struct agent *agent, struct why *why);
void agent_stop(struct agent *agent);

#endif
