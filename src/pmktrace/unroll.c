/* unroll.c - copies an archive, with each event as a result that any PCP tool can read. */
#include "export/unroll.h"
#include "client/archive.h"
#include "client/process/signals.h"
#include "client/report.h"
#include "pmktrace/commands.h"

#include <inttypes.h>

int unroll_main(const struct options *options)
{
    struct unroll_counts counts = { 0 };
    struct archive archive;
    struct why why;

    if (!options->archive || !options->output || options->nwords)
        return report(EXIT_USAGE,
                      "unroll takes -a ARCHIVE to read, -o ARCHIVE to make, and no spec");
    int code = archive_open(&archive, options, &why);
    if (code >= 0)
        code =
            unroll(archive.reader, archive.window, options->output, signals_flag(), &counts, &why);
    archive_close(&archive);
    if (code < 0)
        return report_why(&why, NULL);
    return report(EXIT_SUCCESS,
                  "%" PRIu64 " event%s, %" PRIu64 " missed, %" PRIu64 " sample%s in %s",
                  counts.events, counts.events == 1 ? "" : "s", counts.missed, counts.samples,
                  counts.samples == 1 ? "" : "s", options->output);
}
