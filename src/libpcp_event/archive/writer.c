/* writer.c - turns metrics, instance domains and results into an archive's records. */
#include "libpcp_event/archive/metrics.h"
#include "libpcp_event/archive/output.h"
#include "libpcp_event/archive/result.h"
#include "libpcp_event/cursor.h"
#include "libpcp_event/stacks.h"

#include <inttypes.h>
#include <stdlib.h>

#define FLUSH_BYTES ((size_t)256 << 10)
#define INDEX_STEP ((uint64_t)1 << 20) /* bytes of data from one index entry to the next */
#define TIME_MAX ((uint64_t)UINT32_MAX * NSEC_PER_SEC)
#define RECENT_PARAMS 256

struct place {
    uint64_t nsec, meta, data;
};

struct pmev_writer {
    struct out_files out;
    struct known *metrics, *names;
    struct buffer params; /* the PMIDs to add to this result */
    uint64_t serial;      /* of this result; it stamps the metrics that are in it */
    uint64_t size;
    struct place last;    /* of the first result that has the latest time */
    uint64_t indexed;     /* the last offset in this volume's index, or 0 */
    uint64_t meta_so_far; /* the end of the metadata that earlier results needed */
    uint64_t volume_start, rotate_bytes, rotate_nsec;

    pmID shortened;             /* the event metric whose stacks go once in each volume */
    struct pmev_stacks *stacks; /* those in this volume; NULL if there is no such metric */
    bool has_stacks;            /* a parameter for them has been described */
    struct buffer sets;         /* of a result whose stacks have been shortened */
};

int pmev_writer_create(const char *name, const struct pmev_label *label, struct pmev_writer **out,
                       char error[PMEV_ERROR_SIZE])
{
    struct pmev_writer *writer = calloc(1, sizeof(*writer));

    if (!writer)
        return archive_no_memory(error);
    int code = out_create(&writer->out, name, label ? label : &(struct pmev_label){ 0 }, error);
    if (code < 0) {
        pmev_writer_close(writer, error);
        return code;
    }
    writer->meta_so_far = out_offset(&writer->out, OUT_META);
    *out = writer;
    return 0;
}

/* Entries go only where the time changes, as libpcp does not look back from one that matches. */
static void index_last(struct pmev_writer *writer)
{
    struct buffer *index = &writer->out.files[OUT_INDEX].pending;
    uint64_t offsets[] = { htobe64(writer->last.meta), htobe64(writer->last.data) };

    buffer_time(index, writer->last.nsec);
    buffer_word(index, (uint32_t)writer->out.files[OUT_DATA].volume);
    buffer_bytes(index, offsets, sizeof(offsets));
    writer->indexed = writer->last.data;
}

int pmev_writer_close(struct pmev_writer *writer, char error[PMEV_ERROR_SIZE])
{
    if (!writer)
        return 0;
    if (writer->indexed != writer->last.data)
        index_last(writer);
    int code = pmev_writer_flush(writer, error);
    out_close(&writer->out);
    HASH_CLEAR(by_name, writer->names);
    known_free_all(&writer->metrics);
    free(writer->params.data);
    free(writer->sets.data);
    pmev_stacks_free(writer->stacks);
    free(writer);
    return code;
}

int pmev_writer_flush(struct pmev_writer *writer, char error[PMEV_ERROR_SIZE])
{
    return writer->size > 0 ? out_flush(&writer->out, error) : 0;
}

void pmev_writer_rotate(struct pmev_writer *writer, uint64_t bytes, uint64_t nsec)
{
    writer->rotate_bytes = bytes;
    writer->rotate_nsec = nsec;
}

int pmev_writer_stacks_once(struct pmev_writer *writer, pmID events)
{
    pmev_stacks_free(writer->stacks);
    writer->stacks = NULL;
    writer->shortened = events;
    return events == PM_ID_NULL ? 0 : pmev_stacks_new(&writer->stacks);
}

uint64_t pmev_writer_size(const struct pmev_writer *writer)
{
    return writer->size;
}

struct buffer *writer_metadata(struct pmev_writer *writer)
{
    return &writer->out.files[OUT_META].pending;
}

const struct pmev_metric *pmev_writer_find(const struct pmev_writer *writer, pmID pmid)
{
    return (const struct pmev_metric *)known_find(writer->metrics, pmid);
}

static void put_text(struct buffer *meta, pmID pmid, uint32_t kind, const char *text)
{
    if (!text || !*text)
        return;
    size_t begun = buffer_begin(meta);
    buffer_word(meta, META_TEXT);
    buffer_word(meta, PM_TEXT_PMID | kind);
    buffer_word(meta, pmid);
    buffer_bytes(meta, text, strlen(text) + 1);
    buffer_end(meta, begun);
}

static void put_metric(struct buffer *meta, const struct pmev_metric *metric)
{
    const pmDesc *desc = &metric->desc;
    size_t begun = buffer_begin(meta);

    buffer_word(meta, META_DESC);
    buffer_word(meta, desc->pmid);
    buffer_word(meta, (uint32_t)desc->type);
    buffer_word(meta, desc->indom);
    buffer_word(meta, (uint32_t)desc->sem);
    buffer_word(meta, wire_load(&desc->units));
    buffer_word(meta, 1); /* name */
    buffer_word(meta, (uint32_t)strlen(metric->name));
    buffer_bytes(meta, metric->name, strlen(metric->name));
    buffer_end(meta, begun);
    put_text(meta, desc->pmid, PM_TEXT_ONELINE, metric->summary);
    put_text(meta, desc->pmid, PM_TEXT_HELP, metric->help);
}

int pmev_writer_metric(struct pmev_writer *writer, const struct pmev_metric *metric,
                       char error[PMEV_ERROR_SIZE])
{
    struct known *known = known_find(writer->metrics, metric->desc.pmid);
    size_t length = strlen(metric->name);

    if (!known)
        HASH_FIND(by_name, writer->names, metric->name, length, known);
    if (known && memcmp(&known->metric.desc, &metric->desc, sizeof(pmDesc)) == 0)
        return 0;
    if (known)
        return archive_fail(error, PM_ERR_LOGCHANGETYPE,
                            "%s disagrees with %s, which the archive %s has already", metric->name,
                            known->metric.name, writer->out.name);
    if (!known_is_name(metric->name, length))
        return archive_fail(error, PM_ERR_NAME, "\"%.200s\" cannot name a metric", metric->name);
    if (!(known = known_add(&writer->metrics, metric->name, length, &metric->desc)))
        return archive_no_memory(error);
    HASH_ADD_KEYPTR(by_name, writer->names, known->metric.name, length, known);
    writer_metadata(writer)->failed |= !HASH_WAS_ADDED(by_name, known);
    put_metric(writer_metadata(writer), metric);
    writer->has_stacks |= stacks_are_in(metric->name);
    return writer_metadata(writer)->failed ? archive_no_memory(error) : 0;
}

int pmev_writer_instances(struct pmev_writer *writer, uint64_t nsec, pmInDom indom, int count,
                          const int *instances, char *const *names, char error[PMEV_ERROR_SIZE])
{
    struct buffer *meta = writer_metadata(writer);
    size_t offset = 0;

    if (count < 0)
        return archive_fail(error, -EINVAL, "an instance domain cannot have %d instances", count);
    size_t begun = buffer_begin(meta);
    buffer_word(meta, META_INDOM);
    buffer_time(meta, nsec);
    buffer_word(meta, indom);
    buffer_word(meta, (uint32_t)count);
    for (int i = 0; i < count; i++)
        buffer_word(meta, (uint32_t)instances[i]);
    for (int i = 0; i < count; offset += strlen(names[i++]) + 1)
        buffer_word(meta, (uint32_t)offset);
    for (int i = 0; i < count; i++)
        buffer_bytes(meta, names[i], strlen(names[i]) + 1);
    buffer_end(meta, begun);
    return meta->failed ? archive_no_memory(error) : 0;
}

static int undescribed(pmID pmid, char error[PMEV_ERROR_SIZE])
{
    char number[sizeof("511.4095.1023") + 8];

    return archive_fail(error, PM_ERR_PMID, "the metric %s has not been described",
                        pmIDStr_r(pmid, number, sizeof(number)));
}

static int list_param(struct pmev_writer *writer, pmID pmid, char error[PMEV_ERROR_SIZE])
{
    struct known *known = known_find(writer->metrics, pmid);

    if (!known)
        return undescribed(pmid, error);
    if (known->stamp != writer->serial)
        buffer_bytes(&writer->params, &pmid, sizeof(pmid));
    known->stamp = writer->serial;
    return 0;
}

/* A malformed array is left for the encoder to refuse. */
static int list_params(struct pmev_writer *writer, const pmValueSet *set, int index,
                       char error[PMEV_ERROR_SIZE])
{
    pmID recent[RECENT_PARAMS] = { 1 }; /* no slot starts with a PMID that belongs in it */
    struct pmev_cursor cursor;
    struct pmev_record record;
    struct cursor_value value = { 0 };

    cursor_start(&cursor, set, index);
    while (cursor.records_left > 0 && cursor_next_record(&cursor, &record) > 0) {
        while (cursor.params_left > 0 && cursor_next_value(&cursor, &value) > 0) {
            pmID *slot = &recent[value.pmid % RECENT_PARAMS];

            if (unlikely(*slot != value.pmid) && list_param(writer, value.pmid, error) < 0)
                return PM_ERR_PMID;
            *slot = value.pmid;
        }
    }
    return 0;
}

static int check_result(struct pmev_writer *writer, const struct pmev_result *result,
                        char error[PMEV_ERROR_SIZE])
{
    int code = 0;

    if (result->nsec < writer->last.nsec || result->nsec > TIME_MAX || result->count < 0)
        return archive_fail(error, -EINVAL,
                            "a result at %" PRIu64 " ns is before the last, or after the year 2105",
                            result->nsec);
    writer->serial++;
    writer->params.size = 0;
    for (int i = 0; i < result->count; i++) {
        struct known *known = known_find(writer->metrics, result->sets[i]->pmid);

        if (!known)
            return undescribed(result->sets[i]->pmid, error);
        if (!known_fits(known, result->sets[i]))
            return archive_fail(error, PM_ERR_TYPE, "a value of %s is not of its type",
                                known->metric.name);
        known->stamp = writer->serial;
    }
    for (int i = 0; i < result->count; i++) {
        const pmValueSet *set = result->sets[i];

        for (int j = 0; result_is_events(result_block_type(set)) && j < set->numval && !code; j++)
            code = list_params(writer, set, j, error);
    }
    return writer->params.failed ? archive_no_memory(error) : code;
}

static bool volume_is_full(const struct pmev_writer *writer, uint64_t nsec)
{
    if (!writer->indexed || nsec == writer->last.nsec)
        return false;
    return (writer->rotate_bytes && out_offset(&writer->out, OUT_DATA) >= writer->rotate_bytes) ||
           (writer->rotate_nsec && nsec - writer->volume_start >= writer->rotate_nsec);
}

static void note_result(struct pmev_writer *writer, uint64_t nsec, uint64_t offset)
{
    if (writer->size == 0)
        writer->out.start = nsec;
    if (!writer->indexed)
        writer->volume_start = nsec;
    if (!writer->indexed || nsec > writer->last.nsec)
        writer->last = (struct place){ nsec, writer->meta_so_far, offset };
    if (!writer->indexed || writer->last.data - writer->indexed >= INDEX_STEP)
        index_last(writer);
    writer->size += out_offset(&writer->out, OUT_DATA) - offset;
    writer->meta_so_far = out_offset(&writer->out, OUT_META);
}

static bool is_stack(void *writer, pmID pmid)
{
    const struct pmev_metric *metric = pmev_writer_find(writer, pmid);

    return metric && stacks_are_in(metric->name);
}

/* Points the result at *shorter, in place of the set that it is made from. */
static void shorten_stacks(struct pmev_writer *writer, struct pmev_result *result,
                           pmValueSet *shorter)
{
    for (int i = 0; i < result->count; i++) {
        const pmValueSet *set = result->sets[i];

        if (set->pmid != writer->shortened || set->numval != 1 ||
            result_block_type(set) != PM_TYPE_EVENT)
            continue;
        writer->sets.size = 0;
        buffer_bytes(&writer->sets, (const void *)result->sets,
                     (size_t)result->count * sizeof(pmValueSet *));
        *shorter = *set;
        if (!writer->sets.failed && (shorter->vlist[0].value.pval = stacks_shorten_array(
                                         writer->stacks, set, is_stack, writer))) {
            ((pmValueSet **)writer->sets.data)[i] = shorter;
            result->sets = (pmValueSet **)writer->sets.data;
        }
        return;
    }
}

static void forget_stacks(struct pmev_writer *writer)
{
    if (writer->stacks)
        pmev_stacks_forget(writer->stacks);
}

static int encode(struct pmev_writer *writer, struct pmev_result result, struct buffer *data)
{
    size_t before = data->size;
    pmValueSet shorter;

    if (writer->stacks && writer->has_stacks)
        shorten_stacks(writer, &result, &shorter);
    int code = result_encode(&result, (pmID *)writer->params.data,
                             writer->params.size / sizeof(pmID), data);
    if (code < 0) {
        data->size = before;
        forget_stacks(writer);
    }
    return code;
}

int pmev_writer_result(struct pmev_writer *writer, const struct pmev_result *result,
                       char error[PMEV_ERROR_SIZE])
{
    struct buffer *data = &writer->out.files[OUT_DATA].pending;
    int code =
        writer->out.failure ? out_flush(&writer->out, error) : check_result(writer, result, error);

    if (code == 0 && volume_is_full(writer, result->nsec)) {
        if (writer->indexed != writer->last.data)
            index_last(writer);
        code = out_next_volume(&writer->out, error);
        writer->indexed = writer->last.data = 0;
        forget_stacks(writer);
    }
    if (code < 0)
        return code;
    uint64_t offset = out_offset(&writer->out, OUT_DATA);
    if ((code = encode(writer, *result, data)) < 0)
        return archive_fail(error, code, "cannot encode a result: %s", pmErrStr(code));
    note_result(writer, result->nsec, offset);
    return data->size >= FLUSH_BYTES ? out_flush(&writer->out, error) : 0;
}
