/* record.c - writes a subscription's events, and sampled metrics, to an archive.  Each batch
 * reaches the file before the next is fetched. */
#include "base/clock.h"
#include "client/fleet.h"
#include "client/probe_list.h"
#include "client/process/signals.h"
#include "client/report.h"
#include "client/sampler.h"
#include "pmktrace/commands.h"
#include "pmktrace/watch/consumer.h"

#include <inttypes.h>
#include <signal.h>
#include <sys/param.h>

#define PROGRESS_STEP (CLOCK_SEC / 4)
#define MIB (1024.0 * 1024)
#define ERASE_LINE "\r\033[K"
#define VOLUME_MIN 4096

struct recording {
    const struct request *request;
    struct recorder *recorder;
    struct recorder_source source;
    struct sampler sampler;
    uint64_t volume_bytes, volume_nsec;
    uint64_t interval, next_sample; /* on the monotonic clock, as are the next two */
    uint64_t began, next_progress;  /* which is never, unless there is a terminal to ourselves */
};

static int describe_parameter(void *context, pmID pmid, struct pmev_writer *writer, struct why *why)
{
    (void)context;
    return sampler_describe(pmid, writer, why);
}

static int describe_merged(void *fleet, pmID pmid, struct pmev_writer *writer, struct why *why)
{
    return pmev_writer_metric(writer, host_merge_metric(fleet_merge(fleet), pmid), why_text(why));
}

/* The only note among objects is the one that ends them. */
static bool has_whole_dump(const struct recording *recording)
{
    return recording->request->has_objects && recorder_counts(recording->recorder).notes > 0;
}

static int create(struct recording *recording, const char *archive, struct why *why)
{
    char host[MAXHOSTNAMELEN], *zone = NULL;
    struct why ignored;

    if (pmWhichContext() < 0) /* of several hosts, so it is this one's */
        return recorder_new(archive, NULL, &recording->recorder, why);
    pmGetContextHostName_r(pmWhichContext(), host, sizeof(host));
    agent_fetch_text("pmcd.timezone", &zone, &ignored);
    int code =
        recorder_new(archive, &(struct pmev_label){ host, zone, NULL }, &recording->recorder, why);
    free(zone);
    return code;
}

/* By the agent's clock, which may be another host's. */
static int start(struct recording *recording, struct why *why)
{
    pmResult *result;
    pmID pmid;

    if (pmWhichContext() < 0)
        return recorder_start(recording->recorder, clock_now(CLOCK_REALTIME), why);
    int code = agent_lookup("trace.agent.pid", &pmid, why);
    if (code < 0 || (code = agent_fetch(&pmid, 1, &result, why)) < 0)
        return code;
    uint64_t nsec = result_nsec(result);
    pmFreeResult(result);
    return recorder_start(recording->recorder, nsec, why);
}

static int prepare(void *context, const struct options *options, struct why *why)
{
    struct recording *recording = context;
    int code = create(recording, options->output, why);

    if (code < 0)
        return code;
    signal(SIGXFSZ, SIG_IGN);
    struct pmev_writer *writer = recorder_writer(recording->recorder);
    pmev_writer_rotate(writer, recording->volume_bytes, recording->volume_nsec);
    code = recorder_spec(recording->recorder, options->words, why);
    if (code >= 0 && options->nhosts <= 1 && agent_is_here(options->host))
        code = recorder_devices(recording->recorder, why);
    for (int i = 0; i < options->nmetrics && code >= 0; i++)
        for (char *rest = options->metrics[i], *name; code >= 0 && (name = strsep(&rest, ","));)
            code = sampler_add(&recording->sampler, name, writer, why);
    /* A snapshot starts with its first event, which is in the past. */
    return code < 0 || options->snapshot ? code : start(recording, why);
}

static void show_progress(struct recording *recording, uint64_t now)
{
    struct recorder_counts counts = recorder_counts(recording->recorder);

    fprintf(stderr,
            ERASE_LINE "recording: %" PRIu64 " s, %" PRIu64 " events, %" PRIu64
                       " missed, %.1f MiB; Ctrl-C stops",
            (uint64_t)((now - recording->began) / CLOCK_SEC), counts.events, counts.missed,
            (double)pmev_writer_size(recorder_writer(recording->recorder)) / MIB);
    fflush(stderr);
    recording->next_progress = now + PROGRESS_STEP;
}

static int sample(struct recording *recording, uint64_t now, struct why *why)
{
    recording->next_sample += recording->interval;
    if (recording->next_sample <= now)
        recording->next_sample = now + recording->interval;
    return recording->sampler.count ? sampler_take(&recording->sampler, recording->recorder, why)
                                    : 0;
}

static int take(struct follow_sink *sink, const pmValueSet *events, struct why *why)
{
    struct recording *recording = sink->context;
    struct recorder *recorder = recording->recorder;
    uint64_t now = clock_now(CLOCK_MONOTONIC);
    int code = recorder_batch(recorder, events, &recording->source, why);

    if (code >= 0 && now >= recording->next_sample)
        code = sample(recording, now, why);
    if (code < 0 || (code = pmev_writer_flush(recorder_writer(recorder), why_text(why))) < 0)
        return code;
    if (now >= recording->next_progress)
        show_progress(recording, now);
    sink->events = recorder_counts(recorder).events;
    /* The whole of a dump is from before any time at which it is stopped. */
    if (recording->request->has_objects)
        return has_whole_dump(recording) || sink->time_limit != UINT64_MAX ? FOLLOW_LIMITED : 0;
    return recorder_latest(recorder) > sink->time_limit ? FOLLOW_LIMITED : 0;
}

/* An archive's own mark also keeps tools from drawing sampled metrics across the gap. */
static int write_mark(struct follow_sink *sink, uint64_t nsec, struct why *why)
{
    struct recorder *recorder = ((struct recording *)sink->context)->recorder;
    int code = recorder_sample(recorder, &(struct pmev_result){ nsec, 0, NULL }, why);

    return code < 0 ? code : pmev_writer_flush(recorder_writer(recorder), why_text(why));
}

static int record_events(struct recording *recording, const struct options *options,
                         struct agent *agent, const struct child *child, struct why *why)
{
    struct follow_sink sink = { recording, take, 0, UINT64_MAX, .interrupt = write_mark };
    const char *metric = recording->request->metric;
    struct options polling = *options;

    struct glossary glossary = agent->fleet ? fleet_glossary(agent->fleet) : probe_list_glossary;
    recording->source = (struct recorder_source){
        glossary.context, agent->fleet ? describe_merged : describe_parameter, glossary.format_text
    };
    polling.interval = 0; /* -t is for the samples */
    recording->next_sample = recording->began = clock_now(CLOCK_MONOTONIC);
    int code = sample(recording, recording->began, why);
    if (child)
        child_release(child);
    if (code < 0 || (code = follow_into(agent, metric, &polling, child, &sink, why)) < 0 ||
        !agent->connected)
        return code;
    int last = options->snapshot ? start(recording, why) : sample(recording, 0, why);
    return last < 0 ? last : code;
}

static int consume(void *context, const struct options *options, struct agent *agent,
                   const struct request *request, const struct child *child)
{
    struct recording *recording = context;
    const char *terminal = getenv("TERM");
    bool progress = !child && isatty(STDERR_FILENO) && terminal && strcmp(terminal, "dumb") != 0;
    struct why why, closing;

    recording->request = request;
    recording->next_progress = progress ? 0 : UINT64_MAX;
    signals_catch(child);
    int end = record_events(recording, options, agent, child, &why);
    double size = (double)pmev_writer_size(recorder_writer(recording->recorder)) / MIB;
    struct recorder_counts counts = recorder_counts(recording->recorder);
    bool cut_short = request->has_objects && !has_whole_dump(recording);
    int closed = recorder_finish(recording->recorder, NULL, &closing);
    recording->recorder = NULL;
    if (progress)
        fputs(ERASE_LINE, stderr);
    if (closed < 0) {
        report(0, "%s; the archive is whole up to there", closing.text);
        return closed;
    }
    if (end < 0)
        report_why(&why, NULL);
    report(0, "%" PRIu64 " %s%s%s, %" PRIu64 " missed, %.1f MiB in %s", counts.events,
           request->kind == SPEC_OBJECTS ? "object" : "event", counts.events == 1 ? "" : "s",
           cut_short ? CONSUMER_CUT_SHORT : "", counts.missed, size, options->output);
    return end;
}

static bool parse_volume(const char *text, struct recording *recording)
{
    struct why ignored;

    if (*text && text[strlen(text) - 1] == 'B')
        return spec_parse_size(text, &recording->volume_bytes, &ignored) >= 0 &&
               recording->volume_bytes >= VOLUME_MIN;
    return text[strspn(text, "0123456789.")] &&
           spec_parse_duration(text, &recording->volume_nsec, &ignored) >= 0 &&
           recording->volume_nsec > 0;
}

int record_main(const struct options *options)
{
    struct recording recording = { .interval = options->interval ? options->interval : CLOCK_SEC };
    struct why ignored;

    if (!options->output)
        return report(EXIT_USAGE, "record needs -o, with a name for the new archive");
    if (options->volume && !parse_volume(options->volume, &recording))
        return report(EXIT_USAGE,
                      "-v needs a size from 4KiB, such as 100MiB, or a time, such as 10min, not "
                      "\"%s\"",
                      options->volume);
    int status = consumer_run(options, &(struct consumer){ &recording, prepare, consume, NULL });
    recorder_finish(recording.recorder, NULL, &ignored);
    sampler_clear(&recording.sampler);
    return status;
}
