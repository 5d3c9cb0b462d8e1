/* delimited.c - CSV and its like, through libcsv. */
#include "import/formats/delimited.h"

#include "import/lines.h"

#include <csv.h>

#define DELIMITERS ",;\t|"
#define HEADER_LINES_MAX 200      /* the header comes within this many */
#define ROW_MAX ((size_t)1 << 20) /* or a quote was never closed */
#define OWN_HEADER "time,probe,cpu,pid,tid,comm,duration_ns,missed"

struct layout {
    char delimiter;
    struct text text; /* from the header on */
    size_t columns;
    bool has_time;
};

/* A row that may be the header. */
struct candidate {
    const struct import_choices *choices;
    size_t cells, filled;
    bool has_time;
};

struct delimited {
    struct import_file *file;
    struct layout layout;
    struct table *table;
    struct table_column **columns;
    bool is_own; /* its text has our escapes, and its numbers are plain */
    bool in_header, has_extra_cells, go_on, is_last, is_ending;
    size_t cells;
    const char *row; /* where it began, or NULL between rows */
};

static int is_space(unsigned char c)
{
    return c == ' ';
}

static int is_never(unsigned char c)
{
    (void)c;
    return false;
}

static void start_parser(struct csv_parser *parser, char delimiter)
{
    csv_init(parser, CSV_EMPTY_IS_NULL);
    csv_set_delim(parser, (unsigned char)delimiter);
    if (delimiter == '\t') /* which libcsv would take for a space */
        csv_set_space_func(parser, is_space);
    csv_set_blk_size(parser, 4096);
}

static void count_cell(void *cell, size_t size, void *context)
{
    struct candidate *candidate = context;

    candidate->cells++;
    if (size == 0)
        return;
    candidate->filled++;
    candidate->has_time |=
        table_is_time_heading(candidate->choices, (struct text){ cell, (char *)cell + size });
}

static struct candidate examine(struct text line, char delimiter,
                                const struct import_choices *choices)
{
    struct candidate candidate = { .choices = choices };
    struct csv_parser parser;

    start_parser(&parser, delimiter);
    csv_parse(&parser, line.at, text_size(line), count_cell, NULL, &candidate);
    csv_fini(&parser, count_cell, NULL, &candidate);
    csv_free(&parser);
    return candidate;
}

/* The header is the fullest row that names a time.  Failing that, it is the first of two rows that
 * have as many cells as each other.  A title has fewer. */
static struct layout find_layout(struct bytes bytes, const struct import_choices *choices)
{
    struct layout best = { 0 };
    size_t best_score = 0;

    for (const char *delimiter = DELIMITERS; *delimiter; delimiter++) {
        struct lines lines = lines_to_sniff(bytes);
        struct layout before = { 0 };

        for (int i = 0; i < HEADER_LINES_MAX && !text_is_empty(lines.rest); i++) {
            struct text line = lines_take_raw(&lines);
            struct candidate row = examine(line, *delimiter, choices);
            struct layout here = {
                *delimiter, { line.at, text_of(bytes).end }, row.cells, row.has_time
            };

            if (row.filled == 0)
                continue;
            size_t score = row.has_time ? ROW_MAX + row.filled : 0;
            if (!score && row.filled > 1 && row.cells == before.columns)
                score = row.cells;
            if (score > best_score) {
                best = row.has_time ? here : before;
                best_score = score;
            }
            before = here;
        }
    }
    return best;
}

static bool recognises(struct bytes bytes)
{
    return find_layout(bytes, &(struct import_choices){ 0 }).delimiter;
}

/* Undoes what pmktrace export does to text, in place. */
static struct text unescape(char *cell, size_t size)
{
    struct text text = { cell, cell + size }, rest = text;

    if (text_skip(&rest, "'")) {
        while (text_skip(&rest, " ") || text_skip(&rest, "\"") || text_skip(&rest, "\\"))
            continue;
        text.at += rest.at < rest.end && strchr("=+-@", *rest.at);
    }
    return (struct text){ cell, text_unescape(cell, text) };
}

static void add_own_cell(struct delimited *reader, struct table_column *column, char *cell,
                         size_t size)
{
    struct numeral numeral;
    struct text text = { cell, cell + size };

    if (numeral_read(text, NUMERAL_PLAIN, &numeral) && !numeral.is_padded)
        table_cell(reader->table, column, text, TABLE_NUMBER);
    else
        table_cell(reader->table, column, unescape(cell, size), TABLE_TEXT);
}

static void add_cell(void *cell, size_t size, void *context)
{
    struct delimited *reader = context;
    struct text text = cell ? (struct text){ cell, (char *)cell + size } : TEXT("");
    size_t index = reader->cells++;

    if (index >= reader->layout.columns)
        reader->has_extra_cells |= size > 0;
    else if (reader->in_header)
        reader->columns[index] = table_column(reader->table, text_trim(text));
    else if (reader->is_own && cell)
        add_own_cell(reader, reader->columns[index], cell, size);
    else if (!text_is_empty(text = text_trim(text)))
        table_cell(reader->table, reader->columns[index], text, TABLE_UNTYPED);
}

static void end_row(int terminator, void *context)
{
    struct delimited *reader = context;
    bool is_cut = reader->is_ending && reader->cells < reader->layout.columns;

    (void)terminator;
    if (reader->in_header) {
        reader->in_header = false;
    } else if (is_cut || reader->has_extra_cells) {
        table_drop_row(reader->table);
        if (reader->is_last && is_cut)
            import_stopped(reader->file, reader->row, "the file ends inside a row");
        else if (reader->is_last)
            import_bad_line(reader->file, reader->row);
    } else if (reader->go_on) {
        reader->go_on = table_row(reader->table, reader->row);
    }
    reader->cells = 0;
    reader->has_extra_cells = false;
    reader->row = NULL;
}

/* Rows are given to the parser a line at a time, so that we know where each begins. */
static void walk(void *context, struct table *table, bool is_last)
{
    struct delimited *reader = context;
    struct lines lines = lines_of(reader->layout.text);
    const char *row = lines.rest.at;
    struct csv_parser parser;

    *reader =
        (struct delimited){ reader->file,   reader->layout,    table,         reader->columns,
                            reader->is_own, .in_header = true, .go_on = true, .is_last = is_last };
    start_parser(&parser, reader->layout.delimiter);
    if (reader->is_own)
        csv_set_space_func(&parser, is_never);
    while (reader->go_on && !text_is_empty(lines.rest) && (size_t)(lines.rest.at - row) < ROW_MAX) {
        struct text line = lines_take_raw(&lines);

        reader->row = row;
        csv_parse(&parser, line.at, text_size(line), add_cell, end_row, reader);
        if (!reader->row || (reader->cells == 0 && !parser.quoted && !lines_were_cut(&lines)))
            row = lines.rest.at;
    }
    reader->row = row;
    reader->is_ending = true;
    bool is_in_quotes = parser.quoted && text_trim(reader->layout.text).end[-1] != '"';
    if (reader->go_on && is_last && is_in_quotes)
        import_stopped(reader->file, row, "a quote in that row is never closed");
    else if (reader->go_on && is_last && !text_is_empty(lines.rest))
        import_stopped(reader->file, row, "that row is longer than a megabyte");
    else if (reader->go_on)
        csv_fini(&parser, add_cell, end_row, reader);
    csv_free(&parser);
}

int delimited_read(struct import_file *file, struct bytes bytes,
                   const struct table_dialect *dialect, struct why *why)
{
    struct delimited reader = { file, .layout = find_layout(bytes, import_choices(file)) };
    const struct layout *layout = &reader.layout;

    if (!layout->delimiter)
        reader.layout = find_layout(bytes, &(struct import_choices){ 0 });
    if (!layout->delimiter)
        return why_set(why, -EINVAL, "it has no header with commas, semicolons, tabs or bars");
    if (!(reader.columns = (struct table_column **)calloc(layout->columns, sizeof(void *))))
        return why_no_memory(why);
    reader.is_own = text_starts(layout->text, OWN_HEADER);
    struct table_source source = { &reader, walk, dialect, .lower_case = true,
                                   .expects_decimal_commas = layout->delimiter == ';' };
    int code = table_read(file, &source, why);
    free((void *)reader.columns);
    return code;
}

static int read_file(struct import_file *file, struct bytes bytes, struct why *why)
{
    return delimited_read(file, bytes, NULL, why);
}

const struct reader csv_reader = { "CSV", recognises, .read = read_file };
