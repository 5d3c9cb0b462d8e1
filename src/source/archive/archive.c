#include "source/archive/archive.h"

#include "source/archive/blocks/needs.h"
#include "source/archive/blocks/scan.h"
#include "source/archive/replay_tasks.h"

#include <errno.h>

#define BATCH_EVENTS 512 /* as many as the ring is left to gather */

static struct archive_source *archive_of(const struct archive_run *run)
{
    return (struct archive_source *)run->run.source;
}

static int init(struct source *source, struct why *why)
{
    struct archive_source *archive = (struct archive_source *)source;
    int code = history_new(archive->reader, archive->metric, &archive->history, why);

    if (code < 0)
        return code;
    archive->probes.reader = archive->reader;
    archive->probes.shapes = history_shapes(archive->history);
    archive->probes.notes = history_notes(archive->history);
    history_start(archive->history, archive->window);
    return 0;
}

static void clear(struct source *source)
{
    struct archive_source *archive = (struct archive_source *)source;

    replay_probes_clear(&archive->probes);
    history_free(archive->history);
}

/* Damage is left for the reading that counts. */
void archive_source_preview(struct archive_source *archive, struct history_window window,
                            struct replay_tasks *tasks)
{
    const struct shaped *record;
    struct why ignored;

    history_start(archive->history, window);
    while (history_record(archive->history, &record, &ignored) > 0)
        if (tasks && record->shape)
            replay_tasks_preview(tasks, record);
}

static int prepare(struct source_run *base, struct why *why)
{
    struct archive_run *run = (struct archive_run *)base;
    const struct replay_probes *probes = &archive_of(run)->probes;
    const struct plan *plan = base->request.plan;

    if (plan->uses & (FILTER_USES_UID | FILTER_USES_CGROUP))
        return why_set(why, -EINVAL, "archives do not hold UID or CGROUP; filter on them live");
    if (!(run->rules = (const struct rule **)calloc(probes->count + 1, sizeof(struct rule *))))
        return why_no_memory(why);
    for (const struct rule *rule = plan->rules; rule; rule = plan_next_probe(plan, rule))
        run->rules[rule->probe->id] = rule;
    run->nshapes = HASH_COUNT(probes->shapes->table);
    int code = replay_tasks_new(probes, plan, run->pipeline, &run->tasks, why);
    if (run->tasks)
        run->producer.tasks = replay_tasks_source(run->tasks);
    return code;
}

static int start(struct source_run *base, const atomic_bool *cancelled, struct why *why)
{
    struct archive_run *run = (struct archive_run *)base;
    struct archive_source *archive = archive_of(run);
    struct history_window window = archive->window;

    (void)cancelled;
    if (run->tasks && replay_tasks_look_ahead(run->tasks))
        archive_source_preview(archive, (struct history_window){ 0, HISTORY_FOREVER }, run->tasks);
    if (base->request.plan->given[SPEC_TREE]) /* its members may have been born at any time */
        window.start = 0;
    history_start(archive->history, window);
    if (run->tasks || !history_has_blocks(archive->history) || !needs_can_skip(base->request.plan))
        return 0;
    if (!(run->scan =
              block_scan_new(archive->reader, &archive->probes, base->request.plan, window)))
        return why_no_memory(why);
    history_use_scan(archive->history, run->scan);
    return 0;
}

static bool announces_gap(const struct archive_run *run, const struct shaped *record)
{
    const struct pmev_param *state = &record->fields[0];

    return record->shape->kind == RECORD_NOTE && !run->run.request.plan->summary && record->count &&
           record_text_is(state->data, state->size, RECORD_HOST_GAP);
}

static void offer(struct archive_run *run, struct pipeline *pipeline, const struct shaped *record,
                  uint32_t copies)
{
    const struct probe *probe = record->shape->user;
    const struct rule *rules = probe ? run->rules[probe->id] : NULL;
    struct pmev_event event;

    if (!rules)
        return;
    if (!replay_probes_event(record, run->data, &event))
        pipeline_lose(pipeline, RING_OVERRUN, record->nsec, copies);
    else if (copies == 1)
        pipeline_offer_from(run->tasks ? &run->producer : NULL, pipeline, rules, &event);
    else
        pipeline_offer_counted(pipeline, rules, &event, copies);
}

static void deliver(struct archive_run *run, struct pipeline *pipeline, const struct shaped *record,
                    uint32_t copies)
{
    uint64_t start = archive_of(run)->window.start;

    if (record->shape && !record->shape->user && record->nsec >= start &&
        announces_gap(run, record))
        run->aside = record;
    if (shapes_is_span_end(record) ||
        (record->shape && run->tasks && !replay_tasks_follow(run->tasks, record)) ||
        record->nsec < start)
        return;
    run->latest = record->nsec > run->latest ? record->nsec : run->latest;
    if (record->shape) {
        offer(run, pipeline, record, copies);
    } else if (record->head.missed) {
        pipeline_lose(pipeline, RING_OVERRUN, record->nsec, record->head.missed);
    } else {
        pipeline_blind(pipeline, record->nsec);
        run->aside = record;
    }
}

static int poll_archive(struct source_run *base, struct pipeline *pipeline, uint64_t deadline,
                        struct why *why)
{
    struct archive_run *run = (struct archive_run *)base;
    struct archive_source *archive = archive_of(run);
    const struct shaped *record;
    int code = 0;

    (void)deadline;
    while (!run->has_ended && !run->aside && pipeline_counts(pipeline).held < BATCH_EVENTS) {
        code = history_record(archive->history, &record, why);
        if (code > 0 && HASH_COUNT(archive->probes.shapes->table) > run->nshapes && record->shape &&
            !record->shape->user)
            code = why_set(why, PM_ERR_LOGREC,
                           "the archive has events that its metadata does not list; it can be read "
                           "with no spec");
        run->has_ended = code <= 0;
        if (code > 0)
            deliver(run, pipeline, record, (uint32_t)code);
    }
    producer_release(&run->producer);
    if (run->has_ended && run->scan && block_scan_latest(run->scan) > run->latest)
        run->latest = block_scan_latest(run->scan);
    base->source->horizon = run->latest;
    return code < 0 ? code : 0;
}

static void stop(struct source_run *base)
{
    struct archive_run *run = (struct archive_run *)base;

    block_scan_free(run->scan);
    replay_tasks_free(run->tasks);
    free((void *)run->rules);
}

const struct source_ops archive_source_ops = {
    .name = "archive",
    .size = sizeof(struct archive_source),
    .run_size = sizeof(struct archive_run),
    .init = init,
    .clear = clear,
    .prepare = prepare,
    .start = start,
    .poll = poll_archive,
    .stop = stop,
};
