#include "engine/stats/summary_shape.h"

#include "engine/stats/summary_records.h"

#include <errno.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

struct probes {
    const struct vocabulary *each;
    size_t count;
};

static const struct pmev_field *integer_field(const struct vocabulary *probe, const char *name)
{
    const struct pmev_field *field = vocabulary_field(probe, name);

    return field && field->kind == PMEV_INTEGER ? field : NULL;
}

/* A task is not to be blamed for an interrupt, in the probes that say which it was. */
static const struct pmev_field *key_field(const char *name, const struct vocabulary *probe)
{
    if (strcmp(name, "COMM") == 0 && probe_tells_of_interrupts(pmev_layout_probe(probe->layout)))
        return vocabulary_field(probe, PROBE_ORIGIN) ?: vocabulary_field(probe, name);
    return vocabulary_field(probe, name);
}

static int bind_key(struct summary_key *key, const struct spec_word *name, struct probes probes,
                    struct why *why)
{
    bool all_named = true;

    if (!(key->name = strdup(name->text)))
        return why_no_memory(why);
    key->is_constant = true;
    for (const struct vocabulary *probe = probes.each; probe < probes.each + probes.count;
         probe++) {
        const struct pmev_field *field = key_field(key->name, probe);
        char scratch[PMEV_TEXT_MAX];

        key->is_text |= !field || field->kind != PMEV_INTEGER;
        if (!field)
            continue;
        key->is_signed |= field->is_signed;
        key->is_constant &= vocabulary_constant(probe, field, scratch) != NULL;
        key->is_bucket = computed_is(field, FORMULA_BUCKET);
        if (computed_of(field))
            key->unit = vocabulary_unit(probe, field);
        all_named &= computed_is(field, FORMULA_NAME);
        key->namer = all_named ? computed_of(field)->context : NULL;
    }
    return vocabulary_check(name, probes.each, probes.count, why);
}

static int bind_value(struct summary_value *value, const struct spec_word *name,
                      struct probes probes, struct why *why)
{
    bool found = false;
    int code = vocabulary_check(name, probes.each, probes.count, why);

    if (!(value->name = strdup(name->text)))
        return why_no_memory(why);
    for (const struct vocabulary *probe = probes.each; probe < probes.each + probes.count;
         probe++) {
        const struct pmev_field *field = integer_field(probe, name->text);

        if (!field)
            continue;
        found = true;
        value->is_signed |= field->is_signed;
        value->unit = vocabulary_unit(probe, field);
    }
    if (code < 0 || found)
        return code;
    return why_set_at(why, PM_ERR_TYPE, name->at,
                      "%.64s is text, and this needs a number; try \"count by %.64s\"", name->text,
                      name->text);
}

static int check_values_meet(const struct spec_summary *stage, struct probes probes,
                             struct why *why)
{
    for (size_t i = 0; i < probes.count; i++) {
        size_t found = 0;

        while (found < stage->nvalues && integer_field(&probes.each[i], stage->values[found].text))
            found++;
        if (found == stage->nvalues)
            return 0;
    }
    return why_set_at(why, PM_ERR_NAME, stage->at,
                      "no one probe has all the fields that this table adds up");
}

static const char *only_probe(struct probes probes)
{
    const char *name = probes.count ? pmev_layout_probe(probes.each->layout) : "";

    for (size_t i = 1; i < probes.count; i++)
        if (strcmp(name, pmev_layout_probe(probes.each[i].layout)) != 0)
            return "";
    return name;
}

void summary_shape_note_column(struct summary_shape *shape, const struct spec_column *column)
{
    shape->columns[shape->ncolumns++] = *column;
    shape->values[column->value].has_extremes |= column->figure >= SPEC_FIGURE_MIN;
    shape->values[column->value].has_histogram |= column->figure >= SPEC_FIGURE_PERCENTILE;
}

static void find_task_field(void *found, const struct pmev_field *field)
{
    if (field->place == PMEV_HEADER)
        *(const struct pmev_field **)found = field;
}

/* The keys and then the columns become lets, so that they have their own names and units. */
static int bind_row_filter(struct summary_shape *shape, const struct spec_summary *stage,
                           struct why *why)
{
    struct let lets[SPEC_TABLE_KEYS_MAX + SPEC_COLUMNS_MAX];
    struct filter_part part = { stage->rows, { .layout = shape->layouts[SUMMARY_ROW] } };
    const struct pmev_field *of_task = NULL;
    size_t count;
    const struct pmev_field *fields = pmev_layout_fields(part.vocabulary.layout, &count);

    for (size_t i = 0; i < shape->nkeys + shape->ncolumns; i++) {
        const char *name =
            i < shape->nkeys ? shape->keys[i].name : shape->columns[i - shape->nkeys].name;
        struct computed *named = computed_rename(&shape->pool, name, &fields[i]);

        if (!named)
            return why_no_memory(why);
        lets[i] = (struct let){ &named->field, part.vocabulary.lets,
                                .unit = summary_records_unit(shape, i) };
        part.vocabulary.lets = &lets[i];
    }
    int code = filter_check(stage->rows, &part.vocabulary, 1, why);
    if (code < 0 || (code = filter_bind(&part, 1, &shape->rows, why)) < 0 || !shape->rows)
        return code;
    filter_visit_fields(shape->rows, find_task_field, (void *)&of_task);
    return of_task ? why_set_at(why, PM_ERR_NAME, stage->at,
                                "after a table, \"if\" sees only its keys and columns; put the "
                                "test of %s before it",
                                of_task->name)
                   : 0;
}

int summary_shape_bind_rows(struct summary_shape *shape, const char *text, struct why *why)
{
    static const pmID unnamed[PMEV_COMMONS];
    struct spec *spec;
    int code = spec_parse(text, strlen(text), &spec, why);

    if (code < 0)
        return code;
    struct spec_summary stage = { .rows = spec->bare.predicate, .at = WHY_NOWHERE };
    if (stage.rows && (code = summary_records_lay_out(
                           shape, &(struct probe_source){ .common = unnamed }, why)) >= 0)
        code = bind_row_filter(shape, &stage, why);
    spec_free(spec);
    return code;
}

int summary_shape_new(const struct spec_summary *stage, bool is_partial,
                      const struct vocabulary *each, size_t count,
                      const struct probe_source *source, struct summary_shape **out,
                      struct why *why)
{
    struct probes probes = { each, count };
    struct summary_shape *shape = calloc(1, sizeof(*shape));
    int code = 0;

    if (!shape || !(shape->probe = strdup(only_probe(probes)))) {
        summary_shape_free(shape);
        return why_no_memory(why);
    }
    shape->kind = stage->kind;
    shape->top = stage->top;
    shape->rank = stage->rank;
    shape->nkeys = stage->nkeys;
    shape->nvalues = stage->nvalues;
    shape->is_partial = is_partial && stage->kind != SPEC_LIST;
    if (stage->rows_text && !(shape->rows_text = strdup(stage->rows_text)))
        code = why_no_memory(why);
    for (size_t i = 0; i < stage->ncolumns; i++)
        summary_shape_note_column(shape, &stage->columns[i]);
    for (size_t i = 0; i < stage->nvalues && code >= 0; i++)
        code = bind_value(&shape->values[i], &stage->values[i], probes, why);
    for (size_t i = 0; i < stage->nkeys && code >= 0; i++)
        code = bind_key(&shape->keys[i], &stage->keys[i], probes, why);
    if (code < 0 || (code = check_values_meet(stage, probes, why)) < 0 ||
        (code = summary_records_lay_out(shape, source, why)) < 0 ||
        (stage->rows && (code = bind_row_filter(shape, stage, why)) < 0)) {
        summary_shape_free(shape);
        return code;
    }
    *out = shape;
    return 0;
}

void summary_shape_free(struct summary_shape *shape)
{
    if (!shape)
        return;
    summary_shape_free(shape->next);
    for (size_t i = 0; i < shape->nkeys; i++)
        free(shape->keys[i].name);
    for (size_t i = 0; i < shape->nvalues; i++)
        free(shape->values[i].name);
    filter_free(shape->rows);
    free(shape->rows_text);
    computed_free_pool(shape->pool);
    for (size_t i = 0; i < SUMMARY_RECORDS; i++)
        pmev_layout_free(shape->layouts[i]);
    free(shape->probe);
    tdestroy(shape->constants, free);
    free(shape);
}

pmUnits summary_units(const char *value, bool of_spans)
{
    bool is_duration = of_spans && strcmp(value, "duration") == 0;

    return units_for_pcp(units_stated(is_duration ? RECORD_DURATION : value));
}

static int compare_texts(const void *left, const void *right)
{
    return strcmp(left, right);
}

/* Two probes can have one constant: spans from the same start, or the sites of a marker. */
static const char *keep_constant(struct summary_shape *shape, const char *text)
{
    char *copy = strdup(text);
    char **kept = copy ? (char **)tsearch(copy, &shape->constants, compare_texts) : NULL;

    if (!kept || *kept != copy)
        free(copy);
    return kept ? *kept : NULL;
}

int summary_reader_init(struct summary_reader *reader, struct summary_shape *shape,
                        const struct vocabulary *probe)
{
    char scratch[PMEV_TEXT_MAX];

    *reader = (struct summary_reader){ .table = shape->index };
    for (size_t i = 0; i < shape->nkeys; i++) {
        const struct summary_key *key = &shape->keys[i];
        const struct pmev_field *field = key_field(key->name, probe);
        const char *text =
            field && key->is_constant ? vocabulary_constant(probe, field, scratch) : "";

        if (key->is_constant && !(reader->constants[i] = keep_constant(shape, text)))
            return -ENOMEM;
        if (!field || key->is_constant)
            continue;
        reader->keys[i] = key->namer ? computed_of(field)->operands[0] : field;
        reader->uses |= filter_field_uses(field);
    }
    for (size_t i = 0; i < shape->nvalues; i++) {
        if (!(reader->values[i] = integer_field(probe, shape->values[i].name)))
            return 0;
        reader->uses |= filter_field_uses(reader->values[i]);
    }
    return 1;
}
