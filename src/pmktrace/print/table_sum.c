#include "pmktrace/print/table_sum.h"

#include <ctype.h>

static bool take_number(const char **text, uint64_t *number)
{
    char *end;

    *text += **text == ' ';
    if (!isdigit((unsigned char)**text))
        return false;
    *number = strtoull(*text, &end, 10);
    *text = end;
    return true;
}

static bool take_unit(const char **text, struct unit *unit)
{
    uint64_t kind, scale;

    if (!take_number(text, &kind) || !take_number(text, &scale) || kind > NUMBER_ANY ||
        (kind && !scale))
        return false;
    *unit = (struct unit){ .kind = (enum number_unit)kind, .scale = scale };
    return true;
}

/* A column's name is plain, but in JSON it has quotes. */
static char *copy_name(const struct table *table, const struct table_column *column)
{
    const char *name = table_text(table, column->name);

    name += *name == '"';
    return strndup(name, strcspn(name, "\""));
}

/* Values are numbered in the order in which the columns first name them. */
static bool add_column(struct summary_shape *shape, const char *name, bool is_signed,
                       struct unit unit)
{
    struct spec_column column = { .figure = SPEC_FIGURE_BUCKETS };
    size_t length = strcspn(name, "_");

    if (strcmp(name, "buckets") != 0 && !spec_read_figure(name, length, &column))
        return false;
    snprintf(column.name, sizeof(column.name), "%s", name);
    if (column.figure != SPEC_FIGURE_COUNT) {
        while (column.value < shape->nvalues &&
               strcmp(shape->values[column.value].name, name + length) != 0)
            column.value++;
        if (column.value == SPEC_TABLE_VALUES_MAX)
            return false;
        struct summary_value *value = &shape->values[column.value];
        if (column.value == shape->nvalues) {
            *value = (struct summary_value){ strdup(name + length), is_signed, .unit = unit };
            shape->nvalues++;
        }
        if (!value->name)
            return false;
    }
    summary_shape_note_column(shape, &column);
    return true;
}

static bool read_shape(const struct table *table, struct summary_shape *shape)
{
    const char *text = table_text(table, table->partial);
    struct why ignored; /* the agent has bound the same predicate */
    bool is_whole = true;

    for (size_t i = 0; i < table->nkeys && is_whole; i++) {
        struct summary_key *key = &shape->keys[shape->nkeys++];

        *key = (struct summary_key){ .name = copy_name(table, &table->keys[i]),
                                     .is_text = table->keys[i].is_text,
                                     .is_signed = table->keys[i].is_signed };
        is_whole = key->name && take_unit(&text, &key->unit);
    }
    for (size_t i = 0; i < table->ncolumns && is_whole; i++) {
        char *name = copy_name(table, &table->columns[i]);
        struct unit unit;

        is_whole = name && take_unit(&text, &unit) &&
                   add_column(shape, name, table->columns[i].is_signed, unit);
        free(name);
    }
    return is_whole && *text == ';' && summary_shape_bind_rows(shape, text + 1, &ignored) >= 0;
}

static bool take_value(const char **text, struct histogram_cell *cells,
                       struct measure_counted *value)
{
    uint64_t count, slot = 0, step;

    if (!take_number(text, &value->sum) || !take_number(text, &value->least) ||
        !take_number(text, &value->greatest) || !take_number(text, &count) ||
        count > HISTOGRAM_SLOTS)
        return false;
    value->cells = cells;
    for (value->ncells = 0; value->ncells < count; value->ncells++) {
        if (!take_number(text, &step) || step >= HISTOGRAM_SLOTS - slot ||
            !take_number(text, &cells[value->ncells].count))
            return false;
        cells[value->ncells].slot = (uint32_t)(slot += step);
    }
    return true;
}

/* Returns how many events it could not add. */
static uint64_t add_row(const struct summary_shape *shape, const char *text,
                        struct summary_row *sum)
{
    struct histogram_cell cells[HISTOGRAM_SLOTS];
    struct measure_counted value;
    uint64_t count;

    if (!take_number(&text, &count) || count > INT64_MAX - sum->count)
        return 1;
    if (count == 0 || !strchr(text, ';'))
        return count;
    for (size_t i = 0; i < shape->nvalues; i++)
        if (!take_value(&text, cells, &value) ||
            !measure_merge(&sum->measures[i], &shape->values[i], &value))
            return count;
    sum->count += count;
    return 0;
}

static void set_figures(struct table *table, const struct summary_shape *shape,
                        const struct summary_row *sum, struct table_row *row)
{
    char buckets[SUMMARY_BUCKETS_SIZE];

    for (size_t i = 0; i < shape->ncolumns; i++) {
        if (shape->columns[i].figure != SPEC_FIGURE_BUCKETS) {
            summary_figure(shape, sum, i, &row->figures[i]);
            continue;
        }
        summary_records_write_buckets(sum->measures[shape->columns[i].value].histogram, buckets);
        row->text = table_keep_text(table, buckets, strlen(buckets));
    }
    table_rank_row(table, row);
}

static bool is_kept(const struct table *table, const struct summary_shape *shape,
                    const struct table_row *row, struct summary_row sum)
{
    struct summary_part parts[TABLE_KEYS_MAX] = { 0 };

    for (size_t i = 0; i < table->nkeys && !row->is_overflow; i++) {
        if (table->keys[i].is_text)
            parts[i].text = table->strings.text + row->raw[i];
        else
            parts[i].number = row->raw[i];
    }
    sum.parts = parts;
    return row->is_overflow || summary_records_keep(shape, &sum);
}

/* Puts the sum of the rows in the first of them, and returns whether the table keeps it. */
static bool sum_rows(struct table *table, const struct summary_shape *shape, struct table_row *rows,
                     size_t count)
{
    struct measure measures[SPEC_TABLE_VALUES_MAX] = { 0 };
    struct summary_row sum = { .measures = measures };
    bool is_made = true;

    for (size_t i = 0; i < shape->nvalues; i++)
        is_made &= measure_init(&measures[i], &shape->values[i], false);
    for (size_t i = 0; i < count; i++) {
        const char *text = table_text(table, rows[i].partial);

        table->head[SUMMARY_LOST] +=
            is_made ? add_row(shape, text, &sum) : strtoull(text, NULL, 10);
    }
    if (is_made)
        set_figures(table, shape, &sum, rows);
    is_made = is_made && is_kept(table, shape, rows, sum);
    for (size_t i = 0; i < shape->nvalues; i++)
        measure_clear(&measures[i]);
    return is_made;
}

/* Two numbers can be shown alike, and so can two stacks, which are then meant to be one. */
static int compare_keys(const struct table *table, const struct table_row *a,
                        const struct table_row *b)
{
    int order = a->is_overflow - b->is_overflow;

    for (size_t i = 0; i < table->nkeys && order == 0; i++) {
        if (table->keys[i].is_text || a->is_overflow)
            order = strcmp(table_text(table, a->keys[i]), table_text(table, b->keys[i]));
        else
            order = (a->raw[i] > b->raw[i]) - (a->raw[i] < b->raw[i]);
    }
    return order;
}

static int compare_rows(const void *left, const void *right, void *table)
{
    const struct table_row *a = left, *b = right;

    return compare_keys(table, a, b) ?: (a->order > b->order) - (a->order < b->order);
}

void table_sum(struct table *table)
{
    struct summary_shape *shape = calloc(1, sizeof(*shape));
    struct table_row *rows = table->rows;
    size_t count = table->count;

    table->count = 0;
    if (count && (!shape || !read_shape(table, shape))) {
        table->head[SUMMARY_LOST] += table->head[SUMMARY_EVENTS];
        count = 0;
    }
    if (count)
        qsort_r(rows, count, sizeof(*rows), compare_rows, table);
    for (size_t first = 0, past = 0; first < count; first = past) {
        while (past < count && compare_keys(table, &rows[first], &rows[past]) == 0)
            past++;
        if (sum_rows(table, shape, &rows[first], past - first))
            rows[table->count++] = rows[first];
    }
    summary_shape_free(shape);
}
