/* watch.c - prints events as they happen, of the whole machine or of one command. */
#include "pmktrace/watch.h"
#include "kernel/function/selection.h"
#include "pmktrace/catalog.h"
#include "pmktrace/commands.h"
#include "pmktrace/dump.h"
#include "pmktrace/fleet.h"
#include "pmktrace/profile.h"
#include "pmktrace/report.h"
#include "pmktrace/request.h"
#include "pmktrace/signals.h"
#include "pmktrace/table_draw.h"

#include <inttypes.h>
#include <signal.h>

static int set_zone(const struct options *options, struct why *why)
{
    int code = 0;

    if (options->host_zone)
        code = pmNewContextZone();
    else if (options->timezone)
        code = pmNewZone(options->timezone);
    return code < 0 ? why_set(why, code, "cannot set the time zone: %s", pmErrStr(code)) : 0;
}

static int subscribe(const struct options *options, struct request *request, struct agent *agent,
                     pid_t tree, bool profiles, struct why *why)
{
    int code = request_add_settings(request, tree, options->output != NULL, why);

    if (code < 0 || (options->nhosts <= 1 && (code = agent_open(agent, options->host, why)) < 0) ||
        (code = set_zone(options, why)) < 0)
        return code;
    if (options->nhosts > 1)
        code = fleet_open(options, request, &agent->fleet, why);
    else
        code = profiles ? profile_begin(options->words, tree, why) : request_store(request, why);
    /* What is read once cannot be resumed, and nobody would restart our own pmcd. */
    if (!options->snapshot && !*request->collection && agent->host != agent->own.host)
        agent->request = request;
    if (code < 0 && why->at > (int)strlen(options->words))
        why->at = WHY_NOWHERE;
    return code;
}

static void report_objects(const struct printer *printer)
{
    char missed[64] = "";

    if (printer->missed)
        snprintf(missed, sizeof(missed), ", %" PRIu64 " missed", printer->missed);
    report(0, "%" PRIu64 " object%s%s%s", printer->events, printer->events == 1 ? "" : "s",
           printer->of_dump && !printer->dump_ended ? WATCH_CUT_SHORT : "", missed);
}

static void report_events(const struct printer *printer, const struct subscription_counts *counts)
{
    static const char *const words[] = { "incomplete", "ended with no start", "still open" };
    const uint64_t halves[] = { counts->spans.incomplete, counts->spans.unpaired, counts->open };
    char rest[128] = "";

    for (size_t i = 0, used = 0; i < sizeof(halves) / sizeof(halves[0]); i++)
        if (halves[i])
            used += (size_t)snprintf(rest + used, sizeof(rest) - used, ", %" PRIu64 " %s",
                                     halves[i], words[i]);
    bool spans = printer->spans == printer->events && (printer->spans || *rest);
    report(0, "%" PRIu64 " %s%s, %" PRIu64 " missed%s", printer->events, spans ? "span" : "event",
           printer->events == 1 ? "" : "s", printer->missed, rest);
}

void watch_report(const struct printer *printer, const struct subscription_counts *counts)
{
    if (printer->of_dump || (printer->objects && printer->objects == printer->events))
        report_objects(printer);
    else
        report_events(printer, counts);
}

static void report_counts(const struct printer *printer)
{
    watch_report(printer, &(struct subscription_counts){
                              .spans.incomplete = agent_count("trace.client.spans.incomplete"),
                              .spans.unpaired = agent_count("trace.client.spans.unpaired"),
                              .open = agent_count("trace.client.spans.open") });
}

int watch_print(void *context, const struct options *options, struct agent *agent,
                const struct request *request, const struct child *child)
{
    struct printer printer;
    struct why why;

    (void)context;
    printer_init(&printer, options->json,
                 agent->fleet ? fleet_plans_source(agent->fleet) : catalog_plans_source());
    if (agent->fleet)
        printer.host_width = fleet_name_width(agent->fleet);
    /* What a command writes to the terminal must not be drawn over. */
    printer.in_place = !options->json && !child && table_can_redraw();
    signals_catch(child);
    if (child)
        child_release(child);
    else if (!options->snapshot && isatty(STDERR_FILENO))
        report(0, "watching; Ctrl-C stops");
    int end = follow(agent, request->metric, options, child, &printer, &why);
    if (end < 0)
        report_why(&why, NULL);
    else if (end != FOLLOW_UNREAD)
        report_counts(&printer);
    printer_clear(&printer);
    return end;
}

/* A limit that the user set ends the command too.  A failure of ours leaves it to finish. */
static int await_command(struct child *child, int end)
{
    bool cut_short = end == FOLLOW_LIMITED || end == FOLLOW_UNREAD;

    child_let_go(child, cut_short ? SIGTERM : 0);
    while (!signals_wait(child->link, SIGNALS_FOREVER))
        continue;
    int status = child_finish(child);
    if (cut_short && status == 128 + SIGTERM)
        return EXIT_SUCCESS;
    return end < 0 && status == EXIT_SUCCESS ? EXIT_FAILURE : status;
}

int watch_live(const struct options *options, const struct watch_consumer *consumer)
{
    struct child child = { .link = -1 };
    struct agent agent = { 0 };
    struct request request;
    struct why why;

    if (options->nhosts > 1 && (options->command || options->nmetrics || options->host_zone))
        return report(EXIT_USAGE, "several -h cannot go with -m, -z or a command");
    if (options->command && !agent_is_here(options->host))
        return report(EXIT_USAGE,
                      "the agent on %s cannot trace a command that runs here; leave "
                      "out -h, or run pmktrace there",
                      options->host);
    bool profiles = consumer->consume == profile_print;
    int code = request_init(&request, options->words, &why);
    if (code >= 0 && options->command)
        code = child_start(&child, options->command, &options->inheritance, NULL, &why);
    if (code < 0 || subscribe(options, &request, &agent, child.pid, profiles, &why) < 0 ||
        (consumer->prepare && consumer->prepare(consumer->context, options, &why) < 0) ||
        (options->snapshot && snapshot_announce(request.stream, &why) < 0)) {
        report_why(&why, options->words);
        child_finish(&child);
        fleet_close(agent.fleet);
        agent_close(&agent);
        return EXIT_FAILURE;
    }
    int end = consumer->consume(consumer->context, options, &agent, &request,
                                options->command ? &child : NULL);
    fleet_close(agent.fleet);
    agent_close(&agent);
    if (options->command)
        return await_command(&child, end);
    return end < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

int watch_main(const struct options *options)
{
    struct watch_consumer consumer = { .consume = selection_is_meant(options->words)
                                                      ? profile_print
                                                      : watch_print };
    struct request request;
    struct why why;
    bool parses = request_init(&request, options->words, &why) >= 0;
    bool dumps = parses && *request.collection;

    if (options->events && parses && (!dumps || request.is_summary))
        return report(EXIT_FAILURE, "--events needs a spec that lists objects, such as "
                                    "'objects:tasks if comm == bash'");
    if (options->archive && (options->events || options->container))
        return report(EXIT_USAGE,
                      "-a reads an archive, so it cannot go with --events or --container");
    if (dumps)
        consumer.consume = dump_print;
    if (!options->archive && options->start)
        return report(EXIT_USAGE, "-S needs an archive to start in; add -a");
    if (!options->archive)
        return watch_live(options, &consumer);
    if (options->host || options->command || options->interval)
        return report(EXIT_USAGE, "-a reads an archive, so it cannot go with -h, -t or a command");
    return watch_archive(options);
}
