#include "pmktrace/watch/consumer.h"

#include "base/clock.h"
#include "base/procfs.h"
#include "client/fleet.h"
#include "client/process/process.h"
#include "client/process/signals.h"
#include "client/report.h"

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
                     pid_t tree, const struct consumer *consumer, struct why *why)
{
    request_add_period(request, consumer->repeats_tables ? options->interval : 0);
    int code = request_add_settings(request, tree, options->output != NULL, why);
    if (code >= 0 && options->nhosts <= 1)
        code = agent_open_sampling(agent, options->host, options->nmetrics > 0, why);
    if (code < 0 || (code = set_zone(options, why)) < 0)
        return code;
    if (options->nhosts > 1)
        code = fleet_open(options, request, &agent->fleet, why);
    else if (consumer->subscribe)
        code = consumer->subscribe(consumer->context, options, agent, tree, why);
    else
        code = request_store(request, why);
    /* What is read once cannot be resumed, and nobody would restart our own pmcd. */
    if (!options->snapshot && !request->has_objects && agent->host != agent->own.host)
        agent->request = request;
    return code;
}

/* Says from when the snapshot that has just been taken is complete, or that there is none. */
static int announce_snapshot(const char *name, struct why *why)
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

static void report_notes(void)
{
    char *notes = NULL;
    struct why ignored;

    agent_fetch_text("trace.client.notes", &notes, &ignored);
    for (char *rest = notes, *line; (line = strsep(&rest, "\n")) && *line;) {
        why_make_printable(line);
        report(0, "%s", line);
    }
    free(notes);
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

int consumer_run(const struct options *options, const struct consumer *consumer)
{
    struct child child = { .link = -1 };
    struct agent agent = { 0 };
    struct procfs_task task;
    struct request request;
    struct why why;

    if (options->nhosts > 1 && (options->command || options->nmetrics || options->host_zone))
        return report(EXIT_USAGE, "several -h cannot go with -m, -z or a command");
    if (options->command && !agent_is_here(options->host))
        return report(EXIT_USAGE,
                      "the agent on %s cannot trace a command that runs here; leave "
                      "out -h, or run pmktrace there",
                      options->host);
    int code = request_init(&request, options->words, &why);
    if (code >= 0 && options->command)
        code = child_start(&child, options->command, &options->inheritance, NULL, &why);
    if (options->pid && agent_is_here(options->host) && procfs_read_task(options->pid, &task))
        signals_await_end(task.pid);
    if (options->output && strcmp(options->output, "-") != 0)
        process_give_up_output();
    pid_t tree = options->command ? child.pid : options->pid;
    if (code < 0 || subscribe(options, &request, &agent, tree, consumer, &why) < 0 ||
        (consumer->prepare && consumer->prepare(consumer->context, options, &why) < 0) ||
        (options->snapshot && announce_snapshot(request.stream, &why) < 0)) {
        report_why(&why, options->words);
        child_finish(&child);
        fleet_close(agent.fleet);
        agent_close(&agent);
        return EXIT_FAILURE;
    }
    int end = consumer->consume(consumer->context, options, &agent, &request,
                                options->command ? &child : NULL);
    if (end >= 0 && agent.connected)
        report_notes();
    fleet_close(agent.fleet);
    agent_close(&agent);
    if (options->command)
        return await_command(&child, end);
    return end < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
