/* history.c - one of the agent's streams is in order already, and is read as it lies.  Anything
 * else goes through the sorter. */
#include "source/archive/history.h"

#include "base/sorter.h"
#include "schema/names.h"
#include "source/archive/blocks/scan.h"

#include <errno.h>

#define BATCH_BYTES ((size_t)120 << 10)
#define STREAMS_MAX 64
#define LAG_MAX 10000000000ULL /* nanoseconds that an event may take to reach a ring */
#define FOREIGN_PREFIX "metric:"

struct history {
    struct pmev_reader *reader;
    pmID only;     /* PM_ID_NULL for all */
    bool in_order; /* as the archive has them */
    int streams;
    bool each_in_order; /* so that one which is past the window has no more for it */
    pmID past[STREAMS_MAX];
    int npast;
    struct history_window window;
    struct shapes shapes;
    struct notes notes;

    struct block_scan *scan; /* or NULL */
    struct pmev_result result;
    int set, value; /* the next array in it */
    uint64_t mark;  /* the time of one that has yet to be given, or 0 */
    uint64_t repeats;
    bool ended;

    pmValueSet array; /* the one being read */
    struct pmev_cursor cursor;
    bool foreign;
    char probe[NAMES_SIZE];
    const char *instance;
    struct shaped record;

    struct sorter *sorter; /* once it is full */
    int end;               /* how filling it ended */
    int failure;           /* final */
    struct why reason;     /* for either */
    void *packed[2];       /* an item for the sorter, and a batch */
    pmValueSet batch;
};

bool history_is_sampled(const struct pmev_metric *metric)
{
    return !history_is_events(metric) && !names_after(metric->name, NAMES_FIELD) &&
           !names_after(metric->name, SHAPES_NOTES);
}

static bool choose_none(void *context, const struct pmev_contents *contents)
{
    (void)context, (void)contents;
    return false;
}

int history_next_sample(struct pmev_reader *reader, struct pmev_result *result,
                        char error[PMEV_ERROR_SIZE])
{
    struct pmev_block *none;

    return pmev_reader_next_block(reader, choose_none, NULL, result, &none, error);
}

static bool is_ours(const struct pmev_metric *metric)
{
    return names_after(metric->name, "trace.") && !names_after(metric->name, "trace.objects.");
}

/* The lanes that an import writes only repeat its events. */
static bool has_sole_stream(const struct history *history)
{
    const struct pmev_metric *metric = NULL;

    while ((metric = pmev_reader_metrics(history->reader, metric)))
        if (history_is_events(metric) && strcmp(metric->name, NAMES_EVENTS) != 0 &&
            !names_after(metric->name, NAMES_SPANS))
            return false;
    return history->notes.are_ours;
}

static int survey(struct history *history, const char *only, struct why *why)
{
    if (notes_read(&history->notes, history->reader, &history->shapes) < 0)
        return why_no_memory(why);
    history->each_in_order = true;
    if (!only && has_sole_stream(history))
        only = NAMES_EVENTS;
    for (int i = 0; i < PMEV_COMMONS; i++)
        history->shapes.common[i] = shapes_common(i)->desc.pmid;
    for (const struct pmev_metric *metric = NULL;
         (metric = pmev_reader_metrics(history->reader, metric));) {
        for (int i = 0; i < PMEV_COMMONS; i++)
            if (strcmp(metric->name, shapes_common(i)->name) == 0)
                history->shapes.common[i] = metric->desc.pmid;
        if (!history_is_events(metric) || (only && strcmp(metric->name, only) != 0))
            continue;
        history->streams++;
        history->each_in_order &= is_ours(metric) && metric->desc.indom == PM_INDOM_NULL;
        history->only = only ? metric->desc.pmid : PM_ID_NULL;
    }
    history->in_order = history->each_in_order && history->streams == 1;
    /* Spans come when they end, and have the time when they began. */
    history->each_in_order &= !history->notes.may_have_spans && history->streams <= STREAMS_MAX;
    if (history->streams > 0)
        return 0;
    if (pmev_reader_damage(history->reader, why_text(why)) < 0)
        return PM_ERR_LOGREC;
    if (only)
        return why_set(why, PM_ERR_NAME, "the archive does not hold %s", only);
    return why_set(why, PM_ERR_NAME, "the archive holds no events, only sampled metrics");
}

int history_new(struct pmev_reader *reader, const char *metric, struct history **out,
                struct why *why)
{
    struct history *history = calloc(1, sizeof(*history));

    if (!history)
        return why_no_memory(why);
    history->reader = reader;
    history->packed[0] = malloc(PMEV_ARRAY_MAX); /* little of it is ever touched */
    history->packed[1] = malloc(PMEV_ARRAY_MAX);
    int code = history->packed[0] && history->packed[1] ? survey(history, metric, why)
                                                        : why_no_memory(why);
    if (code < 0) {
        history_free(history);
        return code;
    }
    history_start(history, (struct history_window){ 0, HISTORY_FOREVER });
    *out = history;
    return 0;
}

void history_free(struct history *history)
{
    if (!history)
        return;
    shapes_clear(&history->shapes, NULL);
    notes_clear(&history->notes);
    sorter_free(history->sorter);
    free(history->packed[0]);
    free(history->packed[1]);
    free(history);
}

struct shapes *history_shapes(struct history *history)
{
    return &history->shapes;
}

const struct notes *history_notes(const struct history *history)
{
    return &history->notes;
}

void history_start(struct history *history, struct history_window window)
{
    pmev_reader_seek(history->reader, window.start);
    sorter_free(history->sorter);
    history->sorter = NULL;
    history->scan = NULL;
    history->window = window;
    history->result.count = history->set = history->value = history->end = history->failure = 0;
    history->mark = history->repeats = history->record.nsec = 0;
    history->ended = false;
    history->npast = 0;
    history->cursor = (struct pmev_cursor){ 0 };
}

bool history_has_blocks(const struct history *history)
{
    return history->in_order && history->notes.has_blocks;
}

void history_use_scan(struct history *history, struct block_scan *scan)
{
    history->scan = scan;
}

static bool is_wanted(const struct history *history, pmID pmid)
{
    return (history->only == PM_ID_NULL || history->only == pmid) &&
           history_is_events(pmev_reader_find(history->reader, pmid));
}

/* A batch shows it by starting after the window, or by being empty well after it. */
static bool is_past_window(const struct history *history, const pmValueSet *set)
{
    struct pmev_cursor cursor;
    struct pmev_record first;

    if (pmev_cursor_init(&cursor, set, 0) <= 0 || pmev_cursor_record(&cursor, &first) <= 0)
        return history->result.nsec - history->window.finish > LAG_MAX;
    return arrays_time(&first) > history->window.finish;
}

static void note_streams_past(struct history *history)
{
    for (int i = 0; i < history->result.count; i++) {
        const pmValueSet *set = history->result.sets[i];
        int known = 0;

        while (known < history->npast && history->past[known] != set->pmid)
            known++;
        if (known == history->npast && is_wanted(history, set->pmid) &&
            is_past_window(history, set))
            history->past[history->npast++] = set->pmid;
    }
    history->ended = history->npast == history->streams;
}

static int read_result(struct history *history, struct why *why)
{
    if (history->scan)
        return block_scan_next(history->scan, &history->result, why);
    return history->ended ? pmev_reader_damage(history->reader, why_text(why))
                          : pmev_reader_next(history->reader, &history->result, why_text(why));
}

static int next_result(struct history *history, struct why *why)
{
    int code = read_result(history, why);

    history->set = history->value = 0;
    if (code <= 0 || code == SCAN_ROWS) {
        history->result.count = 0;
        history->ended = code <= 0;
        return code;
    }
    if (history->each_in_order && history->result.nsec > history->window.finish)
        note_streams_past(history);
    if (history->result.count == 0 && !history->mark)
        history->mark = history->result.nsec;
    /* A backlog that reaches back past the interruption shows that it cost nothing. */
    if (history->in_order && pmev_reader_repeats(history->reader) > history->repeats)
        history->mark = 0;
    history->repeats = pmev_reader_repeats(history->reader);
    return 1;
}

/* Returns 1 with the cursor on an array that has records, or SCAN_ROWS, or 0 at the end. */
static int next_array(struct history *history, struct why *why)
{
    for (int code;;) {
        if (history->set >= history->result.count) {
            if ((code = next_result(history, why)) <= 0 || code == SCAN_ROWS)
                return code;
            continue;
        }
        const pmValueSet *set = history->result.sets[history->set];
        const struct pmev_metric *metric = pmev_reader_find(history->reader, set->pmid);
        if (history->value >= set->numval || !is_wanted(history, set->pmid)) {
            history->set++;
            history->value = 0;
            continue;
        }
        const pmValue *values = set->vlist, *value = &values[history->value++];
        history->array = arrays_set(value->value.pval);
        if (pmev_cursor_init(&history->cursor, &history->array, 0) <= 0)
            continue;
        history->foreign = !is_ours(metric);
        history->instance = pmev_reader_instance(history->reader, metric->desc.indom, value->inst,
                                                 history->result.nsec);
        snprintf(history->probe, sizeof(history->probe), FOREIGN_PREFIX "%s", metric->name);
        return 1;
    }
}

static void naturalise(struct history *history, struct shaped *record)
{
    if (record->native)
        return;
    record->native = true;
    record->leading = 0;
    if (history->instance) {
        record->common[PMEV_COMM].data = history->instance;
        record->common[PMEV_COMM].size = (uint32_t)strlen(history->instance);
    }
    if (record->head.flags & ~PM_EVENT_FLAG_POINT && record->count < SHAPES_FIELDS_MAX)
        record->fields[record->count++] =
            (struct pmev_param){ SHAPES_FLAGS, PM_TYPE_U32, .atom.ul = record->head.flags };
    record->head.flags = PM_EVENT_FLAG_POINT;
}

/* A span's END goes wherever its START goes, and so is given that one's time. */
static int read_record(struct history *history, struct why *why)
{
    struct shaped *record = &history->record;
    uint64_t before = record->nsec;
    int code = history->scan ? (int)block_scan_row(history->scan, record) : 0;

    if (code > 0)
        return code;
    code = shapes_read(&history->shapes, &history->cursor, history->foreign ? history->probe : NULL,
                       record);
    if (code < 0)
        return why_set(why, code, "the archive has too many kinds of event, or one is too large");
    if (code == 0 || !record->shape)
        return code;
    if (shapes_is_span_end(record))
        record->nsec = before;
    else
        naturalise(history, record);
    return 1;
}

static int give_mark(struct history *history)
{
    struct shaped *record = &history->record;

    record->head = (struct pmev_record){ .flags = PM_EVENT_FLAG_MISSED };
    record->shape = NULL;
    record->nsec = history->mark;
    history->mark = 0;
    return 1;
}

/* As the archive has them.  A mark waits for the next array, which may show it to be harmless. */
static int next_unsorted(struct history *history, struct why *why)
{
    const struct shaped *record = &history->record;

    for (;;) {
        int code = history->mark ? give_mark(history) : read_record(history, why);

        if (code == 0 && (code = next_array(history, why)) > 0)
            continue;
        if (code <= 0 && history->mark) /* the end, with its error, comes again */
            code = give_mark(history);
        if (code <= 0)
            return code;
        if (history_has(history->window, record->nsec))
            return code;
    }
}

static int fill_sorter(struct history *history, struct why *why)
{
    struct pmev_packer packer;
    int code = 0;

    if (!(history->sorter = sorter_new(NULL, SORTER_MEMORY)))
        return why_no_memory(why);
    while (code >= 0 && (history->end = next_unsorted(history, &history->reason)) > 0) {
        pmev_packer_init(&packer, history->packed[0], PMEV_ARRAY_MAX);
        if (shapes_pack(&history->record, &packer) < 0)
            pmev_packer_missed(&packer, history->record.nsec, 1);
        const pmValueBlock *array = pmev_packer_finish(&packer);
        code = sorter_add(history->sorter,
                          &(struct sorter_item){ history->record.nsec, array, array->vlen }, why);
    }
    history->foreign = false;
    history->instance = NULL;
    return code;
}

static int next_sorted(struct history *history, struct why *why)
{
    struct sorter_item item;
    int code = history->sorter ? 0 : fill_sorter(history, why);

    if (code < 0 || (code = sorter_take(history->sorter, &item, why)) < 0)
        return code;
    if (code == 0) {
        *why = history->reason;
        return history->end;
    }
    history->array = arrays_set(item.bytes);
    pmev_cursor_init(&history->cursor, &history->array, 0);
    return read_record(history, why);
}

int history_record(struct history *history, const struct shaped **record, struct why *why)
{
    int code = history->failure;

    if (code < 0)
        *why = history->reason;
    else
        code = history->in_order ? next_unsorted(history, why) : next_sorted(history, why);
    if (code < 0) {
        history->failure = code;
        history->reason = *why;
    }
    *record = &history->record;
    return code;
}

/* Returns 1 if the next array can be lent just as it is. */
static int next_whole(struct history *history, struct why *why)
{
    struct pmev_cursor rest = history->cursor;
    struct pmev_record first;

    if (!history->in_order || history->failure || history->mark ||
        pmev_cursor_record(&rest, &first) > 0 || next_array(history, why) <= 0 || history->mark)
        return 0;
    rest = history->cursor;
    pmev_cursor_record(&rest, &first);
    if (arrays_time(&first) < history->window.start ||
        (history->notes.may_have_spans && history->window.start) ||
        history->result.nsec > history->window.finish)
        return 0;
    history->cursor = (struct pmev_cursor){ 0 };
    return 1;
}

/* Whether the batch may end after the record, and had better. */
static bool batch_is_done(struct history *history, struct pmev_packer *packer)
{
    struct pmev_cursor rest = history->cursor;
    struct pmev_record next;

    if (history->record.shape && history->record.shape->kind == RECORD_SPAN)
        return false;
    return pmev_packer_finish(packer)->vlen >= BATCH_BYTES ||
           (history->in_order && pmev_cursor_record(&rest, &next) <= 0);
}

int history_batch(struct history *history, const pmValueSet **batch, struct why *why)
{
    const struct shaped *record;
    struct pmev_packer packer;
    bool any = false;
    int code = 1;

    if (next_whole(history, why)) {
        *batch = &history->array;
        return 1;
    }
    pmev_packer_init(&packer, history->packed[1], PMEV_ARRAY_MAX);
    /* The end, with its error, comes again at the next call. */
    while ((code = history_record(history, &record, why)) > 0) {
        if (shapes_pack(record, &packer) < 0)
            pmev_packer_missed(&packer, record->nsec, 1);
        any = true;
        if (batch_is_done(history, &packer))
            break;
    }
    history->batch = arrays_set(pmev_packer_finish(&packer));
    *batch = &history->batch;
    return any ? 1 : code;
}
