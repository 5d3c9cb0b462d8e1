#include "pmktrace-import/import.h"

#include "base/escape.h"
#include "client/process/signals.h"
#include "client/report.h"
#include "import/conversion.h"

#include <inttypes.h>
#include <libgen.h>
#include <limits.h>

#define SORT_MEMORY ((size_t)4 << 20)
/* Seconds between reports of progress, on a terminal and in a log. */
#define PROGRESS_SHOWN 1
#define PROGRESS_LOGGED 10

struct import {
    const struct command_line *line;
    volatile struct import_stage *stage;
    const char *folder; /* the archive's, which needs as much room as scratch files do */
    time_t reported;
    bool line_is_open;
    const volatile sig_atomic_t *interrupted;
};

static void end_progress(struct import *import)
{
    if (import->line_is_open)
        fputs("\r\033[K", stderr);
    import->line_is_open = false;
}

static bool show_progress(void *context, const char *name, size_t done, size_t size)
{
    struct import *import = context;
    bool is_terminal = isatty(STDERR_FILENO);
    const char *verb = name == import->line->output ? "writing" : "reading";
    unsigned percent = done < size ? (unsigned)(100.0 * (double)done / (double)size) : 100;
    char shown[ESCAPE_ROOM(NAME_MAX)];

    if (time(NULL) - import->reported >= (is_terminal ? PROGRESS_SHOWN : PROGRESS_LOGGED)) {
        import->reported = time(NULL);
        *escape_line(shown, name, strnlen(name, NAME_MAX)) = '\0';
        end_progress(import);
        fprintf(stderr, "pmktrace: %s %s: %u%%%s", verb, shown, percent, is_terminal ? "" : "\n");
        fflush(stderr);
        import->line_is_open = is_terminal;
    }
    return !*import->interrupted;
}

static void show_note(void *context, const char *name, const char *text)
{
    end_progress(context);
    report(0, "%s%s%s", name ? name : "", name ? ": " : "", text);
}

static int read_input(struct import *import, struct importer *importer, const char *name,
                      size_t *total, struct why *why)
{
    struct import_input input;

    import->stage->reading = name;
    int code = input_open(name, import->folder, &input);
    if (code < 0)
        return why_set(why, code, "%s: %s", name, strerror(-code));
    code = importer_read(importer, &input, why);
    import->stage->reading = NULL;
    *total += input.size + input.is_directory;
    input_close(&input);
    return code < 0 ? why_set(why, code, "%s: %s", name, why->text) : 0;
}

/* Before the work, rather than after it. */
static int check_output(const char *archive, struct why *why)
{
    struct pmev_writer *writer;
    int code = pmev_writer_create(archive, NULL, &writer, why_text(why));

    return code < 0 ? code : pmev_writer_close(writer, why_text(why));
}

static int convert(struct import *import, struct conversion *conversion, struct why *why)
{
    const struct command_line *line = import->line;
    size_t total = 0;
    int code = check_output(line->output, why);

    if (code >= 0 && line->sampled)
        code = pmev_reader_open(line->sampled, &conversion->sampled, why_text(why));
    if (code >= 0)
        code = importer_new(conversion->host, &conversion->importer, why);
    for (int i = 0; i < line->count && code >= 0; i++)
        code = read_input(import, conversion->importer, line->files[i], &total, why);
    if (code < 0)
        return code;
    if (total == 0)
        return why_set(why, -EINVAL, "%s is empty", line->files[0]);
    conversion->summary =
        importer_place(conversion->importer, line->has_start ? &line->start : NULL);
    import->stage->is_writing = true;
    code = conversion_run(conversion, why);
    import->stage->is_writing = false;
    return code;
}

static int summarise(const struct conversion *conversion)
{
    const struct recorder_counts *counts = &conversion->counts;
    uint64_t unfit = conversion->summary->events - counts->events - counts->notes;

    if (unfit > 0)
        report(0, "%" PRIu64 " events do not fit their formats, and count as missed", unfit);
    if (counts->late > 0)
        report(0, "%" PRIu64 " events were out of order, and have the time of the one before",
               counts->late);
    if (conversion->charts[0])
        report(0, "lanes for pmchart -t %" PRIu64 "msec: %s", conversion->interval / 1000000,
               conversion->charts);
    return report(conversion->summary->damaged || unfit > 0 ? EXIT_FAILURE : EXIT_SUCCESS,
                  "%" PRIu64 " event%s, %" PRIu64 " missed, in %s", counts->events,
                  counts->events == 1 ? "" : "s", counts->missed, conversion->archive);
}

int import_run(const struct command_line *line, volatile struct import_stage *stage)
{
    char path[PATH_MAX];

    snprintf(path, sizeof(path), "%s", line->output);
    struct import import = { line, stage, dirname(path), time(NULL) + 1, false, signals_flag() };
    struct importer_host host = { &import,   import.folder, SORT_MEMORY,
                                  show_note, show_progress, line->choices };
    struct conversion conversion = {
        .host = &host, .archive = line->output, .compact = line->compact, .interval = line->interval
    };
    struct why why;
    int code = convert(&import, &conversion, &why);

    end_progress(&import);
    int status = code < 0 ? report_why(&why, NULL) : summarise(&conversion);
    importer_free(conversion.importer);
    pmev_reader_close(conversion.sampled);
    return status;
}
