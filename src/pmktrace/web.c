/* web.c - serves a timeline to a browser until it is interrupted. */
#include "client/process/process.h"
#include "client/process/signals.h"
#include "client/report.h"
#include "pmktrace/commands.h"
#include "pmktrace/print/page_tables.h"
#include "spec/number.h"
#include "web/server.h"

#define TURN (10 * NUMBER_MSEC) /* that a busy source gets between requests */

/* Returns the time until its next. */
static uint64_t give_turn(struct session *session)
{
    uint64_t end = session_clock() + TURN, pause;

    do
        pause = session->source->step(session);
    while (pause == 0 && session_clock() < end);
    return pause;
}

int web_main(const struct options *options)
{
    struct session *session = NULL;
    struct server *server = NULL;
    struct why why;

    if (options->archive && options->host)
        return report(EXIT_USAGE, "-a and -h cannot go together");
    if (!options->archive && (options->start || options->finish))
        return report(EXIT_USAGE, "-S and -T need an archive");
    if (server_new(options->port, &server, &why) < 0 ||
        session_new(options, &page_table_reader, &session, &why) < 0) {
        server_free(server);
        return report_why(&why, options->words);
    }
    signals_catch(NULL);
    puts(server_url(server));
    process_give_up_output();
    if (isatty(STDERR_FILENO))
        report(0, "open that in a browser, and keep it to yourself; Ctrl-C stops");
    while (signals_count() == 0)
        server_step(server, session, give_turn(session));
    server_free(server);
    session_free(session);
    return EXIT_SUCCESS;
}
