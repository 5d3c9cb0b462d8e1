/* agent.h - a connection to the ktrace agent, through pmcd.  It is the current PCP context. */
#ifndef KTRACE_CLIENT_AGENT_H
#define KTRACE_CLIENT_AGENT_H

#include "client/process/private.h"
#include "libpcp_event/versions.h"

#include <pcp/event.h>

#define AGENT_NAME_SIZE 256
#define AGENT_NAMES_LOST PM_ERR_PMNS /* from agent_open(), which then starts no private one */

struct fleet;
struct request;
struct pmev_metric;

enum { AGENT_EVENTS, AGENT_HELD, AGENT_HORIZON, AGENT_PID, AGENT_STREAM_METRICS };

/* Of a subscription: the starts and ends that have made no span. */
struct agent_halves {
    uint64_t incomplete, unpaired, open;
};

struct agent {
    int context;
    bool connected;
    uint64_t pid;            /* as it was when we connected */
    struct private_pmcd own; /* all zeros unless we had to start it */
    const char *host;
    pmID stream[AGENT_STREAM_METRICS];
    struct pmev_stacks *stacks; /* those that the stream has had */
    pmValueSet restored;
    const struct request
        *request;        /* set it to have follow_into() reconnect, and store that again */
    struct fleet *fleet; /* set it, with no connection, to have follow_into() read that */
};

/* With no host, uses this machine's agent, or else starts a private one.  Call agent_close()
 * afterwards even if these fail. */
int agent_open(struct agent *agent, const char *host, struct why *why);
/* If sampled, a private pmcd also gets PCP's agents for the kernel's counters and processes. */
int agent_open_sampling(struct agent *agent, const char *host, bool sampled, struct why *why);
/* Connects to a private pmcd that stays the caller's. */
int agent_open_private(struct agent *agent, const struct private_pmcd *pmcd, struct why *why);
void agent_close(struct agent *agent); /* accepts one that is all zeros */
/* Connects again after agent_close(), unless the pmcd was our own. */
int agent_reopen(struct agent *agent, struct why *why);
/* Whether an error says that pmcd or the agent has gone or stalled, rather than refused. */
bool agent_is_lost(int code);
bool agent_is_here(const char *host); /* accepts NULL */
/* A host as it may be shown, with no protocol or password. */
void agent_name_host(const char *host, char name[AGENT_NAME_SIZE]);

int agent_lookup(const char *metric, pmID *pmid, struct why *why);
/* Call agent_forget() afterwards even if this fails. */
int agent_describe(pmID pmid, struct pmev_metric *metric, struct why *why);
void agent_forget(struct pmev_metric *metric);
/* Fails if any metric has no value.  On success the caller frees *result with pmFreeResult(). */
int agent_fetch(pmID *pmids, int count, pmResult **result, struct why *why);

struct agent_batch {
    pmResult *result;         /* the caller frees it with pmFreeResult() */
    const pmValueSet *events; /* they last until that, or the next fetch */
    uint64_t held, horizon;
};

/* Chooses the metric for the next call, which fails as lost if the agent has restarted. */
int agent_choose_stream(struct agent *agent, const char *metric, struct why *why);
int agent_fetch_stream(struct agent *agent, struct agent_batch *batch, struct why *why);

/* Fetches an unsigned 32- or 64-bit metric; 0 if that fails. */
uint64_t agent_count(const char *metric);
/* Each is 0 if that fails. */
struct agent_halves agent_count_halves(void);
/* The wall time on the agent's machine; 0 if that fails. */
uint64_t agent_now(void);
/* On success the caller frees *text. */
int agent_fetch_text(const char *metric, char **text, struct why *why);
/* Stores text and waits until it has been applied.  A refusal gives the agent's own reason. */
int agent_store(const char *metric, const char *text, struct why *why);

#endif
