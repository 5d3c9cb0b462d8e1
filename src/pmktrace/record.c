/* record.c - writes a subscription's events, and sampled metrics, to an archive.  Each batch
 * reaches the file before the next is fetched, or in a compact archive within a second. */
#include "base/clock.h"
#include "base/output.h"
#include "client/fleet.h"
#include "client/probe_list.h"
#include "client/process/signals.h"
#include "client/report.h"
#include "client/sampler.h"
#include "pmktrace/commands.h"
#include "pmktrace/watch/consumer.h"
#include "recorder/retention.h"
#include "schema/names.h"
#include "schema/shapes.h"
#include "source/offcpu/omissions.h"

#include <inttypes.h>
#include <signal.h>
#include <sys/param.h>
#include <sys/stat.h>

#define PROGRESS_STEP (CLOCK_SEC / 4)
#define MIB (1024.0 * 1024)
#define ERASE_LINE "\r\033[K"
#define VOLUMES_KEPT 16 /* about; so that little goes at a time */
#define BLOCK_NSEC CLOCK_SEC

struct recording {
    const struct request *request;
    struct recorder *recorder;
    struct recorder_source source;
    struct sampler sampler;
    char archive[PATH_MAX];
    struct retention *retention;     /* if there is a limit */
    uint64_t idle_step;              /* if it is an age */
    uint64_t check_step, next_check; /* bytes written, if it is a size */
    uint64_t next_block, next_idle;
    bool has_last_table; /* one has come since it was told to stop */
    bool has_long_waits; /* which last until the recording ends, so it has to say when that was */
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

/* In a directory, each run has an archive of its own, named by the time. */
static int choose_name(struct recording *recording, const char *output, struct why *why)
{
    uint64_t nsec = clock_now(CLOCK_REALTIME);
    time_t second = (time_t)(nsec / CLOCK_SEC);
    char stamp[sizeof("20270102.03.04.05.678")] = "";
    struct tm utc;

    if (*output && output[strlen(output) - 1] == '/') {
        if (mkdir(output, 0700) < 0 && errno != EEXIST)
            return why_set(why, -errno, "cannot make %s: %s", output, strerror(errno));
        size_t length = strftime(stamp, sizeof(stamp), "%Y%m%d-%H%M%S", gmtime_r(&second, &utc));
        snprintf(stamp + length, sizeof(stamp) - length, "-%03u",
                 (unsigned)(nsec / CLOCK_MSEC % 1000));
    }
    pmsprintf(recording->archive, sizeof(recording->archive), "%s%s", output, stamp);
    return 0;
}

static int set_limits(struct recording *recording, const struct options *options, struct why *why)
{
    struct options_limit keep = options->keep, volume = options->volume;
    bool in_folder = strcmp(recording->archive, options->output) != 0;

    volume.bytes = volume.bytes ? volume.bytes : keep.bytes / VOLUMES_KEPT;
    volume.nsec = volume.nsec ? volume.nsec : keep.nsec / VOLUMES_KEPT;
    pmev_writer_rotate(recorder_writer(recording->recorder), volume.bytes, volume.nsec);
    recording->idle_step = keep.nsec ? MAX(volume.nsec, CLOCK_SEC) : 0;
    recording->check_step = keep.bytes ? keep.bytes / VOLUMES_KEPT / 4 : UINT32_MAX;
    if (!keep.bytes && !keep.nsec)
        return 0;
    return retention_new(
        recording->recorder, recording->archive, in_folder ? options->output : NULL,
        (struct retention_limits){ keep.bytes, keep.nsec }, &recording->retention, why);
}

/* For a stream, what its events come by is its definition, and then what narrows that. */
static int note_spec(struct recording *recording, const char *words, struct why *why)
{
    struct pmev_metric stream = { 0 };
    struct output spec = { 0 };
    struct request request;
    struct why ignored;
    pmID pmid;

    if (pmWhichContext() >= 0 && request_init(&request, words, &ignored) >= 0 && request.stream &&
        agent_lookup(request.metric, &pmid, &ignored) >= 0)
        agent_describe(pmid, &stream, &ignored);
    if (names_stream_spec(stream.help))
        output_print(&spec, "%s\n;%s", names_stream_spec(stream.help), request.text);
    recording->has_long_waits = !omissions_of(spec.text ?: words).long_waits;
    int code = recorder_spec(recording->recorder, spec.text ?: words, why);
    agent_forget(&stream);
    free(spec.text);
    return code;
}

static int prepare(void *context, const struct options *options, struct why *why)
{
    struct recording *recording = context;
    int code = choose_name(recording, options->output, why);

    if (code < 0 || (code = create(recording, recording->archive, why)) < 0 ||
        (options->compact && (code = recorder_compact(recording->recorder, why)) < 0))
        return code;
    signal(SIGXFSZ, SIG_IGN);
    struct pmev_writer *writer = recorder_writer(recording->recorder);
    code = note_spec(recording, options->words, why);
    if (code >= 0 && options->nhosts <= 1 && agent_is_here(options->host))
        code = recorder_devices(recording->recorder, why);
    for (int i = 0; i < options->nmetrics && code >= 0; i++)
        for (char *rest = options->metrics[i], *name; code >= 0 && (name = strsep(&rest, ","));)
            code = sampler_add(&recording->sampler, name, writer, why);
    /* A snapshot starts with its first event, which is in the past. */
    if (code < 0 || options->snapshot || (code = start(recording, why)) < 0)
        return code;
    return set_limits(recording, options, why);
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

/* horizon is a time up to which all events have come, or 0. */
static int save(struct recording *recording, uint64_t now, uint64_t horizon, struct why *why)
{
    struct pmev_writer *writer = recorder_writer(recording->recorder);
    bool is_due = now >= recording->next_block;
    int code = 0;

    if (recording->idle_step && horizon && now >= recording->next_idle) {
        recording->next_idle = now + recording->idle_step;
        code = recorder_idle(recording->recorder, horizon, why);
    }
    if (code >= 0)
        code = is_due ? recorder_flush(recording->recorder, why)
                      : pmev_writer_flush(writer, why_text(why));
    if (is_due)
        recording->next_block = now + BLOCK_NSEC;
    if (code < 0 || !recording->retention ||
        (!is_due && pmev_writer_size(writer) < recording->next_check))
        return code;
    recording->next_check = pmev_writer_size(writer) + recording->check_step;
    return retention_enforce(recording->retention, why);
}

static bool has_table(const pmValueSet *events)
{
    struct pmev_cursor cursor;
    struct pmev_record record;
    struct pmev_param probe;
    int code = pmev_cursor_init(&cursor, events, 0);

    while (code >= 0 && (code = pmev_cursor_record(&cursor, &record)) > 0)
        if (pmev_cursor_param(&cursor, &probe) > 0 && probe.type == PM_TYPE_STRING &&
            record_kind(record.flags, probe.data, probe.size) == RECORD_ROW)
            return true;
    return false;
}

static int take(struct follow_sink *sink, const pmValueSet *events, struct why *why)
{
    struct recording *recording = sink->context;
    struct recorder *recorder = recording->recorder;
    uint64_t now = clock_now(CLOCK_MONOTONIC);
    int code = recorder_batch(recorder, events, &recording->source, why);

    if (code >= 0 && now >= recording->next_sample)
        code = sample(recording, now, why);
    if (code < 0 || (code = save(recording, now, sink->horizon, why)) < 0)
        return code;
    if (now >= recording->next_progress)
        show_progress(recording, now);
    sink->events = recorder_counts(recorder).events;
    /* The whole of a dump is from before any time at which it is stopped. */
    if (recording->request->has_objects)
        return has_whole_dump(recording) || sink->time_limit != UINT64_MAX ? FOLLOW_LIMITED : 0;
    if (recorder_latest(recorder) <= sink->time_limit)
        return 0;
    /* A table has the time of its fetch, though earlier events may have yet to be counted in it. */
    recording->has_last_table |= has_table(events);
    return recording->has_last_table ? 0 : FOLLOW_LIMITED;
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
    sink.most_pause = recording->sampler.count ? recording->interval / 2 : 0;
    recording->next_sample = recording->began = clock_now(CLOCK_MONOTONIC);
    int code = sample(recording, recording->began, why);
    if (child)
        child_release(child);
    if (code < 0 || (code = follow_into(agent, metric, &polling, child, &sink, why)) < 0)
        return code;
    uint64_t end = follow_end_time(agent, &sink);
    int last = 0;
    if (agent->connected)
        last = options->snapshot ? start(recording, why) : sample(recording, 0, why);
    if (last >= 0 && end && recording->has_long_waits)
        last = recorder_idle(recording->recorder, end, why);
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
    int flushed = end < 0 ? 0 : save(recording, UINT64_MAX - CLOCK_SEC, 0, &why);
    end = flushed < 0 ? flushed : end;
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
    uint64_t incomplete =
        end >= 0 && agent->connected ? agent_count("trace.client.spans.incomplete") : 0;
    if (end >= 0 && agent->fleet)
        incomplete = fleet_halves(agent->fleet).incomplete;
    if (incomplete)
        report(0, "%" PRIu64 " incomplete span%s not recorded", incomplete,
               incomplete == 1 ? " was" : "s were");
    report(0, "%" PRIu64 " %s%s%s, %" PRIu64 " missed, %.1f MiB in %s", counts.events,
           request->kind == SPEC_OBJECTS ? "object" : "event", counts.events == 1 ? "" : "s",
           cut_short ? CONSUMER_CUT_SHORT : "", counts.missed, size, recording->archive);
    return end;
}

int record_main(const struct options *options)
{
    struct recording recording = { .interval = options->interval ? options->interval : CLOCK_SEC };
    struct why ignored;

    if (!options->output)
        return report(EXIT_USAGE, "record needs -o, with a name for the new archive");
    if ((options->keep.bytes && options->volume.bytes > options->keep.bytes / 2) ||
        (options->keep.nsec && options->volume.nsec > options->keep.nsec))
        return report(EXIT_USAGE, "--keep removes whole volumes, so -v has to be smaller than it");
    int status =
        consumer_run(options, &(struct consumer){ &recording, prepare, .consume = consume });
    recorder_finish(recording.recorder, NULL, &ignored);
    retention_free(recording.retention);
    sampler_clear(&recording.sampler);
    return status;
}
