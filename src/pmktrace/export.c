/* export.c - writes an archive in another tool's format. */
#include "client/archive.h"
#include "client/process/signals.h"
#include "client/report.h"
#include "export/exporter.h"
#include "pmktrace/commands.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

/* Never overwrites a file, but takes a device or a pipe.  Returns whether it made one. */
static int open_output(const char *path, int *fd, struct why *why)
{
    struct stat status;

    if (!path || strcmp(path, "-") == 0) {
        *fd = STDOUT_FILENO;
        return 0;
    }
    bool is_special = stat(path, &status) == 0 && !S_ISREG(status.st_mode);
    *fd = open(path, O_WRONLY | O_CLOEXEC | (is_special ? 0 : O_CREAT | O_EXCL), 0600);
    if (*fd < 0)
        return why_set(why, -errno, "cannot make %s: %s", path, strerror(errno));
    return !is_special;
}

static int write_file(const struct exporter *exporter, const struct options *options,
                      struct archive *archive, struct export_job *job, struct why *why)
{
    struct request request;
    int made = archive_request(archive, options->words, &request, &job->request, why);

    job->reader = archive->reader;
    if (made < 0 || (made = open_output(options->output, &job->fd, why)) < 0)
        return made;
    signals_remove_file(made ? options->output : NULL);
    int code = exporter_run(exporter, job, why);
    signals_remove_file(NULL);
    if (made && close(job->fd) < 0 && job->is_whole) {
        code = why_set(why, -errno, "cannot write the output: %s", strerror(errno));
        job->is_whole = false;
    }
    if (made && !job->is_whole)
        unlink(options->output);
    return code;
}

int export_main(const struct options *options)
{
    const struct exporter *exporter = exporter_find(options->format, options->output);
    struct export_job job = { 0 };
    struct archive archive;
    struct why why;

    if (!options->archive || !exporter)
        return report(EXIT_USAGE, "export takes -a ARCHIVE, and --format perfetto or csv");
    int code = archive_open(&archive, options, &why);
    if (code >= 0)
        code = write_file(exporter, options, &archive, &job, &why);
    archive_close(&archive);
    if (code < 0)
        return code == -EPIPE ? EXIT_SUCCESS : report_why(&why, options->words);
    return report(EXIT_SUCCESS,
                  "%" PRIu64 " event%s, %" PRIu64 " missed, %" PRIu64 " sampled value%s",
                  job.events, job.events == 1 ? "" : "s", job.missed, job.samples,
                  job.samples == 1 ? "" : "s");
}
