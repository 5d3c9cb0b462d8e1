/* import.c - turns other tools' traces into an archive. */
#include "base/escape.h"
#include "base/sorter.h"
#include "client/process/signals.h"
#include "client/report.h"
#include "import/conversion.h"
#include "pmktrace/commands.h"
#include "spec/number.h"

#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <limits.h>
#include <sys/mman.h>
#include <sys/stat.h>

#define SORT_MEMORY ((size_t)4 << 20)
#define PIPE_BUFFER 65536
/* Seconds between reports of progress, on a terminal and in a log. */
#define PROGRESS_SHOWN 1
#define PROGRESS_LOGGED 10

struct import {
    const struct options *options;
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
    const char *verb = name == import->options->output ? "writing" : "reading";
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

/* Returns a file that holds all that comes from a pipe. */
static int spool(struct import *import, int from)
{
    char buffer[PIPE_BUFFER];
    int to = sorter_scratch(import->folder);

    for (ssize_t size; to >= 0 && (size = read(from, buffer, sizeof(buffer))) != 0;) {
        errno = size < 0 ? errno : ENOSPC;
        if (size < 0 || write(to, buffer, (size_t)size) != size) {
            int code = -errno;
            close(to);
            return code;
        }
    }
    return to;
}

static int open_input(struct import *import, const char *name, struct stat *status)
{
    int fd = strcmp(name, "-") == 0 ? dup(STDIN_FILENO) : open(name, O_RDONLY | O_CLOEXEC);

    if (fd < 0 || fstat(fd, status) < 0)
        return -errno;
    if (S_ISREG(status->st_mode) && status->st_size > 0)
        return fd;
    int copy = spool(import, fd); /* the files of tracefs too claim to be empty */
    close(fd);
    return copy >= 0 && fstat(copy, status) < 0 ? -errno : copy;
}

static int read_input(struct import *import, struct importer *importer, const char *name,
                      size_t *total, struct why *why)
{
    struct stat status = { 0 };
    int fd = open_input(import, name, &status);

    if (fd < 0)
        return why_set(why, fd, "%s: %s", name, strerror(-fd));
    struct import_input input = { name, "", (size_t)status.st_size, fd,
                                  (uint64_t)status.st_mtim.tv_sec * NUMBER_SEC +
                                      (uint64_t)status.st_mtim.tv_nsec };
    if (input.size > 0)
        input.data = mmap(NULL, input.size, PROT_READ, MAP_PRIVATE, fd, 0);
    int code = input.data == MAP_FAILED ? why_set(why, -errno, "%s", strerror(errno))
                                        : importer_read(importer, &input, why);
    if (input.size > 0 && input.data != MAP_FAILED)
        munmap((void *)input.data, input.size);
    close(fd);
    *total += input.size;
    return code < 0 ? why_set(why, code, "%s: %s", name, why->text) : 0;
}

static const char *parse_fraction(const char *text, uint64_t *nsec)
{
    if (*text == '.')
        for (uint64_t scale = NUMBER_SEC; *++text >= '0' && *text <= '9';)
            *nsec += (uint64_t)(*text - '0') * (scale /= 10);
    return text;
}

/* A date and time as in ISO 8601, local unless it has a zone; or seconds since the epoch. */
static bool parse_start(const char *text, uint64_t *nsec)
{
    static const char *const forms[] = { "%Y-%m-%dT%T", "%Y-%m-%d %T", "%Y-%m-%dT%R",
                                         "%Y-%m-%d %R", "%Y-%m-%d",    "%s" };

    text += *text == '@';
    for (size_t i = 0; i < ARRAY_COUNT(forms); i++) {
        struct tm parts = { .tm_isdst = -1 }, zone = { 0 };
        const char *rest = strptime(text, forms[i], &parts);

        *nsec = 0;
        if (!rest)
            continue;
        rest = parse_fraction(rest, nsec);
        bool is_local = *rest == '\0';
        if (!is_local && (forms[i][1] == 's' || !(rest = strptime(rest, " %z", &zone)) || *rest))
            continue;
        int day = parts.tm_mday;
        time_t second = is_local ? mktime(&parts) : timegm(&parts) - zone.tm_gmtoff;
        *nsec += (uint64_t)second * NUMBER_SEC;
        return second >= 0 && second <= UINT32_MAX && parts.tm_mday == day;
    }
    return false;
}

/* Before the work, rather than after it. */
static int check_output(const char *archive, struct why *why)
{
    struct pmev_writer *writer;
    int code = pmev_writer_create(archive, NULL, &writer, why_text(why));

    return code < 0 ? code : pmev_writer_close(writer, why_text(why));
}

static int convert(struct import *import, struct conversion *conversion, const uint64_t *start,
                   struct why *why)
{
    const struct options *options = import->options;
    size_t total = 0;
    int code = check_output(options->output, why);

    if (code >= 0 && options->archive)
        code = pmev_reader_open(options->archive, &conversion->sampled, why_text(why));
    if (code >= 0)
        code = importer_new(conversion->host, &conversion->importer, why);
    for (int i = 0; i < options->nwords && code >= 0; i++)
        code = read_input(import, conversion->importer, options->arguments[i], &total, why);
    if (code < 0)
        return code;
    if (total == 0)
        return why_set(why, -EINVAL, "%s is empty", options->arguments[0]);
    conversion->summary = importer_place(conversion->importer, start);
    return conversion_run(conversion, why);
}

static int summarise(const struct conversion *conversion)
{
    const struct recorder_counts *counts = &conversion->counts;
    uint64_t unfit = conversion->summary->events - counts->events;

    if (unfit > 0)
        report(0, "%" PRIu64 " events do not fit their formats, and count as missed", unfit);
    if (conversion->charts[0])
        report(0, "lanes for pmchart -t %" PRIu64 "msec: %s", conversion->interval / 1000000,
               conversion->charts);
    return report(conversion->summary->damaged || unfit > 0 ? EXIT_FAILURE : EXIT_SUCCESS,
                  "%" PRIu64 " event%s, %" PRIu64 " missed, in %s", counts->events,
                  counts->events == 1 ? "" : "s", counts->missed, conversion->archive);
}

int import_main(const struct options *options)
{
    char path[PATH_MAX];

    snprintf(path, sizeof(path), "%s", options->output ? options->output : "");
    struct import import = { options, dirname(path), time(NULL) + 1, false, signals_flag() };
    struct importer_host host = { &import, import.folder, SORT_MEMORY, show_note, show_progress };
    struct conversion conversion = { .host = &host,
                                     .archive = options->output,
                                     .interval = options->interval };
    uint64_t start;
    struct why why;

    if (!options->output || options->nwords == 0)
        return report(EXIT_USAGE, "name the files, and the archive to write: FILE... -o ARCHIVE");
    if (options->start && !parse_start(options->start, &start))
        return report(EXIT_USAGE,
                      "--start needs a time such as \"2026-01-31 14:05:00.25\" or "
                      "2026-01-31T14:05:00Z, or seconds since the epoch, not \"%s\"",
                      options->start);
    int code = convert(&import, &conversion, options->start ? &start : NULL, &why);
    end_progress(&import);
    int status = code < 0 ? report_why(&why, NULL) : summarise(&conversion);
    importer_free(conversion.importer);
    pmev_reader_close(conversion.sampled);
    return status;
}
