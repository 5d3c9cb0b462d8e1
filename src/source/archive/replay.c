/* replay.c - drives the archive source as the service drives a live one, but on one thread. */
#include "source/archive/replay.h"

#include "schema/names.h"
#include "source/archive/archive.h"
#include "source/archive/replay_spans.h"
#include "spec/tools.h"

#include <errno.h>

#define ASIDE_ROOM 4096

struct replay {
    struct archive_source archive;
    struct archive_run run;
    struct ring_account account;
    struct pipeline *pipeline; /* NULL if there is no spec */
    char *spec;
    bool flushed;
    int end;
    struct why reason;
    pmValueSet batch;
};

static const struct source_ops *const ops = &archive_source_ops;

void replay_free(struct replay *replay)
{
    if (!replay)
        return;
    free(replay->batch.vlist[0].value.pval);
    ops->stop(&replay->run.run);
    pipeline_free(replay->pipeline);
    plan_release(replay->run.run.request.plan);
    ops->clear(&replay->archive.source);
    free(replay->spec);
    free(replay);
}

static char *metric_name(void *probes, pmID pmid)
{
    const char *name = replay_probes_name(probes, pmid);

    return name ? strdup(name) : NULL;
}

struct glossary replay_glossary(struct replay *replay)
{
    struct replay_probes *probes = &replay->archive.probes;

    return (struct glossary){ probes,
                              metric_name,
                              replay_probes_source(probes).format_text,
                              { replay->spec, probes->notes->spec } };
}

const pmID *replay_common(const struct replay *replay)
{
    return replay->archive.probes.shapes->common;
}

const char *replay_recorded_spec(const struct replay *replay)
{
    return replay->archive.probes.notes->spec;
}

/* pmlogger notes no spec, but it keeps each stream's help, which has one. */
struct omissions replay_omissions(const struct replay *replay)
{
    const struct archive_source *archive = &replay->archive;
    struct omissions all = omissions_of(replay_recorded_spec(replay));

    for (const struct pmev_metric *each = NULL;
         (each = pmev_reader_metrics(archive->reader, each));) {
        if (!names_after(each->name, NAMES_STREAM) || each->desc.type != PM_TYPE_EVENT ||
            (archive->metric && strcmp(archive->metric, each->name) != 0))
            continue;
        struct omissions its = omissions_of(names_stream_spec(each->help));
        all.waits &= its.waits;
        all.ends &= its.ends;
        all.long_waits &= its.long_waits;
        all.switches |= its.switches;
    }
    return all;
}

struct pipeline *replay_pipeline(struct replay *replay)
{
    return replay->pipeline;
}

/* For the spans that a tool's text names, which cannot be rewritten in place. */
static char *find_recorded_spans(void *context, enum spec_kind kind, const char *name)
{
    const struct replay_probes *probes = context;
    char text[NEAREST_NAME_MAX];

    snprintf(text, sizeof(text), "spans:%s", name);
    return kind == SPEC_SPANS ? replay_spans_rewrite(probes->notes->spec, text) : NULL;
}

/* Halves that the archive has are paired afresh.  Failing that, it may have the spans themselves.
 */
static int try_plan(struct replay *replay, const char *spec, struct plan **plan, struct why *why)
{
    struct plan_request wanted = { .text = spec, .base = REPLAY_EVERY_PROBE, .may_replace = true };
    struct probe_source source = replay_probes_source(&replay->archive.probes);

    int code = plan_new(&wanted, &source, plan, why);
    if (code != PM_ERR_NAME)
        return code;
    char *rewritten = replay_spans_rewrite(replay_recorded_spec(replay), spec);
    if (rewritten || strcasestr(spec, TOOLS_PREFIX)) {
        wanted.text = rewritten ?: spec;
        source.find_spans = find_recorded_spans;
        code = plan_new(&wanted, &source, plan, why);
    }
    free(rewritten);
    return code;
}

static int make_plan(struct replay *replay, const char *spec, struct plan **plan, struct why *why)
{
    const struct history_window all = { 0, HISTORY_FOREVER };
    struct archive_source *archive = &replay->archive;
    bool complete = archive->probes.notes->lists_all_shapes;

    if (!complete) {
        archive_source_preview(archive, archive->window, NULL);
        complete = memcmp(&archive->window, &all, sizeof(all)) == 0;
    }
    int code = try_plan(replay, spec, plan, why);
    if (complete || (code >= 0 && !(*plan)->given[SPEC_TREE]))
        return code;
    /* What is lacking may lie outside the window. */
    plan_release(*plan);
    *plan = NULL;
    archive_source_preview(archive, all, NULL);
    return try_plan(replay, spec, plan, why);
}

static int subscribe(struct replay *replay, const char *spec, struct why *why)
{
    struct source_run *run = &replay->run.run;
    int code = make_plan(replay, spec, &run->request.plan, why);

    if (code < 0)
        return code;
    replay->spec = strdup(spec);
    run->source = &replay->archive.source;
    replay->account.budget = SIZE_MAX / 2;
    replay->pipeline = pipeline_new(&replay->account, &(struct pipeline_carriers){ 0 });
    if (!replay->pipeline || pipeline_set_plan(replay->pipeline, run->request.plan) < 0)
        return why_no_memory(why);
    replay->run.pipeline = replay->pipeline;
    code = ops->prepare(run, why);
    return code < 0 ? code : ops->start(run, NULL, why);
}

int replay_new(struct pmev_reader *reader, const struct replay_request *request,
               struct replay **out, struct why *why)
{
    struct replay *replay = calloc(1, sizeof(*replay));

    if (!replay)
        return why_no_memory(why);
    replay->archive.source.ops = ops;
    replay->archive.reader = reader;
    replay->archive.metric = request->metric;
    replay->archive.window = request->window;
    replay->batch = arrays_set(NULL);
    int code = ops->init(&replay->archive.source, why);
    if (code >= 0 && request->spec && request->spec[strspn(request->spec, " \t\r\n;")])
        code = subscribe(replay, request->spec, why);
    if (code < 0) {
        replay_free(replay);
        return code;
    }
    *out = replay;
    return 0;
}

static pmValueBlock *take_aside(struct archive_run *run)
{
    struct pmev_packer packer;
    void *room = malloc(ASIDE_ROOM);

    if (room) {
        pmev_packer_init(&packer, room, ASIDE_ROOM);
        shapes_pack(run->aside, &packer);
        pmev_packer_finish(&packer);
    }
    run->aside = NULL;
    return room;
}

int replay_next(struct replay *replay, const pmValueSet **batch, struct why *why)
{
    pmValueBlock **array = &replay->batch.vlist[0].value.pval;
    struct archive_run *run = &replay->run;

    if (!replay->pipeline)
        return history_batch(replay->archive.history, batch, why);
    if (!run->has_ended)
        replay->end = ops->poll(&run->run, replay->pipeline, 0, &replay->reason);
    pipeline_advance(replay->pipeline, replay->archive.source.horizon);
    if (run->has_ended && !replay->flushed)
        pipeline_finish(replay->pipeline);
    replay->flushed = run->has_ended;
    bool holds = pipeline_counts(replay->pipeline).held > 0;
    if (!holds && !run->aside) {
        *why = replay->reason;
        return replay->end;
    }
    free(*array);
    *array = holds ? pipeline_take(replay->pipeline) : take_aside(run);
    *batch = &replay->batch;
    return *array ? 1 : why_no_memory(why);
}
