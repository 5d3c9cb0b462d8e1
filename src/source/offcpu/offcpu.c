/* offcpu.c - the source of threads' waits: spans:offcpu, wait:end and wait:long. */
#include "source/offcpu/events.h"
#include "source/offcpu/session.h"
#include "source/offcpu/sums.h"
#include "source/sources.h"
#include "source/tasks/namespaces.h"

#include <errno.h>
#include <unistd.h>

#define USER_STACKS_OVER_NSEC CLOCK_MSEC

struct offcpu {
    struct source source;
    atomic_uint sessions;
};

struct offcpu_run {
    struct source_run run;
    struct capture_needs needs;
    struct offcpu_settings settings;
    struct offcpu_session *session;
    struct tap tap;
    bool is_tapped;
    struct offcpu_decoder decoder;
};

static void clear(struct source *source)
{
    while (((struct offcpu *)source)->sessions)
        usleep(1000);
}

static bool serves(const struct source *source, const struct source_request *request,
                   const struct probe *probe)
{
    (void)source, (void)request;
    return probe && offcpu_probe_of(probe) != OFFCPU_PROBES;
}

static bool tells_probes_apart(const struct summary_shape *shape)
{
    for (size_t i = 0; i < shape->nkeys; i++)
        if (strcmp(shape->keys[i].name, "probe") == 0)
            return true;
    return false;
}

/* A long wait is told of while it lasts, and again at its end. */
static int check_sums(const struct source_run *run, struct why *why)
{
    unsigned probes[SPEC_TABLES_MAX] = { 0 }; /* a bit for each, in each table */

    for (size_t i = 0; i < run->nprobes; i++)
        for (const struct rule *rule = run->probes[i].rules; rule;
             rule = rule->last ? NULL : rule + 1)
            if (rule->reader && !rule->is_listed)
                probes[rule->reader->table] |= 1U << offcpu_probe_of(rule->probe);
    for (const struct summary_shape *shape = run->request.plan->summary; shape; shape = shape->next)
        if (shape->nvalues && probes[shape->index] > 1U << OFFCPU_LONG &&
            !tells_probes_apart(shape))
            return why_set(why, -EINVAL,
                           "this table would have each long wait twice, once from wait:long; "
                           "leave that probe out, or add probe to the keys");
    return 0;
}

static int prepare(struct source_run *base, struct why *why)
{
    struct offcpu_run *run = (struct offcpu_run *)base;
    uint32_t *ids = run->decoder.ids;

    for (size_t i = 0; i < base->nprobes; i++)
        ids[offcpu_probe_of(base->probes[i].rules->probe)] = base->probes[i].rules->probe->id;
    if (ids[OFFCPU_SPAN] && ids[OFFCPU_END])
        return why_set(why, -EINVAL, SPEC_OFFCPU " and wait:end are the same waits; choose one");
    run->settings.names_files = true;
    if (!ids[OFFCPU_LONG] && offcpu_sums_choose(base, &run->settings))
        base->sifts = STAGE_BIT(STAGE_TABLE);
    return check_sums(base, why);
}

static uint32_t decode(struct tap *tap, const struct merge_record *record, struct pmev_event *event)
{
    struct offcpu_run *run = (void *)((char *)tap - offsetof(struct offcpu_run, tap));

    (void)record;
    uint32_t probe = offcpu_decode(&run->decoder, event, &tap->sample);
    tap->more = run->decoder.more;
    return probe;
}

static void choose_stacks(const struct source_run *run, struct offcpu_settings *settings)
{
    const struct plan *plan = run->request.plan;
    uint64_t over = plan->settings[SPEC_STACKS_OVER];

    settings->kernel_over = settings->user_over = UINT64_MAX;
    if (source_run_stacks(run) & 1U << SPEC_KERNEL_STACK)
        settings->kernel_over = over;
    if (source_run_stacks(run) & 1U << SPEC_USER_STACK)
        settings->user_over = plan->given[SPEC_STACKS_OVER] ? over : USER_STACKS_OVER_NSEC;
}

static int start(struct source_run *base, const atomic_bool *cancelled, struct why *why)
{
    struct offcpu_run *run = (struct offcpu_run *)base;
    struct source_host *host = base->source->host;
    const struct plan *plan = base->request.plan;
    struct offcpu_options options = { .settings = run->settings,
                                      .finds_long_waits = run->decoder.ids[OFFCPU_LONG] != 0,
                                      .account = host->account,
                                      .sessions = &((struct offcpu *)base->source)->sessions };

    (void)cancelled;
    options.settings.tree = base->request.tree ? pid_to_host(base->request.tree) : 0;
    choose_stacks(base, &options.settings);
    options.settings.repeats = plan->settings[SPEC_FLIGHT] != 0;
    offcpu_classify_calls(&options.settings);
    run->needs =
        (struct capture_needs){ .uses = plan->uses & (FILTER_USES_UID | FILTER_USES_CGROUP),
                                .stacks = plan->stacks,
                                .tree = base->request.tree };
    int code = capture_need(host->capture, &run->needs, why);
    if (code < 0 || (code = offcpu_session_start(&options, &run->session, why)) < 0)
        return code;
    run->decoder.has_stacks = plan->stacks != 0;
    run->tap = (struct tap){ .decode = decode,
                             .knows_tasks = !run->needs.uses,
                             .router = router_new(),
                             .stacks = plan->stacks };
    run->tap.nrings = offcpu_session_rings(run->session, &run->tap.rings);
    capture_lock(host->capture);
    if ((run->is_tapped = run->tap.router && capture_add(host->capture, &run->tap) == 0))
        capture_set_active(host->capture, &run->tap, true);
    capture_unlock(host->capture);
    for (size_t i = 0; i < base->nprobes; i++)
        base->probes[i].tap = &run->tap;
    return run->is_tapped ? 0 : why_no_memory(why);
}

static void stop(struct source_run *base)
{
    struct offcpu_run *run = (struct offcpu_run *)base;
    struct capture *capture = base->source->host->capture;

    if (run->is_tapped) {
        capture_lock(capture);
        capture_remove(capture, &run->tap);
        capture_unlock(capture);
    }
    router_free(run->tap.router);
    offcpu_session_end(run->session);
    capture_drop_needs(capture, &run->needs);
}

const struct source_ops offcpu_source = {
    .name = "offcpu",
    .size = sizeof(struct offcpu),
    .run_size = sizeof(struct offcpu_run),
    .clear = clear,
    .knows = offcpu_knows,
    .resolve = offcpu_resolve,
    .list = offcpu_list,
    .serves = serves,
    .prepare = prepare,
    .start = start,
    .stop = stop,
};
