/* served_plan.c - shares a plan out among the sources, and starts and stops their runs. */
#include "service/parts.h"
#include "source/resolved_probes.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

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
    int code = lookup_plan(service, request, recorder, served, why);
    if (code < 0)
        return code;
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
    if (recorder || (code = lookup_tree(own, why)) >= 0)
        code = prepare_runs(service, served, why);
    return code;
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
