/* snapshot.c - what a flight recorder holds, as text or an archive. */
#include "kernel/clock.h"
#include "pmktrace/commands.h"
#include "pmktrace/report.h"
#include "pmktrace/watch.h"

int snapshot_announce(const char *name, struct why *why)
{
    uint64_t since = agent_count("trace.client.since");
    time_t seconds = (time_t)(since / CLOCK_SEC);
    char text[32];
    struct tm utc;

    if (since == 0)
        return why_set(why, -EINVAL, "%s is not a flight recorder; define it with set flight=yes",
                       name);
    strftime(text, sizeof(text), "%FT%T", gmtime_r(&seconds, &utc));
    report(0, "complete on all CPUs from %s.%09uZ", text, (unsigned)(since % CLOCK_SEC));
    return 0;
}

int snapshot_main(const struct options *options)
{
    struct options reading = *options;

    if (options->nwords == 0)
        return report(EXIT_USAGE, "snapshot needs the name of a flight recorder");
    if (options->output && options->json)
        return report(EXIT_USAGE, "-o writes an archive, so it cannot go with --json");
    if (asprintf(&reading.words, "stream:%s", options->words) < 0)
        return report(EXIT_FAILURE, "out of memory");
    reading.snapshot = true;
    int status = options->output ? record_main(&reading) : watch_main(&reading);
    free(reading.words);
    return status;
}
