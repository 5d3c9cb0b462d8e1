#include "web/extract.h"

#include "web/samples.h"

#define BATCH_BYTES ((size_t)128 * 1024)
#define BATCH_RECORDS 1000

struct extractor {
    const struct extract *extract;
    struct timeline *timeline;
    extract_take_fn *take;
    void *context;
    struct recorder *recorder; /* this and the next may be NULL */
    struct graphs *graphs;
    uint64_t next_sample;
    struct pmev_packer packer;
    char *buffer;
    unsigned records;
    size_t gap; /* the next to be written */
};

static int describe(void *kinds, pmID pmid, struct pmev_writer *writer, struct why *why)
{
    int type;
    const char *metric = kinds_metric(kinds, pmid, &type);

    return recorder_describe_field(writer, pmid, type, metric, why);
}

static int record_batch(void *context, const pmValueSet *batch, struct why *why)
{
    const struct extractor *extractor = context;
    struct kinds *kinds = extractor->timeline->kinds;
    const struct recorder_source source = { kinds, describe, kinds_glossary(kinds).format_text };

    return recorder_batch(extractor->recorder, batch, &source, why);
}

static int flush(struct extractor *extractor, struct why *why)
{
    pmValueSet batch = arrays_set(pmev_packer_finish(&extractor->packer));
    int code = extractor->take(extractor->context, &batch, why);

    pmev_packer_init(&extractor->packer, extractor->buffer, PMEV_ARRAY_MAX);
    extractor->records = 0;
    return code;
}

/* The buffer is far larger than a batch, so only a monstrous record can fail to fit. */
static int note_packed(struct extractor *extractor, int code, struct why *why)
{
    if (code < 0)
        return why_set(why, code, "cannot pack an event: %s", pmErrStr(code));
    bool is_full = ++extractor->records == BATCH_RECORDS ||
                   pmev_packer_finish(&extractor->packer)->vlen > BATCH_BYTES;
    return is_full ? flush(extractor, why) : 0;
}

static int write_samples(struct extractor *extractor, uint64_t until, struct why *why)
{
    int code = 0;

    while (code >= 0 && extractor->next_sample < until && (code = flush(extractor, why)) >= 0) {
        code = samples_write_next(extractor->graphs, extractor->recorder, why);
        extractor->next_sample = samples_next(extractor->graphs);
    }
    return code;
}

static int write_gap(struct extractor *extractor, uint64_t nsec, uint64_t left, struct why *why)
{
    int code = write_samples(extractor, nsec, why);

    while (code >= 0) {
        int32_t part = left > INT32_MAX ? INT32_MAX : (int32_t)left;
        code = note_packed(extractor, pmev_packer_missed(&extractor->packer, nsec, part), why);
        if ((left -= (uint64_t)part) == 0)
            break;
    }
    return code;
}

static int write_gaps(struct extractor *extractor, uint64_t until, struct why *why)
{
    const struct timeline *timeline = extractor->timeline;
    struct period period = extractor->extract->excerpt->period;
    int code = 0;

    while (code >= 0 && extractor->gap < timeline->ngaps &&
           timeline->gaps[extractor->gap].period.to <= until) {
        const struct gap *gap = &timeline->gaps[extractor->gap++];

        if (gap->period.to >= period.from && gap->period.from < period.to)
            code = write_gap(extractor, gap->period.to < period.to ? gap->period.to : period.to,
                             gap->missed, why);
    }
    return code;
}

static int write_event(struct extractor *extractor, uint32_t id, struct why *why)
{
    struct timeline *timeline = extractor->timeline;
    struct shaped *record = &timeline->record;
    uint64_t end = events_end(&timeline->events, id);
    int code;

    if ((code = write_gaps(extractor, end, why)) < 0 ||
        (code = write_samples(extractor, end, why)) < 0)
        return code;
    events_read(&timeline->events, timeline->kinds, id, record);
    code = shapes_pack(record, &extractor->packer);
    if (code >= 0 && record->shape->kind == RECORD_SPAN)
        code = shapes_pack_end(&timeline->kinds->shapes, record->leading ? record->fields : NULL,
                               end, &extractor->packer);
    return note_packed(extractor, code, why);
}

/* How many of the events that were let go lay in the range is not known, so all are counted. */
static int write_events(struct extractor *extractor, const uint64_t *members, struct why *why)
{
    const struct extract *extract = extractor->extract;
    const struct timeline *timeline = extractor->timeline;
    uint64_t from = extract->excerpt->period.from;
    int code = 0;

    if (timeline_lacks_forgotten(timeline, extract->excerpt->period))
        code = write_gap(extractor, from > timeline->began ? from : timeline->began,
                         timeline->forgotten, why);
    for (uint64_t i = 0; code >= 0 && excerpt_next_member(&timeline->events, members, &i); i++)
        code = write_event(extractor, timeline->events.first + (uint32_t)i, why);
    if (code < 0 || (code = write_gaps(extractor, UINT64_MAX, why)) < 0 ||
        (code = write_samples(extractor, UINT64_MAX, why)) < 0)
        return code;
    return flush(extractor, why);
}

static int run(struct extractor *extractor, struct why *why)
{
    const struct extract *extract = extractor->extract;
    uint64_t *members = excerpt_members(extract->excerpt, extract->earlier_too);
    int code;

    extractor->timeline = extract->excerpt->timeline;
    extractor->next_sample = extractor->graphs ? samples_next(extractor->graphs) : UINT64_MAX;
    if (members && (extractor->buffer = malloc(PMEV_ARRAY_MAX))) {
        pmev_packer_init(&extractor->packer, extractor->buffer, PMEV_ARRAY_MAX);
        code = write_events(extractor, members, why);
    } else {
        code = why_no_memory(why);
    }
    free(extractor->buffer);
    free(members);
    return code;
}

int extract_batches(const struct extract *extract, extract_take_fn *take, void *context,
                    struct why *why)
{
    return run(&(struct extractor){ .extract = extract, .take = take, .context = context }, why);
}

int extract_archive(const struct extract *extract, struct graphs *graphs, const char *host,
                    const char *archive, struct why *why)
{
    const struct excerpt *excerpt = extract->excerpt;
    struct extractor extractor = {
        .extract = extract, .take = record_batch, .context = &extractor, .graphs = graphs
    };
    struct why ignored;

    if (excerpt->total == 0 && !(extract->earlier_too && excerpt->nearlier))
        return why_set(why, PM_ERR_VALUE, "%s",
                       timeline_lacks_forgotten(excerpt->timeline, excerpt->period)
                           ? "the events of this range have been let go; -M keeps more"
                           : "there are no events in this range");
    int code =
        recorder_new(archive, &(struct pmev_label){ .host = host }, &extractor.recorder, why);
    if (code >= 0 && graphs)
        code = samples_start(graphs, excerpt->period, extractor.recorder, why);
    if (code >= 0)
        code = run(&extractor, why);
    int finished = recorder_finish(extractor.recorder, NULL, code < 0 ? &ignored : why);
    return code < 0 ? code : finished;
}
