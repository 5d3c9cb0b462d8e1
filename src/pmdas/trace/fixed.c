#include "pmdas/trace/fixed.h"

#include "base/array.h"
#include "pmdas/trace/definitions/definition_text.h"

#include <pcp/pmda.h>

#define NONE PMDA_PMUNITS(0, 0, 0, 0, 0, 0)
#define COUNT PMDA_PMUNITS(0, 0, 1, 0, 0, PM_COUNT_ONE)
#define BYTES PMDA_PMUNITS(1, 0, 0, PM_SPACE_BYTE, 0, 0)
#define NSEC PMDA_PMUNITS(0, 1, 0, 0, PM_TIME_NSEC, 0)

#define TEXT(value) PM_TYPE_STRING, PM_SEM_INSTANT, NONE, value, 0
#define GAUGE(type, units, member)                                                                 \
    type, PM_SEM_INSTANT, units, FIXED_FIGURE, offsetof(struct figures, member)
#define COUNTER(member)                                                                            \
    PM_TYPE_U64, PM_SEM_COUNTER, COUNT, FIXED_FIGURE, offsetof(struct figures, member)

#define CLIENT(name, item, reader) "trace.client." name, CLUSTER_CLIENT, item, reader
#define AGENT(name, item) "trace.agent." name, CLUSTER_AGENT, item, ACCESS_ANYONE
#define COMMON(name, item, type, units, summary)                                                   \
    {                                                                                              \
        name, CLUSTER_COMMON, item, ACCESS_PCP, type, PM_SEM_INSTANT, units, FIXED_PARAMETER, 0,   \
            summary, NULL                                                                          \
    }

static const struct fixed table[] = {
    { "trace.events", CLUSTER_TOP, 0, ACCESS_ADMIN, PM_TYPE_EVENT, PM_SEM_INSTANT, NONE,
      FIXED_EVENTS, 0, "this context's kernel events",
      "Each fetch takes the oldest batch of events from a ring that this context has to\n"
      "itself.  Store a spec here (pmevent -x) to choose them; see ktrace-spec(7).  Until\n"
      "then they are the default stream: forks, execs, exits and OOM kills, starting\n"
      "with the most recent.  A record with the missed flag stands where events were lost." },
    { "trace.define", CLUSTER_TOP, 1, ACCESS_ADMIN, TEXT(FIXED_DEFINE), "the named streams",
      "Store \"NAME = SPEC\" to make trace.stream.NAME, which outlives this context and\n"
      "the agent, and \"NAME =\" to remove it.  The value lists the definitions.  If a store\n"
      "is refused, trace.define_error says why." },
    { "trace.define_error", CLUSTER_TOP, 9, ACCESS_ADMIN, TEXT(FIXED_DEFINE_ERROR),
      "why the last store to trace.define was refused",
      "The reason, for any context to read, since pmstore shows only a code.  It is empty\n"
      "after a store that was accepted." },
    { "trace.snapshot", CLUSTER_TOP, 2, ACCESS_ADMIN, TEXT(FIXED_SNAPSHOT),
      "the last snapshot that a flight recorder saved",
      "Store the name of a flight recorder to have the agent save a snapshot of it as an\n"
      "archive.  The value is the last archive that was saved." },

    { CLIENT("filter", 0, ACCESS_ADMIN), TEXT(FIXED_FILTER), "the spec of trace.events",
      "The spec that this context last stored in trace.events.  Storing here is storing there." },
    { CLIENT("error", 1, ACCESS_PCP), TEXT(FIXED_ERROR),
      "why this context's last store was refused",
      "The reason that this context's last store was refused, or that one of its streams\n"
      "could not start.  It is empty after a store that was accepted." },
    { CLIENT("error_at", 2, ACCESS_PCP), GAUGE(PM_TYPE_32, NONE, error_at),
      "the byte of the refused spec that is at fault, from 0, or -1", NULL },
    { CLIENT("check", 3, ACCESS_ADMIN), TEXT(FIXED_CHECK), "a spec to check without starting it",
      NULL },
    { CLIENT("plan", 20, ACCESS_ADMIN), TEXT(FIXED_PLAN),
      "how the spec that was last checked would be served", NULL },
    { CLIENT("pending", 4, ACCESS_PCP), GAUGE(PM_TYPE_U32, COUNT, pending),
      "this context's stores that are still being applied",
      "A store that takes over a second returns success and goes on.  If it then fails,\n"
      "trace.client.error has the reason and the next fetch of its events fails." },
    { CLIENT("held", 5, ACCESS_PCP), GAUGE(PM_TYPE_U64, COUNT, held),
      "events that this context has yet to fetch or be told that it missed", NULL },
    { CLIENT("horizon", 6, ACCESS_PCP), GAUGE(PM_TYPE_U64, NSEC, horizon),
      "the time since the epoch up to which all events have reached the rings", NULL },
    { CLIENT("matched", 7, ACCESS_PCP), COUNTER(matched),
      "this context's events: delivered, missed or held", NULL },
    { CLIENT("delivered", 8, ACCESS_PCP), COUNTER(delivered),
      "events that this context has fetched", NULL },
    { CLIENT("missed", 9, ACCESS_PCP), COUNTER(missed),
      "events in the gaps that this context has fetched", NULL },
    { CLIENT("catalog", 10, ACCESS_ADMIN), TEXT(FIXED_CATALOG), "descriptions of probes",
      "Store a probe's name or a glob.  Each fetch then gives the next page of\n"
      "descriptions, and an empty string after the last." },
    { CLIENT("notes", 50, ACCESS_ADMIN), TEXT(FIXED_NOTES),
      "why this context's probes may not show all that was meant",
      "A line for each reason, such as a probed file that no traced process has mapped." },
    { CLIENT("spans.open", 40, ACCESS_PCP), GAUGE(PM_TYPE_U64, COUNT, open_spans),
      "this context's spans that have yet to end", NULL },
    { CLIENT("spans.incomplete", 41, ACCESS_PCP), COUNTER(spans.incomplete),
      "this context's starts of spans whose end never came", NULL },
    { CLIENT("spans.unpaired", 42, ACCESS_PCP), COUNTER(spans.unpaired),
      "this context's ends of spans that had no start", NULL },

    { CLIENT("since", 11, ACCESS_PCP), GAUGE(PM_TYPE_U64, NSEC, since),
      "the time since the epoch from which the last snapshot is complete on all CPUs, or 0", NULL },

    { AGENT("pid", 0), GAUGE(PM_TYPE_U32, NONE, pid), "the agent's process id", NULL },
    { AGENT("clients", 1), GAUGE(PM_TYPE_U32, COUNT, clients), "contexts that are being fed events",
      NULL },
    { AGENT("contexts", 2), GAUGE(PM_TYPE_U32, COUNT, contexts), "contexts that the agent knows of",
      NULL },
    { AGENT("definitions", 3), GAUGE(PM_TYPE_U32, COUNT, definitions), "definitions of every kind",
      NULL },
    { AGENT("instances", 4), GAUGE(PM_TYPE_U32, COUNT, instances), "the agent's tracefs instances",
      NULL },
    { AGENT("probes", 5), GAUGE(PM_TYPE_U32, COUNT, probes),
      "probes that are on, counted once for each instance", NULL },
    { AGENT("tasks", 6), GAUGE(PM_TYPE_U32, COUNT, tasks), "threads in the task table", NULL },
    { AGENT("memory", 7), GAUGE(PM_TYPE_U64, BYTES, memory), "memory taken by all rings", NULL },
    { AGENT("table_memory", 21), GAUGE(PM_TYPE_U64, BYTES, table_memory),
      "memory taken by all tables and open spans", NULL },
    { AGENT("kernel_memory", 22), GAUGE(PM_TYPE_U64, BYTES, kernel_memory),
      "memory set aside for the kernel's buffers", NULL },
    { AGENT("functions", 30), GAUGE(PM_TYPE_U32, COUNT, functions),
      "functions that are attached for statistics", NULL },
    { AGENT("read", 8), COUNTER(read), "events read from the kernel", NULL },
    { AGENT("delivered", 9), COUNTER(sent), "events delivered, summed over all contexts", NULL },
    { AGENT("refused", 10), COUNTER(refused), "stores and subscriptions refused", NULL },
    { AGENT("late", 11), COUNTER(late), "events whose time was moved up to keep the order",
      "A CPU that stalls in mid-write can show an event after later ones have been\n"
      "delivered.  It is delivered with the time of the latest of those." },
    { AGENT("overruns", 12), COUNTER(overruns),
      "events that the kernel overwrote before the agent read them", NULL },
    { AGENT("probe_misses", 13), COUNTER(probe_misses),
      "hits of kprobes and kretprobes that the kernel could not record", NULL },
    { AGENT("missed.overwritten", 14), COUNTER(lost[RING_OVERWRITTEN]),
      "oldest events given up by a full ring (overflow=drop-old)", NULL },
    { AGENT("missed.full", 15), COUNTER(lost[RING_FULL]),
      "newest events turned away by a full ring (overflow=drop-new)", NULL },
    { AGENT("missed.limit", 16), COUNTER(lost[RING_LIMITED]), "events over a rate limit", NULL },
    { AGENT("missed.kernel", 17), COUNTER(lost[RING_OVERRUN]),
      "events lost in the kernel, summed over the streams that might have had them", NULL },
    { AGENT("missed.idle", 18), COUNTER(lost[RING_IDLE]),
      "events given up because their reader stopped fetching", NULL },
    { AGENT("missed.malformed", 19), COUNTER(lost[RING_MALFORMED]),
      "events that did not fit their own format", NULL },
    { AGENT("missed.costly", 20), COUNTER(lost[RING_SHED]),
      "events passed over because their reader cost more time than the agent had", NULL },
    { AGENT("spans.open", 40), GAUGE(PM_TYPE_U64, COUNT, all_open_spans),
      "spans that have yet to end, summed over all contexts", NULL },
    { AGENT("spans.incomplete", 41), COUNTER(all_spans.incomplete),
      "starts of spans whose end never came",
      "Starts of spans that were given up: after a gap or a time-out, for want of room, or\n"
      "because another start came with the same keys." },
    { AGENT("spans.unpaired", 42), COUNTER(all_spans.unpaired), "ends of spans that had no start",
      NULL },
    { AGENT("spans.crowded", 43), COUNTER(all_spans.crowded),
      "spans that a chart showed in its excess lane, as the others were taken", NULL },
    { AGENT("snapshots.saved", 80), COUNTER(saved), "snapshots saved by flight recorders", NULL },
    { AGENT("snapshots.skipped", 81), COUNTER(skipped),
      "triggers that came too soon after the last to save a snapshot", NULL },
    { AGENT("snapshots.failed", 82), COUNTER(failed),
      "snapshots that could not be saved whole; the log says why", NULL },
    { "trace.agent.last_boot", CLUSTER_AGENT, 83, ACCESS_ADMIN, TEXT(FIXED_LAST_BOOT),
      "what persistent flight recorders held when an earlier boot ended",
      "A line for each: \"NAME saved ARCHIVE\", or \"NAME failed REASON\".  While the agent is\n"
      "still saving them the value is \"saving\"." },

    NAMES_COMMONS(COMMON),

    { NAMES_STATS DEFINITION_USAGE, CLUSTER_STATS, 0, ACCESS_PCP, PM_TYPE_STRING, PM_SEM_DISCRETE,
      NONE, FIXED_USAGE, 0,
      "a definition that ends in count, sum or hist appears as trace.stats.NAME.*", NULL },
    { "trace.function.usage", CLUSTER_FUNCTION, 0, ACCESS_ADMIN, PM_TYPE_STRING, PM_SEM_DISCRETE,
      NONE, FIXED_USAGE, 0,
      "trace.function.FUNC.{calls,time,latency} count any kernel function; see ktrace-functions(7)",
      NULL },
    { "trace.probe.usage", CLUSTER_PROBE, 0, ACCESS_ADMIN, PM_TYPE_STRING, PM_SEM_DISCRETE, NONE,
      FIXED_USAGE, 0,
      "trace.probe.SUBSYS.EVENT gives any tracepoint's events; pmktrace list shows them", NULL },
};

const struct fixed *fixed_at(size_t index)
{
    return index < ARRAY_COUNT(table) ? &table[index] : NULL;
}
