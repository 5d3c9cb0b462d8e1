/* csv.c - a row for each event, span and gap, and a column for each name of a field.
 * A first pass over the archive finds the columns. */
#include "base/clock.h"
#include "base/hashes.h"
#include "export/writer.h"

#include <time.h>

#define COLUMNS_MAX 16000 /* spreadsheets stop at 16,384 */
#define FORMULA_STARTS "=+-@"

struct heading {
    size_t column;
    UT_hash_handle hh;
    char name[];
};

struct csv {
    struct export *export;
    struct heading *headings;
    const struct pmev_param **cells;
    struct output escaped;
    uint64_t second, latest;
    char clock[PUT_NUMBER_MAX]; /* second, as text up to its decimal point */
};

static bool starts_formula(const char *text)
{
    text += strspn(text, " \"\\");
    return *text && strchr(FORMULA_STARTS, *text);
}

/* Where a spreadsheet splits at semicolons, one inside a cell starts another. */
static void put_text(struct csv *csv, const char *prefix, const char *text, size_t size)
{
    char *plain = output_reserve(&csv->escaped, ESCAPE_ROOM(size));
    char *end = escape_line(plain, text, size);
    char *to = output_reserve(&csv->export->output, EXPORT_ROOM + 4 * (size_t)(end - plain));

    *end = '\0';
    bool quoted = strpbrk(plain, ",\"") || !*plain; /* an empty cell is a field that is absent */
    to = stpcpy(stpcpy(to, quoted ? ",\"" : ","), prefix);
    if (!*prefix && starts_formula(plain))
        *to++ = '\'';
    for (const char *at = plain; *at; at++) {
        if (*at == ';' && starts_formula(at + 1))
            to = PUT_LITERAL(to, "\\x3b");
        else if (*at != '\\')
            *to++ = *at;
        else if (*++at == '"') /* CSV has its own escape for that */
            to = PUT_LITERAL(to, "\"\"");
        else
            to = put_bytes(to, at - 1, 2);
    }
    output_commit(&csv->export->output, quoted ? PUT_LITERAL(to, "\"") : to);
}

static void put_cell(struct csv *csv, const struct pmev_param *param)
{
    struct output *output = &csv->export->output;

    if (param && param->type == PM_TYPE_STRING) {
        put_text(csv, "", param->data, param->size);
        return;
    }
    char *to =
        PUT_LITERAL(output_reserve(output, EXPORT_ROOM + (param ? 2 * param->size : 0)), ",");
    if (param && param->type > PM_TYPE_STRING)
        to = put_hex_bytes(PUT_LITERAL(to, "0x"), param->data, param->size);
    else if (param)
        to = value_put(to, NULL, param, true);
    output_commit(output, to);
}

static struct heading *find_heading(struct csv *csv, const char *name)
{
    struct heading *heading;

    HASH_FIND_STR(csv->headings, name, heading);
    if (heading || !(heading = calloc(1, sizeof(*heading) + strlen(name) + 1)))
        return heading;
    heading->column = HASH_COUNT(csv->headings);
    memcpy(heading->name, name, strlen(name));
    HASH_ADD_STR(csv->headings, name, heading);
    return heading;
}

/* The user of a shape is the column of each of its fields. */
static int find_columns(void *context, const struct shaped *record, struct export_shape *shape,
                        struct why *why)
{
    struct csv *csv = context;

    if (!shape || shape->user)
        return 0;
    size_t *columns = shape->user = calloc(shape->count + 1, sizeof(*columns));
    for (size_t i = 0; i < shape->count; i++) {
        if (shapes_is_duration(record->shape, i))
            continue;
        const struct heading *heading = columns ? find_heading(csv, shape->names[i]) : NULL;
        if (!heading)
            return why_no_memory(why);
        columns[i] = heading->column;
    }
    if (HASH_COUNT(csv->headings) > COLUMNS_MAX)
        return why_set(why, -E2BIG, "there are more than %d fields; choose some with a spec",
                       COLUMNS_MAX);
    return 0;
}

static void put_literal(struct csv *csv, const char *text)
{
    output_commit(&csv->export->output,
                  stpcpy(output_reserve(&csv->export->output, strlen(text)), text));
}

static void put_time(struct csv *csv, uint64_t nsec)
{
    time_t second = (time_t)(nsec / CLOCK_SEC);
    struct tm parts;

    if (csv->second != (uint64_t)second || !csv->clock[0])
        strftime(csv->clock, sizeof(csv->clock), "%FT%T.", gmtime_r(&second, &parts));
    csv->second = (uint64_t)second;
    csv->latest = nsec;
    char *to = stpcpy(output_reserve(&csv->export->output, EXPORT_ROOM), csv->clock);
    output_commit(&csv->export->output, PUT_LITERAL(put_digits(to, nsec % CLOCK_SEC, 9), "Z"));
}

static int put_row(void *context, const struct shaped *record, struct export_shape *shape,
                   struct why *why)
{
    struct csv *csv = context;
    struct pmev_param missed = { .type = PM_TYPE_U32, .atom.ul = record->head.missed };

    if (shape && !shape->user)
        return why_set(why, -EAGAIN, "the archive has grown new kinds of event; limit it with -T");
    /* The time of a gap has been cut to microseconds. */
    put_time(csv, shape || record->nsec > csv->latest ? record->nsec : csv->latest);
    for (int i = 0; i < PMEV_COMMONS; i++)
        if (i != PMEV_TIME)
            put_cell(csv, shape ? &record->common[i] : NULL);
    bool is_span = shape && record->shape->kind == RECORD_SPAN;
    put_cell(csv, is_span ? &record->fields[record->shape->duration] : NULL);
    put_cell(csv, shape ? NULL : &missed);
    for (size_t i = 0; shape && i < shape->count; i++)
        if (!shapes_is_duration(record->shape, i))
            csv->cells[((const size_t *)shape->user)[i]] = &record->fields[i];
    for (size_t i = 0; i < HASH_COUNT(csv->headings); i++) {
        put_cell(csv, csv->cells[i]);
        csv->cells[i] = NULL;
    }
    put_literal(csv, "\n");
    return 0;
}

static int put_table(struct csv *csv, struct why *why)
{
    csv->cells = (const struct pmev_param **)calloc(HASH_COUNT(csv->headings) + 1, sizeof(void *));
    if (!csv->cells)
        return why_no_memory(why);
    put_literal(csv, "time,probe,cpu,pid,tid,comm,duration_ns,missed");
    for (const struct heading *heading = csv->headings; heading; heading = heading->hh.next)
        put_text(csv, "fields.", heading->name, strlen(heading->name));
    put_literal(csv, "\n");
    return export_walk(csv->export, put_row, csv, why);
}

int export_csv(struct export *export, struct why *why)
{
    struct csv csv = { .export = export };
    int code = export_walk(export, find_columns, &csv, why);

    if (code >= 0 || export->is_damaged) /* which is met again, after the rows before it */
        code = put_table(&csv, why);
    HASH_RELEASE(csv.headings, free);
    free((void *)csv.cells);
    free(csv.escaped.text);
    return code;
}
