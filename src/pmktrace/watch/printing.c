#include "pmktrace/watch/printing.h"

#include "base/array.h"
#include "client/fleet.h"
#include "client/probe_list.h"
#include "client/process/signals.h"
#include "client/report.h"
#include "pmktrace/print/table_draw.h"

#include <inttypes.h>

/* Returns 0 to go on, or as follow_into(). */
static int write_out(struct output *output, struct why *why)
{
    for (size_t done = 0; done < output->length;) {
        int signals = signals_count();
        ssize_t size = signals_write(STDOUT_FILENO, output->text + done, output->length - done);
        if (size < 0 && errno == EPIPE)
            return FOLLOW_UNREAD;
        if (size < 0 && errno != EINTR)
            return why_set(why, -EIO, "cannot write the events: %s", strerror(errno));
        done += size > 0 ? (size_t)size : 0;
        if (done < output->length && signals > 0 && signals_count() > signals)
            return why_set(why, -ECANCELED, "interrupted before all the events were written");
    }
    output->length = 0;
    return 0;
}

static int print(struct follow_sink *sink, const pmValueSet *events, struct why *why)
{
    struct printer *printer = sink->context;

    printer->time_limit = sink->time_limit;
    int limited = printer_print(printer, events);
    int code = write_out(&printer->output, why);
    sink->events = printer->events;
    if (code == 0 && limited < 0)
        return why_set(why, limited, "cannot read the events: %s", pmErrStr(limited));
    /* The whole of a dump is from before any time at which it is stopped. */
    limited |= printer->of_dump && sink->time_limit != UINT64_MAX;
    return code == 0 && limited ? FOLLOW_LIMITED : code;
}

/* The agent that comes back counts from nothing, and may have other PMIDs. */
static int print_mark(struct follow_sink *sink, uint64_t nsec, struct why *why)
{
    printer_restart(sink->context);
    return follow_mark(sink, nsec, why);
}

/* A table is worth having even after an error. */
static int finish(struct printer *printer, int end, struct why *why)
{
    struct why ignored;

    if (end == FOLLOW_UNREAD)
        return end;
    printer->output.length = 0;
    printer_finish(printer);
    int code = write_out(&printer->output, end < 0 ? &ignored : why);
    return code && end >= 0 ? code : end;
}

int printing_follow(struct agent *agent, const char *metric, const struct options *options,
                    const struct child *child, struct printer *printer, struct why *why)
{
    struct follow_sink sink = { printer, print, 0, UINT64_MAX, .interrupt = print_mark };

    if (options->count)
        printer->event_limit = options->count;
    return finish(printer, follow_into(agent, metric, options, child, &sink, why), why);
}

static void report_objects(const struct printer *printer)
{
    char missed[64] = "";

    if (printer->missed)
        snprintf(missed, sizeof(missed), ", %" PRIu64 " missed", printer->missed);
    report(0, "%" PRIu64 " object%s%s%s", printer->events, printer->events == 1 ? "" : "s",
           printer->of_dump && !printer->dump_ended ? CONSUMER_CUT_SHORT : "", missed);
}

static void report_events(const struct printer *printer, const struct pipeline_counts *counts)
{
    static const char *const words[] = { "incomplete", "ended with no start", "still open" };
    const uint64_t halves[] = { counts->spans.incomplete, counts->spans.unpaired, counts->open };
    char rest[128] = "";

    for (size_t i = 0, used = 0; i < ARRAY_COUNT(halves); i++)
        if (halves[i])
            used += (size_t)snprintf(rest + used, sizeof(rest) - used, ", %" PRIu64 " %s",
                                     halves[i], words[i]);
    if (printer->plans.as_calls) {
        /* A child returns from a fork that it never called, so such ends are no news. */
        report(0, "%" PRIu64 " call%s, %" PRIu64 " missed", printer->events,
               printer->events == 1 ? "" : "s", printer->missed + counts->spans.incomplete);
        return;
    }
    bool spans = printer->spans == printer->events && (printer->spans || *rest);
    report(0, "%" PRIu64 " %s%s, %" PRIu64 " missed%s", printer->events, spans ? "span" : "event",
           printer->events == 1 ? "" : "s", printer->missed, rest);
}

void printing_report(const struct printer *printer, int end, const struct why *why,
                     const struct pipeline_counts *counts)
{
    if (end == FOLLOW_UNREAD)
        return;
    if (printer->tables.was_crowded)
        report(0, "the table was full, and (other) outweighs some of its rows.  \"set rows\" keeps "
                  "the keys that come first; raise it, and use \"| top N\" for the greatest");
    if (end < 0)
        report_why(why, NULL);
    else if (printer->of_dump || (printer->objects && printer->objects == printer->events))
        report_objects(printer);
    else
        report_events(printer, counts);
}

int printing_live(void *context, const struct options *options, struct agent *agent,
                  const struct request *request, const struct child *child)
{
    struct printer printer;
    char host[MAXHOSTNAMELEN];
    struct why why;

    (void)context;
    printer_init(&printer, options->json,
                 agent->fleet ? fleet_glossary(agent->fleet) : probe_list_glossary);
    printer.plans.glossary.specs[0] = request->text;
    printer.plans.as_calls = options->as_calls;
    if (agent->fleet)
        printer.host_width = fleet_name_width(agent->fleet);
    /* What a command writes to the terminal must not be drawn over. */
    printer.tables.in_place =
        !options->json && !child && request->kind == SPEC_TABLE && table_can_redraw();
    printer.tables.nhosts = options->nhosts;
    printer.tables.host =
        agent->fleet ? NULL : pmGetContextHostName_r(pmWhichContext(), host, sizeof(host));
    signals_catch(child);
    if (child)
        child_release(child);
    else if (!options->snapshot && isatty(STDERR_FILENO))
        report(0, "watching; Ctrl-C stops");
    int end = printing_follow(agent, request->metric, options, child, &printer, &why);
    struct pipeline_counts counts = { 0 };
    if (end >= 0) {
        struct agent_halves halves =
            agent->fleet ? fleet_halves(agent->fleet) : agent_count_halves();

        counts.spans.incomplete = halves.incomplete;
        counts.spans.unpaired = halves.unpaired;
        counts.open = halves.open;
    }
    printing_report(&printer, end, &why, &counts);
    printer_clear(&printer);
    return end;
}

int printing_replay(struct replay *replay, const struct options *options)
{
    const struct pipeline *pipeline = replay_pipeline(replay);
    struct printer printer;
    struct follow_sink sink = { &printer, print, .time_limit = UINT64_MAX };
    struct pipeline_counts counts = { 0 };
    const pmValueSet *batch;
    struct why why;
    int end;

    printer_init(&printer, options->json, replay_glossary(replay));
    printer.has_recorded_tables = !pipeline || !pipeline_summary(pipeline);
    printer.plans.as_calls = options->as_calls;
    if (options->count)
        printer.event_limit = options->count;
    while ((end = replay_next(replay, &batch, &why)) > 0 && (end = print(&sink, batch, &why)) == 0)
        continue;
    end = finish(&printer, end, &why);
    if (pipeline)
        counts = pipeline_counts(pipeline);
    printing_report(&printer, end, &why, &counts);
    printer_clear(&printer);
    return end;
}
