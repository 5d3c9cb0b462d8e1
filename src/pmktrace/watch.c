/* watch.c - prints events as they happen, or those of an archive. */
#include "client/archive.h"
#include "client/report.h"
#include "pmktrace/commands.h"
#include "pmktrace/watch/dump.h"
#include "pmktrace/watch/printing.h"

#include <signal.h>

static int watch_archive(const struct options *options)
{
    struct archive archive;
    struct why why;

    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    int code = archive_open(&archive, options, &why);
    if (code < 0 || (code = archive_replay(&archive, options->words, &why)) < 0)
        report_why(&why, options->words);
    else
        code = printing_replay(archive.replay, options);
    archive_close(&archive);
    return code < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

int watch_main(const struct options *options)
{
    static const struct consumer events = { .consume = printing_live, .repeats_tables = true };
    static const struct consumer objects = { .consume = dump_print };
    struct request request;
    struct why why;
    bool parses = request_init(&request, options->words, &why) >= 0;

    if (options->events && parses && request.kind != SPEC_OBJECTS)
        return report(EXIT_FAILURE, "--events needs a spec that lists objects, such as "
                                    "'objects:tasks if comm == bash'");
    if (options->archive)
        return watch_archive(options);
    if (options->start)
        return report(EXIT_USAGE, "-S needs an archive to start in; add -a");
    return consumer_run(options, parses && request.has_objects ? &objects : &events);
}
