/* profile.c - where the time goes: the stacks of a spec, live or from an archive, as a call tree.
 */
#include "base/array.h"
#include "client/archive.h"
#include "client/fleet.h"
#include "client/probe_list.h"
#include "client/process/signals.h"
#include "client/report.h"
#include "export/profile/formats.h"
#include "pmktrace/commands.h"
#include "pmktrace/output_file.h"
#include "pmktrace/watch/consumer.h"
#include "spec/predicate.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/param.h>

#define ON_CPU "profile:99hz"
#define RECORDED_ON_CPU "profile:*"
#define OFF_CPU "spans:offcpu"
#define OPEN_WAITS "\n;wait:long"
/* A command is held, stopped, until tracing is on, and that wait is not its own. */
#define NOT_HELD " if !(state == T && comm == pmktrace)"

struct job {
    const struct profile_format *format;
    struct output_file file;
    struct profile profile;
    struct output title;
    bool times_open_waits;
    uint64_t end; /* of the time that is profiled, if it does */
};

struct mentions {
    bool probes, stack;
    bool end_of_wait; /* it needs something that only a finished wait has */
};

static bool needs_end_of_wait(const struct spec *spec)
{
    static const char *const fields[] = { "duration",     "duration_ns", "blocked_ns",
                                          "throttled_ns", "runnable_ns", "waker",
                                          "waker_tid",    "holder",      "holder_tid",
                                          "quota" };
    bool does = spec->kind == SPEC_TABLE || spec->bare.nlets > 0;

    for (size_t i = 0; i < ARRAY_COUNT(fields); i++)
        does |= predicate_tests(spec->bare.predicate, fields[i]);
    return does;
}

static struct mentions mentions_of(const char *words)
{
    struct request request;
    struct spec *spec;
    struct why ignored;

    /* A mistake is reported later, in the text as it was typed. */
    if (request_init(&request, words, &ignored) < 0 || request.stream ||
        spec_parse(words, strlen(words), &spec, &ignored) < 0)
        return (struct mentions){ true, true, true };
    struct mentions found = { spec->nclauses > 0, spec->bare.stack || spec->kind == SPEC_TABLE,
                              needs_end_of_wait(spec) };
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

    profile_finish(profile, job->end);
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

static int take(struct follow_sink *sink, const pmValueSet *records, struct why *why)
{
    struct job *job = sink->context;
    int code = profile_take(&job->profile, records, sink->time_limit, why);

    sink->events = job->profile.records;
    return code > 0 ? FOLLOW_LIMITED : code;
}

/* The agent that comes back counts from nothing. */
static int interrupt(struct follow_sink *sink, uint64_t nsec, struct why *why)
{
    struct job *job = sink->context;

    (void)why;
    profile_finish(&job->profile, nsec);
    job->profile.missed++;
    return 0;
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

    profile_init(&job->profile, agent->fleet ? fleet_glossary(agent->fleet) : probe_list_glossary);
    job->profile.times_open_waits = job->times_open_waits;
    signals_catch(child);
    if (child)
        child_release(child);
    else if (!options->duration && isatty(STDERR_FILENO))
        report(0, "profiling; Ctrl-C stops");
    int end = follow_into(agent, request->metric, options, child, &sink, &why);
    job->end = MIN(sink.time_limit, sink.horizon);
    if ((end = write_profile(job, end, &why)) < 0)
        report_why(&why, NULL);
    return end;
}

static int profile_live(struct job *job, const struct options *given)
{
    struct options options = *given;

    if (options.start)
        return report(EXIT_USAGE, "-S needs an archive to start in; add -a");
    /* The machine's idle threads would drown the rest, so only a tree has its open waits. */
    job->times_open_waits = options.off_cpu && (options.command || options.pid) &&
                            !mentions_of(given->words).end_of_wait;
    const char *own = options.command ? NOT_HELD : "";
    char off_cpu[sizeof(OFF_CPU NOT_HELD OPEN_WAITS NOT_HELD)];
    char *end = stpcpy(stpcpy(off_cpu, OFF_CPU), own);
    if (job->times_open_waits)
        stpcpy(stpcpy(end, OPEN_WAITS), own);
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

    why->at = why->at > (int)strlen(options->words) ? WHY_NOWHERE : why->at;
    free(spec);
    return code;
}

static int profile_archive(struct job *job, const struct options *options)
{
    const pmValueSet *batch;
    struct archive archive;
    struct why why = { .at = WHY_NOWHERE };

    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    int code = archive_open(&archive, options, &why);
    /* An archive with no samples may have tables by stack, or another tool's events. */
    if (code >= 0 &&
        (code = replay_stacks(&archive, options, options->off_cpu ? OFF_CPU : RECORDED_ON_CPU,
                              &why)) < 0 &&
        !options->off_cpu) {
        make_title(options, "Every stack", &job->title);
        code = replay_stacks(&archive, options, NULL, &why);
    }
    if (code >= 0 && (code = prepare(job, options, &why)) >= 0) {
        signals_remove_file(job->file.made);
        profile_init(&job->profile, replay_glossary(archive.replay));
        while ((code = replay_next(archive.replay, &batch, &why)) > 0 &&
               (code = profile_take(&job->profile, batch, UINT64_MAX, &why)) == 0)
            continue;
        code = write_profile(job, code, &why);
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
    make_title(options, options->off_cpu ? "Off the CPU" : "On the CPU", &job.title);
    int status = options->archive ? profile_archive(&job, options) : profile_live(&job, options);
    profile_clear(&job.profile);
    free(job.title.text);
    return status;
}
