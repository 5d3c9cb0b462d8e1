#include "web/extract.h"

#include "recorder/recorder.h"

#define BATCH_BYTES ((size_t)128 * 1024)
#define BATCH_RECORDS 1000

struct extractor {
    struct timeline *timeline;
    struct recorder *recorder;
    struct pmev_packer packer;
    char *buffer;
    unsigned records;
    size_t gap; /* the next to be written */
};

static int describe(void *context, pmID pmid, struct pmev_writer *writer, struct why *why)
{
    const struct kinds *kinds = context;

    for (size_t i = 0; i < kinds->count; i++) {
        const struct kind *kind = kinds->list[i];

        for (size_t j = 0; j < kind->shape->count; j++)
            if (kind->shape->fields[j].pmid == pmid && kind->fields[j].metric)
                return recorder_describe_field(writer, pmid, kind->shape->fields[j].type,
                                               kind->fields[j].metric, why);
    }
    return recorder_describe_field(writer, pmid, PM_TYPE_UNKNOWN, NULL, why);
}

static char *format_text(void *context, const char *probe)
{
    const struct kinds *kinds = context;

    for (size_t i = 0; i < kinds->count; i++)
        if (kinds->list[i]->format_text && strcmp(kinds->list[i]->shape->probe, probe) == 0)
            return strdup(kinds->list[i]->format_text);
    return NULL;
}

static int flush(struct extractor *extractor, struct why *why)
{
    const struct recorder_source source = { extractor->timeline->kinds, describe, format_text };
    pmValueSet batch = arrays_set(pmev_packer_finish(&extractor->packer));
    int code = recorder_batch(extractor->recorder, &batch, &source, why);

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

static int write_gap(struct extractor *extractor, const struct gap *gap, struct why *why)
{
    uint64_t left = gap->missed;
    int code;

    do {
        int32_t part = left > INT32_MAX ? INT32_MAX : (int32_t)left;
        code = note_packed(extractor, pmev_packer_missed(&extractor->packer, gap->period.to, part),
                           why);
        left -= (uint64_t)part;
    } while (code >= 0 && left > 0);
    return code;
}

static int write_gaps(struct extractor *extractor, struct period period, uint64_t until,
                      struct why *why)
{
    const struct timeline *timeline = extractor->timeline;
    int code = 0;

    while (code >= 0 && extractor->gap < timeline->ngaps &&
           timeline->gaps[extractor->gap].period.to <= until) {
        const struct gap *gap = &timeline->gaps[extractor->gap++];

        if (gap->period.to >= period.from && gap->period.from < period.to)
            code = write_gap(extractor, gap, why);
    }
    return code;
}

static int write_events(struct extractor *extractor, struct period period, struct why *why)
{
    struct timeline *timeline = extractor->timeline;
    const struct events *events = &timeline->events;
    struct shaped *record = &timeline->record;
    int code = 0;

    for (uint32_t id = events->first; events_has(events, id) && code >= 0; id++) {
        uint64_t start = events_get(events, id)->start, end = start + events_duration(events, id);

        if (start >= period.to || (start < period.from && end <= period.from) ||
            (code = write_gaps(extractor, period, end, why)) < 0)
            continue;
        events_read(events, timeline->kinds, id, record);
        code = shapes_pack(record, &extractor->packer);
        if (code >= 0 && record->shape->kind == RECORD_SPAN)
            code =
                shapes_pack_end(&timeline->kinds->shapes, record->leading ? record->fields : NULL,
                                end, &extractor->packer);
        code = note_packed(extractor, code, why);
    }
    if (code < 0 || (code = write_gaps(extractor, period, UINT64_MAX, why)) < 0 ||
        (code = flush(extractor, why)) < 0)
        return code;
    if (recorder_counts(extractor->recorder).events == 0)
        return why_set(why, PM_ERR_VALUE, "there are no events in this range");
    return 0;
}

int extract_archive(struct timeline *timeline, struct period period, const char *host,
                    const char *archive, struct why *why)
{
    struct extractor extractor = { timeline, .buffer = malloc(PMEV_ARRAY_MAX) };
    struct why ignored;

    if (!extractor.buffer)
        return why_no_memory(why);
    pmev_packer_init(&extractor.packer, extractor.buffer, PMEV_ARRAY_MAX);
    int code =
        recorder_new(archive, &(struct pmev_label){ .host = host }, &extractor.recorder, why);
    if (code >= 0)
        code = write_events(&extractor, period, why);
    int finished = recorder_finish(extractor.recorder, NULL, code < 0 ? &ignored : why);
    free(extractor.buffer);
    return code < 0 ? code : finished;
}
