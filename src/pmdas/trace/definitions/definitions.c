#include "pmdas/trace/definitions/definitions.h"

#include "base/array.h"
#include "base/clock.h"
#include "pmdas/trace/definitions/salvage.h"
#include "pmdas/trace/families/shared.h"
#include "pmdas/trace/state/state.h"
#include "source/tracefs/tracepoints.h"
#include "spec/named.h"

#include <errno.h>
#include <utlist.h>

#define SAVE_NSEC (300 * CLOCK_MSEC) /* the part of its time that a store keeps for the disk */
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
};

/* After those, the ready-made statistics and spans. */
static bool built_in_at(size_t index, struct built_in *row)
{
    size_t count = ARRAY_COUNT(built_ins);
    const struct named_spans *named = index < count ? NULL : named_any(index - count);

    if (index < count)
        *row = built_ins[index];
    else if (named)
        *row = (struct built_in){ named->name, named->spec, named->needs };
    return index < count || named;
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
                                         enum spec_kind kind)
{
    struct definition *definition = definitions_find(agent, name);

    return definition && definition->traits.kind == kind ? definition : NULL;
}

char *definitions_find_spans(void *context, enum spec_kind kind, const char *name)
{
    const struct agent *agent = context;
    const struct definition *definition = agent->coming;

    if (!definition || strcmp(definition->name, name) != 0)
        definition = definitions_find(agent, name);
    return definition && definition->traits.kind == kind ? strdup(definition->spec) : NULL;
}

/* Worked out each time, since the spans that it names may have been defined again. */
struct lane_map definitions_lanes(struct agent *agent, const struct definition *definition)
{
    struct lane_map lanes = { .count = definition->traits.kind == SPEC_SPANS };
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
    shared_forget(agent, definition);
    subscription_close(definition->subscription);
    subscription_close(definition->trigger);
    free(definition->name);
    free(definition->spec);
    free(definition);
}

static int subscribe(struct agent *agent, const struct definition *definition, bool triggers,
                     struct subscription **out)
{
    const struct definition_traits *traits = &definition->traits;
    size_t backlog = traits->buffer && !triggers ? traits->buffer : agent->config.backlog;
    const struct subscription_options options = { .backlog = backlog,
                                                  .persistent = traits->always,
                                                  .shared = true };
    char notes[PATH_MAX];
    const struct subscription_request request = {
        .kind = traits->always ? SUBSCRIBE_LIVE : SUBSCRIBE_CHECK,
        .plan = { .text = definition->spec,
                  .definition = true,
                  .wants_only_buckets = traits->kind == SPEC_FUNCTIONS,
                  .triggers = triggers,
                  .lanes = definitions_lanes(agent, definition) },
        .notes = salvage_notes(agent, definition->name, notes),
        .once = traits->tree,
    };

    *out = subscription_open(agent->service, &options);
    return *out ? subscription_start(*out, &request) : -ENOMEM;
}

static int start(struct agent *agent, struct definition *definition)
{
    const struct definition_traits *traits = &definition->traits;

    if (!traits->always && strcmp(definition->spec, built_in_spec(definition->name)) == 0)
        return 0; /* it needs no check, and should cost nothing until it is read */
    int code = traits->triggered ? subscribe(agent, definition, true, &definition->trigger) : 0;
    return code < 0 ? code : subscribe(agent, definition, false, &definition->subscription);
}

/* On success the caller owns *out, which has yet to be started. */
static int definition_new(struct agent *agent, const char *name, const char *spec,
                          struct definition **out, struct why *why)
{
    struct definition_traits traits;
    int code = definition_text_check(name, spec, &traits, why);

    if (code < 0)
        return code;
    traits.always &= !agent->lazy || strcmp(name, DEFINITION_DEFAULT) != 0;
    struct definition *definition = calloc(1, sizeof(*definition));
    if (definition)
        definition->traits = traits;
    if (!definition || !(definition->name = strdup(name)) || !(definition->spec = strdup(spec))) {
        definition_free(agent, definition);
        why_no_memory(why);
        return -ENOMEM;
    }
    *out = definition;
    return 0;
}

/* Returns 1 once it is ready, 0 at the monotonic deadline, or why it failed. */
static int await_start(const struct definition *definition, uint64_t deadline, struct why *why)
{
    int code =
        definition->subscription ? subscription_await(definition->subscription, deadline, why) : 1;

    return code > 0 && definition->trigger ? subscription_await(definition->trigger, deadline, why)
                                           : code;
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
    /* Only now, as one may use the spans that a later one names. */
    for (struct definition *each = agent->definitions; each && code >= 0; each = each->next)
        if (start(agent, each) < 0)
            code = why_no_memory(why);

    /* One whose probes are missing stays, since a module may bring them later. */
    LL_FOREACH (agent->definitions, definition)
        if (await_start(definition, deadline, &failure) < 0)
            pmNotifyErr(LOG_ERR, "the definition %s cannot start: %s", definition->name,
                        failure.text);
    return code;
}

void definitions_clear(struct agent *agent)
{
    pthread_mutex_lock(&agent->lock);
    struct definition *rest = agent->definitions;
    agent->definitions = NULL;
    pthread_mutex_unlock(&agent->lock);
    for (struct definition *definition; (definition = rest); definition_free(agent, definition))
        rest = definition->next;
}

static void set_coming(struct agent *agent, const struct definition *definition)
{
    pthread_mutex_lock(&agent->lock);
    agent->coming = definition;
    pthread_mutex_unlock(&agent->lock);
}

static int make_ready(struct agent *agent, const char *name, const char *spec, uint64_t deadline,
                      struct definition **out, struct why *why)
{
    int code = definition_new(agent, name, spec, out, why);

    if (code < 0)
        return code;
    set_coming(agent, *out);
    code = start(agent, *out) < 0 ? why_no_memory(why) : await_start(*out, deadline, why);
    set_coming(agent, NULL);
    if (code == 0)
        return why_set(why, PM_ERR_AGAIN,
                       "the kernel took too long to set this up; try again, or with fewer probes, "
                       "or put it in the configuration file");
    return code < 0 ? code : 0;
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

int definitions_set(struct agent *agent, const char *name, const char *spec, uint64_t deadline,
                    struct why *why)
{
    struct definition *old = definitions_find(agent, name);
    struct definition *new = NULL;
    const char *wanted = *spec ? spec : built_in_spec(name);
    int code = check_change(agent, old, name, spec, why);

    if (code < 0)
        return code;
    if (old && strcmp(old->spec, wanted) == 0 && await_start(old, 0, why) > 0)
        return state_save(&agent->disk, agent->state, name, spec, deadline, why);
    if (*wanted)
        code = make_ready(agent, name, wanted, deadline - SAVE_NSEC, &new, why);
    if (code < 0 ||
        (code = state_save(&agent->disk, agent->state, name, spec, deadline, why)) < 0) {
        definition_free(agent, new);
        return code;
    }
    pthread_mutex_lock(&agent->lock);
    if (old)
        LL_DELETE(agent->definitions, old);
    if (new)
        LL_APPEND(agent->definitions, new);
    pthread_mutex_unlock(&agent->lock);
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
