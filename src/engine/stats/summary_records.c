#include "engine/stats/summary_records.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A record has a slot for each field, with a number or the place of some text, then the texts. */
enum {
    SLOT = sizeof(uint64_t),
    FIELDS_MAX = SPEC_TABLE_KEYS_MAX + SPEC_COLUMNS_MAX + 1,
    NAME_SIZE = sizeof("row_") + SPEC_COLUMN_NAME_SIZE,
    RECORD_SIZE = UINT16_MAX,
};

struct record {
    size_t slots, size;
    char bytes[RECORD_SIZE];
};

/* A row that is to be sent. */
struct choice {
    uint64_t rank;
    size_t index;
};

static const char *const head_names[SUMMARY_HEAD_FIELDS] = {
    "table_rows",  "table_lost",    "table_kind",   "table_value",    "table_unit",    "table_keys",
    "table_probe", "table_columns", "table_scales", "table_events",   "table_omitted", "table_top",
    "table_rank",  "table_index",   "table_tables", "table_start_ns", "table_final",
};

static bool is_signed_column(const struct summary_shape *shape, const struct spec_column *column)
{
    return column->figure != SPEC_FIGURE_COUNT && shape->values[column->value].is_signed;
}

struct unit summary_records_unit(const struct summary_shape *shape, size_t field)
{
    if (field < shape->nkeys)
        return shape->keys[field].unit;
    const struct spec_column *column = &shape->columns[field - shape->nkeys];
    return column->figure == SPEC_FIGURE_COUNT ? (struct unit){ 0 }
                                               : shape->values[column->value].unit;
}

static struct pmev_field field_of(const char *name, bool is_text, bool is_signed)
{
    if (is_text)
        return (struct pmev_field){
            .name = name, .size = sizeof(uint32_t), .place = PMEV_DATA_LOC, .kind = PMEV_STRING
        };
    return (struct pmev_field){ .name = name, .size = SLOT, .width = SLOT, .is_signed = is_signed };
}

static int lay_out(const char *probe, struct pmev_field *fields, size_t count,
                   const struct probe_source *source, struct pmev_layout **out, struct why *why)
{
    for (size_t i = 0; i < count; i++) {
        int code = probe_name_field(source, &fields[i], why);
        if (code < 0)
            return code;
        fields[i].offset = (uint32_t)(i * SLOT);
    }
    return probe_lay_out(source, probe, fields, count, out, why);
}

int summary_records_lay_out(struct summary_shape *shape, const struct probe_source *source,
                            struct why *why)
{
    struct pmev_layout **layouts = shape->layouts;
    struct pmev_field fields[FIELDS_MAX];
    char names[SPEC_COLUMNS_MAX][NAME_SIZE];
    size_t keys = shape->nkeys, count = shape->ncolumns;

    for (size_t i = 0; i < SUMMARY_HEAD_FIELDS; i++)
        fields[i] = field_of(head_names[i], i >= SUMMARY_KIND && i <= SUMMARY_SCALES, false);
    int code = lay_out(SUMMARY_HEAD_PROBE, fields, SUMMARY_HEAD_FIELDS, source,
                       &layouts[SUMMARY_HEAD], why);
    if (code < 0)
        return code;
    for (size_t i = 0; i < keys; i++)
        fields[i] = field_of(shape->keys[i].name, shape->keys[i].is_text, shape->keys[i].is_signed);
    for (size_t i = 0; i < count; i++) {
        const struct spec_column *column = &shape->columns[i];

        snprintf(names[i], NAME_SIZE, "row_%s", column->name);
        fields[keys + i] = field_of(names[i], column->figure == SPEC_FIGURE_BUCKETS,
                                    is_signed_column(shape, column));
    }
    if (shape->is_partial)
        fields[keys + count++] = field_of("row_partial", true, false);
    code = lay_out(SUMMARY_ROW_PROBE, fields, keys + count, source, &layouts[SUMMARY_ROW], why);
    if (code < 0)
        return code;
    return lay_out(SUMMARY_OVERFLOW_PROBE, fields + keys, count, source, &layouts[SUMMARY_OVERFLOW],
                   why);
}

static void begin(struct record *record)
{
    record->slots = 0;
    record->size = (size_t)FIELDS_MAX * SLOT;
    memset(record->bytes, 0, record->size);
}

static void add_number(struct record *record, uint64_t number)
{
    memcpy(record->bytes + SLOT * record->slots++, &number, SLOT);
}

static void add_text(struct record *record, const char *text)
{
    size_t length = strnlen(text, RECORD_SIZE - record->size);
    uint32_t place = (uint32_t)(length << 16 | record->size);

    memcpy(record->bytes + SLOT * record->slots++, &place, sizeof(place));
    memcpy(record->bytes + record->size, text, length);
    record->size += length;
}

void summary_records_write_buckets(const struct histogram *histogram, char *text)
{
    char *to = text;

    *to = '\0';
    for (unsigned i = 0; i < HISTOGRAM_BUCKETS; i++)
        if (histogram_count(histogram, i))
            to += sprintf(to,
                          i < HISTOGRAM_ZERO ? "%s%" PRId64 "..%" PRId64 "=%" PRIu64
                                             : "%s%" PRIu64 "..%" PRIu64 "=%" PRIu64,
                          to > text ? " " : "", histogram_low(i), histogram_high(i),
                          histogram_count(histogram, i));
}

static void add_buckets(struct record *record, const struct histogram *histogram)
{
    char text[SUMMARY_BUCKETS_SIZE];

    summary_records_write_buckets(histogram, text);
    add_text(record, text);
}

/* Adds the names of some of a row's fields, or their scales. */
static void add_list(struct record *record, const struct summary_shape *shape, size_t first,
                     size_t past, bool of_scales)
{
    char text[SPEC_TEXT_MAX + SPEC_COLUMNS_MAX * SPEC_COLUMN_NAME_SIZE] = "";
    char *to = text;

    for (size_t i = first; i < past; i++) {
        struct unit unit = summary_records_unit(shape, i);

        to = stpcpy(to, i > first ? "," : "");
        if (of_scales)
            to += sprintf(to, "%" PRIu64, unit.kind == NUMBER_NSEC ? unit.scale : 0);
        else
            to = stpcpy(to, i < shape->nkeys ? shape->keys[i].name
                                             : shape->columns[i - shape->nkeys].name);
    }
    add_text(record, text);
}

/* Adds to the latest text, as much as there is room for. */
__attribute__((format(printf, 2, 3))) static void extend(struct record *record, const char *format,
                                                         ...)
{
    char *slot = record->bytes + SLOT * (record->slots - 1);
    size_t room = RECORD_SIZE - record->size;
    va_list arguments;
    uint32_t place;

    va_start(arguments, format);
    size_t length = (size_t)vsnprintf(record->bytes + record->size, room, format, arguments);
    va_end(arguments);
    length = length < room ? length : room;
    memcpy(&place, slot, sizeof(place));
    place += (uint32_t)length << 16;
    memcpy(slot, &place, sizeof(place));
    record->size += length;
}

static void name_partial_column(struct record *record, const struct summary_shape *shape)
{
    extend(record, "," SUMMARY_PARTIAL);
    for (size_t i = 0; i < shape->nkeys + shape->ncolumns; i++) {
        struct unit unit = summary_records_unit(shape, i);

        extend(record, " %u %" PRIu64, (unsigned)unit.kind, (uint64_t)unit.scale);
    }
    extend(record, ";%s", shape->rows_text ?: "");
}

static void add_slots(struct record *record, const struct histogram *histogram)
{
    unsigned used = 0;

    for (int is_counted = 0; is_counted < 2; is_counted++) {
        if (is_counted)
            extend(record, " %u", used);
        for (unsigned slot = 0, last = 0; histogram && slot < HISTOGRAM_SLOTS; slot++) {
            uint64_t count = histogram_count_in_slot(histogram, slot);

            if (!histogram_count(histogram, slot / HISTOGRAM_SLICES))
                slot += HISTOGRAM_SLICES - 1;
            if (count == 0)
                continue;
            if (is_counted)
                extend(record, " %u %" PRIu64, slot - last, count);
            used += !is_counted;
            last = slot;
        }
    }
}

static void add_partial(struct record *record, const struct summary_shape *shape,
                        const struct summary_row *row)
{
    add_text(record, "");
    extend(record, "%" PRIu64, row->count);
    for (const struct measure *measure = row->measures; measure < row->measures + shape->nvalues;
         measure++) {
        uint64_t least = 0, greatest = 0;

        histogram_quantile(&measure->histogram, 1, 0, &least);
        histogram_quantile(&measure->histogram, 1, 1000, &greatest);
        extend(record, " %" PRIu64 " %" PRIu64 " %" PRIu64, measure->sum, least, greatest);
        add_slots(record, measure->histogram);
    }
    extend(record, ";");
}

static void fill_head(struct record *record, const struct summary_copy *copy, size_t rows)
{
    const struct summary_shape *shape = summary_shape(copy->table);
    const struct summary_value *value = shape->values;
    struct summary_totals totals = summary_totals(copy->table);
    bool is_list = shape->kind == SPEC_LIST;
    size_t fields = shape->nkeys + shape->ncolumns;

    begin(record);
    add_number(record, rows + (summary_overflow(copy->table)->count > 0));
    add_number(record, totals.lost);
    add_text(record, spec_summary_name(shape->kind));
    add_text(record, shape->nvalues ? value->name : "");
    add_text(record, value->unit.kind == NUMBER_NSEC && value->unit.scale == 1 ? SUMMARY_NSEC : "");
    add_list(record, shape, 0, shape->nkeys, false);
    add_text(record, shape->probe);
    add_list(record, shape, shape->nkeys, fields, false);
    if (shape->is_partial)
        name_partial_column(record, shape);
    add_list(record, shape, 0, fields, true);
    add_number(record, is_list ? copy->list->offered : totals.events);
    add_number(record, (is_list ? copy->list->offered : totals.rows) - rows);
    add_number(record, shape->top);
    add_number(record, shape->nkeys == 1 && shape->keys->is_bucket && !shape->top ? shape->ncolumns
                                                                                  : shape->rank);
    add_number(record, shape->index);
    add_number(record, shape->ntables);
    add_number(record, copy->start);
    add_number(record, copy->is_final);
}

static void fill_row(struct record *record, const struct summary_shape *shape,
                     const struct summary_row *row)
{
    uint64_t figure;

    begin(record);
    for (size_t i = 0; row->parts && i < shape->nkeys; i++) {
        if (row->parts[i].text)
            add_text(record, row->parts[i].text);
        else
            add_number(record, row->parts[i].number);
    }
    for (size_t i = 0; i < shape->ncolumns; i++) {
        if (shape->columns[i].figure == SPEC_FIGURE_BUCKETS) {
            add_buckets(record, row->measures[shape->columns[i].value].histogram);
        } else {
            summary_figure(shape, row, i, &figure);
            add_number(record, figure);
        }
    }
    if (shape->is_partial)
        add_partial(record, shape, row);
}

static struct pmev_event event_of(const struct record *record, uint64_t nsec)
{
    return (struct pmev_event){
        nsec, .cpu = -1, .pid = -1, .tid = -1, .size = (uint32_t)record->size, .data = record->bytes
    };
}

static void push(const struct record *record, const struct summary_copy *copy,
                 enum summary_record kind, struct ring *ring)
{
    struct pmev_event event = event_of(record, copy->nsec);

    ring_push(ring, copy->tags[kind], &event);
}

static int compare_choices(const void *left, const void *right)
{
    const struct choice *a = left, *b = right;

    if (a->rank != b->rank)
        return a->rank > b->rank ? -1 : 1;
    return (a->index > b->index) - (a->index < b->index);
}

bool summary_records_keep(const struct summary_shape *shape, const struct summary_row *row)
{
    struct record record;

    if (!shape->rows)
        return true;
    fill_row(&record, shape, row);
    struct pmev_event event = event_of(&record, 0);
    return filter_accepts(shape->rows, &event);
}

/* Applies "if" and top.  Returns how many rows are left. */
static size_t choose_rows(const struct summary *table, struct choice *choices)
{
    const struct summary_shape *shape = summary_shape(table);
    uint64_t sign = is_signed_column(shape, &shape->columns[shape->rank]) ? 1ULL << 63 : 0;
    size_t count = 0;

    for (size_t i = 0; i < summary_totals(table).rows; i++) {
        const struct summary_row *row = summary_row(table, i);
        uint64_t figure = 0;

        if (!shape->is_partial && !summary_records_keep(shape, row))
            continue;
        if (shape->top)
            summary_figure(shape, row, shape->rank, &figure);
        choices[count++] = (struct choice){ figure ^ sign, i };
    }
    if (!shape->top || shape->is_partial)
        return count;
    qsort(choices, count, sizeof(*choices), compare_choices);
    return count < shape->top ? count : shape->top;
}

bool summary_records_push(const struct summary_copy *copy, struct ring *ring)
{
    const struct summary *table = copy->table;
    const struct summary_shape *shape = summary_shape(table);
    struct record record;

    if (shape->kind == SPEC_LIST) {
        fill_head(&record, copy, copy->list->count);
        push(&record, copy, SUMMARY_HEAD, ring);
        ranking_push(copy->list, ring);
        return true;
    }
    struct choice *choices = calloc(summary_totals(table).rows + 1, sizeof(*choices));
    if (!choices)
        return false;
    size_t count = choose_rows(table, choices);
    fill_head(&record, copy, count);
    push(&record, copy, SUMMARY_HEAD, ring);
    for (size_t i = 0; i < count; i++) {
        fill_row(&record, shape, summary_row(table, choices[i].index));
        push(&record, copy, SUMMARY_ROW, ring);
    }
    if (summary_overflow(table)->count > 0) {
        fill_row(&record, shape, summary_overflow(table));
        push(&record, copy, SUMMARY_OVERFLOW, ring);
    }
    free(choices);
    return true;
}
