/* unroll.c - one pass sorts the records, and a second merges them with the sampled results. */
#include "export/unroll.h"

#include "base/array.h"
#include "base/sorter.h"
#include "recorder/recorder.h"
#include "schema/names.h"

#include <errno.h>
#include <libgen.h>
#include <sys/param.h>

#define SETS_MAX SHAPES_FIELDS_MAX
#define SET_ROOM (sizeof(pmValueSet) + sizeof(pmValueBlock) + 2 * sizeof(pmAtomValue))

enum { FLAGS, MISSED, METRIC, INSTANCE };
#define ANONYMOUS(name, item, type, summary)                                                       \
    [item] = {                                                                                     \
        name, { SHAPES_FLAGS + (item), type, PM_INDOM_NULL, PM_SEM_INSTANT, { 0 } }, summary, NULL \
    }

static const struct pmev_metric anonymous[] = {
    ANONYMOUS("event.flags", FLAGS, PM_TYPE_U32, "The flags of an event record"),
    ANONYMOUS("event.missed", MISSED, PM_TYPE_U32, "The number of event records lost in a gap"),
    ANONYMOUS("event.metric", METRIC, PM_TYPE_STRING, "The metric that held an event record"),
    ANONYMOUS("event.instance", INSTANCE, PM_TYPE_STRING, "The instance that held an event record"),
};

struct unroller {
    const volatile sig_atomic_t *stop;
    struct pmev_reader *reader;
    struct pmev_writer *writer;
    struct sorter *sorter;
    struct history_window window;
    struct unroll_counts counts;
    pmID time;               /* of the parameter that has nanoseconds */
    bool several;            /* event metrics, so that a record has to say which it is from */
    bool has_samples;        /* or marks: without any, there is no second pass */
    uint64_t written;        /* the time of the last result */
    struct sorter_item next; /* the first record that has not been written */
    bool has_next;
    char *packed, *values; /* room for one record, and for its value sets */
    pmValueSet *sets[SETS_MAX];
};

static bool is_copied(const struct pmev_metric *metric)
{
    return !history_is_events(metric) && !names_after(metric->name, SHAPES_NOTES);
}

static int describe(struct unroller *unroller, struct why *why)
{
    int streams = 0, code = 0;

    unroller->time = PM_ID_NULL;
    for (const struct pmev_metric *metric = NULL;
         (metric = pmev_reader_metrics(unroller->reader, metric));) {
        streams += history_is_events(metric);
        if (strcmp(metric->name, shapes_common(PMEV_TIME)->name) == 0)
            unroller->time = metric->desc.pmid;
    }
    unroller->several = streams > 1;
    for (size_t i = 0; i < ARRAY_COUNT(anonymous) && code >= 0; i++)
        code = pmev_writer_metric(unroller->writer, &anonymous[i], why_text(why));
    if (code < 0)
        return code;
    return pmev_reader_copy_metadata(unroller->reader, unroller->writer, is_copied, why_text(why));
}

static void pack_number(struct pmev_packer *packer, int item, uint32_t number)
{
    pmev_packer_param(
        packer, &(struct pmev_param){ anonymous[item].desc.pmid, PM_TYPE_U32, .atom.ul = number });
}

static void pack_text(struct pmev_packer *packer, int item, const char *text)
{
    if (text)
        pmev_packer_param(packer, &(struct pmev_param){ anonymous[item].desc.pmid, PM_TYPE_STRING,
                                                        .data = text, .size = strlen(text) });
}

/* pmlogextract drops the descriptions of parameters that were not logged. */
static int describe_stray(struct unroller *unroller, const struct pmev_param *param,
                          struct why *why)
{
    pmID pmid = param->pmid;
    char name[NAMES_SIZE];
    struct pmev_metric metric = { name,
                                  { pmid, param->type, PM_INDOM_NULL, PM_SEM_INSTANT, { 0 } },
                                  "A parameter that the original archive did not describe",
                                  NULL };

    snprintf(name, sizeof(name), "event.unknown.pmid_%u_%u_%u", pmID_domain(pmid),
             pmID_cluster(pmid), pmID_item(pmid));
    return pmev_writer_metric(unroller->writer, &metric, why_text(why));
}

/* Each item is an array of one record, whose parameters are all the values of its result. */
static int sort_array(struct unroller *unroller, struct pmev_cursor *cursor, const char *metric,
                      const char *instance, struct why *why)
{
    struct pmev_record record;
    struct pmev_packer packer;
    struct pmev_param param;
    uint64_t before = 0;
    int code = 0;

    while (code >= 0 && pmev_cursor_record(cursor, &record) > 0) {
        uint64_t nsec = arrays_time(&record);
        bool gap = record.flags & PM_EVENT_FLAG_MISSED;

        pmev_packer_init(&packer, unroller->packed, PMEV_ARRAY_MAX);
        pmev_packer_record(&packer, 0, 0);
        pack_number(&packer, FLAGS, record.flags);
        if (gap)
            pack_number(&packer, MISSED, record.missed);
        pack_text(&packer, METRIC, metric);
        pack_text(&packer, INSTANCE, instance);
        while (pmev_cursor_param(cursor, &param) > 0) {
            nsec =
                param.pmid == unroller->time && param.type == PM_TYPE_U64 ? param.atom.ull : nsec;
            pmev_packer_param(&packer, &param);
        }
        /* A time that was cut to microseconds must not put it before the record that it follows. */
        before = nsec = nsec < before && before - nsec < 1000 ? before : nsec;
        if (nsec < unroller->window.start || nsec > unroller->window.finish)
            continue;
        const pmEventArray *array = (pmEventArray *)pmev_packer_finish(&packer);
        if (array->ea_nrecords == 0)
            return why_set(why, PM_ERR_TOOBIG, "an event record is too large to be a result");
        code =
            sorter_add(unroller->sorter, &(struct sorter_item){ nsec, array, array->ea_len }, why);
        unroller->counts.events += !gap;
        unroller->counts.missed += record.missed;
    }
    return code;
}

static int sort_result(struct unroller *unroller, const struct pmev_result *result, struct why *why)
{
    struct pmev_cursor cursor;
    int code = 0;

    unroller->has_samples |= result->count == 0;
    for (int i = 0; i < result->count; i++) {
        const pmValueSet *set = result->sets[i];
        const pmValue *values = set->vlist;
        const struct pmev_metric *metric = pmev_reader_find(unroller->reader, set->pmid);

        unroller->has_samples |= set->numval > 0 && is_copied(metric);
        for (int j = 0; j < set->numval && history_is_events(metric) && code >= 0; j++) {
            pmev_cursor_init(&cursor, set, j);
            code = sort_array(unroller, &cursor, unroller->several ? metric->name : NULL,
                              pmev_reader_instance(unroller->reader, metric->desc.indom,
                                                   values[j].inst, result->nsec),
                              why);
        }
    }
    return code;
}

static int check_stop(const struct unroller *unroller, struct why *why)
{
    return *unroller->stop ? why_set(why, -EINTR, "interrupted") : 0;
}

static int write_result(struct unroller *unroller, struct pmev_result result, struct why *why)
{
    result.nsec = unroller->written = MAX(result.nsec, unroller->written);
    return check_stop(unroller, why)
               ?: pmev_writer_result(unroller->writer, &result, why_text(why));
}

/* Returns the end of what it has used. */
static char *make_set(char *room, const struct pmev_param *param)
{
    pmValueSet *set = (pmValueSet *)room;
    pmValueBlock *block = (pmValueBlock *)(set + 1);
    char *bytes = (char *)block + PM_VAL_HDR_SIZE;
    bool in_place = param->type == PM_TYPE_32 || param->type == PM_TYPE_U32;
    size_t size = param->type == PM_TYPE_FLOAT ? sizeof(float) : sizeof(uint64_t);

    *set = (pmValueSet){ param->pmid,
                         1,
                         in_place ? PM_VAL_INSITU : PM_VAL_SPTR,
                         { { PM_IN_NULL, { .pval = block } } } };
    if (in_place) {
        set->vlist[0].value.lval = param->atom.l;
        return (char *)block;
    }
    size = param->data ? param->size : size;
    *(char *)mempcpy(bytes, param->data ? (const void *)param->data : &param->atom, size) = '\0';
    block->vtype = (unsigned)param->type;
    block->vlen = (unsigned)(PM_VAL_HDR_SIZE + size + (param->type == PM_TYPE_STRING));
    return (char *)block + roundup(block->vlen + 1, sizeof(uint64_t));
}

static bool has_metric(const struct pmev_result *result, pmID pmid)
{
    for (int i = 0; i < result->count; i++)
        if (result->sets[i]->pmid == pmid)
            return true;
    return false;
}

/* A result has each metric once, so a parameter that comes again starts another at that time. */
static int write_record(struct unroller *unroller, struct why *why)
{
    pmValueSet array = arrays_set(unroller->next.bytes);
    struct pmev_result result = { unroller->next.nsec, 0, unroller->sets };
    char *room = unroller->values;
    struct pmev_cursor cursor;
    struct pmev_record record;
    struct pmev_param param;
    int code = 0;

    pmev_cursor_init(&cursor, &array, 0);
    pmev_cursor_record(&cursor, &record);
    while (code >= 0 && pmev_cursor_param(&cursor, &param) > 0) {
        if (result.count == SETS_MAX || has_metric(&result, param.pmid)) {
            code = write_result(unroller, result, why);
            result.count = 0;
            room = unroller->values;
        }
        if (code >= 0 && !pmev_writer_find(unroller->writer, param.pmid))
            code = describe_stray(unroller, &param, why);
        unroller->sets[result.count++] = (pmValueSet *)room;
        room = make_set(room, &param);
    }
    return code < 0 ? code : write_result(unroller, result, why);
}

static int write_records_until(struct unroller *unroller, uint64_t nsec, struct why *why)
{
    for (int code;; unroller->has_next = false) {
        if (!unroller->has_next &&
            (code = sorter_take(unroller->sorter, &unroller->next, why)) <= 0)
            return code;
        unroller->has_next = true;
        if (unroller->next.nsec > nsec)
            return 0;
        if ((code = write_record(unroller, why)) < 0)
            return code;
    }
}

static int write_sample(struct unroller *unroller, const struct pmev_result *result,
                        struct why *why)
{
    pmValueSet **sets = calloc((size_t)result->count + 1, sizeof(pmValueSet *));
    struct pmev_result sample = { result->nsec, 0, sets };
    int code = sets ? write_records_until(unroller, result->nsec, why) : why_no_memory(why);

    for (int i = 0; sets && i < result->count; i++)
        if (result->sets[i]->numval > 0 &&
            is_copied(pmev_reader_find(unroller->reader, result->sets[i]->pmid)))
            sets[sample.count++] = result->sets[i];
    if (code >= 0 && (sample.count > 0 || result->count == 0))
        code = write_result(unroller, sample, why);
    unroller->counts.samples += sample.count > 0;
    free((void *)sets);
    return code;
}

static int copy(struct unroller *unroller, struct why *why)
{
    struct pmev_reader *reader = unroller->reader;
    struct pmev_result result;
    struct why damage;
    int end = 0, code = describe(unroller, why);

    pmev_reader_seek(reader, unroller->window.start);
    while (code >= 0 && (end = pmev_reader_next(reader, &result, why_text(&damage))) > 0)
        code = check_stop(unroller, why) ?: sort_result(unroller, &result, why);
    pmev_reader_seek(reader, unroller->window.start);
    while (code >= 0 && unroller->has_samples &&
           history_next_sample(reader, &result, why->text) > 0 &&
           result.nsec <= unroller->window.finish)
        code = write_sample(unroller, &result, why);
    if (code < 0 || (code = write_records_until(unroller, HISTORY_FOREVER, why)) < 0)
        return code;
    if (end < 0)
        *why = damage;
    else if (pmev_writer_size(unroller->writer) == 0)
        end = why_set(why, PM_ERR_EOL, "the archive has no event or sample to unroll in that time");
    return end;
}

int unroll(struct pmev_reader *reader, struct history_window window, const char *archive,
           const volatile sig_atomic_t *stop, struct unroll_counts *counts, struct why *why)
{
    struct unroller unroller = { .reader = reader, .window = window, .stop = stop };
    char path[PATH_MAX];
    struct why closing;
    int code =
        pmev_writer_create(archive, pmev_reader_label(reader), &unroller.writer, why_text(why));

    snprintf(path, sizeof(path), "%s", archive);
    unroller.sorter = sorter_new(dirname(path), SORTER_MEMORY);
    unroller.packed = malloc(PMEV_ARRAY_MAX);
    unroller.values = malloc(PMEV_ARRAY_MAX + SETS_MAX * SET_ROOM);
    if (code >= 0)
        code = unroller.sorter && unroller.packed && unroller.values ? copy(&unroller, why)
                                                                     : why_no_memory(why);
    int closed = pmev_writer_close(unroller.writer, why_text(&closing));
    if (closed < 0)
        *why = closing;
    if (code == -EINTR)
        recorder_remove(archive);
    sorter_free(unroller.sorter);
    free(unroller.packed);
    free(unroller.values);
    *counts = unroller.counts;
    return closed < 0 ? closed : code;
}
