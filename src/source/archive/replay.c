#include "source/archive/replay.h"

#include "engine/producer.h"
#include "engine/router.h"
#include "source/archive/replay_spans.h"
#include "source/archive/replay_tasks.h"

#include <errno.h>

#define NOTE_ROOM 4096
#define BATCH_EVENTS 512 /* as many as the ring is left to gather */

struct replay {
    struct history *history;
    struct replay_probes probes;
    struct replay_tasks *tasks; /* may be NULL */
    struct producer producer;
    uint64_t start, latest;

    struct ring_account account;
    struct plan *plan; /* NULL if there is no spec, as are the next two */
    struct router *router;
    struct pipeline *pipeline;
    unsigned nshapes; /* that the plan knows of */

    /* One of these may follow what the ring holds. */
    uint64_t mark;             /* its time */
    const struct shaped *note; /* says whose gap comes next, among several hosts */
    bool ended, flushed;
    int end;
    struct why reason;
    pmValueSet batch;
};

void replay_free(struct replay *replay)
{
    if (!replay)
        return;
    free(replay->batch.vlist[0].value.pval);
    producer_release(&replay->producer);
    router_free(replay->router);
    pipeline_free(replay->pipeline);
    plan_release(replay->plan);
    replay_tasks_free(replay->tasks);
    replay_probes_clear(&replay->probes);
    history_free(replay->history);
    free(replay);
}

static char *metric_name(void *replay, pmID pmid)
{
    const char *name = replay_probes_name(&((struct replay *)replay)->probes, pmid);

    return name ? strdup(name) : NULL;
}

static char *format_text(void *replay, const char *probe)
{
    struct probe_source source = replay_probes_source(&((struct replay *)replay)->probes);

    return source.format_text(source.context, probe);
}

struct glossary replay_glossary(struct replay *replay)
{
    return (struct glossary){ replay, metric_name, format_text };
}

const pmID *replay_common(const struct replay *replay)
{
    return replay->probes.shapes->common;
}

const char *replay_recorded_spec(const struct replay *replay)
{
    return replay->probes.notes->spec;
}

struct pipeline *replay_pipeline(struct replay *replay)
{
    return replay->pipeline;
}

/* Finds the shapes, and the threads if they are wanted.  Damage is left for the reading that
 * counts. */
static void preview(struct replay *replay, struct history_window window)
{
    const struct shaped *record;
    struct why ignored;

    history_start(replay->history, window);
    while (history_record(replay->history, &record, &ignored) > 0)
        if (replay->tasks && record->shape)
            replay_tasks_preview(replay->tasks, record);
}

/* Halves that the archive has are paired afresh.  Failing that, it may have the spans themselves.
 */
static int try_plan(struct replay *replay, const char *spec, struct why *why)
{
    struct plan_request wanted = { .text = spec, .base = REPLAY_EVERY_PROBE, .may_replace = true };
    struct probe_source source = replay_probes_source(&replay->probes);
    int code = plan_new(&wanted, &source, &replay->plan, why);
    char *rewritten =
        code == PM_ERR_NAME ? replay_spans_rewrite(replay->probes.notes->spec, spec) : NULL;

    if (rewritten) {
        wanted.text = rewritten;
        code = plan_new(&wanted, &source, &replay->plan, why);
    }
    free(rewritten);
    return code;
}

static int make_plan(struct replay *replay, const struct replay_request *request, struct why *why)
{
    const struct history_window all = { 0, HISTORY_FOREVER };
    bool complete = replay->probes.notes->lists_all_shapes;

    if (!complete) {
        preview(replay, request->window);
        complete = memcmp(&request->window, &all, sizeof(all)) == 0;
    }
    int code = try_plan(replay, request->spec, why);
    if (complete || (code >= 0 && !replay->plan->given[SPEC_TREE]))
        return code;
    /* What is lacking may lie outside the window. */
    plan_release(replay->plan);
    replay->plan = NULL;
    preview(replay, all);
    return try_plan(replay, request->spec, why);
}

static int subscribe(struct replay *replay, const struct replay_request *request, struct why *why)
{
    int code = make_plan(replay, request, why);
    const struct plan *plan = replay->plan;

    if (code < 0)
        return code;
    if (plan->uses & (FILTER_USES_UID | FILTER_USES_CGROUP))
        return why_set(why, -EINVAL, "archives do not hold UID or CGROUP; filter on them live");
    replay->nshapes = HASH_COUNT(replay->probes.shapes->table);
    replay->account.budget = SIZE_MAX / 2;
    replay->router = router_new();
    replay->pipeline = pipeline_new(&replay->account, &(struct pipeline_carriers){ 0 });
    if (!replay->router || !replay->pipeline ||
        pipeline_set_plan(replay->pipeline, replay->plan) < 0)
        return why_no_memory(why);
    if ((code = replay_tasks_new(&replay->probes, plan, replay->pipeline, &replay->tasks, why)) < 0)
        return code;
    if (replay->tasks) {
        replay->producer.tasks = replay_tasks_source(replay->tasks);
        router_set_producer(replay->router, &replay->producer);
    }
    if (replay->tasks && replay_tasks_look_ahead(replay->tasks))
        preview(replay, (struct history_window){ 0, HISTORY_FOREVER });
    for (const struct rule *rule = plan->rules; rule; rule = plan_next_probe(plan, rule))
        if (router_add(replay->router, replay->pipeline, rule) < 0)
            return why_no_memory(why);
    return 0;
}

int replay_new(struct pmev_reader *reader, const struct replay_request *request,
               struct replay **out, struct why *why)
{
    struct replay *replay = calloc(1, sizeof(*replay));
    struct history_window window = request->window;

    if (!replay)
        return why_no_memory(why);
    replay->probes.reader = reader;
    replay->start = window.start;
    replay->batch = arrays_set(NULL);
    int code = history_new(reader, request->metric, &replay->history, why);
    if (code >= 0) {
        replay->probes.shapes = history_shapes(replay->history);
        replay->probes.notes = history_notes(replay->history);
    }
    if (code >= 0 && request->spec && request->spec[strspn(request->spec, " \t\r\n;")])
        code = subscribe(replay, request, why);
    if (code < 0) {
        replay_free(replay);
        return code;
    }
    if (replay->plan &&
        replay->plan->given[SPEC_TREE]) /* its members may have been born at any time */
        window.start = 0;
    history_start(replay->history, window);
    *out = replay;
    return 0;
}

static bool announces_gap(const struct replay *replay, const struct shaped *record)
{
    const struct pmev_param *state = &record->fields[0];

    return record->shape->kind == RECORD_NOTE && !replay->plan->summary && record->count &&
           record_text_is(state->data, state->size, RECORD_HOST_GAP);
}

static void deliver(struct replay *replay, const struct shaped *record)
{
    const struct probe *probe = record->shape ? record->shape->user : NULL;
    struct pmev_event event;

    if (record->shape && !probe && record->nsec >= replay->start && announces_gap(replay, record))
        replay->note = record;
    if (shapes_is_span_end(record) ||
        (record->shape && replay->tasks && !replay_tasks_follow(replay->tasks, record)))
        return;
    if (record->nsec < replay->start)
        return;
    replay->latest = record->nsec > replay->latest ? record->nsec : replay->latest;
    if (!record->shape && record->head.missed == 0) {
        pipeline_blind(replay->pipeline, record->nsec);
        replay->mark = record->nsec;
    } else if (!record->shape) {
        pipeline_lose(replay->pipeline, RING_OVERRUN, record->nsec, record->head.missed);
    } else if (probe && replay_probes_event(&replay->probes, record, &event)) {
        router_deliver(replay->router, probe->id, &event);
    } else if (probe) {
        router_lose_probe(replay->router, probe->id, record->nsec, 1);
    }
}

static void feed(struct replay *replay)
{
    const struct shaped *record;

    while (!replay->ended && !replay->mark && !replay->note &&
           pipeline_counts(replay->pipeline).held < BATCH_EVENTS) {
        replay->end = history_record(replay->history, &record, &replay->reason);
        if (replay->end > 0 && HASH_COUNT(replay->probes.shapes->table) > replay->nshapes)
            replay->end = why_set(&replay->reason, PM_ERR_LOGREC,
                                  "the archive has events of %.100s that its metadata does not "
                                  "list; it can be read with no spec",
                                  record->shape->probe);
        replay->ended = replay->end <= 0;
        if (!replay->ended)
            deliver(replay, record);
    }
}

static pmValueBlock *take_mark(struct replay *replay)
{
    pmEventArray *room = malloc(sizeof(*room));
    pmValueBlock *mark = room ? arrays_mark(room, replay->mark) : NULL;

    replay->mark = 0;
    return mark;
}

static pmValueBlock *take_note(struct replay *replay)
{
    struct pmev_packer packer;
    void *room = malloc(NOTE_ROOM);

    if (room) {
        pmev_packer_init(&packer, room, NOTE_ROOM);
        shapes_pack(replay->note, &packer);
        pmev_packer_finish(&packer);
    }
    replay->note = NULL;
    return room;
}

int replay_next(struct replay *replay, const pmValueSet **batch, struct why *why)
{
    pmValueBlock **array = &replay->batch.vlist[0].value.pval;

    if (!replay->plan)
        return history_batch(replay->history, batch, why);
    feed(replay);
    pipeline_advance(replay->pipeline, replay->latest);
    if (replay->ended && !replay->flushed)
        pipeline_finish(replay->pipeline);
    replay->flushed = replay->ended;
    bool holds = pipeline_counts(replay->pipeline).held > 0;
    if (!holds && !replay->mark && !replay->note) {
        *why = replay->reason;
        return replay->end;
    }
    free(*array);
    *array = holds          ? pipeline_take(replay->pipeline)
             : replay->note ? take_note(replay)
                            : take_mark(replay);
    *batch = &replay->batch;
    return *array ? 1 : why_no_memory(why);
}
