/* json_lines.c - a table with an object for each row: JSON Lines, or one list of objects. */
#include "import/formats/json.h"
#include "import/formats/table.h"
#include "import/lines.h"

struct json_lines {
    struct import_file *file;
    struct text text;
    struct table *table;
};

static bool recognises(struct bytes bytes)
{
    return !text_is_empty(json_find_records(bytes));
}

static void add_value(void *context, const struct json_value *value)
{
    struct table *table = ((struct json_lines *)context)->table;

    table_cell(table, table_next_column(table, value->path), value->text,
               value->is_number ? TABLE_NUMBER : TABLE_TEXT);
}

static bool end_record(void *context, const char *start)
{
    return table_row(((struct json_lines *)context)->table, start);
}

/* After a fault, reading goes on from the next line that starts an object. */
static void walk(void *context, struct table *table, bool is_last)
{
    struct json_lines *reader = context;
    struct json_walk json = { reader, .value = add_value, .record = end_record };
    struct lines lines = lines_of(reader->text);

    reader->table = table;
    while (!text_is_empty(lines.rest) && !json_walk(&json, lines.rest)) {
        const char *fault = json.unfinished;

        table_drop_row(table);
        lines.rest.at = fault;
        do
            lines_take_raw(&lines);
        while (!text_is_empty(lines.rest) && *lines.rest.at != '{');
        if (is_last && json.is_cut && text_is_empty(lines.rest))
            import_stopped(reader->file, fault, "the file ends inside an object or a list");
        else if (is_last && text_is_empty(lines.rest))
            import_stopped(reader->file, fault, json.fault);
        else if (is_last)
            import_bad_line(reader->file, fault);
    }
}

static int read_file(struct import_file *file, struct bytes bytes, struct why *why)
{
    struct json_lines reader = { file, json_find_records(bytes), NULL };

    return table_read(file, &(struct table_source){ &reader, .walk = walk }, why);
}

const struct reader json_lines_reader = { "JSON Lines", recognises, .read = read_file };
