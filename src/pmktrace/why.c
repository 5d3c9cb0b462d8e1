/* why.c - where the time of a command, a process or some spans went, live or from an archive. */
#include "base/clock.h"
#include "client/archive.h"
#include "client/explain/explain.h"
#include "client/probe_list.h"
#include "client/process/signals.h"
#include "client/report.h"
#include "pmktrace/commands.h"
#include "pmktrace/output_file.h"
#include "pmktrace/watch/consumer.h"
#include "schema/names.h"
#include "source/tasks/namespaces.h"
#include "spec/predicate.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/param.h>

#define SPANS_PATIENCE_SECONDS 10

struct job {
    const struct options *options;
    struct schedule schedule;
    struct intervals spans;
    struct explain_request request;
    uint64_t missed;
    struct output_file file;

    /* Waits are gathered for the whole machine, as anyone may be the cause.  Spans are only the
     * subject's, so they have a connection of their own. */
    struct gatherer *waits, *of_spans;
    struct agent span_agent;
    struct request span_request;
    int context;
};

/* "if duration > 50ms" says which spans are slow.  The others are needed too, to set those against,
 * so this makes it "if duration > 0", with every byte in its place. */
static void take_threshold(char *words, const struct spec *spec, uint64_t *nsec)
{
    const struct predicate *sole = spec->bare.predicate;
    struct why ignored;

    if (spec->nclauses == 1 && spec->clauses->predicate)
        sole = sole ? NULL : spec->clauses->predicate;
    while (sole && predicate_is_group(sole) && !sole->negated && !sole->members->next)
        sole = sole->members;
    if (!sole || sole->kind != (sole->negated ? PREDICATE_LESS : PREDICATE_GREATER) ||
        (strcmp(sole->field.text, "duration") != 0 && strcmp(sole->field.text, "duration_ns") != 0))
        return;
    size_t length = strlen(sole->value.text);
    if (strspn(sole->value.text, "0123456789") == length)
        *nsec = strtoull(sole->value.text, NULL, 10);
    else if (spec_parse_duration(sole->value.text, nsec, &ignored) < 0)
        return;
    *nsec += !sole->negated;
    memset(words + sole->value.at, ' ', length);
    words[sole->value.at] = '0';
}

static int read_span_spec(struct job *job, struct why *why)
{
    struct request *request = &job->span_request;
    struct spec *spec;
    int code = request_init(request, job->options->words, why);

    if (code < 0 || (code = spec_parse(request->text, (size_t)request->length, &spec, why)) < 0)
        return code;
    if (spec->kind == SPEC_SPANS || (spec->kind == SPEC_EVENTS && spec->nclauses == 0))
        take_threshold(request->text, spec, &job->request.slow_nsec);
    else
        code = why_set(why, -EINVAL,
                       "why explains spans, such as spans:syscall or START -> END by tid; with no "
                       "spec, it explains whole threads");
    spec_free(spec);
    job->request.spans = &job->spans;
    return code;
}

static int print_explanation(struct job *job, struct why *why)
{
    struct explanation explanation;
    struct output out = { 0 };
    int code = explain(&job->request, &explanation, why);

    if (code >= 0)
        (job->options->json ? explain_write_json : explain_write_text)(&explanation, &out);
    explanation_clear(&explanation);
    if (code >= 0 && (code = signals_write_all(job->file.fd, out.text, out.length)) < 0)
        code = code == -EPIPE ? 0 : why_set(why, code, "cannot write: %s", strerror(-code));
    free(out.text);
    code = output_file_close(&job->file, code >= 0, code, why);
    if (job->missed)
        report(0, "%" PRIu64 " missed; time that they hide is not given a cause", job->missed);
    return code;
}

/* Returns whether all the spans up to that time have come, or an error. */
static int fetch_spans(struct job *job, uint64_t until, struct why *why)
{
    struct agent_batch batch = { .held = 1 };
    int code = pmUseContext(job->span_agent.context);

    while (code >= 0 && batch.held &&
           (code = agent_fetch_stream(&job->span_agent, &batch, why)) >= 0) {
        code = gatherer_take(job->of_spans, batch.events, until, why);
        pmFreeResult(batch.result);
        batch.held = code ? 0 : batch.held;
    }
    pmUseContext(job->context);
    return code ?: batch.horizon >= until;
}

static int take(struct follow_sink *sink, const pmValueSet *records, struct why *why)
{
    struct job *job = sink->context;
    int code = gatherer_take(job->waits, records, sink->time_limit, why);

    sink->events = job->schedule.nwaits + job->schedule.nsamples;
    if (code == 0 && job->of_spans && !job->request.to)
        return MIN(fetch_spans(job, UINT64_MAX, why), 0);
    return code > 0 ? FOLLOW_LIMITED : code;
}

static int subscribe_to_spans(struct job *job, const struct agent *agent, struct why *why)
{
    struct request *request = &job->span_request;
    int code = request_add_settings(request, job->request.pid, true, why);

    job->of_spans = gatherer_new(probe_list_glossary, NULL, &job->spans);
    if (code >= 0 && (code = agent_open(&job->span_agent, agent->host, why)) >= 0 &&
        (code = request_store(request, why)) >= 0)
        code = agent_choose_stream(&job->span_agent, request->metric, why);
    pmUseContext(job->context);
    return code;
}

static int subscribe_to_waits(const char *spec, struct why *why)
{
    struct request request;
    int code = request_init(&request, spec, why);

    if (code >= 0 && (code = request_add_settings(&request, 0, true, why)) >= 0)
        code = request_store(&request, why);
    why->at = WHY_NOWHERE;
    return code;
}

static int subscribe(void *context, const struct options *options, const struct agent *agent,
                     pid_t tree, struct why *why)
{
    struct job *job = context;
    struct why ignored;
    int code = subscribe_to_waits(GATHER_SPEC, why);

    (void)options;
    job->request.pid = tree;
    job->context = agent->context;
    if (code < 0 && (code = subscribe_to_waits(GATHER_PLAIN_SPEC, &ignored)) >= 0)
        report(0, "%s; using the scheduler's tracepoints, which say less", why->text);
    if (code >= 0 && job->request.spans)
        code = subscribe_to_spans(job, agent, why);
    if (tree && agent_is_here(agent->host)) { /* events have the host's ids */
        namespaces_prepare();
        job->request.pid = pid_to_host(tree) ?: tree;
    }
    return code;
}

static int await_spans(struct job *job, struct why *why)
{
    uint64_t deadline = clock_now(CLOCK_MONOTONIC) + SPANS_PATIENCE_SECONDS * CLOCK_SEC;
    int code;

    while (!(code = fetch_spans(job, job->request.to, why)) &&
           clock_now(CLOCK_MONOTONIC) < deadline)
        signals_wait(-1, 10 * CLOCK_MSEC);
    if (code == 0)
        report(0, "the agent is over %d seconds behind, so the last spans are not explained",
               SPANS_PATIENCE_SECONDS);
    return code;
}

/* A wait is told of when it ends or has lasted a while, so the end of the time comes late. */
static int finish_gathering(struct job *job, struct agent *agent, struct follow_sink *sink,
                            struct why *why)
{
    const struct thread *main = schedule_find(&job->schedule, job->request.pid);
    int code = 0;

    job->request.to = MIN(sink->time_limit, agent_now());
    if (job->of_spans)
        code = await_spans(job, why);
    if (code < 0 || (main && schedule_death(main) && !job->of_spans))
        return code;
    signals_wait(-1, GATHER_LONG_NSEC);
    sink->time_limit = UINT64_MAX;
    return follow_into(agent, "trace.events", &(struct options){ .duration = 1 }, NULL, sink, why);
}

static int prepare(void *context, const struct options *options, struct why *why)
{
    return output_file_open(&((struct job *)context)->file, options->output, why);
}

static int consume(void *context, const struct options *options, struct agent *agent,
                   const struct request *request, const struct child *child)
{
    struct job *job = context;
    struct follow_sink sink = { job, take, .time_limit = UINT64_MAX };
    struct why why;

    (void)request;
    agent->request = NULL; /* what a restart hides cannot be explained */
    job->waits = gatherer_new(probe_list_glossary, &job->schedule, NULL);
    job->request.from = agent_now();
    signals_catch(child);
    if (child)
        child_release(child);
    else if (!options->duration && isatty(STDERR_FILENO))
        report(0, "watching; Ctrl-C explains");
    int end = follow_into(agent, "trace.events", options, child, &sink, &why);
    bool has_run = !child || !child_could_not_run(child);
    int code = end < 0 || !has_run ? end : finish_gathering(job, agent, &sink, &why);
    job->missed = gatherer_finish(job->waits);
    job->missed += job->of_spans ? gatherer_finish(job->of_spans) : 0;
    job->of_spans = NULL;
    job->schedule.sure_until = job->request.to;
    if (code < 0 || (has_run && (code = print_explanation(job, &why)) < 0))
        report_why(&why, NULL);
    return code < 0 ? code : end;
}

static int explain_live(struct job *job)
{
    pid_t pid = job->options->pid;

    if (job->options->start)
        return report(EXIT_USAGE, "-S needs an archive to start in; add -a");
    if (pid && agent_is_here(job->options->host) && kill(pid, 0) < 0 && errno == ESRCH)
        return report(EXIT_FAILURE, "there is no process %d", (int)pid);
    int status =
        consumer_run(job->options, &(struct consumer){ job, prepare, consume, subscribe, false });
    if (job->of_spans)
        gatherer_finish(job->of_spans);
    agent_close(&job->span_agent);
    return status;
}

static int gather_archive(struct job *job, struct archive *archive,
                          const struct replay_request *wanted, struct schedule *schedule,
                          struct why *why)
{
    const pmValueSet *batch;
    struct replay *replay;
    int code = replay_new(archive->reader, wanted, &replay, why);

    if (code < 0)
        return code;
    if (schedule)
        schedule->omits = replay_omissions(replay);
    struct gatherer *gatherer =
        gatherer_new(replay_glossary(replay), schedule, schedule ? NULL : &job->spans);
    while ((code = replay_next(replay, &batch, why)) > 0 &&
           (code = gatherer_take(gatherer, batch, UINT64_MAX, why)) == 0)
        continue;
    uint64_t missed = gatherer_finish(gatherer);
    job->missed = MAX(job->missed, missed);
    replay_free(replay);
    return code;
}

static int explain_archive(struct job *job)
{
    const struct options *options = job->options;
    const struct request *spans = &job->span_request;
    struct why why = { .at = WHY_NOWHERE };
    struct archive archive;

    signal(SIGPIPE, SIG_IGN);
    int code = archive_open(&archive, options, &why);
    if (code >= 0 && archive_holds(&archive, NAMES_HOST))
        code = why_set(
            &why, -EINVAL,
            "why explains one machine, and this archive is of several hosts; record with one -h");
    struct replay_request wanted = { spans->text, spans->stream ? spans->metric : NULL,
                                     archive.window };
    if (code >= 0 && job->request.spans)
        code = gather_archive(job, &archive, &wanted, NULL, &why);
    /* A wait that covers a window may have been told of long before it, or just after. */
    wanted = (struct replay_request){ "", NULL, { .finish = archive.window.finish } };
    job->request.pid = options->pid;
    job->request.from = job->schedule.since = archive.window.start;
    if (options->finish) {
        job->request.to = archive.window.finish;
        wanted.window.finish += GATHER_LONG_NSEC;
    }
    if (code >= 0 && (code = gather_archive(job, &archive, &wanted, &job->schedule, &why)) >= 0 &&
        (code = prepare(job, options, &why)) >= 0)
        code = print_explanation(job, &why);
    archive_close(&archive);
    return code < 0 ? report_why(&why, options->words) : EXIT_SUCCESS;
}

int why_main(const struct options *options)
{
    struct job job = { options, .request = { &job.schedule, .by_thread = options->json } };
    struct why why;

    if (options->nwords && read_span_spec(&job, &why) < 0)
        return report_why(&why, options->words);
    int status = options->archive ? explain_archive(&job) : explain_live(&job);
    output_file_close(&job.file, false, 0, NULL);
    schedule_clear(&job.schedule);
    free(job.spans.items);
    return status;
}
