/* served_plan.c - makes a request into a plan, and shares that out among the sources. */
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
#include <utlist.h>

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

static int find_tree(struct source_request *request, struct why *why)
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

static bool is_allowed(const struct source *source, const struct plan *plan)
{
    return !plan->given[SPEC_SOURCE] ||
           strcmp(source->ops->name, spec_option_word(SPEC_SOURCE, plan->settings[SPEC_SOURCE])) ==
               0;
}

static int refuse_probe(const struct service *service, const struct source_request *request,
                        const struct probe *probe, struct why *why)
{
    const struct plan *plan = request->plan;
    const char *name = pmev_layout_probe(probe->layout);
    struct why reason = { 0 };

    if (!plan->given[SPEC_SOURCE])
        return why_set(why, -ENOTSUP, "%s cannot be traced in this way", name);
    for (struct source *const *each = service->sources; *each; each++)
        if (is_allowed(*each, plan) && (*each)->ops->explain)
            (*each)->ops->explain(*each, request, &reason);
    return why_set(why, -ENOTSUP, "%s cannot serve %s in this spec%s%s",
                   spec_option_word(SPEC_SOURCE, plan->settings[SPEC_SOURCE]), name,
                   *reason.text ? ": " : "", reason.text);
}

static struct source *source_serving(const struct service *service,
                                     const struct source_request *request,
                                     const struct probe *probe)
{
    struct source *const *each = service->sources;

    while (*each &&
           !(is_allowed(*each, request->plan) && (*each)->ops->serves(*each, request, probe)))
        each++;
    return *each;
}

/* Finds or makes the source's run.  Returns NULL if there is no memory. */
static struct source_run *run_of(struct served_plan *served, struct source *source)
{
    struct source_run **place = served->runs;

    while (*place && (*place)->source != source)
        place++;
    if (*place)
        return *place;
    struct source_run *run = calloc(1, source->ops->run_size);
    if (!run || !(run->probes = calloc(served->request.plan->nrules + 1, sizeof(*run->probes)))) {
        free(run);
        return NULL;
    }
    run->source = source;
    run->request = served->request;
    return *place = run;
}

static int share_out(struct service *service, struct served_plan *served, struct why *why)
{
    const struct plan *plan = served->request.plan;
    struct source *whole = source_serving(service, &served->request, NULL);

    if (whole && !run_of(served, whole))
        return why_no_memory(why);
    if (whole)
        served->runs[0]->is_whole = true;
    for (const struct rule *rule = plan->rules; rule; rule = plan_next_probe(plan, rule)) {
        struct source *source = whole ?: source_serving(service, &served->request, rule->probe);
        if (!source)
            return refuse_probe(service, &served->request, rule->probe, why);
        struct source_run *run = run_of(served, source);
        if (!run)
            return why_no_memory(why);
        run->probes[run->nprobes++].rules = rule;
    }
    return 0;
}

static int prepare_runs(struct service *service, struct served_plan *served, struct why *why)
{
    int code = share_out(service, served, why);

    for (struct source_run **run = served->runs; *run && code >= 0; run++)
        if ((*run)->source->ops->prepare)
            code = (*run)->source->ops->prepare(*run, why);
    return code;
}

static void stop_runs(struct served_plan *served)
{
    for (struct source_run **run = served->runs; *run; run++) {
        if ((*run)->source->ops->stop)
            (*run)->source->ops->stop(*run);
        free((*run)->probes);
        free(*run);
        *run = NULL;
    }
}

static void place_recorder(const struct service *service, struct served_plan *served)
{
    struct source_request *request = &served->request;
    const struct plan *plan = request->plan;

    request->recording = true;
    served->recorder = RECORDS_IN_KERNEL;
    for (const struct rule *rule = plan->rules; rule; rule = plan_next_probe(plan, rule)) {
        const struct source *source = source_serving(service, request, rule->probe);
        if (source && !source->ops->snapshot)
            served->recorder = RECORDS_IN_RING;
    }
    request->recording = served->recorder == RECORDS_IN_KERNEL;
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

int served_plan_new(struct service *service, const struct subscription_request *request,
                    struct served_plan *recorder, struct served_plan **out, struct why *why)
{
    struct served_plan *served = *out = calloc(1, sizeof(*served));

    if (!served)
        return why_no_memory(why);
    served->users = 1;
    pthread_mutex_lock(&service->lock);
    LL_PREPEND(service->plans, served);
    pthread_mutex_unlock(&service->lock);

    struct source_request *own = &served->request;
    struct lookup lookup = { service, viewpoint_of(request), &(recorder ?: served)->resolved,
                             .learnt = request->plan.definition ? &served->resolved : NULL };
    struct shunning shunning = { 0 };
    lookup.shunning = &shunning;
    lookup.is_live = request->kind == SUBSCRIBE_LIVE;
    note_wishes(&shunning, request->plan.base);
    note_wishes(&shunning, request->plan.text);
    if (shunning.is_functions) /* whose plan asks for each probe several times */
        lookup.learnt = &served->resolved;
    if (shunning.is_functions && !request->container && !request->is_humbled)
        lookup.counter = source_counting(service, &shunning);
    int code = make_plan(&lookup, request, &own->plan, why);
    if (code < 0)
        return blame_source(&shunning, code, why);
    own->is_counted = lookup.counter != NULL;
    own->is_humbled = request->is_humbled;
    own->viewer = request->viewer;
    own->definition = request->plan.definition;
    own->checking = request->kind != SUBSCRIBE_LIVE;
    if (own->plan->settings[SPEC_FLIGHT] && !request->plan.triggers)
        place_recorder(service, served);
    if (own->plan->settings[SPEC_PERSIST] && own->recording && request->notes &&
        (!(own->notes = strdup(request->notes)) || !(own->spec = strdup(request->plan.text))))
        return why_no_memory(why);
    /* A recorder's tree may have died since it started. */
    if (recorder || (code = find_tree(own, why)) >= 0)
        code = prepare_runs(service, served, why);
    return code;
}

int served_plan_list(struct service *service, const struct subscription_request *request,
                     char **listing, struct why *why)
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

static int follow_tasks_if_needed(struct service *service, struct served_plan *served,
                                  struct why *why)
{
    bool needed = false;

    for (struct source_run **run = served->runs; *run; run++)
        needed |= !(*run)->source->ops->knows_tasks;
    if (!needed || service->follows_tasks)
        return 0;
    service_follow_tasks_soon(service);
    for (struct source_run **run = served->runs; *run; run++)
        if ((*run)->source->ops->warm_up)
            (*run)->source->ops->warm_up(*run);
    return service_follow_tasks(service, why);
}

int served_plan_start(struct service *service, struct served_plan *served,
                      const atomic_bool *cancelled, struct why *why)
{
    int code = follow_tasks_if_needed(service, served, why);

    if (code < 0)
        return code;
    for (struct source_run **run = served->runs; *run && code >= 0 && !*cancelled; run++)
        if ((*run)->source->ops->start)
            code = (*run)->source->ops->start(*run, cancelled, why);
    if (code >= 0)
        return why_lack_of_descriptors(WHY_SPARE_DESCRIPTORS, why);
    if (!served->runs[0]->may_yield)
        return code;
    if (pmDebugOptions.appl0)
        pmNotifyErr(LOG_DEBUG, "the engine takes over a plan, since %s", why->text);
    stop_runs(served);
    served->request.is_humbled = true;
    if (served->request.is_counted)
        return code;
    code = prepare_runs(service, served, why);
    return code < 0 ? code : served_plan_start(service, served, cancelled, why);
}

bool served_plan_is_broken(const struct served_plan *served)
{
    for (struct source_run *const *run = served->runs; *run; run++)
        if ((*run)->broken)
            return true;
    return false;
}

int served_plan_connect(struct served_plan *served, struct pipeline *pipeline)
{
    for (struct source_run **each = served->runs, *run; (run = *each); each++) {
        for (size_t i = 0; i < run->nprobes; i++)
            if (run->probes[i].tap &&
                router_add(run->probes[i].tap->router, pipeline, run->probes[i].rules) < 0)
                return -ENOMEM;
        if (run->source->ops->connect && run->source->ops->connect(run, pipeline) < 0)
            return -ENOMEM;
    }
    return 0;
}

void served_plan_disconnect(struct served_plan *served, struct pipeline *pipeline)
{
    for (struct source_run **each = served->runs, *run; (run = *each); each++) {
        for (size_t i = 0; i < run->nprobes; i++)
            if (run->probes[i].tap)
                router_remove(run->probes[i].tap->router, pipeline, run->probes[i].rules);
        if (run->source->ops->disconnect)
            run->source->ops->disconnect(run, pipeline);
    }
}

void served_plan_release(struct service *service, struct served_plan *served)
{
    if (!served)
        return;
    pthread_mutex_lock(&service->lock);
    if (--served->users == 0)
        service_note_change(service);
    pthread_mutex_unlock(&service->lock);
}

static void *stop_and_release(void *context)
{
    struct served_plan *served = context;

    stop_runs(served);
    served_plan_release(served->stopping_for, served);
    return NULL;
}

void served_plan_stop_aside(struct service *service, struct served_plan *served)
{
    if (served->users || !served->request.notes || served->stopping_for)
        return;
    served->stopping_for = service;
    served->users = thread_start(NULL, stop_and_release, served);
}

void served_plan_free(struct served_plan *served)
{
    stop_runs(served);
    resolved_probes_free(served->resolved);
    plan_release(served->request.plan);
    free(served->request.notes);
    free(served->request.spec);
    free(served);
}
