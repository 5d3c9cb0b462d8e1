/* snapshot.c - what a flight recorder holds, as text or an archive. */
#include "client/report.h"
#include "pmktrace/commands.h"

#include <stdlib.h>

int snapshot_main(const struct options *options)
{
    struct options reading = *options;

    if (options->nwords == 0)
        return report(EXIT_USAGE, "snapshot needs the name of a flight recorder");
    if (options->output && options->json)
        return report(EXIT_USAGE, "-o writes an archive, so it cannot go with --json");
    if (options->compact && !options->output)
        return report(EXIT_USAGE, "--compact needs -o, with a name for the new archive");
    if (asprintf(&reading.words, "stream:%s", options->words) < 0)
        return report(EXIT_FAILURE, "out of memory");
    reading.snapshot = true;
    int status = options->output ? record_main(&reading) : watch_main(&reading);
    free(reading.words);
    return status;
}
