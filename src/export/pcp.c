/* pcp.c - the events come from a replay, and the samples are written between its batches. */
#include "export/pcp.h"

#include "export/writer.h"
#include "recorder/recorder.h"
#include "schema/names.h"

#include <errno.h>

struct copier {
    struct export_job *job;
    struct pmev_reader *samples;
    struct recorder *recorder;
    struct glossary glossary;
    struct pmev_result sample; /* the next to be written, if its count is above 0 */
    bool has_spec, samples_left;
    void *buffer;
};

static bool is_copied(const struct pmev_metric *metric)
{
    return !names_after(metric->name, SHAPES_NOTES) || names_after(metric->name, SHAPES_DEVICE);
}

/* The lanes of a chart only repeat the events, and so cannot outlive a spec. */
static bool is_sample(const struct copier *copier, const pmValueSet *set)
{
    const struct pmev_metric *metric = pmev_reader_find(copier->samples, set->pmid);

    return set->numval > 0 && (history_is_sampled(metric) ||
                               (!copier->has_spec && names_after(metric->name, NAMES_SPANS)));
}

static int write_sample(struct copier *copier, struct why *why)
{
    pmValueSet **sets = calloc((size_t)copier->sample.count + 1, sizeof(pmValueSet *));
    struct pmev_result kept = { copier->sample.nsec, 0, sets };

    if (!sets)
        return why_no_memory(why);
    for (int i = 0; i < copier->sample.count; i++)
        if (is_sample(copier, copier->sample.sets[i]))
            sets[kept.count++] = copier->sample.sets[i];
    for (int i = 0; i < kept.count; i++)
        copier->job->samples += (uint64_t)sets[i]->numval;
    int code = kept.count > 0 ? recorder_sample(copier->recorder, &kept, why) : 0;
    free((void *)sets);
    return code;
}

/* Marks and damage are left to the replay, which meets them too. */
static int write_samples_until(struct copier *copier, uint64_t nsec, struct why *why)
{
    int code = 0;

    while (code >= 0 && copier->samples_left && copier->sample.nsec <= nsec) {
        code = write_sample(copier, why);
        copier->samples_left = history_next_sample(copier->samples, &copier->sample,
                                                   why_text(&(struct why){ 0 })) > 0 &&
                               copier->sample.nsec <= copier->job->request.window.finish;
    }
    return code;
}

/* Only the fields that a spec has made up are new to the archive. */
static int describe(void *context, pmID pmid, struct pmev_writer *writer, struct why *why)
{
    const struct glossary *glossary = context;
    char *name = glossary->metric_name(glossary->context, pmid);
    int code = recorder_describe_field(writer, pmid, PM_TYPE_U32, name, why);

    free(name);
    return code;
}

static char *format_text(void *context, const char *probe)
{
    const struct glossary *glossary = context;

    return glossary->format_text(glossary->context, probe);
}

static bool is_mark(const struct pmev_record *record)
{
    return record->flags == PM_EVENT_FLAG_MISSED && !record->missed;
}

/* A span is told at its end.  The cursor is just past the record. */
static uint64_t told_at(struct pmev_cursor cursor, const struct pmev_record *record)
{
    struct pmev_record end;
    bool is_start = record->flags & PM_EVENT_FLAG_START;

    return arrays_time(is_start && pmev_cursor_record(&cursor, &end) > 0 ? &end : record);
}

static bool is_in_run(const struct copier *copier, const struct pmev_cursor *past,
                      const struct pmev_record *record)
{
    return !is_mark(record) &&
           (!copier->samples_left || told_at(*past, record) < copier->sample.nsec);
}

/* Writes the records up to the next sample, or up to the next gap of none, and that as a mark,
 * which stock tools know. */
static int copy_run(struct copier *copier, struct pmev_cursor *cursor, struct why *why)
{
    const struct recorder_source source = { &copier->glossary, describe, format_text };
    struct pmev_cursor ahead = *cursor;
    struct pmev_record record = { 0 };
    struct pmev_packer packer;
    int more = pmev_cursor_record(&ahead, &record);
    int code = more > 0 ? write_samples_until(copier, told_at(ahead, &record), why) : 0;

    pmev_packer_init(&packer, copier->buffer, PMEV_ARRAY_MAX);
    while (code >= 0 && more > 0 && is_in_run(copier, &ahead, &record)) {
        pmev_packer_copy(&packer, cursor);
        ahead = *cursor;
        more = pmev_cursor_record(&ahead, &record);
    }
    bool at_mark = more > 0 && is_mark(&record);
    if (at_mark)
        *cursor = ahead;
    pmValueSet run = arrays_set(pmev_packer_finish(&packer));
    if (code >= 0 && (code = recorder_batch(copier->recorder, &run, &source, why)) >= 0 && at_mark)
        code = recorder_sample(copier->recorder,
                               &(struct pmev_result){ arrays_time(&record), 0, NULL }, why);
    return code < 0 ? code : more;
}

static bool names_probes(const char *text)
{
    struct spec *spec = NULL;
    bool does = spec_parse(text, strlen(text), &spec, &(struct why){ 0 }) < 0 || spec->nclauses > 0;

    spec_free(spec);
    return does;
}

static bool claims_more(struct omissions copy, struct omissions original)
{
    return (original.waits && !copy.waits) || (original.ends && !copy.ends) ||
           (original.switches && !copy.switches);
}

/* The copy's spec must not hide that waits were left out, then or now. */
static int note_spec(struct copier *copier, const struct replay *replay, struct why *why)
{
    const char *recorded = replay_recorded_spec(replay), *own = copier->job->request.spec;
    const char *spec = recorded ?: "";
    char *both = NULL;

    if (copier->has_spec && names_probes(own)) {
        if (!claims_more(omissions_of(own), replay_omissions(replay)))
            spec = own;
        else if (claims_more(omissions_of(recorded), omissions_of(own)))
            spec = "";
    } else if (copier->has_spec && recorded) {
        if (asprintf(&both, "%s\n;%s", recorded, own) < 0)
            return why_no_memory(why);
        spec = claims_more(omissions_of(recorded), omissions_of(both)) ? both : recorded;
    }
    int code = recorder_spec(copier->recorder, spec, why);
    free(both);
    return code;
}

static int begin(struct copier *copier, const struct export_archive *output, struct replay *replay,
                 struct why *why)
{
    const struct replay_request *request = &copier->job->request;
    uint64_t first, last;
    int code =
        recorder_new(output->name, pmev_reader_label(copier->samples), &copier->recorder, why);

    if (code >= 0) /* it is for stock tools, which cannot look a stack up */
        pmev_writer_stacks_once(recorder_writer(copier->recorder), PM_ID_NULL);
    if (code < 0 || (output->compact && (code = recorder_compact(copier->recorder, why)) < 0) ||
        (code = pmev_reader_copy_metadata(copier->samples, recorder_writer(copier->recorder),
                                          is_copied, why_text(why))) < 0 ||
        (code = note_spec(copier, replay, why)) < 0)
        return code;
    pmev_reader_bounds(copier->samples, &first, &last);
    pmev_reader_seek(copier->samples, request->window.start);
    return recorder_start(copier->recorder,
                          first > request->window.start ? first : request->window.start, why);
}

static int copy(struct copier *copier, const struct export_archive *output, struct replay *replay,
                struct why *why)
{
    const struct pipeline *pipeline = replay_pipeline(replay);
    const pmValueSet *batch;
    struct pmev_cursor cursor;
    struct why damage;
    int end = 0;

    if (pipeline && pipeline_summary(pipeline))
        return why_set(why, -EINVAL, EXPORT_NO_STATISTICS);
    copier->has_spec = pipeline;
    copier->glossary = replay_glossary(replay);
    int code = begin(copier, output, replay, why);
    while (code >= 0 && !*output->stop && (end = replay_next(replay, &batch, &damage)) > 0) {
        pmev_cursor_init(&cursor, batch, 0);
        while ((code = copy_run(copier, &cursor, why)) > 0)
            continue;
    }
    if (*output->stop)
        return why_set(why, -EINTR, "interrupted");
    if (code < 0 || (code = write_samples_until(copier, HISTORY_FOREVER, why)) < 0)
        return code;
    copier->job->is_whole = true;
    if (end < 0)
        *why = damage;
    return end;
}

int export_pcp(struct export_job *job, const struct export_archive *output, struct why *why)
{
    struct copier copier = { job, output->samples, .samples_left = true,
                             .buffer = malloc(PMEV_ARRAY_MAX) };
    struct recorder_counts counts = { 0 };
    struct replay *replay = NULL;
    struct why closing;
    int code =
        copier.buffer ? replay_new(job->reader, &job->request, &replay, why) : why_no_memory(why);

    if (code >= 0)
        code = copy(&copier, output, replay, why);
    int closed = recorder_finish(copier.recorder, &counts, &closing);
    if (closed < 0 && job->is_whole) {
        *why = closing;
        code = closed;
    }
    if (copier.recorder && (closed < 0 || !job->is_whole))
        recorder_remove(output->name);
    job->events = counts.events;
    job->missed = counts.missed;
    replay_free(replay);
    free(copier.buffer);
    return code;
}
