/* lookup.c - finds what the names in a request stand for: its probes, fields and tree. */
#include "base/procfs.h"
#include "schema/key_names.h"
#include "service/parts.h"
#include "source/capture/stacks.h"
#include "source/dynamic/dynamic.h"
#include "source/objects/container.h"
#include "source/resolved_probes.h"
#include "source/tasks/namespaces.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

/* What the engine asks while it makes one plan. */
struct lookup {
    struct service *service;
    struct viewpoint from;
    struct resolved_probes *const *known; /* tried first */
    struct resolved_probes **learnt;      /* added to, unless it is NULL */
    const char *text;
    probe_found_fn *found;
    void *context;
    struct shunning *shunning;
    bool is_live;
    struct source *counter; /* that resolves every probe, if they are only counted; or NULL */
};

/* A source that a plan cannot have also gives it no probes, so the next that knows them does. */
struct shunning {
    const char *reason; /* why the spec cannot have BPF, or NULL */
    bool mattered;      /* some probes are therefore the poorer */
    bool is_functions;  /* as in the last spec that was noted */
    bool is_events;     /* likewise */
};

static void note_wishes(struct shunning *shunning, const char *text)
{
    struct spec *spec = NULL;

    if (!text || spec_parse(text, strlen(text), &spec, &(struct why){ 0 }) < 0)
        return;
    shunning->is_functions = spec->is_functions;
    shunning->is_events = spec->kind == SPEC_EVENTS;
    bool has_stacks = spec->bare.stack;
    for (size_t i = 0; i < spec->nclauses; i++)
        has_stacks |= spec->clauses[i].stack;
    if (has_stacks && spec->settings[SPEC_FLIGHT].value)
        shunning->reason = "it is a flight recorder with stacks";
    if (spec->settings[SPEC_SOURCE].given)
        shunning->reason =
            spec->settings[SPEC_SOURCE].value == SPEC_BPF ? NULL : "the spec sets another source";
    spec_free(spec);
}

static bool is_shunned(struct source *source, struct shunning *shunning)
{
    if (!source->ops->lacks)
        return false;
    shunning->reason = shunning->reason ?: source->ops->lacks(source);
    shunning->mattered |= shunning->reason != NULL;
    return shunning->reason;
}

static struct source *source_knowing(const struct service *service, const char *text,
                                     struct shunning *shunning, struct why *why)
{
    for (struct source *const *each = service->sources; *each; each++)
        if ((*each)->ops->knows && (*each)->ops->knows(text) && !is_shunned(*each, shunning))
            return *each;
    why_set(why, -ENOENT, "there is no probe %.80s", text);
    return NULL;
}

static struct source *source_counting(const struct service *service,
                                      const struct shunning *shunning)
{
    for (struct source *const *each = service->sources; *each; each++)
        if ((*each)->ops->resolve_counted && !shunning->reason && !(*each)->ops->lacks(*each))
            return *each;
    return NULL;
}

static int learn(void *context, struct probe *probe, struct why *why)
{
    const struct lookup *lookup = context;

    if (lookup->learnt && resolved_probes_add(lookup->learnt, lookup->text, probe) < 0)
        return why_no_memory(why);
    return lookup->found(lookup->context, probe, why);
}

static int resolve(void *self, const char *text, probe_found_fn *found, void *context,
                   struct why *why)
{
    struct lookup lookup = *(struct lookup *)self;
    const struct resolved_probes *known = resolved_probes_find(*lookup.known, text);

    if (known)
        return resolved_probes_recall(known, found, context, why);
    lookup.text = text;
    lookup.found = found;
    lookup.context = context;
    if (lookup.counter)
        return lookup.counter->ops->resolve_counted(lookup.counter, text, lookup.from,
                                                    *lookup.known, learn, &lookup, why);
    struct source *source = source_knowing(lookup.service, text, lookup.shunning, why);
    if (!source)
        return -ENOENT;
    /* A stream of such a probe will need the task table, and reading a program takes as long. */
    if (lookup.is_live && lookup.shunning->is_events && source->ops->follow_tasks)
        service_follow_tasks_soon(lookup.service);
    return source->ops->resolve(source, text, lookup.from, learn, &lookup, why);
}

static const struct catalog_namer *namer_of(const struct lookup *lookup)
{
    return catalog_namer(lookup->service->host.catalog);
}

/* Once used, such a field stays listed. */
static int name_field(void *lookup, struct pmev_field *field, struct why *why)
{
    return namer_of(lookup)->acquire(namer_of(lookup)->context, field, why);
}

static int stack_field(void *lookup, enum spec_stack stack, struct pmev_field *field,
                       struct why *why)
{
    stacks_field(capture_stacks(((struct lookup *)lookup)->service->host.capture), stack, field);
    return name_field(lookup, field, why);
}

/* A probe that the user placed has no names for its values, and is slow to list. */
static char *format_text(void *self, const char *probe)
{
    const struct lookup *lookup = self;
    struct why ignored;
    struct source *source = source_knowing(lookup->service, probe, lookup->shunning, &ignored);
    char *text = NULL;
    size_t size;

    if (!source || fnmatch("@(*probe|usdt|objects):*", probe, FNM_EXTMATCH) == 0)
        return NULL;
    FILE *out = open_memstream(&text, &size);
    if (!out)
        return NULL;
    source->ops->list(source, probe, 0, out, &ignored);
    const char *format = fclose(out) == 0 ? strchr(text, '\n') : NULL;
    char *copy = format ? strdup(format + 1) : NULL;
    free(text);
    return copy;
}

static char *find_spans(void *lookup, enum spec_kind kind, const char *name)
{
    const struct catalog_namer *namer = namer_of(lookup);

    if (kind == SPEC_FUNCTIONS)
        return named_function_spans(
            name, dynamic_function_is_in_kernel(name, named_function_length(name)));
    return namer->find_spans ? namer->find_spans(namer->context, kind, name) : NULL;
}

static int make_plan(struct lookup *lookup, const struct subscription_request *request,
                     struct plan **plan, struct why *why)
{
    const struct probe_source probes = {
        .context = lookup,
        .common = namer_of(lookup)->common,
        .resolve = resolve,
        .stack_field = stack_field,
        .name_field = name_field,
        .format_text = format_text,
        .find_spans = find_spans,
        .namers = key_names,
    };
    struct plan_request wanted = request->plan;
    char cgroup[PROCFS_CGROUP_SIZE];
    int code = request->container ? container_find(request->container, cgroup, why) : 0;

    wanted.cgroup = request->container ? cgroup : NULL;
    if (code < 0 || (code = plan_new(&wanted, &probes, plan, why)) < 0)
        return code;
    if (request->probe_bound && (*plan)->nrules >= request->probe_bound)
        return why_set(why, -EDQUOT,
                       "this takes %zu probes, and %zu are left; end another stream, or raise "
                       "user_probes or all_probes in the agent's configuration",
                       (*plan)->nrules, request->probe_bound - 1);
    return 0;
}

/* A viewer who is out of our sight can only mean the id that events show. */
static int translate_pid(int viewer, int pid)
{
    return procfs_translate_pid(viewer, viewer ? pid : pid_to_ours(pid));
}

/* Files are found before the plan is made, so this looks ahead for its tree.  0 if it has none. */
static int tree_in(const char *text, int viewer)
{
    struct spec *spec;
    struct why ignored;

    if (!text || !strcasestr(text, "tree") || spec_parse(text, strlen(text), &spec, &ignored) < 0)
        return 0;
    const struct spec_setting *setting = &spec->settings[SPEC_TREE];
    int tree = setting->given ? translate_pid(viewer, (int)setting->value) : 0;
    spec_free(spec);
    return tree < 0 ? 0 : tree;
}

static struct viewpoint viewpoint_of(const struct subscription_request *request)
{
    int tree = tree_in(request->plan.text, request->viewer);

    return (struct viewpoint){ request->viewer,
                               tree ?: tree_in(request->plan.base, request->viewer) };
}

int lookup_tree(struct source_request *request, struct why *why)
{
    int pid = (int)request->plan->settings[SPEC_TREE];

    if (!request->plan->given[SPEC_TREE] || request->plan->objects)
        return 0;
    if (namespaces_check_pids(why) < 0)
        return -ENOTSUP;
    if ((request->tree = translate_pid(request->viewer, pid)) >= 0)
        return 0;
    if (!request->viewer && host_task_read(pid, &(struct host_task){ 0 }, NULL))
        return why_set(why, -ENOTSUP, "process %d is outside the agent's PID namespace", pid);
    return why_set(why, request->tree, "there is no process %d", pid);
}

static int blame_source(const struct shunning *shunning, int code, struct why *why)
{
    struct why plain = *why;

    if (!shunning->mattered || (code != PM_ERR_NAME && code != PM_ERR_TYPE))
        return code;
    return why_set_at(why, code, plain.at,
                      "%s; system calls have only the fields that tracefs gives, since %s",
                      plain.text, shunning->reason);
}

int lookup_plan(struct service *service, const struct subscription_request *request,
                struct served_plan *recorder, struct served_plan *served, struct why *why)
{
    struct shunning shunning = { 0 };
    struct lookup lookup = { service,
                             viewpoint_of(request),
                             &(recorder ?: served)->resolved,
                             .learnt = request->plan.definition ? &served->resolved : NULL,
                             .shunning = &shunning,
                             .is_live = request->kind == SUBSCRIBE_LIVE };

    note_wishes(&shunning, request->plan.base);
    note_wishes(&shunning, request->plan.text);
    if (shunning.is_functions) /* whose plan asks for each probe several times */
        lookup.learnt = &served->resolved;
    if (shunning.is_functions && !request->container && !request->is_humbled)
        lookup.counter = source_counting(service, &shunning);
    int code = make_plan(&lookup, request, &served->request.plan, why);
    if (code < 0)
        return blame_source(&shunning, code, why);
    served->request.is_counted = lookup.counter != NULL;
    return 0;
}

int lookup_list(struct service *service, const struct subscription_request *request, char **listing,
                struct why *why)
{
    struct source *source =
        source_knowing(service, request->plan.text, &(struct shunning){ 0 }, why);
    size_t size;

    if (!source)
        return -ENOENT;
    FILE *out = open_memstream(listing, &size);
    if (!out)
        return why_no_memory(why);
    int code = source->ops->list(source, request->plan.text, request->viewer, out, why);
    return fclose(out) == 0 ? code : why_no_memory(why);
}
