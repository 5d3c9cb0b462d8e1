/* stored.c - events and samples from an archive.  The page shows them as they are read. */
#include "client/archive.h"
#include "schema/names.h"
#include "spec/named.h"
#include "spec/number.h"
#include "web/json.h"
#include "web/session.h"
#include "web/totals.h"
#include "web/words.h"

#define USUAL_GRAPHS 2
#define RESULTS_PER_STEP 16
#define LOOK_INTERVAL (2 * NUMBER_MSEC)
#define STATM_SHARED 3                   /* which number of that file it is */
#define PROGRAM_BYTES ((size_t)24 << 20) /* that we and our libraries may have mapped in */

struct stored {
    struct archive events, samples;
    struct period period;
    bool events_left, samples_left;
    uint64_t next_look; /* at how much is mapped in */
};

static char *instance_name(void *context, pmInDom indom, int instance, uint64_t nsec)
{
    const struct stored *stored = context;
    const char *name = pmev_reader_instance(stored->samples.reader, indom, instance, nsec);

    return name ? strdup(name) : NULL;
}

static bool has_chart(const struct pmev_metric *metric)
{
    return history_is_sampled(metric) && metric->desc.type <= PM_TYPE_DOUBLE &&
           !names_after(metric->name, "event.");
}

static int stored_add_graph(struct session *session, const char *name, struct why *why)
{
    struct stored *stored = session->state;
    const struct pmev_metric *metric = NULL;

    while ((metric = pmev_reader_metrics(stored->samples.reader, metric)) &&
           strcmp(metric->name, name) != 0)
        continue;
    if (!metric)
        return why_set(why, PM_ERR_NAME, "the archive has no metric %.200s", name);
    int code = graphs_add(&session->graphs, name, &metric->desc, why);
    if (code >= 0) {
        pmev_reader_seek(stored->samples.reader, stored->samples.window.start);
        stored->samples_left = true;
    }
    return code;
}

/* The first that have values, which parameters of events never do. */
static void add_usual_graphs(struct session *session)
{
    const struct stored *stored = session->state;
    struct pmev_reader *reader = stored->samples.reader;
    const struct pmev_metric *found[USUAL_GRAPHS];
    struct pmev_result result;
    struct why ignored;
    size_t count = 0;

    for (int i = 0; i < RESULTS_PER_STEP && count == 0 &&
                    history_next_sample(reader, &result, ignored.text) > 0;
         i++) {
        for (int j = 0; j < result.count && count < USUAL_GRAPHS; j++) {
            const struct pmev_metric *metric = pmev_reader_find(reader, result.sets[j]->pmid);

            if (metric && result.sets[j]->numval > 0 && has_chart(metric) &&
                !names_after(metric->name, "pmcd."))
                found[count++] = metric;
        }
    }
    for (size_t i = 0; i < count; i++)
        stored_add_graph(session, found[i]->name, &ignored);
}

static int64_t find_own_origin(const struct pmev_reader *reader)
{
    for (const struct pmev_metric *note = NULL; (note = pmev_reader_metrics(reader, note));)
        if (names_after(note->name, SHAPES_ORIGIN) && note->help &&
            pmev_reader_everywhere(reader, note->desc.pmid))
            return strtoll(note->help, NULL, 10);
    return 0;
}

static int stored_open(struct session *session, struct why *why)
{
    struct stored *stored = session->state = calloc(1, sizeof(*stored));
    struct period *period = &stored->period;

    if (!stored)
        return why_no_memory(why);
    int code = archive_open(&stored->samples, session->options, why);
    if (code < 0)
        return code;
    pmev_reader_bounds(stored->samples.reader, &period->from, &period->to);
    period->from =
        period->from > stored->samples.window.start ? period->from : stored->samples.window.start;
    period->to =
        (period->to < stored->samples.window.finish ? period->to : stored->samples.window.finish) +
        1;
    session->origin = period->from - period->from % NUMBER_SEC;
    snprintf(session->host, sizeof(session->host), "%s",
             pmev_reader_label(stored->samples.reader)->host);
    session->own_origin = find_own_origin(stored->samples.reader);
    session->graphs.instance_name = instance_name;
    session->graphs.context = stored;
    if (!session->options->nmetrics)
        add_usual_graphs(session);
    return 0;
}

static int open_replay(const struct session *session, const char *spec, struct archive *archive,
                       struct why *why)
{
    int code = archive_open(archive, session->options, why);

    if (code < 0 || (code = archive_replay(archive, spec, why)) < 0)
        archive_close(archive);
    return code;
}

static void stored_close(struct session *session)
{
    struct stored *stored = session->state;

    archive_close(&stored->events);
    archive_close(&stored->samples);
    free(stored);
}

static int stored_start(struct session *session, const char *spec, struct why *why)
{
    struct stored *stored = session->state;
    struct archive archive;
    int code = open_replay(session, spec, &archive, why);

    if (code < 0)
        return code;
    archive_close(&stored->events);
    stored->events = archive;
    session->kinds.glossary = replay_glossary(archive.replay);
    stored->events_left = true;
    session->is_digesting = false;
    return 0;
}

static int stored_check(struct session *session, const char *spec, struct why *why)
{
    struct archive archive;
    int code = open_replay(session, spec, &archive, why);

    if (code >= 0)
        archive_close(&archive);
    return code;
}

static int explain_failure(int code, struct why *why)
{
    if (code == -ENOSPC || code == -EDQUOT)
        return why_set(why, code,
                       "the disk that has %.200s is full, so the rest of the archive was not read; "
                       "narrow the spec, or run again with -S, -T, a larger -M or another TMPDIR",
                       spill_folder());
    if (code == -ENOMEM || code <= -PM_ERR_BASE)
        return why_set(why, code, "cannot take the archive's events: %s", pmErrStr(code));
    return why_set(
        why, code,
        "the rest of the archive needs a file in %.200s: %s; set TMPDIR to another folder",
        spill_folder(), strerror(-code));
}

/* The events have what the index leaves of the memory. */
static int make_room(struct timeline *timeline, size_t memory, struct why *why)
{
    size_t index = timeline_size(timeline) - timeline->events.size;

    if (index > memory)
        return why_set(why, -ENOMEM,
                       "the rest of the archive has more lanes than fit in memory; narrow the "
                       "spec, or run again with -S, -T or a larger -M");
    int code = events_spill(&timeline->events, memory - index);
    return code < 0 ? explain_failure(code, why) : 0;
}

static int take_batch(struct session *session, const pmValueSet *batch, struct why *why)
{
    struct timeline *timeline = &session->trace->timeline;

    timeline->spill.limit = session->memory / 2;
    int code = session_take(session, batch);
    return code < 0 ? explain_failure(code, why) : make_room(timeline, session->memory, why);
}

/* Returns whether there are more.  Without them every answer is still right, only slower. */
static bool make_digest(struct timeline *timeline, size_t memory)
{
    struct why ignored;

    return digests_step(&timeline->digests, &timeline->spill) > 0 &&
           make_room(timeline, memory, &ignored) == 0;
}

/* Returns whether there may be more. */
static bool read_events(struct session *session)
{
    struct stored *stored = session->state;
    struct timeline *timeline = &session->trace->timeline;
    const pmValueSet *batch;
    struct why why;

    if (!timeline->period.from)
        timeline->period = stored->period;
    totals_prepare(&timeline->tracks[BY_CPU], &timeline->events);
    int code = replay_next(stored->events.replay, &batch, &why);
    if (code > 0 && (code = take_batch(session, batch, &why)) >= 0)
        return true;
    session_interrupt(session);
    session->is_digesting = true;
    for (int i = 0; i < GROUPINGS; i++)
        session->is_digesting &= digests_plan(&timeline->digests, &timeline->tracks[i],
                                              &timeline->events, timeline->kinds) == 0;
    if (code == 0)
        return false;
    session->trouble = why;
    if (timeline->latest && timeline->latest < stored->period.to &&
        timeline_add_outage(timeline, (struct period){ timeline->latest, stored->period.to }) == 0)
        timeline->gaps[timeline->ngaps - 1].is_unread = true;
    return false;
}

static bool read_samples(struct session *session)
{
    struct stored *stored = session->state;
    struct pmev_result result;
    struct why why;
    int code = 1;

    for (int i = 0; i < RESULTS_PER_STEP && code > 0; i++) {
        code = history_next_sample(stored->samples.reader, &result, why_text(&why));
        if (code > 0 && result.nsec > stored->samples.window.finish)
            return false;
        if (code > 0 && graphs_take(&session->graphs, result.nsec, result.sets, result.count) < 0)
            code = why_no_memory(&why);
    }
    if (code < 0)
        session->trouble = why;
    return code > 0;
}

/* The pages of the files count as ours for as long as they are mapped in. */
static void limit_mapped(struct session *session)
{
    struct stored *stored = session->state;
    const struct timeline *timeline = &session->trace->timeline;
    char text[128] = "", *at = text;

    if ((!timeline->events.spill_map && !timeline->spill.nfiles) ||
        session_clock() < stored->next_look)
        return;
    stored->next_look = session_clock() + LOOK_INTERVAL;
    FILE *file = fopen("/proc/self/statm", "re");
    uint64_t pages = 0;
    if (file && fgets(text, sizeof(text), file))
        for (int i = 0; i < STATM_SHARED; i++)
            pages = strtoull(at, &at, 10);
    if (file)
        fclose(file);
    if (pages * (uint64_t)getpagesize() < session->memory / 2 + PROGRAM_BYTES)
        return;
    events_page_out(&timeline->events);
    spill_page_out(&timeline->spill);
}

static uint64_t stored_step(struct session *session)
{
    struct stored *stored = session->state;
    struct timeline *timeline = &session->trace->timeline;

    limit_mapped(session);
    session->is_digesting = session->is_digesting && make_digest(timeline, session->memory);
    stored->events_left = stored->events_left && read_events(session);
    stored->samples_left = stored->samples_left && read_samples(session);
    session->loaded = stored->events_left    ? timeline->latest ?: stored->period.from
                      : stored->samples_left ? stored->period.to
                                             : 0;
    return stored->events_left || stored->samples_left || session->is_digesting ? 0 : SESSION_IDLE;
}

static int stored_write_metrics(struct session *session, struct output *out, struct why *why)
{
    const struct stored *stored = session->state;
    const struct pmev_metric *metric = NULL;

    (void)why;
    while ((metric = pmev_reader_metrics(stored->samples.reader, metric)))
        if (has_chart(metric))
            json_text(out, NULL, metric->name);
    return 0;
}

static void write_spans_of(const char *probe, struct output *out)
{
    const struct named_spans *spans;

    for (size_t i = 0; (spans = named_ready_made(i)); i++)
        if (strcmp(spans->needs, probe) == 0)
            words_write_spans(spans, out);
}

/* Those that the archive lists, and any others that have been seen in it. */
static int stored_write_probes(struct session *session, struct output *out, struct why *why)
{
    const struct stored *stored = session->state;
    struct kinds *kinds = &session->kinds;
    struct notes notes;

    notes_read(&notes, stored->samples.reader, &kinds->shapes);
    notes_clear(&notes);
    for (struct shape *shape = kinds->shapes.table; shape; shape = shape->hh.next) {
        const struct kind *kind = kinds_of(kinds, shape);
        if (!kind)
            return why_no_memory(why);
        if (shape->kind == RECORD_EVENT)
            write_spans_of(shape->probe, out);
        output_print(out, "[");
        json_text(out, NULL, shape->probe);
        output_print(out, "[");
        for (size_t i = 0; i < shape->count; i++)
            json_text(out, NULL, kind->fields[i].name);
        json_close(out, ']');
        json_close(out, ']');
    }
    return 0;
}

static int stored_list_objects(struct session *session, const char *spec, struct timeline *objects,
                               uint32_t limit, struct why *why)
{
    (void)session, (void)spec, (void)objects, (void)limit;
    return why_set(why, -ENOTSUP, "only a live host has objects");
}

const struct source stored_source = {
    false,       stored_open,      stored_close,         stored_start,        stored_check,
    stored_step, stored_add_graph, stored_write_metrics, stored_write_probes, stored_list_objects,
};
