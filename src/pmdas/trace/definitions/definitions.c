#include "pmdas/trace/definitions/definitions.h"

#include "base/array.h"
#include "base/clock.h"
#include "pmdas/trace/families/functions.h"
#include "pmdas/trace/families/shared_stats.h"
#include "pmdas/trace/state/state.h"
#include "source/tracefs/tracepoints.h"

#include <errno.h>
#include <utlist.h>

/* pmcd drops an agent that takes 5 s, and pmstore is gone before a later answer could reach it. */
#define PATIENCE_NSEC (3500 * CLOCK_MSEC)
#define START_PATIENCE_NSEC (1500 * CLOCK_MSEC)

#define PROCESS_PROBES                                                                             \
    "sched:sched_process_fork; sched:sched_process_exec; sched:sched_process_exit"

/* Of the rows with one name, the first that this kernel can serve is used. */
static const struct built_in {
    const char *name, *spec;
    const char *needs; /* a tracepoint, or NULL */
} built_ins[] = {
    { DEFINITION_DEFAULT, PROCESS_PROBES "; oom:mark_victim", "oom:mark_victim" },
    { DEFINITION_DEFAULT, PROCESS_PROBES, NULL },
    { "syscalls", "raw_syscalls:sys_enter | count by syscall", "raw_syscalls:sys_enter" },
    /* A program never sees the codes that restart a call.  After sigreturn the id is -1. */
    { "syscall_errors",
      "raw_syscalls:sys_exit if ret < 0 && ret >= -4095 && (ret > -512 || ret < -514) && "
      "ret != -516 && id != -1 | count by syscall, error",
      "raw_syscalls:sys_exit" },
    { "syscall_latency",
      "raw_syscalls:sys_enter -> raw_syscalls:sys_exit by common_pid | hist duration by syscall",
      "raw_syscalls:sys_exit" },
    { "block_latency", "spans:block | hist duration by device", "block:block_rq_issue" },
    { "runqueue_latency", "spans:runqueue | hist duration", "sched:sched_wakeup" },
    { "tcp_retransmits", "tcp:tcp_retransmit_skb | count by daddr_v6", "tcp:tcp_retransmit_skb" },
    { "failed_opens", "syscalls:sys_exit_open* if ret < 0 | count by comm, error",
      "syscalls:sys_exit_openat" },
};

static bool built_in_at(size_t index, struct built_in *row)
{
    size_t count = ARRAY_COUNT(built_ins);
    const struct named_spans *spans = index < count ? NULL : named_ready_made(index - count);

    if (index < count)
        *row = built_ins[index];
    else if (spans)
        *row = (struct built_in){ spans->name, spans->spec, spans->needs };
    return index < count || spans;
}

/* Empty if there is none. */
static const char *built_in_spec(const char *name)
{
    struct built_in row;

    for (size_t i = 0; built_in_at(i, &row); i++)
        if (strcmp(row.name, name) == 0 && (!row.needs || tracepoints_exists(row.needs)))
            return row.spec;
    return "";
}

struct definition *definitions_find(const struct agent *agent, const char *name)
{
    struct definition *definition = agent->definitions;

    while (definition && strcmp(definition->name, name) != 0)
        definition = definition->next;
    return definition;
}

struct definition *definitions_find_kind(const struct agent *agent, const char *name,
                                         enum definition_kind kind)
{
    struct definition *definition = definitions_find(agent, name);

    return definition && definition->traits.kind == kind ? definition : NULL;
}

char *definitions_find_spans(void *context, const char *name)
{
    const struct agent *agent = context;
    const struct definition *definition = agent->coming;

    if (!definition || strcmp(definition->name, name) != 0)
        definition = definitions_find(agent, name);
    return definition && definition->traits.kind == DEFINITION_SPANS ? strdup(definition->spec)
                                                                     : NULL;
}

/* Worked out each time, since the spans that it names may have been defined again. */
struct lane_map definitions_lanes(struct agent *agent, const struct definition *definition)
{
    struct lane_map lanes = { .count = definition->traits.kind == DEFINITION_SPANS };
    struct spec *spec;
    struct why ignored; /* it is reported when the spans are started */

    if (!lanes.count || spec_parse(definition->spec, strlen(definition->spec), &spec, &ignored) < 0)
        return lanes;
    named_expand(spec, definitions_find_spans, agent, &ignored);
    lanes = lane_map_of(spec, agent->cpus);
    spec_free(spec);
    return lanes;
}

static void definition_free(struct agent *agent, struct definition *definition)
{
    if (!definition)
        return;
    tally_forget(agent, definition);
    tracer_release(agent->tracer, definition->order);
    tracer_close(agent->tracer, definition->leader);
    tracer_release(agent->tracer, definition->trigger_order);
    tracer_close(agent->tracer, definition->trigger);
    profiler_close(definition->functions, PROFILER_DEFINE);
    free(definition->name);
    free(definition->spec);
    free(definition);
}

/* Puts a new order in *slot.  With no feed it only checks the spec. */
static int place_order(struct agent *agent, const struct definition *definition, struct feed *feed,
                       struct order **slot)
{
    bool triggers = feed && feed == definition->trigger;
    struct order *order =
        tracer_order(agent->tracer,
                     &(struct order){ .kind = feed ? ORDER_START : ORDER_CHECK,
                                      .request = { .text = definition->spec,
                                                   .definition = true,
                                                   .triggers = triggers,
                                                   .lanes = definitions_lanes(agent, definition) },
                                      .feed = feed });

    if (!order)
        return -ENOMEM;
    tracer_release(agent->tracer, *slot);
    *slot = order;
    return 0;
}

static struct feed *open_feed(struct agent *agent, size_t backlog)
{
    struct feed *feed = tracer_open(agent->tracer, 0);

    if (feed)
        feed->backlog = backlog ?: agent->config.backlog;
    return feed;
}

static int start(struct agent *agent, struct definition *definition)
{
    const struct definition_traits *traits = &definition->traits;

    if (traits->triggered &&
        (!(definition->trigger = open_feed(agent, 0)) ||
         place_order(agent, definition, definition->trigger, &definition->trigger_order) < 0))
        return -ENOMEM;
    if (traits->kind == DEFINITION_FUNCTIONS)
        return profiler_open(agent->profiler, definition->spec, 0, PROFILER_DEFINE,
                             &definition->functions, &(struct why){ 0 });
    if (traits->always && !(definition->leader = open_feed(agent, traits->buffer)))
        return -ENOMEM;
    if (!traits->always && strcmp(definition->spec, built_in_spec(definition->name)) == 0)
        return 0; /* it needs no check, and should cost nothing until it is read */
    return place_order(agent, definition, definition->leader, &definition->order);
}

static void revive(struct agent *agent, const struct definition *definition, struct feed *feed,
                   struct order **order)
{
    /* A later process with its tree's id is not the one that was meant. */
    if (feed && (*order)->done && !definition->traits.tree &&
        (!feed->demand || feed_lacks_a_probe(feed)) && feed_may_retry(feed))
        place_order(agent, definition, feed, order);
}

void definitions_revive(struct agent *agent)
{
    for (struct definition *each = agent->definitions; each; each = each->next) {
        revive(agent, each, each->trigger, &each->trigger_order);
        revive(agent, each, each->leader, &each->order);
    }
}

/* On success the caller owns *out, whose order, if it has one, is under way. */
static int definition_new(struct agent *agent, const char *name, const char *spec,
                          struct definition **out, struct why *why)
{
    struct definition_traits traits;
    int code = definition_text_check(name, spec, &traits, why);

    if (code < 0)
        return code;
    struct definition *definition = calloc(1, sizeof(*definition));
    if (definition)
        definition->traits = traits;
    if (!definition || !(definition->name = strdup(name)) || !(definition->spec = strdup(spec)) ||
        start(agent, definition) < 0) {
        definition_free(agent, definition);
        why_no_memory(why);
        return -ENOMEM;
    }
    *out = definition;
    return 0;
}

/* Returns 1 once it is ready, 0 at the monotonic deadline, or why it failed. */
static int await_start(struct agent *agent, const struct definition *definition, uint64_t deadline,
                       struct why *why)
{
    const struct order *orders[] = { definition->order, definition->trigger_order };

    if (definition->functions)
        return functions_await(agent, definition->functions, deadline, why);
    for (size_t i = 0; i < ARRAY_COUNT(orders); i++) {
        if (orders[i] && !tracer_await(agent->tracer, orders[i], deadline))
            return 0;
        if (orders[i] && orders[i]->code < 0) {
            *why = orders[i]->why;
            return orders[i]->code;
        }
    }
    return 1;
}

/* The first of a name wins. */
static int load_one(struct agent *agent, const char *name, const char *spec, bool configured,
                    struct why *why)
{
    struct definition *definition = NULL;

    if (definitions_find(agent, name))
        return 0;
    int code = definition_new(agent, name, spec, &definition, why);
    if (code < 0)
        return code;
    definition->configured = configured;
    LL_APPEND(agent->definitions, definition);
    return 0;
}

static void load_stored(void *context, const char *name, const char *spec)
{
    struct why why;
    int code = spec ? load_one(context, name, spec, false, &why)
                    : why_set(&why, -EIO, "its file is empty or cannot be read");

    if (code < 0)
        pmNotifyErr(LOG_ERR, "the stored definition %s is left out: %s", name, why.text);
}

int definitions_load(struct agent *agent, struct why *why)
{
    uint64_t deadline = clock_now(CLOCK_MONOTONIC) + START_PATIENCE_NSEC;
    const struct config_stream *stream;
    const struct definition *definition;
    struct built_in row;
    struct why failure;
    int code = 0;

    for (stream = agent->config.streams; stream && code >= 0; stream = stream->next)
        code = load_one(agent, stream->name, stream->spec, true, why);
    if (code < 0)
        return code;
    state_load(agent->state, load_stored, agent);
    for (size_t i = 0; built_in_at(i, &row) && code >= 0; i++)
        if (built_in_spec(row.name) == row.spec)
            code = load_one(agent, row.name, row.spec, false, why);
    /* One whose probes are missing stays, since a module may bring them later. */
    LL_FOREACH (agent->definitions, definition)
        if (await_start(agent, definition, deadline, &failure) < 0)
            pmNotifyErr(LOG_ERR, "the definition %s cannot start: %s", definition->name,
                        failure.text);
    return code;
}

void definitions_clear(struct agent *agent)
{
    for (struct definition *definition; (definition = agent->definitions);) {
        agent->definitions = definition->next;
        definition_free(agent, definition);
    }
}

static int make_ready(struct agent *agent, const char *name, const char *spec,
                      struct definition **out, struct why *why)
{
    int code = definition_new(agent, name, spec, out, why);

    if (code < 0)
        return code;
    agent->coming = *out;
    code = await_start(agent, *out, clock_now(CLOCK_MONOTONIC) + PATIENCE_NSEC, why);
    agent->coming = NULL;
    if (code == 0)
        return why_set(why, PM_ERR_AGAIN,
                       "the kernel took too long to set this up; try again, or with fewer probes, "
                       "or put it in the configuration file");
    return code < 0 ? code : 0;
}

static int save(const struct agent *agent, const char *name, const char *spec, struct why *why)
{
    tracer_unlock(agent->tracer); /* the capture must not wait for a disk */
    int code = state_save(agent->state, name, spec, why);
    tracer_lock(agent->tracer);
    return code;
}

static int check_change(const struct agent *agent, const struct definition *old, const char *name,
                        const char *spec, struct why *why)
{
    const struct definition *each;
    int count;

    LL_COUNT(agent->definitions, each, count);
    if (old && old->configured)
        return why_set(why, -EEXIST, "%s is in the configuration file; change it there", name);
    if (!old && !*spec)
        return why_set(why, PM_ERR_NAME, "there is no definition named %s", name);
    if (!old && count >= DEFINITIONS_MAX)
        return why_set(why, -E2BIG, "there are %d definitions already", DEFINITIONS_MAX);
    return 0;
}

int definitions_set(struct agent *agent, const char *name, const char *spec, struct why *why)
{
    struct definition *old = definitions_find(agent, name);
    struct definition *new = NULL;
    const char *wanted = *spec ? spec : built_in_spec(name);
    int code = check_change(agent, old, name, spec, why);

    if (code < 0)
        return code;
    if (old && strcmp(old->spec, wanted) == 0 && await_start(agent, old, 0, why) > 0)
        return save(agent, name, spec, why);
    if (*wanted)
        code = make_ready(agent, name, wanted, &new, why);
    if (code < 0 || (code = save(agent, name, spec, why)) < 0) {
        definition_free(agent, new);
        return code;
    }
    if (old)
        LL_DELETE(agent->definitions, old);
    if (new)
        LL_APPEND(agent->definitions, new);
    definition_free(agent, old);
    agent->names_changed = true;
    return 1;
}

char *definitions_list(const struct agent *agent)
{
    const struct definition *definition;
    char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);

    if (!out)
        return NULL;
    LL_FOREACH (agent->definitions, definition) {
        fprintf(out, "%s%s = ", definition == agent->definitions ? "" : "\n", definition->name);
        for (const char *at = definition->spec; *at; at++)
            fprintf(out, *at == '\n' ? "%c    " : "%c", *at);
    }
    if (fclose(out) == 0)
        return text;
    free(text);
    return NULL;
}
