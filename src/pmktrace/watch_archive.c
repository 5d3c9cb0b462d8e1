/* watch_archive.c - watch -a: prints the events of an archive. */
#include "pmktrace/archive.h"
#include "pmktrace/report.h"
#include "pmktrace/watch.h"

#include <signal.h>

/* Returns 0 to go on, or as follow(). */
static int write_out(struct output *output, struct why *why)
{
    size_t length = output->length;

    output->length = 0;
    if (length == 0 || fwrite(output->text, 1, length, stdout) == length)
        return 0;
    return errno == EPIPE ? FOLLOW_UNREAD
                          : why_set(why, -errno, "cannot write the events: %s", strerror(errno));
}

static int print_all(struct replay *replay, struct printer *printer, struct why *why)
{
    const pmValueSet *batch;
    int code;

    while ((code = replay_next(replay, &batch, why)) > 0) {
        int limited = printer_print(printer, batch);

        if ((code = write_out(&printer->output, why)) != 0)
            return code;
        if (limited < 0)
            return why_set(why, limited, "an event in the archive is not in the agent's form: %s",
                           pmErrStr(limited));
        if (limited)
            return FOLLOW_LIMITED;
    }
    return code;
}

static int print_archive(struct archive *archive, const struct options *options)
{
    const struct subscription *subscription = replay_subscription(archive->replay);
    struct subscription_counts counts = { 0 };
    struct printer printer;
    struct why why;

    printer_init(&printer, options->json, archive_plans_source(archive));
    if (options->count)
        printer.event_limit = options->count;
    int end = print_all(archive->replay, &printer, &why);
    if (end != FOLLOW_UNREAD) {
        printer_finish(&printer);
        int code = write_out(&printer.output, &why);
        end = code ? code : end;
    }
    if (fflush(stdout) != 0 && end >= 0)
        end = errno == EPIPE
                  ? FOLLOW_UNREAD
                  : why_set(&why, -errno, "cannot write the events: %s", strerror(errno));
    if (subscription)
        counts = subscription_counts(subscription);
    if (end < 0)
        report_why(&why, NULL);
    else if (end != FOLLOW_UNREAD)
        watch_report(&printer, &counts);
    printer_clear(&printer);
    return end < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

int watch_archive(const struct options *options)
{
    struct archive archive;
    struct why why;

    signal(SIGPIPE, SIG_IGN);
    int status = archive_open(&archive, options, &why) < 0 ||
                         archive_replay(&archive, options->words, &why) < 0
                     ? report_why(&why, options->words)
                     : print_archive(&archive, options);
    archive_close(&archive);
    return status;
}
