#include "pmktrace/print/table_draw.h"

#include "base/clock.h"

#include <inttypes.h>
#include <sys/ioctl.h>

#define WRAP_OFF "\033[?7l"
#define WRAP_ON "\033[?7h"

enum { BAR_WIDTH = 40, BOUND_WIDTH = 12, KEY_WIDTH_MAX = 60, USUAL_HEIGHT = 24 };

struct bucket {
    uint64_t low, high, count;
};

struct table_number table_number(const struct table_column *column, uint64_t value, bool raw)
{
    struct table_number number;
    double real = column->is_signed ? (double)(int64_t)value : (double)value;

    if (column->scale && !raw)
        put_duration(number.text, real * (double)column->scale);
    else if (column->is_signed)
        *put_signed(number.text, (int64_t)value) = '\0';
    else
        *put_unsigned(number.text, value) = '\0';
    return number;
}

/* The bounds of buckets are shown as the sum is. */
static struct table_number bound(const struct table *table, uint64_t value, bool raw)
{
    return table_number(&table->columns[table->ncolumns > 1], value, raw);
}

/* Reads "LOW..HIGH=COUNT", and steps past it. */
static bool next_bucket(const char **text, struct bucket *bucket)
{
    char *end;

    bucket->low = strtoull(*text, &end, 10);
    if (strncmp(end, "..", 2) != 0)
        return false;
    bucket->high = strtoull(end + 2, &end, 10);
    if (*end != '=')
        return false;
    bucket->count = strtoull(end + 1, &end, 10);
    *text = end;
    return true;
}

static void draw_json_buckets(const struct table *table, const char *text, struct output *output)
{
    struct bucket bucket;

    output_print(output, ",\"buckets\":[");
    for (const char *comma = ""; next_bucket(&text, &bucket); comma = ",")
        output_print(output, "%s{\"min\":%s,\"max\":%s,\"count\":%" PRIu64 "}", comma,
                     bound(table, bucket.low, true).text, bound(table, bucket.high, true).text,
                     bucket.count);
    output_print(output, "]");
}

static void draw_json_time(uint64_t nsec, struct output *output)
{
    time_t seconds = (time_t)(nsec / CLOCK_SEC);
    char text[PUT_NUMBER_MAX];
    struct tm parts;

    strftime(text, sizeof(text), "%FT%T", gmtime_r(&seconds, &parts));
    output_print(output, "\"time\":\"%s.%09uZ\",", text, (unsigned)(nsec % CLOCK_SEC));
}

void table_draw_json_key(const struct table *table, const struct table_row *row,
                         struct output *output)
{
    if (row->is_overflow && table->host_key != TABLE_NO_KEY)
        output_print(output, "\"host\":%s,", table_text(table, row->keys[table->host_key]));
    output_print(output, row->is_overflow ? "\"key\":null" : "\"key\":{");
    for (size_t i = 0; i < table->nkeys && !row->is_overflow; i++)
        output_print(output, "%s%s:%s", i ? "," : "", table_text(table, table->keys[i].name),
                     table_text(table, row->keys[i]));
    output_print(output, "%s", row->is_overflow ? "" : "}");
}

static void draw_json_row(const struct table *table, const struct table_row *row,
                          struct output *output)
{
    output_print(output, "{");
    if (table->head[SUMMARY_START])
        draw_json_time(table->head[SUMMARY_START], output);
    if (table->head[SUMMARY_TABLES] > 1)
        output_print(output, "\"table\":%" PRIu64 ",", table->head[SUMMARY_INDEX] + 1);
    table_draw_json_key(table, row, output);
    for (size_t i = 0; i < table->ncolumns; i++) {
        if (table->columns[i].is_buckets)
            draw_json_buckets(table, table_text(table, row->text), output);
        else
            output_print(output, ",%s:%s", table_text(table, table->columns[i].name),
                         table_number(&table->columns[i], row->figures[i], true).text);
    }
    output_print(output, "}\n");
}

/* Those that top leaves out were asked to be. */
static uint64_t count_unlisted(const struct table *table)
{
    return table->kind == SPEC_LIST && !table->head[SUMMARY_TOP] ? table->head[SUMMARY_OMITTED] : 0;
}

void table_draw_json(const struct table *table, uint64_t nsec, struct output *output)
{
    for (size_t i = 0; i < table->count; i++) {
        if (table->kind == SPEC_LIST)
            output_print(output, "%s", table_text(table, table->rows[i].text));
        else
            draw_json_row(table, &table->rows[i], output);
    }
    const uint64_t counts[] = { table->head[SUMMARY_LOST], count_unlisted(table) };
    for (size_t i = 0; i < 2; i++) {
        if (!counts[i])
            continue;
        output_print(output, "{");
        draw_json_time(nsec, output);
        output_print(output, "\"%s\":%" PRIu64 "}\n", i ? "omitted" : "missed", counts[i]);
    }
}

static const char *figure_cell(const void *context, const struct table_row *row, size_t column,
                               struct table_number *room)
{
    const struct table *table = context;

    if (!row)
        return table_text(table, table->columns[column].name);
    *room = table_number(&table->columns[column], row->figures[column], false);
    return room->text;
}

struct grid {
    const struct table *table;
    size_t keys[TABLE_KEYS_MAX], nkeys; /* those that are not stacks */
    table_cell_fn *cell;
    const void *context;
};

static const char *grid_cell(const struct grid *grid, size_t line, size_t column,
                             struct table_number *room)
{
    const struct table *table = grid->table;
    const struct table_row *row = line ? &table->rows[line - 1] : NULL;

    if (column >= grid->nkeys)
        return grid->cell(grid->context, row, column - grid->nkeys, room);
    size_t key = grid->keys[column];
    if (row && row->is_overflow && column == (size_t)(grid->keys[0] == table->host_key))
        return TABLE_OVERFLOW_NAME;
    return table_text(table, row ? row->keys[key] : table->keys[key].name);
}

static int characters(const char *text)
{
    return (int)output_width(text, strlen(text));
}

static void draw_stacks(const struct table *table, const struct table_row *row,
                        struct output *output)
{
    for (size_t i = 0, drawn = 0; i < table->nkeys; i++)
        if (table->keys[i].is_stack)
            output_print(output, "%s%s", drawn++ ? "    --\n" : "",
                         row->is_overflow ? "    " TABLE_OVERFLOW_NAME "\n"
                                          : table_text(table, row->keys[i]));
}

void table_draw_cells(const struct table *table, size_t rows, size_t columns, table_cell_fn *cell,
                      const void *context, struct output *output)
{
    struct grid grid = { .table = table, .cell = cell, .context = context };
    int widths[TABLE_KEYS_MAX + SPEC_COLUMNS_MAX] = { 0 };
    struct table_number room;

    for (size_t i = 0; i < table->nkeys; i++)
        if (!table->keys[i].is_stack)
            grid.keys[grid.nkeys++] = i;
    columns += grid.nkeys;
    for (size_t line = 0; line <= rows; line++) {
        for (size_t i = 0; i < columns; i++) {
            int width = characters(grid_cell(&grid, line, i, &room));
            if (width > widths[i] && width <= KEY_WIDTH_MAX)
                widths[i] = width;
        }
    }
    for (size_t line = 0; line <= rows; line++) {
        for (size_t i = 0; i < columns; i++) {
            const char *text = grid_cell(&grid, line, i, &room);
            int gap = widths[i] > characters(text) ? widths[i] - characters(text) : 0;

            output_print(output, "%*s%s%*s%s", i < grid.nkeys ? 0 : gap, "", text,
                         i < grid.nkeys ? gap : 0, "", i + 1 < columns ? "  " : "\n");
        }
        if (line)
            draw_stacks(table, &table->rows[line - 1], output);
    }
}

static void draw_bars(const struct table *table, const char *buckets, struct output *output)
{
    static const char bar[BAR_WIDTH + 1] = "########################################";
    struct bucket bucket;
    uint64_t most = 1, follows = 0;

    for (const char *at = buckets; next_bucket(&at, &bucket);)
        most = bucket.count > most ? bucket.count : most;
    for (const char *at = buckets, *last = at; next_bucket(&at, &bucket); last = at) {
        int length = (int)((double)bucket.count / (double)most * BAR_WIDTH);

        if (last != buckets && bucket.low != follows)
            output_print(output, "%*s ::\n", BOUND_WIDTH, ""); /* some empty ones */
        output_print(output, "%*s .. %-*s %*" PRIu64 " |%-*.*s|\n", BOUND_WIDTH,
                     bound(table, bucket.low, false).text, BOUND_WIDTH,
                     bound(table, bucket.high, false).text, snprintf(NULL, 0, "%" PRIu64, most),
                     bucket.count, BAR_WIDTH, length ? length : 1, bar);
        follows = bucket.high + 1;
    }
}

static void draw_histogram(const struct table *table, const struct table_row *row,
                           struct output *output)
{
    struct table_number room;

    output_print(output, "%s%s%s", row == table->rows ? "" : "\n", table_text(table, table->value),
                 row->is_overflow ? " " TABLE_OVERFLOW_NAME : "");
    for (size_t i = 0; i < table->nkeys; i++)
        if (!table->keys[i].is_stack && (!row->is_overflow || i == table->host_key))
            output_print(output, " %s=%s", table_text(table, table->keys[i].name),
                         table_text(table, row->keys[i]));
    for (size_t i = 0; i + 1 < table->ncolumns && (i == 0 || row->figures[0]); i++)
        output_print(output, "%s %s %s", i ? "," : ":", figure_cell(table, NULL, i, &room),
                     figure_cell(table, row, i, &room));
    output_print(output, "\n");
    draw_stacks(table, row, output);
    draw_bars(table, table_text(table, row->text), output);
}

static void draw_period(uint64_t start, struct output *output)
{
    time_t seconds = (time_t)(start / CLOCK_SEC);
    char text[PUT_NUMBER_MAX];
    struct tm parts;

    strftime(text, sizeof(text), "%T", pmLocaltime(&seconds, &parts));
    output_print(output, "%s.%03u\n", text, (unsigned)(start % CLOCK_SEC / CLOCK_MSEC));
}

void table_draw_text(const struct table *table, size_t rows, bool follows, struct output *output)
{
    rows = table->count < rows ? table->count : rows;
    output_print(output, "%s", follows ? "\n" : "");
    if (table->head[SUMMARY_START] && table->head[SUMMARY_INDEX] == 0)
        draw_period(table->head[SUMMARY_START], output);
    if (table->head[SUMMARY_LOST])
        output_print(output, "--- missed %" PRIu64 " ---\n", table->head[SUMMARY_LOST]);
    if (table->kind != SPEC_HIST && table->kind != SPEC_LIST)
        table_draw_cells(table, rows, table->ncolumns, figure_cell, table, output);
    for (size_t i = 0; i < rows && table->kind == SPEC_HIST; i++)
        draw_histogram(table, &table->rows[i], output);
    for (size_t i = 0; i < rows && table->kind == SPEC_LIST; i++)
        output_print(output, "%s", table_text(table, table->rows[i].text));
    if (count_unlisted(table))
        output_print(output, "--- %" PRIu64 " newer ones are not shown; see set rows ---\n",
                     count_unlisted(table));
}

bool table_can_redraw(void)
{
    const char *terminal = getenv("TERM");

    return isatty(STDOUT_FILENO) && !(terminal && strcmp(terminal, "dumb") == 0);
}

size_t table_screen_height(void)
{
    struct winsize size;
    bool known = ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row > 1;

    return (known ? size.ws_row : USUAL_HEIGHT) - 1U;
}

size_t table_begin_screen(bool wanted, struct output *output)
{
    output_print(output, "%s", wanted ? WRAP_OFF : "");
    return output->length;
}

size_t table_end_screen(size_t start, size_t height, struct output *output)
{
    size_t lines = 0, last_line = start;

    for (size_t at = start; at < output->length; at++) {
        if (lines == height) {
            output->length = last_line;
            output_print(output, "...\n");
            break;
        }
        if (at > start && output->text[at - 1] == '\n')
            last_line = at;
        lines += output->text[at] == '\n';
    }
    output_print(output, WRAP_ON);
    return lines;
}

void table_erase(size_t lines, struct output *output)
{
    if (lines > 0)
        output_print(output, "\r\033[%zuA\033[J", lines);
}
