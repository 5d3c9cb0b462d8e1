#include "pmktrace/print/table_diff.h"

#include "pmktrace/print/table_draw.h"

#include <math.h>

/* What a joined row has in place of its figures. */
enum { BEFORE, AFTER, HAS_BEFORE, HAS_AFTER, FELL };
enum { CELL_CHANGE = AFTER + 1, CELL_PERCENT, CELLS };

struct diff {
    struct table table;
    struct table_column column;
    bool adds_up;      /* so that a missing row means 0 */
    bool overflows[2]; /* so that a missing row may be in the overflow row */
};

static int compare_keys(const void *left, const void *right, void *context)
{
    const struct table_row *a = left, *b = right;
    const struct table *table = context;
    int order = a->is_overflow - b->is_overflow;

    for (size_t i = 0; i < table->nkeys && order == 0; i++)
        order = strcmp(table_text(table, a->keys[i]), table_text(table, b->keys[i]));
    return order;
}

static bool is_below(const struct diff *diff, uint64_t a, uint64_t b)
{
    return diff->column.is_signed ? (int64_t)a < (int64_t)b : a < b;
}

/* One side can have several rows with a key, whose stacks differed only in their offsets. */
static void add_figure(const struct diff *diff, struct table_row *row, int side, uint64_t figure)
{
    uint64_t *had = &row->figures[side];

    if (diff->adds_up)
        *had += figure;
    else if (!row->figures[HAS_BEFORE + side] || is_below(diff, *had, figure))
        *had = figure;
    row->figures[HAS_BEFORE + side] = true;
    row->figures[FELL] = is_below(diff, row->figures[AFTER], row->figures[BEFORE]);
    row->rank = row->figures[FELL] ? row->figures[BEFORE] - row->figures[AFTER]
                                   : row->figures[AFTER] - row->figures[BEFORE];
}

static bool is_hidden(const struct diff *diff, const struct table_row *row, size_t side)
{
    return !row->figures[HAS_BEFORE + side] && diff->overflows[side];
}

static bool is_unknown(const struct diff *diff, const struct table_row *row)
{
    return is_hidden(diff, row, BEFORE) || is_hidden(diff, row, AFTER);
}

static bool has(const struct diff *diff, const struct table_row *row, size_t side)
{
    return row->figures[HAS_BEFORE + side] || (diff->adds_up && !diff->overflows[side]);
}

static void join_rows(struct diff *diff, size_t nbefore, size_t column)
{
    struct table *table = &diff->table;
    size_t kept = 0;

    if (table->count)
        qsort_r(table->rows, table->count, sizeof(*table->rows), compare_keys, table);
    for (size_t i = 0; i < table->count; i++) {
        struct table_row row = table->rows[i];

        if (kept == 0 || compare_keys(&table->rows[kept - 1], &row, table) != 0) {
            table->rows[kept] = row;
            memset(table->rows[kept].figures, 0, sizeof(row.figures));
            table->rows[kept].order = kept;
            kept++;
        }
        add_figure(diff, &table->rows[kept - 1], row.order > nbefore, row.figures[column]);
        diff->overflows[row.order > nbefore] |= row.is_overflow;
    }
    table->count = kept;
    for (struct table_row *row = table->rows; row < table->rows + kept; row++)
        if (is_unknown(diff, row))
            row->rank = 0;
}

static struct table_number change_of(const struct diff *diff, const struct table_row *row, bool raw)
{
    struct table_column magnitude = { .scale = diff->column.scale };
    struct table_number number;

    snprintf(number.text, sizeof(number.text), "%s%.30s",
             row->figures[FELL] ? "-" : &"+"[raw || !row->rank],
             table_number(&magnitude, row->rank, raw).text);
    return number;
}

static const char *cell(const void *context, const struct table_row *row, size_t column,
                        struct table_number *room)
{
    static const char *const headings[CELLS] = { "before", "after", "change", "percent" };
    const struct diff *diff = context;

    if (!row)
        return headings[column];
    if (column <= AFTER) {
        *room = table_number(&diff->column, row->figures[column], false);
        return has(diff, row, column) ? room->text : "-";
    }
    if (is_unknown(diff, row))
        return "-";
    if (column == CELL_CHANGE) {
        *room = change_of(diff, row, false);
        return room->text;
    }
    if (!row->figures[HAS_BEFORE] || !row->figures[HAS_AFTER])
        return row->figures[HAS_AFTER] ? "new" : "gone";
    double base = diff->column.is_signed ? fabs((double)(int64_t)row->figures[BEFORE])
                                         : (double)row->figures[BEFORE];
    if (base == 0)
        return "-";
    snprintf(room->text, sizeof(room->text), "%+.0f%%",
             (row->figures[FELL] ? -100 : 100) * (double)row->rank / base);
    return room->text;
}

static void draw_json(const struct diff *diff, struct output *output)
{
    const struct table *table = &diff->table;

    for (const struct table_row *row = table->rows; row < table->rows + table->count; row++) {
        output_print(output, "{");
        if (table->head[SUMMARY_TABLES] > 1)
            output_print(output, "\"table\":%u,", (unsigned)table->head[SUMMARY_INDEX] + 1);
        table_draw_json_key(table, row, output);
        output_print(output, ",\"column\":%s", table_text(table, diff->column.name));
        for (size_t side = BEFORE; side <= AFTER; side++)
            output_print(output, ",\"%s\":%s", cell(diff, NULL, side, NULL),
                         has(diff, row, side)
                             ? table_number(&diff->column, row->figures[side], true).text
                             : "null");
        output_print(output, ",\"change\":%s}\n",
                     is_unknown(diff, row) ? "null" : change_of(diff, row, true).text);
    }
}

static bool are_alike(const struct table *a, const struct table *b)
{
    for (size_t i = 0; i < a->nkeys && a->nkeys == b->nkeys; i++)
        if (strcmp(table_text(a, a->keys[i].name), table_text(b, b->keys[i].name)) != 0)
            return false;
    return a->nkeys == b->nkeys;
}

int table_diff(const struct table *const tables[2], size_t column, uint64_t top, bool json,
               struct output *output)
{
    struct diff diff = { 0 };
    int code = are_alike(tables[0], tables[1]) ? 0 : PM_ERR_CONV;

    for (int side = BEFORE; side <= AFTER && code == 0; side++)
        code = table_add_part(&diff.table, tables[side], side == BEFORE);
    if (code == 0) {
        diff.column = diff.table.columns[column];
        const char *name = table_text(&diff.table, diff.column.name) + json;
        diff.adds_up = strncmp(name, "count", strlen("count")) == 0 ||
                       strncmp(name, "sum", strlen("sum")) == 0;
        join_rows(&diff, tables[BEFORE]->count, column);
        table_sort(&diff.table, top);
        if (json)
            draw_json(&diff, output);
        else
            table_draw_cells(&diff.table, diff.table.count, CELLS, cell, &diff, output);
    }
    table_clear(&diff.table);
    return code;
}
