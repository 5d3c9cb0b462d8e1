/* export.c - writes an archive in another tool's format. */
#include "pmktrace/export.h"

#include "engine/names.h"
#include "pmktrace/commands.h"
#include "pmktrace/report.h"

#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/stat.h>

#define SPILL_SIZE 65536

static const struct exporter {
    const char *name, *suffix;
    int (*write)(struct export *export, struct why *why);
} exporters[] = {
    { "perfetto", ".json", export_perfetto },
    { "csv", ".csv", export_csv },
};

static int flush(struct export *export, struct why *why)
{
    struct output *output = &export->output;

    for (size_t done = 0; done < output->length;) {
        ssize_t size = write(export->fd, output->text + done, output->length - done);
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

    for (size_t i = 0; shape && i < shape->count; i++)
        free(shape->names[i]);
    free(shape ? shape->user : NULL);
    free(shape);
}

static char *field_name(const struct export *export, pmID pmid)
{
    const char *known = replay_name(export->archive.replay, pmid);
    char name[NAMES_SIZE];

    if (!known)
        return strdup(pmIDStr_r(pmid, name, sizeof(name)));
    snprintf(name, sizeof(name), "%s", known);
    return strdup(names_after(name, NAMES_FIELD) ? names_last_part(name) : name);
}

static struct export_shape *describe(const struct export *export, const struct shaped *record)
{
    struct export_shape *shape = calloc(1, sizeof(*shape) + record->count * sizeof(char *));
    size_t first = record->leading;

    for (size_t i = 0; shape && i < record->count; i++) {
        if (!(shape->names[shape->count++] = field_name(export, record->fields[i].pmid))) {
            free_shape(shape);
            return NULL;
        }
    }
    if (shape)
        shape->duration = record->head.flags & PM_EVENT_FLAG_START && first < shape->count &&
                                  record->fields[first].type == PM_TYPE_U64 &&
                                  strcmp(shape->names[first], "duration_ns") == 0
                              ? first
                              : EXPORT_NO_DURATION;
    return shape;
}

static int walk_batch(struct export *export, const pmValueSet *batch, export_visit_fn *visit,
                      void *context, struct why *why)
{
    struct shaped *record = &export->record;
    struct pmev_cursor cursor;
    int code = pmev_cursor_init(&cursor, batch, 0);

    while (code >= 0 && (code = shapes_read(&export->shapes, &cursor, NAMES_EVENTS, record)) > 0) {
        struct shape *shape = record->shape;

        if (shape && shapes_is_span_end(record))
            continue;
        if (shape && !shape->user && !(shape->user = describe(export, record)))
            return why_no_memory(why);
        export->events += shape != NULL;
        export->missed += shape ? 0 : record->head.missed;
        if ((code = visit(context, record, shape ? shape->user : NULL, why)) < 0 ||
            (code = export_spill(export, why)) < 0)
            return code;
    }
    return code < 0 ? why_set(why, code, "cannot read an event: %s", pmErrStr(code)) : 0;
}

int export_walk(struct export *export, export_visit_fn *visit, void *context, struct why *why)
{
    const pmValueSet *batch;
    int code = 0;

    if (!export->archive.replay)
        code = archive_replay(&export->archive, export->options->words, why);
    if (code < 0)
        return code;
    memcpy(export->shapes.common, replay_common(export->archive.replay),
           sizeof(export->shapes.common));
    export->events = export->missed = 0;
    while (code >= 0 && (code = replay_next(export->archive.replay, &batch, why)) > 0)
        code = walk_batch(export, batch, visit, context, why);
    replay_free(export->archive.replay);
    export->archive.replay = NULL;
    return code;
}

static const struct exporter *choose(const struct options *options)
{
    const char *suffix = options->output ? strrchr(options->output, '.') : NULL;

    for (size_t i = 0; i < sizeof(exporters) / sizeof(exporters[0]); i++)
        if (options->format ? strcasecmp(options->format, exporters[i].name) == 0
                            : suffix && strcasecmp(suffix, exporters[i].suffix) == 0)
            return &exporters[i];
    return NULL;
}

/* Never overwrites a file, but takes a device or a pipe.  Returns whether it made one. */
static int open_output(struct export *export, const char *path, struct why *why)
{
    struct stat status;

    if (!path || strcmp(path, "-") == 0) {
        export->fd = STDOUT_FILENO;
        return 0;
    }
    bool is_special = stat(path, &status) == 0 && !S_ISREG(status.st_mode);
    export->fd = open(path, O_WRONLY | O_CLOEXEC | (is_special ? 0 : O_CREAT | O_EXCL), 0600);
    if (export->fd < 0)
        return why_set(why, -errno, "cannot make %s: %s", path, strerror(errno));
    return !is_special;
}

/* What comes before damage to the archive is kept, as a whole file. */
static int write_all(struct export *export, const struct exporter *exporter, struct why *why)
{
    const struct options *options = export->options;
    struct why later;
    uint64_t last;
    int made = archive_open(&export->archive, options, why);

    if (made < 0)
        return made;
    pmev_reader_bounds(export->archive.reader, &export->first, &last);
    if ((made = archive_replay(&export->archive, options->words, why)) < 0)
        return made;
    const struct subscription *subscription = replay_subscription(export->archive.replay);
    if (subscription && subscription_summary(subscription))
        return why_set(why, -EINVAL, "export takes events and spans; watch -a prints statistics");
    if ((made = open_output(export, options->output, why)) < 0)
        return made;
    int code = exporter->write(export, why);
    int written = flush(export, code < 0 ? &later : why);
    if (made && close(export->fd) < 0 && written >= 0)
        written = why_set(why, -errno, "cannot write the output: %s", strerror(errno));
    if (made && written < 0)
        unlink(options->output);
    return code < 0 ? code : written;
}

int export_main(const struct options *options)
{
    const struct exporter *exporter = choose(options);
    struct why why;

    if (!options->archive || !exporter)
        return report(EXIT_USAGE, "export takes -a ARCHIVE, and --format perfetto or csv");
    struct export *export = calloc(1, sizeof(*export));
    if (!export)
        return report(EXIT_FAILURE, "out of memory");
    export->options = options;
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    int code = write_all(export, exporter, &why);
    if (code >= 0)
        report(0, "%" PRIu64 " event%s, %" PRIu64 " missed, %" PRIu64 " sampled value%s",
               export->events, export->events == 1 ? "" : "s", export->missed, export->samples,
               export->samples == 1 ? "" : "s");
    shapes_clear(&export->shapes, free_shape);
    archive_close(&export->archive);
    free(export->output.text);
    free(export);
    return code < 0 && code != -EPIPE ? report_why(&why, options->words) : EXIT_SUCCESS;
}
