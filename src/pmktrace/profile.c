/* profile.c - where the time goes: the stacks of a spec, live or from an archive, as a call tree.
 */
#include "client/archive.h"
#include "client/fleet.h"
#include "client/probe_list.h"
#include "client/process/signals.h"
#include "client/report.h"
#include "export/profile/formats.h"
#include "pmktrace/commands.h"
#include "pmktrace/output_file.h"
#include "pmktrace/print/table_profile.h"
#include "pmktrace/watch/consumer.h"
#include "source/offcpu/omissions.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/param.h>

#define ON_CPU "profile:99hz"
#define RECORDED_ON_CPU "profile:*"
/* A command is held, stopped, until tracing is on, and that wait is not its own. */
#define NOT_HELD "\n;if !(state == T && comm == pmktrace)"
#define ENDED_WAITS "spans:offcpu"
#define ALL_WAITS ENDED_WAITS "\n;wait:long"
/* A machine's idle threads would drown the rest. */
#define ENDED_AND_STUCK_WAITS ALL_WAITS " if is_lock == 1 || state == D"
#define OFF_CPU_TITLE "Off the CPU"
#define ENDED_TITLE OFF_CPU_TITLE ", in waits that ended"

struct job {
    const struct profile_format *format;
    struct output_file file;
    struct profile profile;
    struct table_profile tables;
    struct output title;
    uint64_t end; /* of the time that is profiled */
};

struct mentions {
    bool probes, stack;
    bool table;
    bool end_of_wait; /* it needs something that only a finished wait has */
};

static struct mentions mentions_of(const char *words)
{
    struct request request;
    struct spec *spec;
    struct why ignored;

    /* A mistake is reported later, in the text as it was typed. */
    if (request_init(&request, words, &ignored) < 0 || request.stream ||
        spec_parse(words, strlen(words), &spec, &ignored) < 0)
        return (struct mentions){ true, true, true, true };
    bool is_table = spec->kind == SPEC_TABLE;
    struct mentions found = { .probes = spec->nclauses > 0,
                              .stack = spec->bare.stack || is_table,
                              .table = is_table,
                              .end_of_wait = is_table || omissions_test_end(&spec->bare) };
    for (size_t i = 0; i < spec->nclauses; i++)
        found.stack |= spec->clauses[i].stack != SPEC_NO_STACK;
    spec_free(spec);
    return found;
}

/* The user's words come first, so that a caret points into them.  The caller frees the text. */
static char *make_spec(const char *words, const char *probe, bool adds_stack)
{
    struct mentions mentions = mentions_of(words);
    struct output spec = { 0 };

    output_print(&spec, "%s", words);
    if (!mentions.probes && probe)
        output_print(&spec, "%s%s", *words ? "\n;" : "", probe);
    if (!mentions.stack && adds_stack)
        output_print(&spec, "\n;| stack both");
    return spec.text;
}

static void make_title(const struct options *options, const char *subject, struct output *title)
{
    title->length = 0;
    output_print(title, "%s", mentions_of(options->words).probes ? options->words : subject);
    for (char **word = options->command; word && *word; word++)
        output_print(title, "%s%s", word == options->command ? ", in " : " ", *word);
    if (options->pid)
        output_print(title, ", in process %d", (int)options->pid);
    if (options->archive || options->nhosts == 1)
        output_print(title, ", from %s", options->archive ?: options->host);
}

/* What has been gathered is worth having even after an error, so it returns end unless it fails. */
static int write_profile(struct job *job, int end, struct why *why)
{
    struct profile *profile = &job->profile;
    struct output out = { 0 };
    char total[2 * PUT_NUMBER_MAX];

    waits_finish(&profile->waits, job->end);
    if (end < 0)
        table_profile_finish(&job->tables, &(struct why){ 0 });
    else
        end = table_profile_finish(&job->tables, why) ?: end;
    if (end >= 0 && profile->passed_over && !profile->records)
        end = why_set(why, -ENOENT, "none of these events has a stack; record them with | stack");
    if (end < 0 && !profile->records)
        return output_file_close(&job->file, false, end, why);
    job->format->write(profile, job->title.text, &out);
    int code = signals_write_all(job->file.fd, out.text, out.length);
    free(out.text);
    if (code < 0 && code != -EPIPE)
        end = why_set(why, code, "cannot write the profile: %s", strerror(-code));
    if ((end = output_file_close(&job->file, code == 0, end, why)) >= 0 && code == 0)
        report(0, "%s, %" PRIu64 " missed", profile_describe_total(profile, total),
               profile->missed);
    return end;
}

static void begin(struct job *job, const struct options *options, struct glossary glossary)
{
    profile_init(&job->profile, glossary);
    job->profile.times_waits = options->off_cpu && !mentions_of(options->words).table;
    table_profile_init(&job->tables, &job->profile);
    job->tables.printer.tables.nhosts = options->nhosts;
}

/* Returns as profile_take(). */
static int take_batch(struct job *job, const pmValueSet *records, uint64_t until, struct why *why)
{
    int code = profile_take(&job->profile, records, until, why);

    return code < 0 ? code : table_profile_take(&job->tables, records, why) ?: code;
}

static int take(struct follow_sink *sink, const pmValueSet *records, struct why *why)
{
    struct job *job = sink->context;
    int code = take_batch(job, records, sink->time_limit, why);

    sink->events = job->profile.records;
    return code > 0 ? FOLLOW_LIMITED : code;
}

/* The agent that comes back counts from nothing. */
static int interrupt(struct follow_sink *sink, uint64_t nsec, struct why *why)
{
    struct job *job = sink->context;

    waits_finish(&job->profile.waits, nsec);
    job->profile.missed++;
    return table_profile_finish(&job->tables, why);
}

static int prepare(void *context, const struct options *options, struct why *why)
{
    return output_file_open(&((struct job *)context)->file, options->output, why);
}

static int consume(void *context, const struct options *options, struct agent *agent,
                   const struct request *request, const struct child *child)
{
    struct job *job = context;
    struct follow_sink sink = { job, take, .time_limit = UINT64_MAX, .interrupt = interrupt };
    struct why why;

    begin(job, options, agent->fleet ? fleet_glossary(agent->fleet) : probe_list_glossary);
    signals_catch(child);
    if (child)
        child_release(child);
    else if (!options->duration && isatty(STDERR_FILENO))
        report(0, "profiling; Ctrl-C stops");
    int end = follow_into(agent, request->metric, options, child, &sink, &why);
    job->end = follow_end_time(agent, &sink);
    if ((end = write_profile(job, end, &why)) < 0)
        report_why(&why, NULL);
    return end;
}

static int profile_live(struct job *job, const struct options *given)
{
    struct options options = *given;

    if (options.start)
        return report(EXIT_USAGE, "-S needs an archive to start in; add -a");
    const char *waits = options.command || options.pid ? ALL_WAITS : ENDED_AND_STUCK_WAITS;
    char off_cpu[sizeof(ENDED_AND_STUCK_WAITS NOT_HELD)];
    stpcpy(stpcpy(off_cpu, mentions_of(given->words).end_of_wait ? ENDED_WAITS : waits),
           options.command ? NOT_HELD : "");
    options.words = make_spec(given->words, options.off_cpu ? off_cpu : ON_CPU, true);
    int status = consumer_run(&options, &(struct consumer){ job, prepare, .consume = consume });
    output_file_close(&job->file, false, 0, NULL);
    free(options.words);
    return status;
}

static int replay_stacks(struct archive *archive, const struct options *options, const char *probe,
                         struct why *why)
{
    char *spec = make_spec(options->words, probe, false);
    int code = archive_replay(archive, spec, why);

    why->at = why->at > (int)strlen(options->words) || !*options->words ? WHY_NOWHERE : why->at;
    free(spec);
    return code;
}

/* An archive with no samples may have tables by stack, or another tool's events. */
static int replay_samples(struct job *job, struct archive *archive, const struct options *options,
                          struct why *why)
{
    if (replay_stacks(archive, options, RECORDED_ON_CPU, why) >= 0)
        return 0;
    make_title(options, "Every stack", &job->title);
    return replay_stacks(archive, options, NULL, why);
}

/* An archive may have its waits as spans, as events or as both.  A wait that reaches into the
 * window may begin long before it, and its event may come at any time after. */
static int replay_waits(struct archive *archive, const struct options *options, struct why *why)
{
    struct mentions mentions = mentions_of(options->words);
    const char *events = mentions.end_of_wait ? "wait:end" : "wait:*";
    char both[sizeof(ENDED_WAITS "\n;wait:end")];
    uint64_t finish = archive->window.finish;

    if (mentions.table)
        return replay_stacks(archive, options, ENDED_WAITS, why);
    snprintf(both, sizeof(both), ENDED_WAITS "\n;%s", events);
    archive->window = (struct history_window){ 0, HISTORY_FOREVER };
    if (replay_stacks(archive, options, both, why) >= 0)
        return 0;
    int code = replay_stacks(archive, options, events, why);
    if (code >= 0 || why->at != WHY_NOWHERE) /* a mistake in the user's words is worth telling */
        return code;
    archive->window.finish = finish;
    return replay_stacks(archive, options, ENDED_WAITS, why);
}

static int read_archive(struct job *job, struct archive *archive, struct history_window window,
                        const struct options *options, struct why *why)
{
    const struct pipeline *pipeline = replay_pipeline(archive->replay);
    const pmValueSet *batch;
    uint64_t first;
    int code;

    begin(job, options, replay_glossary(archive->replay));
    job->tables.printer.has_recorded_tables = !pipeline || !pipeline_summary(pipeline);
    if (job->profile.times_waits) {
        struct omissions omits = replay_omissions(archive->replay);

        job->profile.waits =
            (struct waits){ .from = window.start, .to = window.finish, .lacks_ends = omits.ends };
        if (omits.long_waits || omits.ends)
            make_title(options, ENDED_TITLE, &job->title);
    }
    pmev_reader_bounds(archive->reader, &first, &job->end);
    while ((code = replay_next(archive->replay, &batch, why)) > 0 &&
           (code = take_batch(job, batch, UINT64_MAX, why)) == 0)
        continue;
    if (code < 0) /* the ends of waits may be in what was not read */
        waits_break(&job->profile.waits);
    return code;
}

static int profile_archive(struct job *job, const struct options *options)
{
    struct archive archive;
    struct why why = { .at = WHY_NOWHERE };

    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    int code = archive_open(&archive, options, &why);
    struct history_window window = archive.window;
    if (code >= 0)
        code = options->off_cpu ? replay_waits(&archive, options, &why)
                                : replay_samples(job, &archive, options, &why);
    if (code >= 0 && (code = prepare(job, options, &why)) >= 0) {
        signals_remove_file(job->file.made);
        code = write_profile(job, read_archive(job, &archive, window, options, &why), &why);
    }
    archive_close(&archive);
    return code < 0 ? report_why(&why, options->words) : EXIT_SUCCESS;
}

int profile_main(const struct options *options)
{
    struct job job = { .format = profile_format_find(options->format, options->output) };

    if (!job.format)
        return report(EXIT_USAGE, "--format takes text, folded, pprof or html, not \"%s\"",
                      options->format);
    if (job.format->is_binary && !options->output && isatty(STDOUT_FILENO))
        return report(EXIT_USAGE, "%s is not text; add -o FILE", job.format->name);
    if (options->off_cpu && mentions_of(options->words).probes)
        return report(EXIT_USAGE, "--off-cpu chooses the probe, so the spec can only narrow it");
    const char *off_cpu = mentions_of(options->words).end_of_wait ? ENDED_TITLE : OFF_CPU_TITLE;
    make_title(options, options->off_cpu ? off_cpu : "On the CPU", &job.title);
    int status = options->archive ? profile_archive(&job, options) : profile_live(&job, options);
    printer_clear(&job.tables.printer);
    profile_clear(&job.profile);
    free(job.title.text);
    return status;
}
