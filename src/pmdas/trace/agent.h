/* agent.h - what the agent's parts share.  They run in the thread that talks to pmcd, and so need
 * no lock, except to change what the service's jobs and the snapshot writer read. */
#ifndef KTRACE_AGENT_H
#define KTRACE_AGENT_H

#include "pmdas/trace/config.h"
#include "pmdas/trace/log.h"
#include "pmdas/trace/state/pmids.h"
#include "service/subscription.h"

struct agent {
    unsigned domain;
    const char *state; /* a directory */
    bool lazy;
    struct config config;
    struct pmids *pmids;
    pmID common[PMEV_COMMONS];
    struct service *service;
    pthread_mutex_t lock; /* of the next two, and of the snapshot writer */
    struct definition *definitions;
    const struct definition *coming; /* is being checked, as if it had replaced its namesake */
    struct why define_error;
    struct client *clients;
    struct shared *shared;
    uint64_t refreshed_for; /* the deadline of the last request to have refreshed the service */
    unsigned cpus;
    struct user_quota *quotas;
    struct snapshot_writer *snapshot_writer;
    struct salvage *salvage;
    char pmcd[48];    /* tells this pmcd from any other, in the journal */
    uint64_t started; /* wall time */
    _Atomic bool stopping;
    struct journal_entry *inherited; /* what an earlier agent left in the journal */
    struct worker disk;              /* does all the writing in the state directory */
    int state_lock;                  /* a descriptor, or -1 */
    struct log log;
    bool names_changed;
    uint64_t refused, delivered_to_departed;
    char
        help[SPEC_TEXT_MAX + 1024]; /* the last that was made up for a metric; it may hold a spec */
};

/* Brings up an agent whose first four members are set.  Stop it whatever this returns.
 * It has to last as long as the process. */
int agent_start(struct agent *agent, struct why *why);
void agent_stop(struct agent *agent);

#endif
