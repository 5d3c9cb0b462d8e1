#include "engine/stats/summary_records.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* A record has a slot for each field, with a number or the place of some text, then the texts. */
enum {
    SLOT = sizeof(uint64_t),
    FIELDS_MAX = SPEC_TABLE_KEYS_MAX + SUMMARY_FIGURES,
    NAME_SIZE = 16,
    BUCKETS_SIZE = HISTOGRAM_BUCKETS * 3 * 22,
    RECORD_SIZE = UINT16_MAX,
};

struct record {
    size_t slots, size;
    char bytes[RECORD_SIZE];
};

static const char *const head_names[SUMMARY_HEAD_FIELDS] = {
    "table_rows", "table_lost", "table_kind",  "table_value",
    "table_unit", "table_keys", "table_probe",
};

static const struct {
    const char *name;
    unsigned percent;
} figures[SUMMARY_FIGURES] = {
    { "count", 0 }, { "sum", 0 },  { "min", 0 },   { "p50", 50 },
    { "p90", 90 },  { "p99", 99 }, { "max", 100 }, { "buckets", 0 },
};

size_t summary_figures(enum spec_summary_kind kind)
{
    if (kind == SPEC_HIST)
        return SUMMARY_FIGURES;
    return (kind == SPEC_SUM ? SUMMARY_SUM : SUMMARY_COUNT) + 1;
}

const char *summary_figure_name(enum summary_figure figure)
{
    return figures[figure].name;
}

uint64_t summary_figure(const struct summary_row *row, enum summary_figure figure)
{
    if (figure <= SUMMARY_SUM)
        return figure == SUMMARY_SUM ? row->sum : row->count;
    return histogram_percentile(row->histogram, figures[figure].percent);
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
    char names[SUMMARY_FIGURES][NAME_SIZE];
    size_t keys = shape->nkeys, count = summary_figures(shape->kind);

    for (size_t i = 0; i < SUMMARY_HEAD_FIELDS; i++)
        fields[i] = field_of(head_names[i], i >= SUMMARY_KIND, false);
    int code = lay_out(SUMMARY_HEAD_PROBE, fields, SUMMARY_HEAD_FIELDS, source,
                       &layouts[SUMMARY_HEAD], why);
    if (code < 0)
        return code;
    for (size_t i = 0; i < keys; i++)
        fields[i] = field_of(shape->keys[i].name, shape->keys[i].is_text, shape->keys[i].is_signed);
    for (size_t i = 0; i < count; i++) {
        snprintf(names[i], NAME_SIZE, "row_%s", figures[i].name);
        fields[keys + i] =
            field_of(names[i], i == SUMMARY_BUCKETS, i != SUMMARY_COUNT && shape->value_signed);
    }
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

static void add_buckets(struct record *record, const struct histogram *histogram)
{
    char text[BUCKETS_SIZE];
    char *to = text;

    text[1] = '\0';
    for (unsigned i = 0; i < HISTOGRAM_BUCKETS; i++)
        if (histogram_count(histogram, i))
            to += sprintf(to,
                          i < HISTOGRAM_ZERO ? " %" PRId64 "..%" PRId64 "=%" PRIu64
                                             : " %" PRIu64 "..%" PRIu64 "=%" PRIu64,
                          histogram_low(i), histogram_high(i), histogram_count(histogram, i));
    add_text(record, text + 1);
}

static void fill_head(struct record *record, const struct summary *summary)
{
    const struct summary_shape *shape = summary_shape(summary);
    char keys[SPEC_TEXT_MAX + 1] = "";
    char *to = keys;

    for (size_t i = 0; i < shape->nkeys; i++)
        to = stpcpy(stpcpy(to, i ? "," : ""), shape->keys[i].name);
    begin(record);
    add_number(record, summary_totals(summary).rows + (summary_overflow(summary)->count > 0));
    add_number(record, summary_totals(summary).lost);
    add_text(record, spec_summary_name(shape->kind));
    add_text(record, shape->value);
    add_text(record, shape->in_nsec ? SUMMARY_NSEC : "");
    add_text(record, keys);
    add_text(record, shape->probe);
}

static void fill_row(struct record *record, const struct summary_shape *shape,
                     const struct summary_row *row)
{
    begin(record);
    for (size_t i = 0; row->parts && i < shape->nkeys; i++) {
        if (row->parts[i].text)
            add_text(record, row->parts[i].text);
        else
            add_number(record, row->parts[i].number);
    }
    for (size_t i = 0; i < summary_figures(shape->kind); i++) {
        if (i == SUMMARY_BUCKETS)
            add_buckets(record, row->histogram);
        else
            add_number(record, summary_figure(row, i));
    }
}

static void push(const struct record *record, const void *tag, uint64_t nsec, struct ring *ring)
{
    struct pmev_event event = { .nsec = nsec, .cpu = -1, .pid = -1, .tid = -1 };

    event.data = record->bytes;
    event.size = (uint32_t)record->size;
    ring_push(ring, tag, &event);
}

void summary_records_push(const struct summary *summary, const void *const tags[SUMMARY_RECORDS],
                          uint64_t nsec, struct ring *ring)
{
    const struct summary_shape *shape = summary_shape(summary);
    struct record record;

    fill_head(&record, summary);
    push(&record, tags[SUMMARY_HEAD], nsec, ring);
    for (size_t i = 0; i < summary_totals(summary).rows; i++) {
        fill_row(&record, shape, summary_row(summary, i));
        push(&record, tags[SUMMARY_ROW], nsec, ring);
    }
    if (summary_overflow(summary)->count > 0) {
        fill_row(&record, shape, summary_overflow(summary));
        push(&record, tags[SUMMARY_OVERFLOW], nsec, ring);
    }
}
