#include "import/conversion.h"

#include "recorder/charts.h"
#include "source/archive/history.h"

#include <limits.h>
#include <sys/param.h>
#include <unistd.h>

#define INTERVAL_MIN 1000000 /* pmchart goes no lower */
#define INTERVALS_USUAL 100
#define INTERVALS_MAX 1000000
#define PROGRESS_STEP 65536
#define NEVER UINT64_MAX

struct target {
    const struct recorder_probe *recorded;
    uint32_t number; /* among the probes of the charts */
};

struct run {
    struct conversion *conversion;
    struct recorder *recorder;
    struct charts *charts;
    struct target *targets;
    uint64_t tick;             /* when lanes are next written, or NEVER */
    struct pmev_result sample; /* the next to be merged; its time is NEVER after the last */
};

/* 1, 2 or 5 times a power of ten. */
static uint64_t choose_interval(uint64_t length)
{
    uint64_t interval = INTERVAL_MIN;

    for (int step = 0; length / interval >= INTERVALS_USUAL; step++)
        interval = step % 3 == 1 ? interval / 2 * 5 : interval * 2;
    return interval;
}

static int next_sample(struct run *run, struct why *why)
{
    struct pmev_reader *reader = run->conversion->sampled;
    int code = reader ? pmev_reader_next(reader, &run->sample, why_text(why)) : 0;

    if (code <= 0)
        run->sample.nsec = NEVER;
    return code;
}

static int write_sample(struct run *run, struct why *why)
{
    struct pmev_result kept = { run->sample.nsec, 0, NULL };
    pmValueSet **sets = (pmValueSet **)calloc((size_t)run->sample.count + 1, sizeof(pmValueSet *));
    int code = 0;

    if (!(kept.sets = sets))
        return why_no_memory(why);
    for (int i = 0; i < run->sample.count; i++) {
        const struct pmev_metric *metric =
            pmev_reader_find(run->conversion->sampled, run->sample.sets[i]->pmid);
        if (metric && history_is_sampled(metric))
            sets[kept.count++] = run->sample.sets[i];
    }
    if (kept.count > 0 || run->sample.count == 0)
        code = recorder_sample(run->recorder, &kept, why);
    free((void *)sets);
    return code < 0 ? code : next_sample(run, why);
}

/* Lanes go on for two intervals after the last event, as pmchart stops short of the end. */
static int write_lanes(struct run *run, struct why *why)
{
    uint64_t nsec = run->tick, last = run->conversion->summary->last;
    uint64_t interval = run->conversion->interval;

    run->tick = nsec > last + interval ? NEVER : nsec + interval;
    return charts_write(run->charts, nsec, MIN(nsec, last), why);
}

/* Writes the samples and lanes that are due by nsec. */
static int catch_up(struct run *run, uint64_t nsec, struct why *why)
{
    int code = 0;

    while (code >= 0 && MIN(run->tick, run->sample.nsec) <= nsec)
        code = run->tick < run->sample.nsec ? write_lanes(run, why) : write_sample(run, why);
    return code;
}

static int add_probes(struct run *run, struct why *why)
{
    struct import_probe *probes = run->conversion->summary->probes;
    uint32_t number = 0, charted = 0;
    int code = 0;

    for (const struct import_probe *probe = probes; probe; probe = probe->next)
        number++;
    if (!(run->targets = calloc(number + 1, sizeof(*run->targets))) ||
        !(run->charts = charts_new(run->recorder)))
        return why_no_memory(why);
    number = 0;
    for (struct import_probe *probe = probes; probe && code >= 0; probe = probe->next) {
        struct target *target = probe->user = &run->targets[number++];
        size_t count;
        const struct pmev_field *fields = pmev_layout_fields(probe->layout, &count);

        if (probe->span_words) {
            code = recorder_span_probe(run->recorder, probe->name, fields, count, probe->format,
                                       &target->recorded, why);
        } else if ((code = recorder_probe(run->recorder, probe->name, fields, count, probe->format,
                                          &target->recorded, why)) >= 0) {
            target->number = charted++;
            code = charts_add_probe(run->charts, probe->layout, why);
        }
    }
    return code;
}

static int start(struct run *run, struct why *why)
{
    struct conversion *conversion = run->conversion;
    const struct import_summary *summary = conversion->summary;
    uint64_t tick = summary->first - summary->first % conversion->interval;
    int code = next_sample(run, why);
    uint64_t first = MIN(run->sample.nsec, tick);

    if (code >= 0 && conversion->sampled)
        code = pmev_reader_copy_metadata(conversion->sampled, recorder_writer(run->recorder),
                                         history_is_sampled, why_text(why));
    if (code < 0 || (code = add_probes(run, why)) < 0 ||
        (code = charts_start(run->charts, first, conversion->interval, (unsigned)summary->cpus,
                             why)) < 0)
        return code;
    run->tick = code > 0 ? tick : NEVER;
    const char *name;
    for (size_t i = 0, used = 0; (name = charts_metric(run->charts, i)); i++)
        used += (size_t)pmsprintf(conversion->charts + used, sizeof(conversion->charts) - used,
                                  "%s%s", i ? " " : "", name);
    return recorder_start(run->recorder, MIN(run->sample.nsec, MIN(run->tick, summary->first)),
                          why);
}

static int write_item(struct run *run, const struct import_item *item, struct why *why)
{
    int code = catch_up(run, item->end, why);

    if (code < 0)
        return code;
    if (!item->probe) {
        charts_gap(run->charts, item->event.nsec, item->missed);
        return recorder_gap(run->recorder, item->event.nsec, item->missed, why);
    }
    const struct target *target = item->probe->user;
    if (!item->probe->span_words)
        charts_event(run->charts, target->number, &item->event);
    return recorder_event(run->recorder, target->recorded, &item->event, why);
}

static int write_all(struct run *run, struct why *why)
{
    const struct conversion *conversion = run->conversion;
    const struct importer_host *host = conversion->host;
    struct import_item item;
    int code = start(run, why);

    for (size_t done = 1; code >= 0 && (code = importer_next(conversion->importer, &item, why)) > 0;
         done++) {
        code = write_item(run, &item, why);
        if (done % PROGRESS_STEP == 0 &&
            !host->progress(host->context, conversion->archive, done, conversion->summary->events))
            code = why_set(why, -EINTR, "interrupted");
    }
    return code < 0 ? code : catch_up(run, NEVER - 1, why);
}

static int check(struct conversion *conversion, struct why *why)
{
    const struct import_summary *summary = conversion->summary;
    uint64_t first, last;

    if (!conversion->interval)
        conversion->interval = choose_interval(summary->last - summary->first);
    if (conversion->interval < INTERVAL_MIN ||
        (summary->last - summary->first) / conversion->interval > INTERVALS_MAX)
        return why_set(why, -EINVAL, "-t must be at least 1ms, and a millionth of the trace");
    if (summary->last / 1000000000 > UINT32_MAX)
        return why_set(why, -ERANGE,
                       "the trace has a time before 1970 or after 2106; --start can move it");
    if (!conversion->sampled)
        return 0;
    pmev_reader_bounds(conversion->sampled, &first, &last);
    if (first > summary->last || last < summary->first)
        return why_set(why, -ERANGE,
                       "the archive to merge is of another period than the trace; "
                       "--start can move the trace");
    return 0;
}

int conversion_run(struct conversion *conversion, struct why *why)
{
    struct run run = { .conversion = conversion };
    struct pmev_label label = { .host = conversion->summary->host };
    struct why ignored;
    int code = check(conversion, why);

    if (conversion->sampled)
        label = *pmev_reader_label(conversion->sampled);
    if (code < 0 || (code = recorder_new(conversion->archive, &label, &run.recorder, why)) < 0)
        return code;
    if (conversion->summary->origin)
        code = recorder_origin(run.recorder, (int64_t)conversion->summary->origin, why);
    if (code >= 0 && (!conversion->compact || (code = recorder_compact(run.recorder, why)) >= 0))
        code = write_all(&run, why);
    charts_free(run.charts);
    free(run.targets);
    int closed = recorder_finish(run.recorder, &conversion->counts, code < 0 ? &ignored : why);
    if (code < 0 || closed < 0)
        recorder_remove(conversion->archive);
    return code < 0 ? code : closed;
}
