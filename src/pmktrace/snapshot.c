/* snapshot.c - what a flight recorder holds, as text or an archive. */
#include "client/agent.h"
#include "client/report.h"
#include "pmktrace/commands.h"

#include <stdlib.h>
#include <unistd.h>

enum { SAVING_STEP_USEC = 100000 };

/* On success the caller frees *outcomes. */
static int fetch_outcomes(char **outcomes, struct why *why)
{
    struct agent agent = { 0 };
    int code = agent_open(&agent, "unix:", why);

    while (code >= 0 && (code = agent_fetch_text("trace.agent.last_boot", outcomes, why)) >= 0 &&
           strcmp(*outcomes, "saving") == 0) {
        free(*outcomes);
        usleep(SAVING_STEP_USEC);
    }
    agent_close(&agent);
    return code;
}

static int read_archive(const struct options *options, char *archive)
{
    struct options reading = *options;

    reading.archives[0] = reading.archive = archive;
    reading.narchives = 1;
    reading.words += strcspn(reading.words, " ");
    reading.words += strspn(reading.words, " ");
    reading.arguments++;
    reading.nwords--;
    reading.format = options->output ? "pcp" : NULL;
    report(EXIT_SUCCESS, "reading %s", archive);
    return options->output ? export_main(&reading) : watch_main(&reading);
}

static int read_outcome(const struct options *options, char *outcomes)
{
    int length = (int)strcspn(options->words, " ");

    for (char *line; (line = strsep(&outcomes, "\n"));) {
        const char *name = strsep(&line, " "), *verdict = strsep(&line, " ");
        if (!line || strncmp(name, options->words, (size_t)length) != 0 || name[length])
            continue;
        if (strcmp(verdict, "saved") == 0)
            return read_archive(options, line);
        return report(EXIT_FAILURE, "the last boot's events of %s were not saved: %s", name, line);
    }
    return report(EXIT_FAILURE,
                  "no crash has left events of %.*s; that needs a recorder with set persist=yes",
                  length, options->words);
}

static int read_last_boot(const struct options *options)
{
    char *outcomes;
    struct why why;

    if (options->host)
        return report(EXIT_USAGE,
                      "--last-boot reads an archive on this machine, so it takes no -h");
    if (fetch_outcomes(&outcomes, &why) < 0)
        return report(EXIT_FAILURE, "%s", why.text);
    int status = read_outcome(options, outcomes);
    free(outcomes);
    return status;
}

int snapshot_main(const struct options *options)
{
    struct options reading = *options;

    if (options->nwords == 0)
        return report(EXIT_USAGE, "snapshot needs the name of a flight recorder");
    if (options->output && options->json)
        return report(EXIT_USAGE, "-o writes an archive, so it cannot go with --json");
    if (options->compact && !options->output)
        return report(EXIT_USAGE, "--compact needs -o, with a name for the new archive");
    if (options->last_boot)
        return read_last_boot(options);
    if (asprintf(&reading.words, "stream:%s", options->words) < 0)
        return report(EXIT_FAILURE, "out of memory");
    reading.snapshot = true;
    int status = options->output ? record_main(&reading) : watch_main(&reading);
    free(reading.words);
    return status;
}
