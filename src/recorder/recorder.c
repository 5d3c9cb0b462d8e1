/* recorder.c - packs events into batches, and writes those and samples in order of time. */
#include "recorder/parts.h"

#include <errno.h>
#include <utlist.h>

#define BATCH_BYTES ((size_t)120 << 10) /* stock clients take quadratic time to free a batch */
#define RECENT_LAYOUTS 64
#define BATCH_NSEC 1000000000         /* so that a batch's time says when its events were */
#define RECORD_ROOM ((size_t)4 << 20) /* for one record that is larger than a whole batch */

struct recorder_probe {
    struct pmev_layout *layout;
    struct shape *shape;
    enum record_kind kind;
    size_t identifiers; /* of a span: how many of its fields are its id and its parent */
    struct recorder_probe *next;
};

int recorder_new(const char *archive, const struct pmev_label *label, struct recorder **out,
                 struct why *why)
{
    struct recorder *recorder = calloc(1, sizeof(*recorder));
    struct why ignored;

    if (!recorder)
        return why_no_memory(why);
    recorder->events =
        (pmValueSet){ pmID_build(NAMES_DOMAIN, 0, 0), 1, PM_VAL_SPTR, { { .inst = PM_IN_NULL } } };
    recorder->sets[recorder->nsets++] = &recorder->events;
    recorder->batch = 1;
    recorder->buffer = malloc(RECORD_ROOM);
    int code = recorder->buffer
                   ? pmev_writer_create(archive, label, &recorder->writer, why_text(why))
                   : why_no_memory(why);
    if (code >= 0 && pmev_writer_stacks_once(recorder->writer, recorder->events.pmid) < 0)
        code = why_no_memory(why);
    if (code < 0 || (code = describe_fixed(recorder, why)) < 0) {
        recorder_finish(recorder, NULL, &ignored);
        return code;
    }
    *out = recorder;
    return 0;
}

static int write_result(struct recorder *recorder, struct pmev_result result, struct why *why)
{
    if (result.nsec < recorder->written)
        result.nsec = recorder->written;
    int code = pmev_writer_result(recorder->writer, &result, why_text(why));
    if (code >= 0) {
        recorder->written = result.nsec;
        recorder->started = true;
    }
    return code;
}

int recorder_idle(struct recorder *recorder, uint64_t nsec, struct why *why)
{
    pmEventArray empty = { .ea_type = PM_TYPE_EVENT, .ea_len = offsetof(pmEventArray, ea_record) };
    int code = recorder->started ? recorder_flush(recorder, why) : 0;

    recorder->events.vlist[0].value.pval = (pmValueBlock *)&empty;
    if (code >= 0)
        code = write_result(recorder, (struct pmev_result){ nsec, 1, recorder->sets }, why);
    recorder->events.vlist[0].value.pval = NULL;
    return code;
}

/* A compact archive starts with an empty block, so that it is known to be unfinished. */
int recorder_start(struct recorder *recorder, uint64_t nsec, struct why *why)
{
    if (recorder->started)
        return 0;
    int code = recorder_idle(recorder, nsec, why);
    if (code >= 0 && recorder->encoder)
        code = blocks_write(recorder, false, why);
    return code < 0 ? code : pmev_writer_flush(recorder->writer, why_text(why));
}

/* Each batch has a time of its own, so that a volume can end after any. */
struct pmev_result recorder_next_result(struct recorder *recorder)
{
    struct pmev_result result = { recorder->latest, recorder->nsets, recorder->sets };

    if (result.nsec <= recorder->written)
        result.nsec = recorder->written + 1;
    recorder->nsets = 1;
    recorder->batch++;
    return result;
}

static int write_batch(struct recorder *recorder, pmValueBlock *array, struct why *why)
{
    int code = recorder_start(recorder, recorder->first, why);

    recorder->events.vlist[0].value.pval = array;
    return code < 0 ? code : write_result(recorder, recorder_next_result(recorder), why);
}

static int end_batch(struct recorder *recorder, struct why *why)
{
    if (!recorder->packing)
        return 0;
    recorder->packing = false;
    pmValueSet batch = arrays_set(pmev_packer_finish(&recorder->packer));
    return recorder->encoder ? blocks_add(recorder, &batch, NULL, why)
                             : write_batch(recorder, batch.vlist[0].value.pval, why);
}

static int end_block(struct recorder *recorder, struct why *why)
{
    int code = end_batch(recorder, why);

    if (code < 0 || !recorder->encoder || pmev_encoder_contents(recorder->encoder)->rows == 0)
        return code;
    return blocks_write(recorder, false, why);
}

int recorder_flush(struct recorder *recorder, struct why *why)
{
    int code = end_block(recorder, why);

    return code < 0 ? code : pmev_writer_flush(recorder->writer, why_text(why));
}

int recorder_finish(struct recorder *recorder, struct recorder_counts *counts, struct why *why)
{
    struct why ignored;

    if (!recorder)
        return 0;
    int code = end_batch(recorder, why);
    if (code >= 0 && recorder->encoder && recorder->started)
        code = blocks_write(recorder, true, why);
    pmev_encoder_free(recorder->encoder);
    int closed = pmev_writer_close(recorder->writer, why_text(code < 0 ? &ignored : why));
    if (counts)
        *counts = recorder->counts;
    for (struct recorder_probe *probe = recorder->probes, *next; probe; probe = next) {
        next = probe->next;
        pmev_layout_free(probe->layout);
        free(probe);
    }
    HASH_RELEASE(recorder->entries, free);
    shapes_clear(&recorder->shapes, NULL);
    free(recorder->spec);
    free(recorder->buffer);
    free(recorder);
    return code < 0 ? code : closed;
}

struct recorder_counts recorder_counts(const struct recorder *recorder)
{
    return recorder->counts;
}

uint64_t recorder_latest(const struct recorder *recorder)
{
    return recorder->latest;
}

struct pmev_writer *recorder_writer(struct recorder *recorder)
{
    return recorder->writer;
}

int recorder_sample(struct recorder *recorder, const struct pmev_result *result, struct why *why)
{
    /* A block can wait for more events, unless a mark has to stand between them. */
    int code = result->count == 0 ? end_block(recorder, why) : end_batch(recorder, why);

    if (code >= 0 && recorder->encoder)
        code = recorder_start(recorder, result->nsec, why);
    return code < 0 ? code : write_result(recorder, *result, why);
}

static int lay_out(struct recorder *recorder, struct recorder_probe *probe, const char *name,
                   struct pmev_field *fields, size_t count, const char *format, struct why *why)
{
    struct shape_field packed[SHAPES_FIELDS_MAX];
    struct shape *shape, model = { probe->kind, name, packed, .count = 0 };
    int code = 0;

    for (size_t i = 1; probe->kind == RECORD_SPAN && i < count && i <= 2 && fields[i].hidden; i++) {
        code = code < 0 ? code : recorder_name_field(recorder, &fields[i], why);
        packed[model.count++] = (struct shape_field){ fields[i].pmid, PM_TYPE_U64 };
    }
    probe->identifiers = model.duration = model.count;
    for (size_t i = 0; i < count && code >= 0; i++) {
        if (fields[i].hidden)
            continue;
        code = recorder_name_field(recorder, &fields[i], why);
        packed[model.count++] = (struct shape_field){ fields[i].pmid, pmev_field_type(&fields[i]) };
    }
    if (code < 0)
        return code;
    if ((code = pmev_layout_new(name, recorder->shapes.common, fields, count, &probe->layout)) <
            0 ||
        (code = shapes_find(&recorder->shapes, &model, strlen(name), &shape)) < 0)
        return why_set(why, code, "cannot record the probe %.200s: %s", name, pmErrStr(code));
    if (!shape->user)
        code = describe_shape(recorder, shape, format, why);
    probe->shape = shape;
    return code;
}

static int add_probe(struct recorder *recorder, uint32_t flags, const char *name,
                     const struct pmev_field *fields, size_t count, const char *format,
                     const struct recorder_probe **out, struct why *why)
{
    if (count > SHAPES_FIELDS_MAX - PMEV_COMMONS)
        return why_set(why, -E2BIG, "the probe %.200s has %zu fields; the limit is %d", name, count,
                       SHAPES_FIELDS_MAX - PMEV_COMMONS);
    struct recorder_probe *probe = calloc(1, sizeof(*probe));
    struct pmev_field *copy = calloc(count + 1, sizeof(*copy));

    if (probe) {
        probe->kind = record_kind(flags, name, strlen(name));
        LL_PREPEND(recorder->probes, probe);
    }
    for (size_t i = 0; copy && i < count; i++)
        copy[i] = fields[i];
    int code = probe && copy ? lay_out(recorder, probe, name, copy, count, format, why)
                             : why_no_memory(why);
    free(copy);
    if (code >= 0)
        *out = probe;
    return code;
}

int recorder_probe(struct recorder *recorder, const char *name, const struct pmev_field *fields,
                   size_t count, const char *format, const struct recorder_probe **out,
                   struct why *why)
{
    return add_probe(recorder, PM_EVENT_FLAG_POINT, name, fields, count, format, out, why);
}

int recorder_span_probe(struct recorder *recorder, const char *name,
                        const struct pmev_field *fields, size_t count, const char *format,
                        const struct recorder_probe **out, struct why *why)
{
    return add_probe(recorder, PM_EVENT_FLAG_START, name, fields, count, format, out, why);
}

/* When it ended, which is when an agent would have sent it. */
static uint64_t end_of(const struct recorder_probe *probe, const struct pmev_event *event)
{
    uint64_t duration = 0;
    size_t count;

    if (probe && probe->kind == RECORD_SPAN)
        pmev_field_integer(pmev_layout_fields(probe->layout, &count), event, &duration);
    return event->nsec + duration;
}

static int pack_identified(const struct recorder_probe *probe, const struct pmev_event *event,
                           struct pmev_param ids[2], struct pmev_packer *packer)
{
    size_t count;
    const struct pmev_field *fields = pmev_layout_fields(probe->layout, &count) + 1;

    pmev_packer_record(packer, event->nsec,
                       PM_EVENT_FLAG_START | PM_EVENT_FLAG_ID |
                           (probe->identifiers > 1 ? PM_EVENT_FLAG_PARENT : 0));
    for (size_t i = 0; i < probe->identifiers; i++) {
        uint64_t id = 0;

        pmev_field_integer(&fields[i], event, &id);
        ids[i] = (struct pmev_param){ fields[i].pmid, PM_TYPE_U64, .atom.ull = id };
        pmev_packer_param(packer, &ids[i]);
    }
    return pmev_layout_append(probe->layout, event, packer);
}

static int pack_event(struct recorder *recorder, const struct recorder_probe *probe,
                      const struct pmev_event *event)
{
    if (probe->kind != RECORD_SPAN)
        return pmev_layout_pack(probe->layout, event, PM_EVENT_FLAG_POINT, &recorder->packer);
    struct pmev_packer packer = recorder->packer;
    struct pmev_param ids[2];
    int code = probe->identifiers
                   ? pack_identified(probe, event, ids, &packer)
                   : pmev_layout_pack(probe->layout, event, PM_EVENT_FLAG_START, &packer);
    if (code >= 0 && (code = shapes_pack_end(&recorder->shapes, probe->identifiers ? ids : NULL,
                                             end_of(probe, event), &packer)) >= 0)
        recorder->packer = packer;
    return code;
}

/* Packs an event, or with no probe a gap of that many.  PM_ERR_CONV: it never will pack. */
static int pack(struct recorder *recorder, const struct recorder_probe *probe,
                const struct pmev_event *event, int32_t missed, struct why *why)
{
    uint64_t end = end_of(probe, event);
    bool done = end - recorder->first >= BATCH_NSEC || recorder->room > BATCH_BYTES;
    int code = done ? end_batch(recorder, why) : 0;

    for (size_t room = BATCH_BYTES; code >= 0;) {
        if (!recorder->packing)
            pmev_packer_init(&recorder->packer, recorder->buffer, recorder->room = room);
        code = probe ? pack_event(recorder, probe, event)
                     : pmev_packer_missed(&recorder->packer, event->nsec, missed);
        if (code >= 0)
            break;
        if (code != PM_ERR_TOOBIG || room == RECORD_ROOM)
            return PM_ERR_CONV;
        room = recorder->packing ? room : RECORD_ROOM;
        code = end_batch(recorder, why);
    }
    if (code < 0)
        return code;
    if (!recorder->packing)
        recorder->first = end;
    recorder->packing = true;
    recorder->latest = end;
    return 0;
}

int recorder_event(struct recorder *recorder, const struct recorder_probe *probe,
                   const struct pmev_event *event, struct why *why)
{
    struct pmev_event moved;

    if (end_of(probe, event) < recorder->latest) {
        moved = *event;
        moved.nsec += recorder->latest - end_of(probe, event);
        event = &moved;
        recorder->counts.late++;
    }
    int code = pack(recorder, probe, event, 0, why);
    if (code < 0)
        return code == PM_ERR_CONV ? recorder_gap(recorder, event->nsec, 1, why) : code;
    if (recorder->encoder) /* which counts and describes what it is given */
        return 0;
    recorder->counts.events++;
    return describe_in_batch(recorder, probe->shape, NULL, why);
}

int recorder_gap(struct recorder *recorder, uint64_t nsec, uint64_t count, struct why *why)
{
    struct pmev_event when = { .nsec = nsec > recorder->latest ? nsec : recorder->latest };
    int code;

    recorder->counts.missed += recorder->encoder ? 0 : count;
    do {
        int32_t part = count > INT32_MAX ? INT32_MAX : (int32_t)count;
        code = pack(recorder, NULL, &when, part, why);
        count -= (uint64_t)part;
    } while (code >= 0 && count > 0);
    return code;
}

static int unreadable(int code, struct why *why)
{
    return why_set(why, code, "cannot read the events to be recorded: %s", pmErrStr(code));
}

/* shape is NULL for a gap, and for the END of a span. */
static int count_record(struct recorder *recorder, struct shape *shape, uint64_t nsec,
                        const struct recorder_source *source, struct why *why)
{
    recorder->first = nsec < recorder->first ? nsec : recorder->first;
    recorder->latest = nsec > recorder->latest ? nsec : recorder->latest;
    if (!shape)
        return 0;
    (*(shape->kind == RECORD_NOTE ? &recorder->counts.notes : &recorder->counts.events))++;
    return describe_in_batch(recorder, shape, source, why);
}

/* Returns as shapes_read(), and leaves the record in the recorder. */
static int read_record(struct recorder *recorder, struct pmev_cursor *cursor,
                       const struct recorder_source *source, struct why *why)
{
    const struct shaped *record = &recorder->record;
    int code = shapes_read(&recorder->shapes, cursor, NULL, &recorder->record);

    if (code <= 0)
        return code < 0 ? unreadable(code, why) : 0;
    recorder->counts.missed += record->head.missed;
    code = count_record(recorder, shapes_is_span_end(record) ? NULL : record->shape, record->nsec,
                        source, why);
    return code < 0 ? code : 1;
}

/* The shapes that the layouts of one dense array have been found to be. */
struct layouts {
    struct layout_shape {
        const char *layout;
        struct shape *shape;
    } recent[RECENT_LAYOUTS];
};

/* As pmev_packer_copy().  Only the first event of each layout is taken apart. */
static int expand_record(struct recorder *recorder, struct pmev_cursor *cursor,
                         struct layouts *layouts, const struct recorder_source *source,
                         struct why *why)
{
    struct pmev_cursor before = *cursor;
    int code = pmev_packer_copy(&recorder->packer, cursor);

    if (code <= 0)
        return code < 0 ? unreadable(code, why) : 0;
    struct layout_shape *known = &layouts->recent[(uintptr_t)cursor->layout / 8 % RECENT_LAYOUTS];
    bool is_gap = !recorder->packer.record;
    if (!is_gap && known->layout == cursor->layout)
        code = count_record(recorder, known->shape, cursor->nsec, source, why);
    else if ((code = read_record(recorder, &before, source, why)) > 0 && !is_gap)
        *known = (struct layout_shape){ cursor->layout, recorder->record.shape };
    /* That code would say that the batch is full. */
    if (code == PM_ERR_TOOBIG)
        return -E2BIG;
    return code < 0 ? code : 1;
}

/* Writes a batch of ordinary records.  Returns whether there were any. */
static int expand_some(struct recorder *recorder, struct pmev_cursor *cursor,
                       const struct recorder_source *source, struct why *why)
{
    struct layouts layouts = { 0 };
    int code, records = 0;

    recorder->first = UINT64_MAX;
    pmev_packer_init(&recorder->packer, recorder->buffer, BATCH_BYTES);
    while ((code = expand_record(recorder, cursor, &layouts, source, why)) > 0)
        records++;
    if (code == PM_ERR_TOOBIG && records == 0) {
        pmev_packer_init(&recorder->packer, recorder->buffer, RECORD_ROOM);
        records = code = expand_record(recorder, cursor, &layouts, source, why);
    }
    if (records <= 0 || (code < 0 && code != PM_ERR_TOOBIG))
        return code;
    code = write_batch(recorder, pmev_packer_finish(&recorder->packer), why);
    return code < 0 ? code : 1;
}

static int record_array(struct recorder *recorder, const pmValueSet *events,
                        struct pmev_cursor *cursor, const struct recorder_source *source,
                        struct why *why)
{
    int code;

    recorder->first = UINT64_MAX;
    while ((code = read_record(recorder, cursor, source, why)) > 0)
        continue;
    return code < 0 ? code : write_batch(recorder, events->vlist[0].value.pval, why);
}

int recorder_batch(struct recorder *recorder, const pmValueSet *events,
                   const struct recorder_source *source, struct why *why)
{
    struct pmev_cursor cursor;
    int records = pmev_cursor_init(&cursor, events, 0);
    int code = records < 0 ? unreadable(records, why) : end_batch(recorder, why);

    if (code < 0 || records == 0)
        return code;
    if (recorder->encoder)
        return blocks_add(recorder, events, source, why);
    if (!pmev_cursor_is_dense(&cursor))
        return record_array(recorder, events, &cursor, source, why);
    while ((code = expand_some(recorder, &cursor, source, why)) > 0)
        continue;
    return code;
}

void recorder_remove(const char *archive)
{
    char path[PATH_MAX];

    for (int volume = 0;; volume++) {
        snprintf(path, sizeof(path), "%s.%d", archive, volume);
        if (unlink(path) < 0)
            break;
    }
    snprintf(path, sizeof(path), "%s.meta", archive);
    unlink(path);
    snprintf(path, sizeof(path), "%s.index", archive);
    unlink(path);
}
