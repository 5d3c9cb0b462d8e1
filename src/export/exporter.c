#include "export/exporter.h"

#include "base/array.h"
#include "export/writer.h"
#include "schema/names.h"

#define SPILL_SIZE 65536

struct exporter {
    const char *name, *suffix;
    int (*write)(struct export *export, struct why *why);
};

static const struct exporter exporters[] = {
    { "perfetto", ".json", export_perfetto },
    { "pftrace", ".pftrace", export_pftrace },
    { "csv", ".csv", export_csv },
};

static int flush(struct export *export, struct why *why)
{
    struct output *output = &export->output;

    for (size_t done = 0; done < output->length;) {
        ssize_t size = write(export->job->fd, output->text + done, output->length - done);
        if (size < 0)
            return why_set(why, -errno, "cannot write the output: %s", strerror(errno));
        done += (size_t)size;
    }
    output->length = 0;
    return 0;
}

int export_spill(struct export *export, struct why *why)
{
    return export->output.length >= SPILL_SIZE ? flush(export, why) : 0;
}

static void free_shape(void *user)
{
    struct export_shape *shape = user;

    if (!shape)
        return;
    for (size_t i = 0; i < shape->count; i++)
        free(shape->names[i]);
    free((void *)shape->styles);
    naming_free(shape->naming);
    format_free(shape->format);
    free(shape->user);
    free(shape);
}

static char *field_name(const struct export *export, pmID pmid)
{
    char *metric = export->glossary.metric_name(export->glossary.context, pmid);
    char number[PUT_NUMBER_MAX];

    if (!metric)
        return strdup(pmIDStr_r(pmid, number, sizeof(number)));
    char *name = strdup(strcmp(metric, NAMES_HOST) == 0    ? PROBE_HOST
                        : names_after(metric, NAMES_FIELD) ? names_last_part(metric)
                                                           : metric);
    free(metric);
    return name;
}

static bool find_styles(const struct export *export, const char *probe, struct export_shape *shape)
{
    char *text = export->glossary.format_text(export->glossary.context, probe);
    struct why ignored;

    if (text)
        format_parse(text, strlen(text), &shape->format, &ignored);
    free(text);
    shape->naming = naming_new(probe, shape->format);
    glossary_name_end(&export->glossary, probe, shape->naming);
    shape->styles = (const struct naming_style **)calloc(shape->count + 1, sizeof(void *));
    for (size_t i = 0; shape->naming && shape->styles && i < shape->count; i++)
        shape->styles[i] = naming_find(shape->naming, shape->names[i]);
    return shape->naming && shape->styles;
}

static struct export_shape *describe(const struct export *export, const struct shaped *record)
{
    struct export_shape *shape = calloc(1, sizeof(*shape) + record->count * sizeof(char *));

    if (!shape)
        return NULL;
    shape->host = EXPORT_NO_FIELD;
    for (size_t i = 0; i < record->count; i++) {
        if (!(shape->names[shape->count++] = field_name(export, record->fields[i].pmid))) {
            free_shape(shape);
            return NULL;
        }
        if (strcmp(shape->names[i], PROBE_HOST) == 0)
            shape->host = i;
    }
    if (find_styles(export, record->shape->probe, shape))
        return shape;
    free_shape(shape);
    return NULL;
}

static int walk_batch(struct export *export, const pmValueSet *batch, export_visit_fn *visit,
                      void *context, struct why *why)
{
    struct shaped *record = &export->record;
    struct pmev_cursor cursor;
    int code = pmev_cursor_init(&cursor, batch, 0);

    while (code >= 0 && (code = shapes_read(&export->shapes, &cursor, NULL, record)) > 0) {
        struct shape *shape = record->shape;

        if (shape && shapes_is_span_end(record))
            continue;
        if (shape && shape->kind == RECORD_ROW)
            return why_set(why, -EINVAL, EXPORT_NO_STATISTICS);
        if (shape && !shape->user && !(shape->user = describe(export, record)))
            return why_no_memory(why);
        export->job->events += shape != NULL;
        export->job->missed += shape ? 0 : record->head.missed;
        if ((code = visit(context, record, shape ? shape->user : NULL, why)) < 0 ||
            (code = export_spill(export, why)) < 0)
            return code;
    }
    return code < 0 ? why_set(why, code, "cannot read an event: %s", pmErrStr(code)) : 0;
}

int export_walk(struct export *export, export_visit_fn *visit, void *context, struct why *why)
{
    struct export_job *job = export->job;
    struct replay *replay;
    const pmValueSet *batch;
    int code = replay_new(job->reader, &job->request, &replay, why);

    if (code < 0)
        return code;
    const struct pipeline *pipeline = replay_pipeline(replay);
    if (pipeline && pipeline_summary(pipeline))
        code = why_set(why, -EINVAL, EXPORT_NO_STATISTICS);
    export->glossary = replay_glossary(replay);
    memcpy(export->shapes.common, replay_common(replay), sizeof(export->shapes.common));
    job->events = job->missed = 0;
    for (int end = 1; code >= 0 && end > 0;) {
        end = replay_next(replay, &batch, why);
        code = end > 0 ? walk_batch(export, batch, visit, context, why) : end;
        export->is_damaged = end < 0;
    }
    replay_free(replay);
    return code;
}

const struct exporter *exporter_find(const char *name, const char *path)
{
    const char *suffix = path ? strrchr(path, '.') : NULL;

    for (size_t i = 0; i < ARRAY_COUNT(exporters); i++)
        if (name ? strcasecmp(name, exporters[i].name) == 0
                 : suffix && strcasecmp(suffix, exporters[i].suffix) == 0)
            return &exporters[i];
    return NULL;
}

int exporter_run(const struct exporter *exporter, struct export_job *job, struct why *why)
{
    struct export *export = calloc(1, sizeof(*export));

    if (!export)
        return why_no_memory(why);
    export->job = job;
    int code = exporter->write(export, why);
    if (code >= 0 || export->is_damaged) {
        int written = flush(export, why);
        job->is_whole = written >= 0;
        code = written < 0 ? written : code;
    }
    shapes_clear(&export->shapes, free_shape);
    free(export->output.text);
    free(export);
    return code;
}
