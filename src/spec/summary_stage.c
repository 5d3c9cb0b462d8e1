#include "spec/summary_stage.h"

#include "base/nearest.h"
#include "spec/named.h"
#include "spec/number.h"
#include "spec/predicate.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define FIGURE_NAMES "count, sum, avg, min, max, or a percentile such as p50, p99 or p999"
#define RANK_NEEDED "\"by\" and the field to rank events by, or a table before top"
#define NUMERIC_FIELD "the name of a field that is a number"

enum { TOP_MAX = 100000, NAME_LENGTH_MAX = 64 };

static const char *const kind_names[] = { "", "count", "sum", "hist", "stats", "list" };
static const char *const figure_names[] = { "count", "sum", "avg", "min", "max" };

/* A count has the first of these, a sum has two, and a hist has them all. */
static const struct spec_column usual_columns[] = {
    { "count", .figure = SPEC_FIGURE_COUNT },
    { "sum", .figure = SPEC_FIGURE_SUM },
    { "min", .figure = SPEC_FIGURE_MIN },
    { "p50", .figure = SPEC_FIGURE_PERCENTILE, .permille = 500 },
    { "p90", .figure = SPEC_FIGURE_PERCENTILE, .permille = 900 },
    { "p99", .figure = SPEC_FIGURE_PERCENTILE, .permille = 990 },
    { "max", .figure = SPEC_FIGURE_MAX },
    { "buckets", .figure = SPEC_FIGURE_BUCKETS },
};

const char *spec_figure_word(size_t index)
{
    return index < ARRAY_COUNT(figure_names) ? figure_names[index] : NULL;
}

const char *spec_summary_name(enum spec_summary_kind kind)
{
    return kind_names[kind];
}

size_t spec_usual_columns(enum spec_summary_kind kind, const struct spec_column **columns)
{
    *columns = usual_columns;
    if (kind == SPEC_HIST)
        return ARRAY_COUNT(usual_columns);
    return kind == SPEC_SUM ? 2 : kind == SPEC_COUNT;
}

void spec_summary_clear(struct spec_summary *summary)
{
    for (size_t i = 0; i < summary->nvalues; i++)
        free(summary->values[i].text);
    for (size_t i = 0; i < summary->nkeys; i++)
        free(summary->keys[i].text);
    predicate_free(summary->rows);
    free(summary->rows_text);
    if (summary->next)
        spec_summary_clear(summary->next);
    free(summary->next);
}

/* Gives the scan a new table, which takes the clauses since the one before. */
static int add_table(struct scan *scan, int at, enum spec_summary_kind kind)
{
    struct spec *spec = scan->spec;
    struct spec_summary *table = &spec->summary;
    size_t first = 0;

    for (size_t count = 1; table->kind; count++, table = table->next) {
        first = table->past;
        if (count == SPEC_TABLES_MAX)
            return why_set_at(scan->why, -E2BIG, at, "a spec can have at most %d tables",
                              SPEC_TABLES_MAX);
        if (first == spec->nclauses || first == 0)
            return why_set_at(scan->why, -EINVAL, at,
                              "each table needs clauses of its own; name the probes again, or use "
                              "stats for several columns");
        if (!table->next && !(table->next = calloc(1, sizeof(*table))))
            return why_no_memory(scan->why);
    }
    *table =
        (struct spec_summary){ .kind = kind, .at = at, .first = first, .past = spec->nclauses };
    scan->table = table;
    return 0;
}

static int parse_key(struct scan *scan, struct spec_summary *summary)
{
    if (summary->nkeys == SPEC_TABLE_KEYS_MAX)
        return why_set_at(scan->why, -E2BIG, scan_at(scan), "a table can have at most %d keys",
                          SPEC_TABLE_KEYS_MAX);
    struct spec_word *key = &summary->keys[summary->nkeys];
    int status = scan_word(scan, scan_name_length(scan), "a key: a field's name, or probe", key);
    if (status < 0)
        return status;
    summary->nkeys++;
    for (const struct spec_word *earlier = summary->keys; earlier < key; earlier++)
        if (strcmp(earlier->text, key->text) == 0)
            return why_set_at(scan->why, -EINVAL, key->at, "the key %.64s is given twice; keep one",
                              key->text);
    return 0;
}

static bool sees_name(const struct scan *scan, const char *name)
{
    return scan_name_length(scan) == strlen(name) && !strncmp(scan->next, name, strlen(name));
}

/* Returns which of the table's values it is, or an error. */
static int parse_value(struct scan *scan, struct spec_summary *summary)
{
    size_t length = scan_sees_keyword(scan, "by") ? 0 : scan_name_length(scan);

    for (size_t i = 0; i < summary->nvalues; i++) {
        if (sees_name(scan, summary->values[i].text)) {
            scan_advance(scan, length);
            return (int)i;
        }
    }
    if (summary->nvalues == SPEC_TABLE_VALUES_MAX)
        return why_set_at(scan->why, -E2BIG, scan_at(scan), "a table can add up at most %d fields",
                          SPEC_TABLE_VALUES_MAX);
    int status = scan_word(scan, length, NUMERIC_FIELD, &summary->values[summary->nvalues]);
    return status < 0 ? status : (int)summary->nvalues++;
}

/* p5 and p99 are hundredths, and p999 is thousandths. */
bool spec_read_figure(const char *word, size_t length, struct spec_column *column)
{
    for (column->figure = 0; column->figure < ARRAY_COUNT(figure_names); column->figure++)
        if (length == strlen(figure_names[column->figure]) &&
            strncasecmp(word, figure_names[column->figure], length) == 0)
            return true;
    if (length < 2 || length > strlen("p999") || !strchr("pP", *word) || word[1] == '0' ||
        strspn(word + 1, "0123456789") != length - 1)
        return false;
    column->figure = SPEC_FIGURE_PERCENTILE;
    column->permille = (unsigned)strtoul(word + 1, NULL, 10) * (length == strlen("p999") ? 1 : 10);
    return length < strlen("p999") || column->permille > 900;
}

static int parse_column(struct scan *scan, struct spec_summary *summary)
{
    struct spec_column *column = &summary->columns[summary->ncolumns];
    size_t length = scan_name_length(scan);
    const char *word = scan->next;
    int at = scan_at(scan);

    if (summary->ncolumns == SPEC_COLUMNS_MAX)
        return why_set_at(scan->why, -E2BIG, at, "a table can have at most %d columns",
                          SPEC_COLUMNS_MAX);
    if (!spec_read_figure(word, length, column))
        return scan_expected(scan, FIGURE_NAMES);
    for (size_t i = 0; i < length; i++)
        column->name[i] = (char)(word[i] | ('a' - 'A')); /* which leaves digits as they are */
    scan_advance(scan, length);
    if (column->figure != SPEC_FIGURE_COUNT) {
        int value = parse_value(scan, summary);
        if (value < 0)
            return value;
        column->value = (unsigned)value;
        snprintf(column->name + length, sizeof(column->name) - length, "_%.*s", NAME_LENGTH_MAX,
                 summary->values[value].text);
    }
    for (const struct spec_column *earlier = summary->columns; earlier < column; earlier++)
        if (strcmp(earlier->name, column->name) == 0)
            return why_set_at(scan->why, -EINVAL, at, "the column %s is given twice; keep one",
                              column->name);
    summary->ncolumns++;
    return 0;
}

static int parse_columns(struct scan *scan, struct spec_summary *summary)
{
    const struct spec_column *usual;
    int status;

    if (summary->kind != SPEC_STATS) {
        summary->ncolumns = spec_usual_columns(summary->kind, &usual);
        summary->rank = summary->kind == SPEC_SUM;
        memcpy(summary->columns, usual, summary->ncolumns * sizeof(*usual));
        return summary->kind == SPEC_COUNT ? 0 : parse_value(scan, summary);
    }
    do
        status = parse_column(scan, summary);
    while (status == 0 && scan_take(scan, ","));
    return status;
}

static enum spec_summary_kind kind_at(const char *text)
{
    enum spec_summary_kind kind = SPEC_COUNT;

    while (kind < SPEC_STATS && strncasecmp(text, kind_names[kind], strlen(kind_names[kind])) != 0)
        kind++;
    return kind;
}

static bool stage_ends(const struct scan *scan)
{
    return scan_clause_ends(scan) || scan_sees(scan, "|") || scan_sees_keyword(scan, "if");
}

int spec_parse_summary(struct scan *scan, int at, struct spec_clause *clause)
{
    int status = add_table(scan, at, kind_at(scan->text + at));

    (void)clause;
    if (status < 0 || (status = parse_columns(scan, scan->table)) < 0)
        return status;
    if (!scan_take_keyword(scan, "by"))
        return stage_ends(scan) ? 0 : scan_expected(scan, "\"by\" before keys");
    do
        status = parse_key(scan, scan->table);
    while (status == 0 && scan_take(scan, ","));
    return status < 0 || stage_ends(scan) ? status : scan_expected(scan, "a comma between keys");
}

static int parse_amount(struct scan *scan, enum number_unit unit, uint64_t least, uint64_t most,
                        const char *expected, uint64_t *value)
{
    size_t length = scan_word_length(scan, "|");
    struct number number;
    char word[32];

    snprintf(word, sizeof(word), "%.*s", (int)length, scan->next);
    if (length >= sizeof(word) || number_parse_amount(word, unit, &number) ||
        number.magnitude < least || number.magnitude > most)
        return scan_expected(scan, expected);
    *value = number.magnitude;
    scan_advance(scan, length);
    return 0;
}

static int parse_rank(struct scan *scan, struct spec_summary *table)
{
    struct spec_word name;
    struct nearest nearest;
    int status = scan_word(scan, scan_name_length(scan), "the name of a column", &name);

    if (status < 0)
        return status;
    nearest_init(&nearest, name.text);
    for (table->rank = 0; table->rank < table->ncolumns; table->rank++) {
        const struct spec_column *column = &table->columns[table->rank];

        if (column->figure != SPEC_FIGURE_BUCKETS && strcmp(column->name, name.text) == 0)
            break;
        nearest_offer(&nearest, column->name);
    }
    if (table->rank == table->ncolumns) {
        status = why_set_at(scan->why, -EINVAL, name.at,
                            "the table has no column \"%.64s\" to rank by; its first is %s",
                            name.text, table->columns->name);
        nearest_suggest(&nearest, scan->why);
    }
    free(name.text);
    return status;
}

int spec_parse_rows(struct scan *scan, int at)
{
    struct spec_summary *table = scan->table;
    const char *start = scan->next;
    char *text;

    if (table->names_top)
        return why_set_at(scan->why, -EINVAL, at, "put \"if\" before top");
    int status = predicate_parse(scan, &table->rows);
    if (status < 0)
        return status;
    if (asprintf(&text, "%sif %.*s\n", table->rows_text ?: "", (int)(scan->next - start), start) <
        0)
        return why_no_memory(scan->why);
    free(table->rows_text);
    table->rows_text = text;
    return 0;
}

static const struct spec_summary *inherited(const struct scan *scan)
{
    const struct spec *from = scan->spec->nclauses ? scan->tool : scan->base;
    const struct spec_summary *table = from ? &from->summary : NULL;

    return table && table->kind && !table->next && !table->rows ? table : NULL;
}

bool spec_can_inherit(const struct scan *scan)
{
    return !scan->table && inherited(scan);
}

bool spec_tests_inherited_column(const struct scan *scan, const struct predicate *predicate)
{
    const struct spec_summary *table = inherited(scan);
    bool tests = false;

    for (size_t i = 0; i < table->ncolumns; i++)
        tests |= predicate_tests(predicate, table->columns[i].name);
    return tests;
}

static bool copy_words(struct spec_word *to, size_t *copied, const struct spec_word *from,
                       size_t count, int at)
{
    for (*copied = 0; *copied < count; ++*copied)
        if (!(to[*copied] = (struct spec_word){ strdup(from[*copied].text), at }).text)
            return false;
    return true;
}

int spec_inherit_table(struct scan *scan, int at)
{
    const struct spec_summary *from = inherited(scan);
    int status = add_table(scan, at, from->kind);
    struct spec_summary *table = scan->table;

    if (status < 0)
        return status;
    table->is_inherited = true;
    table->top = from->top;
    table->rank = from->rank;
    table->ncolumns = from->ncolumns;
    memcpy(table->columns, from->columns, sizeof(table->columns));
    if (!copy_words(table->keys, &table->nkeys, from->keys, from->nkeys, at) ||
        !copy_words(table->values, &table->nvalues, from->values, from->nvalues, at))
        return why_no_memory(scan->why);
    if (table->past > table->first + 1)
        return why_set_at(scan->why, -EINVAL, scan->spec->clauses[table->first].probe.at,
                          "the tool after this clause is a table, so this needs one too");
    return 0;
}

/* With a field that is no column, top ranks the events themselves. */
static bool ranks_inherited_rows(struct scan *scan)
{
    const struct spec_summary *table = spec_can_inherit(scan) ? inherited(scan) : NULL;
    struct scan ahead = *scan;

    if (!table || !scan_take_keyword(&ahead, "by"))
        return table && (table->kind != SPEC_LIST || table->nvalues);
    for (size_t i = 0; i < table->ncolumns; i++)
        if (sees_name(&ahead, table->columns[i].name))
            return true;
    return false;
}

int spec_parse_top(struct scan *scan, int at, struct spec_clause *clause)
{
    uint64_t top = 0;

    (void)clause;
    if (scan->table && scan->table->names_top)
        return why_set_at(scan->why, -EINVAL, at, "top is given twice; keep one");
    int status = parse_amount(scan, NUMBER_PLAIN, 1, TOP_MAX, "a number from 1 to 100000", &top);
    if (status == 0 && ranks_inherited_rows(scan))
        status = spec_inherit_table(scan, at);
    else if (status == 0 && !scan->table)
        status = add_table(scan, at, SPEC_LIST);
    struct spec_summary *table = scan->table;
    if (status < 0 || !table)
        return status;
    table->top = top;
    table->names_top = true;
    if (scan_take_keyword(scan, "by"))
        return table->kind == SPEC_LIST ? parse_value(scan, table) : parse_rank(scan, table);
    /* A spec with no probe may be narrowing one that has a table. */
    if (table->kind == SPEC_LIST && !table->nvalues && (scan->spec->nclauses || scan->base))
        return scan_expected(scan, RANK_NEEDED);
    return 0;
}

int spec_parse_every(struct scan *scan, int at, struct spec_clause *clause)
{
    struct spec *spec = scan->spec;
    uint64_t period = 0;

    (void)clause;
    if (scan_sees_keyword(scan, "all"))
        scan_advance(scan, strlen("all"));
    else if (parse_amount(scan, NUMBER_NSEC, NUMBER_MSEC, 30 * NUMBER_DAY,
                          "a duration from 1ms to 30d, or all", &period) < 0)
        return -EINVAL;
    if (spec->names_period && spec->period != period)
        return why_set_at(scan->why, -EINVAL, at, "all the tables of a spec have one period");
    spec->period = period;
    spec->names_period = true;
    spec->period_at = at;
    return 0;
}

int spec_finish_summaries(struct spec *spec, struct why *why)
{
    struct spec_summary *last = &spec->summary;

    spec->is_functions = named_all_bare_functions(spec);
    if (spec->open == SPEC_OPEN_ONLY && spec->nclauses && !named_all_spans(spec))
        return why_set_at(why, -EINVAL, spec->open_at,
                          "open gives the spans that have not ended, so every clause must be a "
                          "span: START -> END by KEYS, or spans:NAME");
    if (spec->open == SPEC_OPEN_TOO && (last->kind || spec->period))
        return why_set_at(why, -EINVAL, spec->open_at,
                          "\"open too\" sends the spans themselves, so it cannot go with a table, "
                          "top or every");
    if (spec->open && !last->kind)
        *last = (struct spec_summary){ .kind = SPEC_LIST, .at = spec->open_at, .past = SIZE_MAX };
    /* A spec with no probe may be narrowing one that has a table. */
    if (spec->names_period && !last->kind && spec->nclauses && !spec->is_functions)
        return why_set_at(why, -EINVAL, spec->period_at,
                          "every needs a table, top or open, as in \"| count | every 1s\"");
    if (last->kind == SPEC_LIST && last->top && !last->nvalues && spec->nclauses)
        return why_set_at(why, -EINVAL, last->at, "expected " RANK_NEEDED);
    while (last->next)
        last = last->next;
    if ((last != &spec->summary || last->is_inherited) && last->past < spec->nclauses)
        return why_set_at(why, -EINVAL, spec->clauses[last->past].probe.at,
                          "of several tables, each takes the clauses before it, so this clause "
                          "needs one too");
    last->past = SIZE_MAX;
    return 0;
}
