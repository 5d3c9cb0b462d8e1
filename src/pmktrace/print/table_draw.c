#include "pmktrace/print/table_draw.h"

#include <inttypes.h>
#include <sys/ioctl.h>

#define OVERFLOW_NAME "(other)"
#define WRAP_OFF "\033[?7l"
#define WRAP_ON "\033[?7h"

enum { BAR_WIDTH = 40, BOUND_WIDTH = 12, KEY_WIDTH_MAX = 60, USUAL_HEIGHT = 24 };

struct bucket {
    uint64_t low, high, count;
};

struct number {
    char text[PUT_NUMBER_MAX];
};

static struct number plain(uint64_t value, bool is_signed)
{
    struct number number;

    *(is_signed ? put_signed(number.text, (int64_t)value) : put_unsigned(number.text, value)) = 0;
    return number;
}

/* A time is shown in a unit that suits it. */
static struct number amount(const struct table_snapshot *table, uint64_t value)
{
    struct number number = plain(value, table->is_signed);

    if (table->in_nsec)
        put_duration(number.text, table->is_signed ? (double)(int64_t)value : (double)value);
    return number;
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

static void draw_json_buckets(const struct table_snapshot *table, const char *text,
                              struct output *output)
{
    struct bucket bucket;

    output_print(output, ",\"buckets\":[");
    for (const char *comma = ""; next_bucket(&text, &bucket); comma = ",")
        output_print(output, "%s{\"min\":%s,\"max\":%s,\"count\":%" PRIu64 "}", comma,
                     plain(bucket.low, table->is_signed).text,
                     plain(bucket.high, table->is_signed).text, bucket.count);
    output_print(output, "]");
}

void table_draw_json(const struct table_snapshot *table, struct output *output)
{
    for (size_t index = 0; index < table->count; index++) {
        const struct table_row *row = &table->rows[index];

        output_print(output, row->is_overflow ? "{\"key\":null" : "{\"key\":{");
        for (size_t i = 0; i < table->nkeys && !row->is_overflow; i++)
            output_print(output, "%s%s:%s", i ? "," : "", table_text(table, table->keys[i]),
                         table_text(table, row->keys[i]));
        output_print(output, "%s", row->is_overflow ? "" : "}");
        for (size_t i = 0; i < summary_figures(table->kind); i++) {
            if (i == SUMMARY_BUCKETS)
                draw_json_buckets(table, table_text(table, row->buckets), output);
            else
                output_print(output, ",\"%s\":%s", summary_figure_name(i),
                             plain(row->figures[i], i != SUMMARY_COUNT && table->is_signed).text);
        }
        output_print(output, "}\n");
    }
}

/* The heading's cell if row is NULL. */
static const char *cell(const struct table_snapshot *table, const struct table_row *row,
                        size_t column, struct number *number)
{
    if (column < table->nkeys && row && row->is_overflow)
        return column == 0 ? OVERFLOW_NAME : "";
    if (column < table->nkeys)
        return table_text(table, row ? row->keys[column] : table->keys[column]);
    size_t figure = column - table->nkeys;
    if (!row)
        return summary_figure_name(figure);
    *number = figure == SUMMARY_COUNT ? plain(row->figures[figure], false)
                                      : amount(table, row->figures[figure]);
    return number->text;
}

static int characters(const char *text)
{
    return (int)output_width(text, strlen(text));
}

static void draw_columns(const struct table_snapshot *table, size_t rows, struct output *output)
{
    int widths[SPEC_TABLE_KEYS_MAX + SUMMARY_FIGURES] = { 0 };
    size_t columns = table->nkeys + summary_figures(table->kind);
    struct number number;

    for (size_t line = 0; line <= rows; line++) {
        for (size_t i = 0; i < columns; i++) {
            int width = characters(cell(table, line ? &table->rows[line - 1] : NULL, i, &number));
            if (width > widths[i] && width <= KEY_WIDTH_MAX)
                widths[i] = width;
        }
    }
    for (size_t line = 0; line <= rows; line++) {
        for (size_t i = 0; i < columns; i++) {
            const char *text = cell(table, line ? &table->rows[line - 1] : NULL, i, &number);
            int gap = widths[i] > characters(text) ? widths[i] - characters(text) : 0;

            output_print(output, "%*s%s%*s%s", i < table->nkeys ? 0 : gap, "", text,
                         i < table->nkeys ? gap : 0, "", i + 1 < columns ? "  " : "\n");
        }
    }
}

static void draw_bars(const struct table_snapshot *table, const char *buckets,
                      struct output *output)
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
                     amount(table, bucket.low).text, BOUND_WIDTH, amount(table, bucket.high).text,
                     characters(plain(most, false).text), bucket.count, BAR_WIDTH,
                     length ? length : 1, bar);
        follows = bucket.high + 1;
    }
}

static void draw_histogram(const struct table_snapshot *table, const struct table_row *row,
                           struct output *output)
{
    struct number number;

    output_print(output, "%s%s%s", row == table->rows ? "" : "\n", table_text(table, table->value),
                 row->is_overflow ? " " OVERFLOW_NAME : "");
    for (size_t i = 0; i < table->nkeys && !row->is_overflow; i++)
        output_print(output, " %s=%s", table_text(table, table->keys[i]),
                     table_text(table, row->keys[i]));
    for (size_t i = 0; i < SUMMARY_BUCKETS && (i == 0 || row->figures[SUMMARY_COUNT]); i++)
        output_print(output, "%s %s %s", i ? "," : ":", summary_figure_name(i),
                     cell(table, row, table->nkeys + i, &number));
    output_print(output, "\n");
    draw_bars(table, table_text(table, row->buckets), output);
}

/* Cuts what has been drawn from start on to at most height lines, and returns how many. */
static size_t clip(struct output *output, size_t start, size_t height)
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
    return lines;
}

size_t table_draw_text(const struct table_snapshot *table, size_t height, struct output *output)
{
    size_t start = output->length, rows = table->count < height ? table->count : height;

    if (table->lost)
        output_print(output, "--- missed %" PRIu64 " ---\n", table->lost);
    if (table->kind != SPEC_HIST)
        draw_columns(table, rows, output);
    for (size_t i = 0; i < rows && table->kind == SPEC_HIST; i++)
        draw_histogram(table, &table->rows[i], output);
    return clip(output, start, height);
}

bool table_can_redraw(void)
{
    const char *terminal = getenv("TERM");

    return isatty(STDOUT_FILENO) && !(terminal && strcmp(terminal, "dumb") == 0);
}

size_t table_draw_screen(const struct table_snapshot *table, struct output *output)
{
    struct winsize size;
    bool known = ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row > 1;

    output_print(output, WRAP_OFF);
    size_t lines = table_draw_text(table, (known ? size.ws_row : USUAL_HEIGHT) - 1U, output);
    output_print(output, WRAP_ON);
    return lines;
}

void table_erase(size_t lines, struct output *output)
{
    if (lines > 0)
        output_print(output, "\r\033[%zuA\033[J", lines);
}
