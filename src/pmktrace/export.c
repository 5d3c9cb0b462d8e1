/* export.c - writes an archive in another tool's format. */
#include "client/archive.h"
#include "client/process/signals.h"
#include "client/report.h"
#include "export/exporter.h"
#include "export/pcp.h"
#include "pmktrace/commands.h"
#include "pmktrace/output_file.h"

#include <inttypes.h>

static int write_file(const struct exporter *exporter, const struct options *options,
                      struct archive *archive, struct export_job *job, struct why *why)
{
    struct request request;
    struct output_file file;
    int code = archive_request(archive, options->words, &request, &job->request, why);

    if (code < 0 || (code = output_file_open(&file, options->output, why)) < 0)
        return code;
    job->reader = archive->reader;
    job->fd = file.fd;
    signals_remove_file(file.made);
    code = exporter_run(exporter, job, why);
    return output_file_close(&file, job->is_whole, code, why);
}

static int write_archive(const struct options *options, struct archive *archive,
                         struct export_job *job, struct why *why)
{
    struct export_archive output = { options->output, options->compact, NULL, signals_flag() };
    struct request request;
    int code = archive_request(archive, options->words, &request, &job->request, why);

    job->reader = archive->reader;
    if (code >= 0 &&
        (code = pmev_reader_open(options->archive, &output.samples, why_text(why))) >= 0)
        code = export_pcp(job, &output, why);
    pmev_reader_close(output.samples);
    return code;
}

int export_main(const struct options *options)
{
    const struct exporter *exporter = exporter_find(options->format, options->output);
    bool is_archive = options->format && strcasecmp(options->format, "pcp") == 0;
    struct export_job job = { 0 };
    struct archive archive;
    struct why why;

    if (!options->archive || !(exporter || is_archive))
        return report(EXIT_USAGE,
                      "export takes -a ARCHIVE, and --format perfetto, pftrace, csv or pcp");
    if (is_archive ? !options->output : options->compact)
        return report(EXIT_USAGE, "--format pcp needs -o ARCHIVE, and --compact needs that format");
    int code = archive_open(&archive, options, &why);
    if (code >= 0)
        code = is_archive ? write_archive(options, &archive, &job, &why)
                          : write_file(exporter, options, &archive, &job, &why);
    archive_close(&archive);
    if (code < 0)
        return code == -EPIPE ? EXIT_SUCCESS : report_why(&why, options->words);
    return report(EXIT_SUCCESS,
                  "%" PRIu64 " event%s, %" PRIu64 " missed, %" PRIu64 " sampled value%s",
                  job.events, job.events == 1 ? "" : "s", job.missed, job.samples,
                  job.samples == 1 ? "" : "s");
}
