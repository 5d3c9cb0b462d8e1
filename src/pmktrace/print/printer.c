#include "pmktrace/print/printer.h"

#include "base/clock.h"
#include "schema/arrays.h"
#include "schema/record.h"
#include "schema/value.h"

#define COMM_WIDTH 15
#define LINE_ROOM 384 /* for all of a line's fixed text and leading numbers */
#define HOST_MAX 256
#define LIMIT_REACHED 1

/* What a START record says besides its fields. */
struct span {
    uint64_t id, parent, duration;
    bool timed;
};

static const int common_types[PMEV_COMMONS] = { PM_TYPE_STRING, PM_TYPE_U64, PM_TYPE_32,
                                                PM_TYPE_32,     PM_TYPE_32,  PM_TYPE_STRING };

void printer_init(struct printer *printer, bool json, struct glossary glossary)
{
    *printer = (struct printer){ .event_limit = UINT64_MAX,
                                 .time_limit = UINT64_MAX,
                                 .plans = { .glossary = glossary, .json = json },
                                 .clock_second = UINT64_MAX };
}

void printer_clear(struct printer *printer)
{
    plans_clear(&printer->plans);
    tables_clear(&printer->tables);
    listing_clear(&printer->listing);
    free(printer->gap_host.text);
    free(printer->output.text);
}

static void set_clock(struct printer *printer, uint64_t second)
{
    time_t time = (time_t)second;
    struct tm parts;

    printer->clock_second = second;
    printer->clock_length =
        printer->plans.json
            ? strftime(printer->clock, sizeof(printer->clock), "{\"time\":\"%FT%T.",
                       gmtime_r(&time, &parts))
            : strftime(printer->clock, sizeof(printer->clock), "%T.", pmLocaltime(&time, &parts));
}

static char *put_time(struct printer *printer, char *to, uint64_t nsec)
{
    if (nsec / CLOCK_SEC != printer->clock_second)
        set_clock(printer, nsec / CLOCK_SEC);
    printer->last_nsec = nsec;
    memcpy(to, printer->clock, sizeof(printer->clock));
    to = put_digits(to + printer->clock_length, nsec % CLOCK_SEC, 9);
    printer->time_end = (size_t)(to - printer->output.text);
    return to;
}

/* Puts the host after the time of the last line, though it is the last thing in its record. */
static void insert_host(struct printer *printer, const char *host, size_t size)
{
    struct output *output = &printer->output;
    char column[ESCAPE_ROOM(HOST_MAX) + LINE_ROOM], *end;

    size = size < HOST_MAX ? size : HOST_MAX;
    if (printer->plans.json) {
        end = escape_json(PUT_LITERAL(column, ",\"host\":"), host, size);
    } else {
        end = escape_word(PUT_LITERAL(column, " "), host, size);
        if (size > printer->host_width)
            printer->host_width = size;
        while (end <= column + printer->host_width)
            *end++ = ' ';
    }
    size_t length = (size_t)(end - column);
    char *line_end = output_reserve(output, length);
    char *at = output->text + printer->time_end + (printer->plans.json ? strlen("Z\"") : 0);
    memmove(at + length, at, (size_t)(line_end - at));
    memcpy(at, column, length);
    output_commit(output, line_end + length);
}

/* The agent that comes back counts from nothing. */
static void interrupt_tables(struct printer *printer)
{
    if (printer->gap_host.length)
        tables_retire(&printer->tables, printer->gap_host.text, printer->gap_host.length);
    else if (printer->has_recorded_tables)
        tables_finish(&printer->tables, printer->plans.json, &printer->output);
}

static void print_gap(struct printer *printer, uint64_t nsec, uint64_t missed)
{
    if (missed == 0)
        interrupt_tables(printer);
    char *to = output_reserve(&printer->output, LINE_ROOM);

    /* Its time has been cut to microseconds. */
    to = put_time(printer, to, nsec > printer->last_nsec ? nsec : printer->last_nsec);
    if (missed == 0) /* an archive's mark */
        to = printer->plans.json ? PUT_LITERAL(to, "Z\",\"missed\":0,\"interrupted\":true}\n")
                                 : PUT_LITERAL(to, " --- logging was interrupted ---\n");
    else if (printer->plans.json)
        to = PUT_LITERAL(put_unsigned(PUT_LITERAL(to, "Z\",\"missed\":"), missed), "}\n");
    else
        to = PUT_LITERAL(put_unsigned(PUT_LITERAL(to, " --- missed "), missed), " ---\n");
    output_commit(&printer->output, to);
    if (printer->gap_host.length)
        insert_host(printer, printer->gap_host.text, printer->gap_host.length);
    printer->gap_host.length = 0;
    printer->missed += missed;
    tables_break(&printer->tables);
}

static char *put_json_head(char *to, const struct line_plan *plan, const struct pmev_param *common)
{
    to = put_bytes(PUT_LITERAL(to, "Z\",\"probe\":"), plan->label.text, plan->label.length);
    to = put_signed(PUT_LITERAL(to, ",\"cpu\":"), common[PMEV_CPU].atom.l);
    to = put_signed(PUT_LITERAL(to, ",\"pid\":"), common[PMEV_PID].atom.l);
    to = put_signed(PUT_LITERAL(to, ",\"tid\":"), common[PMEV_TID].atom.l);
    return escape_json(PUT_LITERAL(to, ",\"comm\":"), common[PMEV_COMM].data,
                       common[PMEV_COMM].size);
}

static char *put_task(char *to, const struct pmev_param *common)
{
    *to++ = ' ';
    memset(to, ' ', COMM_WIDTH);
    char *end = escape_word(to, common[PMEV_COMM].data, common[PMEV_COMM].size);
    to = end > to + COMM_WIDTH ? end : to + COMM_WIDTH;
    to = put_signed(PUT_LITERAL(to, " "), common[PMEV_PID].atom.l);
    return put_signed(PUT_LITERAL(to, "/"), common[PMEV_TID].atom.l);
}

static char *put_text_head(char *to, const struct line_plan *plan, const struct pmev_param *common)
{
    int32_t cpu = common[PMEV_CPU].atom.l;

    to = PUT_LITERAL(put_task(to, common), " [");
    to = cpu >= 0 && cpu < 1000 ? put_digits(to, (uint64_t)cpu, 3) : put_signed(to, cpu);
    return put_bytes(PUT_LITERAL(to, "] "), plan->label.text, plan->label.length);
}

static char *put_span_length(char *to, uint64_t nsec)
{
    static const char *const units[] = { "ns", "us", "ms", "s" };
    uint64_t scale = 1;
    size_t unit = 0;

    for (; unit < 3 && nsec >= 1000 * scale; unit++)
        scale *= 1000;
    to = put_unsigned(to, nsec / scale);
    if (unit > 0)
        to = put_digits(PUT_LITERAL(to, "."), nsec % scale / (scale / 1000), 3);
    return stpcpy(to, units[unit]);
}

static char *put_span(char *to, const struct span *span, bool json)
{
    if (span->timed)
        to = json ? put_unsigned(PUT_LITERAL(to, ",\"duration_ns\":"), span->duration)
                  : put_span_length(PUT_LITERAL(to, " duration="), span->duration);
    if (span->id)
        to = put_unsigned(stpcpy(to, json ? ",\"span_id\":" : " span_id="), span->id);
    if (span->parent)
        to = put_unsigned(stpcpy(to, json ? ",\"span_parent\":" : " span_parent="), span->parent);
    return to;
}

static int print_fields(struct printer *printer, struct line_plan *plan, struct pmev_cursor *cursor)
{
    struct output *output = &printer->output;
    struct pmev_param param = { 0 }, stack = { 0 }, host = { 0 };
    bool json = printer->plans.json, needs_comma = false;
    int code;

    for (size_t position = 0; (code = pmev_cursor_param(cursor, &param)) > 0; position++) {
        const struct column *column = plans_column(&printer->plans, plan, position, param.pmid);
        if (!column)
            return -ENOMEM;
        if (column->slot != SLOT_NONE || (column->is_age && plan->call.call))
            continue;
        if (column->is_stack && param.type == PM_TYPE_STRING && !stack.data) {
            stack = param;
            continue;
        }
        if (column->is_host && param.type == PM_TYPE_STRING) {
            host = param;
            continue;
        }
        char *to = output_reserve(output, column->label.length + value_room(&param));
        if (needs_comma)
            *to++ = ',';
        needs_comma = json;
        to = put_bytes(to, column->label.text, column->label.length);
        output_commit(output, column->is_age && param.type == PM_TYPE_U64
                                  ? put_span_length(to, param.atom.ull)
                                  : value_put(to, column->style, &param, json));
    }
    char *to = output_reserve(output, LINE_ROOM);
    output_commit(output, json ? PUT_LITERAL(to, "}}\n") : PUT_LITERAL(to, "\n"));
    if (host.data)
        insert_host(printer, host.data, host.size);
    printer->host = host;
    value_print_stack(output, &stack);
    return code;
}

/* Fields that the notation has no place for follow it, as they would follow an event. */
static int print_call(struct printer *printer, struct line_plan *plan, struct pmev_cursor *cursor,
                      const struct span *span)
{
    struct call_record record;
    struct pmev_cursor again = *cursor;
    struct pmev_param param;
    bool has_more = false;
    int code;

    notation_start(&record, plan->call, plan->abi);
    record.timed = span->timed;
    record.duration = span->duration;
    for (size_t position = 0; (code = pmev_cursor_param(cursor, &param)) > 0; position++) {
        const struct column *column = plans_column(&printer->plans, plan, position, param.pmid);

        if (!column)
            return -ENOMEM;
        if (column->is_age && param.type == PM_TYPE_U64) {
            record.timed = record.is_open = true;
            record.duration = param.atom.ull;
        }
        has_more |= column->slot == SLOT_NONE;
        if (column->slot != SLOT_NONE)
            notation_take(&record, column->slot, &param);
    }
    notation_write(&record, &printer->output);
    return code < 0 ? code : print_fields(printer, plan, has_more ? &again : cursor);
}

/* Counts the events that have gone into tables since there were that many. */
static int count_tabled(struct printer *printer, uint64_t before)
{
    printer->events += printer->tables.events - before;
    return printer->events >= printer->event_limit ? LIMIT_REACHED : 0;
}

static int take_table(struct printer *printer, const struct pmev_param *common,
                      struct pmev_cursor *cursor)
{
    uint64_t before = printer->tables.events;
    int code = tables_take(&printer->tables, &printer->plans, common, cursor, &printer->output);

    return code < 0 ? code : count_tabled(printer, before);
}

/* Counts an event whose lines begin at start, unless they are a row of a list. */
static int end_event(struct printer *printer, size_t start, bool is_span)
{
    uint64_t before = printer->tables.events;
    int listed = printer->tables.nlists ? tables_take_lines(&printer->tables, &printer->host, start,
                                                            printer->plans.json, &printer->output)
                                        : 0;

    if (listed)
        return listed < 0 ? listed : count_tabled(printer, before);
    printer->spans += is_span;
    return ++printer->events >= printer->event_limit ? LIMIT_REACHED : 0;
}

static int print_object(struct printer *printer, struct line_plan *plan, struct pmev_cursor *cursor)
{
    struct output *output = &printer->output;
    const char *name = plan->probe + strlen(SPEC_OBJECTS_PREFIX);
    size_t start = output->length;
    int code = 0;

    if (printer->object_events &&
        object_events_add(printer->object_events, &printer->plans, plan, *cursor) < 0)
        return LIMIT_REACHED;
    if (printer->plans.json) {
        char *to = output_reserve(output, LINE_ROOM + ESCAPE_ROOM(strlen(name)));
        to = escape_json(PUT_LITERAL(to, "{\"object\":"), name, strlen(name));
        output_commit(output, PUT_LITERAL(to, ",\"fields\":{"));
        code = print_fields(printer, plan, cursor);
    } else {
        code = listing_add(&printer->listing, &printer->plans, plan, cursor, output);
    }
    if (code < 0) {
        output->length = start;
        return code;
    }
    printer->objects++;
    return ++printer->events >= printer->event_limit ? LIMIT_REACHED : 0;
}

static int end_dump(struct printer *printer)
{
    listing_flush(&printer->listing, &printer->output);
    printer->dump_ended = true;
    return printer->of_dump ? LIMIT_REACHED : 0;
}

static int print_host_note(struct printer *printer, uint64_t nsec, struct pmev_cursor *cursor)
{
    struct pmev_param state, host;

    if (pmev_cursor_param(cursor, &state) <= 0 || state.type != PM_TYPE_STRING ||
        pmev_cursor_param(cursor, &host) <= 0 || host.type != PM_TYPE_STRING)
        return 0; /* a spec has selected one of them */
    if (record_text_is(state.data, state.size, RECORD_HOST_GAP)) {
        printer->gap_host.length = 0;
        char *to = output_reserve(&printer->gap_host, host.size + 1);
        output_commit(&printer->gap_host, put_bytes(to, host.data, host.size));
        return 0;
    }
    if (record_text_is(state.data, state.size, RECORD_HOST_ENDED)) {
        tables_end_host(&printer->tables, &host);
        return 0;
    }
    char *to = output_reserve(&printer->output, LINE_ROOM + ESCAPE_ROOM(state.size));
    to = put_time(printer, to, nsec);
    if (printer->plans.json)
        to = PUT_LITERAL(escape_json(PUT_LITERAL(to, "Z\",\"state\":"), state.data, state.size),
                         "}\n");
    else
        to = PUT_LITERAL(escape_word(PUT_LITERAL(to, " --- "), state.data, state.size), " ---\n");
    output_commit(&printer->output, to);
    insert_host(printer, host.data, host.size);
    return 0;
}

static uint64_t read_number(struct pmev_cursor *cursor)
{
    struct pmev_param param;

    return pmev_cursor_param(cursor, &param) > 0 && param.type == PM_TYPE_U64 ? param.atom.ull : 0;
}

static int print_event(struct printer *printer, struct pmev_cursor *cursor, uint32_t flags)
{
    struct pmev_param common[PMEV_COMMONS];
    struct span span = { 0 };
    bool json = printer->plans.json;

    span.id = flags & PM_EVENT_FLAG_ID ? read_number(cursor) : 0;
    span.parent = flags & PM_EVENT_FLAG_PARENT ? read_number(cursor) : 0;
    for (int i = 0; i < PMEV_COMMONS; i++)
        if (pmev_cursor_param(cursor, &common[i]) <= 0 || common[i].type != common_types[i])
            return PM_ERR_CONV;
    const struct pmev_param *probe = &common[PMEV_PROBE];
    enum record_kind kind = record_kind(flags, probe->data, probe->size);
    if (kind == RECORD_ROW)
        return take_table(printer, common, cursor);
    if (kind == RECORD_NOTE)
        return record_text_is(probe->data, probe->size, RECORD_DUMP_END)
                   ? end_dump(printer)
                   : print_host_note(printer, common[PMEV_TIME].atom.ull, cursor);
    struct line_plan *plan = plans_find(&printer->plans, probe->data, probe->size);
    if (!plan)
        return -ENOMEM;
    if (kind == RECORD_OBJECT)
        return print_object(printer, plan, cursor);
    span.timed = kind == RECORD_SPAN;
    span.duration = span.timed ? read_number(cursor) : 0;
    if (common[PMEV_TIME].atom.ull + span.duration > printer->time_limit && !printer->tables.nlists)
        return LIMIT_REACHED;

    size_t start = printer->output.length;
    char *to = output_reserve(&printer->output,
                              LINE_ROOM + plan->label.length + ESCAPE_ROOM(common[PMEV_COMM].size));
    to = put_time(printer, to, common[PMEV_TIME].atom.ull);
    if (plan->call.call)
        to = PUT_LITERAL(put_task(to, common), " ");
    else
        to = put_span((json ? put_json_head : put_text_head)(to, plan, common), &span, json);
    output_commit(&printer->output, json ? PUT_LITERAL(to, ",\"fields\":{") : to);
    int code = plan->call.call ? print_call(printer, plan, cursor, &span)
                               : print_fields(printer, plan, cursor);
    if (code < 0) {
        printer->output.length = start;
        return code;
    }
    return end_event(printer, start, span.timed);
}

int printer_print(struct printer *printer, const pmValueSet *values)
{
    struct pmev_cursor cursor;
    struct pmev_record record;
    int code = pmev_cursor_init(&cursor, values, 0);

    while (code >= 0 && (code = pmev_cursor_record(&cursor, &record)) > 0) {
        if (record.flags & PM_EVENT_FLAG_MISSED)
            print_gap(printer, arrays_time(&record), record.missed);
        else if (record.flags & PM_EVENT_FLAG_END && record.nparams < PMEV_COMMONS)
            continue; /* its START has said it all */
        else if ((code = print_event(printer, &cursor, record.flags)) != 0)
            break;
    }
    return code;
}

void printer_finish(struct printer *printer)
{
    listing_flush(&printer->listing, &printer->output);
    tables_finish(&printer->tables, printer->plans.json, &printer->output);
    printer->missed += printer->tables.missed;
    printer->tables.missed = 0;
}

void printer_restart(struct printer *printer)
{
    printer_finish(printer);
    plans_clear(&printer->plans);
}
