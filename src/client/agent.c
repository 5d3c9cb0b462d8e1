#include "client/agent.h"

#include "base/array.h"
#include "base/clock.h"
#include "client/report.h"
#include "spec/spec.h"

#include <pcp/event_archive.h>
#include <sys/socket.h>
#include <sys/un.h>

#define PENDING_STEP_USEC 2000
#define BUSY_STEP_USEC 10000
#define BUSY_WAIT_NSEC (5 * CLOCK_SEC)
#define LOGIN "PMKTRACE_LOGIN" /* keeps a password off the command line */

bool agent_is_lost(int code)
{
    /* pmcd gives the last two for a fetch during which the agent dies, or it is signalled. */
    static const int codes[] = { PM_ERR_IPC,    PM_ERR_TIMEOUT, PM_ERR_NOTCONN, PM_ERR_NOAGENT,
                                 PM_ERR_EOF,    -EPIPE,         -ECONNRESET,    -ECONNREFUSED,
                                 -EHOSTUNREACH, -ENETUNREACH,   -ETIMEDOUT,     -ESTALE,
                                 -EBADF,        -EINTR };

    for (size_t i = 0; i < ARRAY_COUNT(codes); i++)
        if (code == codes[i])
            return true;
    return false;
}

bool agent_is_here(const char *host)
{
    return !host || strcmp(host, "localhost") == 0 || strncmp(host, "unix:", 5) == 0 ||
           strncmp(host, "local:", 6) == 0;
}

void agent_name_host(const char *host, char name[AGENT_NAME_SIZE])
{
    const char *protocol_end = strncmp(host, "pcp", 3) == 0 ? strstr(host, "://") : NULL;

    if (protocol_end && protocol_end < strchrnul(host, '?'))
        host = protocol_end + strlen("://");
    snprintf(name, AGENT_NAME_SIZE, "%.*s", (int)strcspn(host, "?"), host);
}

static int explain(int code, const char *metric, struct why *why)
{
    switch (code) {
    case -ESTALE:
        return why_set(why, code, "the ktrace agent restarted");
    case PM_ERR_PERMISSION:
    case -EACCES:
    case -EPERM:
        return why_set(why, code,
                       "no permission to use %s; run as root or join the group ktrace, "
                       "and from another host log in as pmktrace(1) describes",
                       metric);
    case PM_ERR_NOAGENT:
        return why_set(why, code,
                       "the ktrace agent is not running; see ktrace.log beside "
                       "pmcd's log, and restart pmcd");
    case PM_ERR_IPC:
    case PM_ERR_TIMEOUT:
    case PM_ERR_NOTCONN:
    case -EPIPE:
    case -ECONNRESET:
        return why_set(why, code, "lost the connection to pmcd or its ktrace agent: %s",
                       pmErrStr(code));
    default:
        return why_set(why, code, "%s: %s", metric, pmErrStr(code));
    }
}

int agent_lookup(const char *metric, pmID *pmid, struct why *why)
{
    int code = pmLookupName(1, &metric, pmid);
    return code < 0 ? explain(code, metric, why) : 0;
}

int agent_describe(pmID pmid, struct pmev_metric *metric, struct why *why)
{
    char *name = NULL, *summary = NULL, *help = NULL;
    int code = pmLookupDesc(pmid, &metric->desc);

    if (code >= 0 && (code = pmNameID(pmid, &name)) >= 0) {
        pmLookupText(pmid, PM_TEXT_ONELINE, &summary);
        pmLookupText(pmid, PM_TEXT_HELP, &help);
    }
    metric->name = name;
    metric->summary = summary;
    metric->help = help;
    if (code < 0)
        return why_set(why, code, "pmcd cannot describe the metric %s: %s", pmIDStr(pmid),
                       pmErrStr(code));
    return 0;
}

void agent_forget(struct pmev_metric *metric)
{
    free((char *)metric->name);
    free((char *)metric->summary);
    free((char *)metric->help);
}

/* The value of an unsigned 32- or 64-bit metric. */
static uint64_t number_of(const pmValueSet *values)
{
    pmAtomValue atom = { 0 };

    if (values->valfmt == PM_VAL_INSITU)
        return (uint32_t)values->vlist[0].value.lval;
    pmExtractValue(values->valfmt, values->vlist, PM_TYPE_U64, &atom, PM_TYPE_U64);
    return atom.ull;
}

/* Returns pmcd's change flags, or the error of the first metric that has no value. */
static int fetch_values(pmID *pmids, int count, pmResult **result)
{
    int changes = pmFetch(count, pmids, result);

    for (int i = 0; changes >= 0 && i < count; i++) {
        int values = (*result)->vset[i]->numval;
        if (values <= 0) {
            pmFreeResult(*result);
            return values < 0 ? values : PM_ERR_VALUE;
        }
    }
    return changes;
}

/* type is PM_TYPE_U64 for any unsigned number.  The caller frees a string. */
static int fetch_one(const char *metric, int type, pmAtomValue *atom)
{
    pmResult *result;
    pmID pmid;
    int code = pmLookupName(1, &metric, &pmid);

    if (code < 0 || (code = fetch_values(&pmid, 1, &result)) < 0)
        return code;
    const pmValueSet *values = result->vset[0];
    if (type == PM_TYPE_U64)
        atom->ull = number_of(values);
    else
        code = pmExtractValue(values->valfmt, values->vlist, type, atom, type);
    pmFreeResult(result);
    return code;
}

static bool pmcd_has_agent(void)
{
    const char *metric = "pmcd.agent.status";
    pmDesc desc;
    pmID pmid;

    return pmLookupName(1, &metric, &pmid) >= 0 && pmLookupDesc(pmid, &desc) >= 0 &&
           pmLookupInDom(desc.indom, "ktrace") >= 0;
}

static bool is_listening(const char *path)
{
    struct sockaddr_un address = { .sun_family = AF_UNIX };
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

    if (fd < 0)
        return false;
    if (*path || (path = getenv("PMCD_SOCKET")))
        snprintf(address.sun_path, sizeof(address.sun_path), "%s", path);
    else
        snprintf(address.sun_path, sizeof(address.sun_path), "%s/pmcd.socket",
                 pmGetOptionalConfig("PCP_RUN_DIR") ?: "");
    bool is = connect(fd, (struct sockaddr *)&address, sizeof(address)) == 0 || errno == EAGAIN;
    close(fd);
    return is;
}

/* pmcd queues only a few clients, and libpcp tells the next that there is no socket. */
static int new_local_context(const char *host)
{
    uint64_t deadline = clock_now(CLOCK_MONOTONIC) + BUSY_WAIT_NSEC;
    int context;

    do
        context = pmNewContext(PM_CONTEXT_HOST, host);
    while (context == -ENOENT && clock_now(CLOCK_MONOTONIC) < deadline &&
           is_listening(host + strlen("unix:")) && usleep(BUSY_STEP_USEC) == 0);
    return context;
}

static int new_context(const char *host)
{
    const char *login = getenv(LOGIN);
    char *spec;

    if (strncmp(host, "unix:", strlen("unix:")) == 0)
        return new_local_context(host);
    if (!login || !*login || strchr(host, '?') || agent_is_here(host))
        return pmNewContext(PM_CONTEXT_HOST, host);
    if (asprintf(&spec, "%s?%s", host, login) < 0)
        return -ENOMEM;
    int context = pmNewContext(PM_CONTEXT_HOST, spec);
    free(spec);
    return context;
}

static int connect_to(struct agent *agent, const char *address, struct why *why)
{
    char host[AGENT_NAME_SIZE];
    pmAtomValue pid;

    agent_name_host(address, host);
    agent->host = address;
    uint64_t began = clock_now(CLOCK_MONOTONIC);
    agent->context = new_context(address);
    /* That is how libpcp reports a local pmcd that does not answer. */
    if (agent->context == -ENOENT && clock_now(CLOCK_MONOTONIC) - began > CLOCK_SEC / 2)
        agent->context = PM_ERR_TIMEOUT;
    if (agent->context < 0)
        return why_set(why, agent->context,
                       "cannot reach pmcd on %s: %s; start pmcd there, or "
                       "leave out -h to trace this machine",
                       host, pmErrStr(agent->context));
    int code = fetch_one("trace.agent.pid", PM_TYPE_U64, &pid);
    if (code < 0) {
        bool names_lost = code == PM_ERR_NAME && pmcd_has_agent();
        pmDestroyContext(agent->context);
        if (names_lost)
            return why_set(why, AGENT_NAMES_LOST,
                           "pmcd has the ktrace agent but not its names, which the Install and "
                           "Remove of PCP's trace agent erase; run ./Install in "
                           "$PCP_PMDAS_DIR/ktrace again");
        if (code != PM_ERR_NAME)
            return explain(code, "trace.agent.pid", why);
        return why_set(why, code,
                       "pmcd on %s has no ktrace agent; run ./Install in "
                       "$PCP_PMDAS_DIR/ktrace there",
                       host);
    }
    agent->connected = true;
    agent->pid = pid.ull;
    return 0;
}

int agent_open_private(struct agent *agent, const struct private_pmcd *pmcd, struct why *why)
{
    int code = connect_to(agent, pmcd->host, why);

    return code < 0 ? private_explain_failure(pmcd, code, why) : 0;
}

int agent_open_sampling(struct agent *agent, const char *host, bool sampled, struct why *why)
{
    *agent = (struct agent){ 0 };
    /* Not "local:", which falls back on TCP, where the agent cannot tell who we are. */
    int code = connect_to(agent, host ? host : "unix:", why);
    if (code == 0 || code == AGENT_NAMES_LOST || host)
        return code;
    if (code == PM_ERR_TIMEOUT)
        report(0, "this machine's pmcd does not answer, so a private one is used");
    code = private_start(&agent->own, NULL, sampled, why);
    return code < 0 ? code : agent_open_private(agent, &agent->own, why);
}

int agent_open(struct agent *agent, const char *host, struct why *why)
{
    return agent_open_sampling(agent, host, false, why);
}

int agent_reopen(struct agent *agent, struct why *why)
{
    return connect_to(agent, agent->host, why);
}

void agent_close(struct agent *agent)
{
    if (agent->connected)
        pmDestroyContext(agent->context);
    agent->connected = false;
    pmev_stacks_free(agent->stacks);
    agent->stacks = NULL;
    private_stop(&agent->own);
}

/* Prefers the agent's own words for code, where it has any. */
static int explain_refusal(int code, const char *metric, struct why *why)
{
    pmAtomValue reason = { 0 }, at = { .l = WHY_NOWHERE };

    explain(code, metric, why);
    if (agent_is_lost(code) || fetch_one("trace.client.error", PM_TYPE_STRING, &reason) < 0)
        return code;
    if (*reason.cp) {
        fetch_one("trace.client.error_at", PM_TYPE_32, &at);
        why_set_at(why, code, at.l, "%s", reason.cp);
    }
    free(reason.cp);
    return code;
}

int agent_fetch(pmID *pmids, int count, pmResult **result, struct why *why)
{
    int code = fetch_values(pmids, count, result);
    return code < 0 ? explain_refusal(code, "the ktrace agent", why) : 0;
}

int agent_choose_stream(struct agent *agent, const char *metric, struct why *why)
{
    const char *names[AGENT_STREAM_METRICS] = { metric, "trace.client.held", "trace.client.horizon",
                                                "trace.agent.pid" };
    int code = 0;

    for (int i = 0; i < AGENT_STREAM_METRICS && code == 0; i++)
        code = agent_lookup(names[i], &agent->stream[i], why);
    return code;
}

int agent_fetch_stream(struct agent *agent, struct agent_batch *batch, struct why *why)
{
    pmResult *result;
    int code = agent_fetch(agent->stream, AGENT_STREAM_METRICS, &result, why);

    if (code < 0)
        return code;
    pmValueSet **sets = result->vset;
    /* pmcd's change flags go to whichever fetch comes next, which may not be this one. */
    if (number_of(sets[AGENT_PID]) != agent->pid) {
        pmFreeResult(result);
        why_set(why, 0, "the ktrace agent restarted");
        return PM_ERR_NOAGENT;
    }
    if ((!agent->stacks && (code = pmev_stacks_new(&agent->stacks)) < 0) ||
        (code = pmev_stacks_restore(agent->stacks, sets[AGENT_EVENTS], &agent->restored)) < 0) {
        pmFreeResult(result);
        return why_set(why, code, "cannot read the agent's events: %s", pmErrStr(code));
    }
    *batch = (struct agent_batch){ result, code ? &agent->restored : sets[AGENT_EVENTS],
                                   number_of(sets[AGENT_HELD]), number_of(sets[AGENT_HORIZON]) };
    return 0;
}

/* NULL if that fails. */
static pmResult *fetch_quietly(const char *metric)
{
    struct why ignored;
    pmResult *result;
    pmID pmid;

    if (agent_lookup(metric, &pmid, &ignored) < 0 || agent_fetch(&pmid, 1, &result, &ignored) < 0)
        return NULL;
    return result;
}

uint64_t agent_count(const char *metric)
{
    pmResult *result = fetch_quietly(metric);
    uint64_t count = result ? number_of(result->vset[0]) : 0;

    if (result)
        pmFreeResult(result);
    return count;
}

struct agent_halves agent_count_halves(void)
{
    return (struct agent_halves){ agent_count("trace.client.spans.incomplete"),
                                  agent_count("trace.client.spans.unpaired"),
                                  agent_count("trace.client.spans.open") };
}

uint64_t agent_now(void)
{
    pmResult *result = fetch_quietly("trace.agent.pid");
    uint64_t nsec = result ? result_nsec(result) : 0;

    if (result)
        pmFreeResult(result);
    return nsec;
}

int agent_fetch_text(const char *metric, char **text, struct why *why)
{
    pmAtomValue atom;
    int code = fetch_one(metric, PM_TYPE_STRING, &atom);

    if (code < 0)
        return explain(code, metric, why);
    *text = atom.cp;
    return 0;
}

static int store_text(pmID pmid, const char *text)
{
    size_t size = PM_VAL_HDR_SIZE + strlen(text) + 1;
    pmValueBlock *block = calloc(1, size + sizeof(*block));

    if (!block)
        return -ENOMEM;
    block->vtype = PM_TYPE_STRING;
    block->vlen = (unsigned)size;
    memcpy((char *)block + PM_VAL_HDR_SIZE, text, size - PM_VAL_HDR_SIZE);
    pmValueSet values = { pmid, 1, PM_VAL_SPTR, { { PM_IN_NULL, { .pval = block } } } };
    int code = pmStore(&(pmResult){ .numpmid = 1, .vset = { &values } });
    free(block);
    return code;
}

int agent_store(const char *metric, const char *text, struct why *why)
{
    pmAtomValue pending;
    pmID pmid;

    if (strlen(text) > SPEC_TEXT_MAX)
        return why_set(why, PM_ERR_TOOBIG, "the text is too long: the limit is %d bytes",
                       SPEC_TEXT_MAX);
    int code = agent_lookup(metric, &pmid, why);
    if (code < 0)
        return code;
    /* Asking first tells the agent that we will wait, so that a slow store needs no gap. */
    fetch_one("trace.client.pending", PM_TYPE_U64, &pending);
    if ((code = store_text(pmid, text)) < 0)
        return explain_refusal(code, metric, why);
    while ((code = fetch_one("trace.client.pending", PM_TYPE_U64, &pending)) >= 0 && pending.ull)
        usleep(PENDING_STEP_USEC);
    if (code < 0)
        return explain(code, metric, why);

    /* A store that took long has returned success, and may have failed since. */
    char *reason = NULL;
    if ((code = agent_fetch_text("trace.client.error", &reason, why)) < 0)
        return code;
    code = reason && *reason ? explain_refusal(PM_ERR_BADSTORE, metric, why) : 0;
    free(reason);
    return code;
}
