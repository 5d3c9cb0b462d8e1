/* table.c - a table is walked three times: its first rows for their columns and numbers, as many
 * as it takes to learn how its times are written, and then all of it. */
#include "import/formats/table_columns.h"

#include <time.h>

#define SURVEY_ROWS 1000
#define CELL_SIZE 256 /* of those that have a role */
#define DEFAULT_PROBE "event:row"

enum pass { PASS_COLUMNS, PASS_TIMES, PASS_EVENTS };

struct kept_cell {
    struct text text;
    enum table_cell kind;
    char bytes[CELL_SIZE];
};

struct table {
    struct import_file *file;
    const struct import_choices *choices;
    const struct table_source *source;
    struct rows *rows;
    struct table_columns columns;
    struct table_column *first, *previous; /* of a row */
    enum pass pass;
    uint64_t row_count;

    size_t points, commas;    /* cells that show which of these is the decimal mark */
    char doubtful[CELL_SIZE]; /* one that could be either */
    enum numeral_style styles[2];
    struct dates dates;
    uint64_t time_unit, duration_unit;
    char ambiguous[CELL_SIZE]; /* a date */
    bool has_dates, is_dated;
    int code;
    struct why *why;

    unsigned present; /* a bit for each role that this row has a cell for */
    bool has_fields, is_skipped;
    struct kept_cell cells[ROLES];
};

struct table_column *table_column(struct table *table, struct text heading)
{
    return table_columns_find(&table->columns, heading);
}

struct table_column *table_next_column(struct table *table, struct text heading)
{
    struct table_column **guess = table->previous ? &table->previous->following : &table->first;

    if (!*guess || text_size((*guess)->heading) != text_size(heading) ||
        memcmp((*guess)->heading.at, heading.at, text_size(heading)) != 0)
        *guess = table_column(table, heading);
    return table->previous = *guess;
}

static void survey_number(struct table *table, struct text cell)
{
    struct numeral with_point, with_comma;
    bool as_point = numeral_read(cell, NUMERAL_POINT, &with_point);
    bool as_comma = numeral_read(cell, NUMERAL_COMMA, &with_comma);

    if (as_point && as_comma && !with_comma.is_whole && text_find(cell, ","))
        text_copy(table->doubtful, sizeof(table->doubtful), cell);
    table->points += as_point && !as_comma && (!with_point.is_whole || text_find(cell, ","));
    table->commas += as_comma && !as_point && !with_comma.is_whole;
}

static int choose_styles(struct table *table, struct why *why)
{
    enum numeral_style style = table->choices->decimal;

    if (style == NUMERAL_PLAIN && table->points + table->commas > 0)
        style = table->commas > table->points ? NUMERAL_COMMA : NUMERAL_POINT;
    if (style == NUMERAL_PLAIN && *table->doubtful && !table->source->expects_decimal_commas)
        return why_set(why, -EINVAL,
                       "\"%s\" may be a fraction or thousands; say which with --decimal=comma or "
                       "--decimal=point",
                       table->doubtful);
    table->styles[0] = style;
    if (style == NUMERAL_PLAIN && table->source->expects_decimal_commas)
        table->styles[1] = NUMERAL_COMMA;
    return 0;
}

static bool read_number(const struct table *table, struct text cell, enum table_cell kind,
                        struct numeral *numeral)
{
    if (kind != TABLE_UNTYPED)
        return numeral_read(cell, NUMERAL_PLAIN, numeral);
    if (!text_is_digit(cell.end[-1]))
        return false;
    return numeral_read(cell, table->styles[0], numeral) ||
           (table->styles[1] != table->styles[0] && numeral_read(cell, table->styles[1], numeral));
}

static void add_field(struct table *table, struct text name, struct text cell, enum table_cell kind)
{
    struct numeral numeral;

    table->has_fields = true;
    if (kind == TABLE_TEXT || text_is_empty(cell))
        row_text(table->rows, name, cell);
    else if (read_number(table, cell, kind, &numeral))
        row_cell(table->rows, name, cell, &numeral);
    else if (kind == TABLE_UNTYPED && text_starts(cell, "0x"))
        row_guess(table->rows, name, cell);
    else
        row_cell(table->rows, name, cell, NULL);
}

void table_cell(struct table *table, struct table_column *column, struct text cell,
                enum table_cell kind)
{
    const struct table_dialect *dialect = table->source->dialect;
    char scratch[32];

    if (!column) {
        table->code = why_set(table->why, -E2BIG, "the table has too many columns");
        return;
    }
    if (dialect && !dialect->adjust(dialect->context, column->name.at, &cell, scratch))
        table->is_skipped = true;
    if (table->pass == PASS_COLUMNS) {
        if (kind == TABLE_UNTYPED)
            survey_number(table, cell);
    } else if (column->role != ROLE_FIELD && text_size(cell) < CELL_SIZE) {
        struct kept_cell *kept = &table->cells[column->role];

        kept->text = (struct text){ kept->bytes, mempcpy(kept->bytes, cell.at, text_size(cell)) };
        kept->kind = kind;
        table->present |= (unsigned)!text_is_empty(cell) << column->role;
    } else if (table->pass == PASS_EVENTS) {
        add_field(table, column->name, cell, kind);
    }
}

static bool has(const struct table *table, enum table_role role)
{
    return table->present & 1U << role;
}

/* Marks a role's cell as used.  Those that are left become fields. */
static bool use(struct table *table, enum table_role role)
{
    table->present &= ~(1U << role);
    return true;
}

/* A number, perhaps with a unit after it. */
static bool read_amount(const struct table *table, const struct kept_cell *cell,
                        struct numeral *numeral, uint64_t *unit)
{
    struct text number = cell->text;

    while (number.at < number.end && !text_is_digit(number.end[-1]))
        number.end--;
    if (text_is_empty(number) || !read_number(table, number, cell->kind, numeral))
        return false;
    return number.end == cell->text.end ||
           (*unit = dates_unit(text_trim((struct text){ number.end, cell->text.end })));
}

/* Only a time that is near ours shows its unit by its size. */
static uint64_t unit_by_size(const struct numeral *numeral)
{
    uint64_t limit = (uint64_t)time(NULL) * NUMBER_SEC + 366 * NUMBER_DAY, nsec;

    for (uint64_t unit = NUMBER_SEC; unit > 0; unit /= 1000)
        if (numeral_scale(numeral, unit, &nsec) && nsec >= IMPORT_UPTIME_MAX && nsec < limit)
            return unit;
    return 0;
}

static enum date_result read_date(struct table *table, enum table_role role, uint64_t *nsec)
{
    struct text text = table->cells[role].text, day = table->cells[ROLE_DATE].text;
    char joined[2 * CELL_SIZE];
    enum date_result result = dates_read(&table->dates, text, nsec);

    if (result != DATE_TIME_OF_DAY || !has(table, ROLE_DATE))
        return result;
    char *end = stpcpy(mempcpy(joined, day.at, text_size(day)), " ");
    end = mempcpy(end, text.at, text_size(text));
    table->has_dates = true;
    return dates_read(&table->dates, (struct text){ joined, end }, nsec);
}

static bool read_time(struct table *table, enum table_role role, uint64_t *nsec)
{
    uint64_t unit = table->time_unit;
    struct numeral numeral;

    if (!has(table, role))
        return false;
    if (read_amount(table, &table->cells[role], &numeral, &unit)) {
        if (role == ROLE_END && !table->choices->time_unit && table->columns.by_role[role]->unit)
            unit = table->columns.by_role[role]->unit;
        return unit && numeral_scale(&numeral, unit, nsec);
    }
    enum date_result result = read_date(table, role, nsec);
    table->is_dated |= result == DATE_READ;
    return result == DATE_READ || result == DATE_TIME_OF_DAY;
}

static bool read_duration(const struct table *table, uint64_t *nsec)
{
    const struct kept_cell *cell = &table->cells[ROLE_DURATION];
    uint64_t unit = table->duration_unit ?: table->columns.by_role[ROLE_DURATION]->unit;
    struct numeral numeral;

    if (read_amount(table, cell, &numeral, &unit))
        return unit && numeral_scale(&numeral, unit, nsec);
    return dates_read(&(struct dates){ 0 }, cell->text, nsec) == DATE_TIME_OF_DAY;
}

static void refuse_unit(struct table *table, enum table_role role, const char *option)
{
    table->code = why_set(table->why, -EINVAL,
                          "nothing says in what unit %.*s is %.*s; give %s=s, ms, us or ns",
                          TEXT_SHOWN(table->columns.by_role[role]->heading),
                          TEXT_SHOWN(table->cells[role].text), option);
}

static void survey_units(struct table *table)
{
    struct numeral numeral;
    uint64_t unit = table->time_unit;

    if (read_amount(table, &table->cells[ROLE_TIME], &numeral, &unit) && !unit) {
        if (!(table->time_unit = unit_by_size(&numeral)))
            refuse_unit(table, ROLE_TIME, "--time-unit");
    }
    unit = table->duration_unit;
    if (!table->code && has(table, ROLE_DURATION) &&
        read_amount(table, &table->cells[ROLE_DURATION], &numeral, &unit) && !unit)
        refuse_unit(table, ROLE_DURATION, "--duration-unit");
}

/* Returns whether more rows need to be seen. */
static bool survey_times(struct table *table)
{
    uint64_t nsec;

    if (has(table, ROLE_TIME) && !table->is_skipped) {
        survey_units(table);
        if (read_date(table, ROLE_TIME, &nsec) == DATE_AMBIGUOUS && !*table->ambiguous)
            text_copy(table->ambiguous, sizeof(table->ambiguous),
                      table->cells[table->has_dates ? ROLE_DATE : ROLE_TIME].text);
    }
    bool lacks_duration_unit = table->columns.by_role[ROLE_DURATION] && !table->duration_unit;
    return table->row_count < SURVEY_ROWS || lacks_duration_unit ||
           (*table->ambiguous && !table->dates.shown);
}

static bool take_count(struct table *table, enum table_role role, uint64_t *count)
{
    struct text digits = table->cells[role].text;
    uint64_t value;

    if (!has(table, role) || !text_take_number(&digits, 10, &value) || !text_is_empty(digits))
        return false;
    *count = value;
    return use(table, role);
}

static void take_id(struct table *table, enum table_role role, int32_t *id)
{
    const struct kept_cell *cell = &table->cells[role];
    struct numeral numeral;

    *id = -1;
    if (has(table, role) && read_number(table, cell->text, cell->kind, &numeral) &&
        numeral_id(&numeral, id))
        use(table, role);
}

/* Returns whether the row is a span.  A duration such as n/a stays as a field. */
static bool take_span(struct table *table, uint64_t start, struct import_span *span)
{
    uint64_t end;

    if (has(table, ROLE_DURATION) && read_duration(table, &span->duration)) {
        use(table, ROLE_DURATION);
    } else if (read_time(table, ROLE_END, &end) && end >= start) {
        span->duration = end - start;
        use(table, ROLE_END);
    } else {
        return false;
    }
    if (take_count(table, ROLE_SPAN_ID, &span->id))
        take_count(table, ROLE_SPAN_PARENT, &span->parent);
    return true;
}

static struct text take_probe(struct table *table, char name[2 * CELL_SIZE])
{
    struct text cell = table->cells[ROLE_PROBE].text;

    if (!has(table, ROLE_PROBE))
        return text_from(table->source->dialect ? table->source->dialect->probe : DEFAULT_PROBE);
    use(table, ROLE_PROBE);
    if (memchr(cell.at, ':', text_size(cell)))
        return cell;
    return (struct text){ name, mempcpy(stpcpy(name, "event:"), cell.at, text_size(cell)) };
}

/* Returns false if the row has no time. */
static bool add_event(struct table *table)
{
    struct pmev_event event = { 0 };
    struct import_span span = { 0 };
    char name[2 * CELL_SIZE];
    uint64_t missed;

    if (!read_time(table, ROLE_TIME, &event.nsec))
        return false;
    use(table, ROLE_TIME);
    if (table->columns.by_role[ROLE_PROBE] && !has(table, ROLE_PROBE) &&
        take_count(table, ROLE_MISSED, &missed)) {
        import_gap(table->file, event.nsec, missed);
        return true;
    }
    bool is_span = take_span(table, event.nsec, &span);
    if (table->has_dates)
        use(table, ROLE_DATE);
    take_id(table, ROLE_CPU, &event.cpu);
    take_id(table, ROLE_PID, &event.pid);
    take_id(table, ROLE_TID, &event.tid);
    if (has(table, ROLE_COMM)) {
        text_copy(event.comm, sizeof(event.comm), table->cells[ROLE_COMM].text);
        if (text_size(table->cells[ROLE_COMM].text) < sizeof(event.comm))
            use(table, ROLE_COMM);
    }
    struct text probe = take_probe(table, name);
    for (enum table_role role = 0; table->present >> role; role++)
        if (has(table, role))
            add_field(table, table->columns.by_role[role]->name, table->cells[role].text,
                      table->cells[role].kind);
    if (is_span)
        row_emit_span(table->rows, probe, &event, &span);
    else
        row_emit(table->rows, probe, &event);
    return true;
}

void table_drop_row(struct table *table)
{
    row_drop(table->rows);
    table->previous = NULL;
    table->present = 0;
    table->has_fields = table->is_skipped = false;
}

bool table_row(struct table *table, const char *start)
{
    bool go_on = true;

    table->row_count++;
    if (table->pass == PASS_COLUMNS)
        go_on = table->row_count < SURVEY_ROWS;
    else if (table->pass == PASS_TIMES)
        go_on = survey_times(table);
    else if ((table->present || table->has_fields) && !table->is_skipped && !add_event(table))
        import_bad_line(table->file, start);
    table_drop_row(table);
    return go_on && table->code == 0 && import_reached(table->file, start);
}

static int walk(struct table *table, enum pass pass)
{
    table->pass = pass;
    table->row_count = 0;
    table->dates.latest = 0;
    table_drop_row(table);
    table->source->walk(table->source->context, table, pass == PASS_EVENTS);
    return table->code;
}

static uint64_t unit_of(const struct table *table, enum table_role role, uint64_t chosen)
{
    const struct table_column *column = table->columns.by_role[role];

    if (chosen || !column)
        return chosen;
    return table->source->dialect ? table->source->dialect->unit : column->unit;
}

static int survey(struct table *table, struct why *why)
{
    const struct import_choices *choices = table->choices;
    int code;

    if ((code = walk(table, PASS_COLUMNS)) < 0 ||
        (code = table_columns_choose(&table->columns, choices, why)) < 0 ||
        (code = choose_styles(table, why)) < 0)
        return code;
    table->time_unit = unit_of(table, ROLE_TIME, choices->time_unit);
    table->duration_unit = unit_of(table, ROLE_DURATION, choices->duration_unit);
    table->dates.order = choices->date_order;
    if ((code = walk(table, PASS_TIMES)) < 0)
        return code;
    if (*table->ambiguous && !table->dates.shown)
        return why_set(why, -EINVAL,
                       "\"%s\" may have the day or the month first; say which with "
                       "--date-order=dmy or --date-order=mdy",
                       table->ambiguous);
    if (!table->dates.order)
        table->dates.order = table->dates.shown;
    return 0;
}

int table_read(struct import_file *file, const struct table_source *source, struct why *why)
{
    struct table table = { .file = file,
                           .choices = import_choices(file),
                           .source = source,
                           .rows = import_rows(file),
                           .columns.source = source,
                           .why = why };
    int code = survey(&table, why);

    if (code >= 0)
        code = walk(&table, PASS_EVENTS);
    if (table.is_dated || import_newest(file) > IMPORT_UPTIME_MAX)
        import_set_origin(file, 0);
    table_columns_clear(&table.columns);
    return code;
}
