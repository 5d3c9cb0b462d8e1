#include "pmktrace/print/page_tables.h"

#include "base/array.h"
#include "pmktrace/print/printer.h"
#include "pmktrace/print/table_draw.h"
#include "web/json.h"

#include <inttypes.h>
#include <utlist.h>

#define KEPT_BYTES ((size_t)64 << 20)
#define ANSWER_BYTES ((size_t)4 << 20)

/* A table that will not change again. */
struct finished {
    uint64_t start, end; /* the first is 0 unless it has a period */
    struct output json;
    struct finished *prev, *next;
};

struct page_tables {
    struct printer printer;
    uint64_t origin;
    struct finished *finished;
    size_t bytes;
    uint64_t dropped, dropped_until;
};

static void write_row(const struct table *table, const struct table_row *row, struct output *out)
{
    output_print(out, "{\"keys\":[");
    for (size_t i = 0; i < table->nkeys && table->kind != SPEC_LIST; i++)
        json_text(out, NULL,
                  row->is_overflow && i != table->host_key ? "(other)"
                                                           : table_text(table, row->keys[i]));
    json_close(out, ']');
    output_print(out, "\"figures\":[");
    for (size_t i = 0; i < table->ncolumns && table->kind != SPEC_LIST; i++)
        if (!table->columns[i].is_buckets)
            output_print(out, "[%s,\"%s\"],",
                         table_number(&table->columns[i], row->figures[i], true).text,
                         table_number(&table->columns[i], row->figures[i], false).text);
    json_close(out, ']');
    json_text(out, "text", table_text(table, row->text));
    json_close(out, '}');
}

static void write_table(const struct page_tables *tables, const struct table *table,
                        struct output *out)
{
    const uint64_t *head = table->head;
    bool is_list = table->kind == SPEC_LIST;

    output_print(out, "{\"index\":%" PRIu64 ",\"missed\":%" PRIu64 ",\"omitted\":%" PRIu64 ",",
                 head[SUMMARY_INDEX], head[SUMMARY_LOST], head[SUMMARY_OMITTED]);
    if (head[SUMMARY_START])
        output_print(out, "\"start\":%" PRId64 ",\"end\":%" PRId64 ",",
                     (int64_t)(head[SUMMARY_START] - tables->origin),
                     (int64_t)(tables->printer.tables.nsec - tables->origin));
    json_text(out, "kind", spec_summary_name(table->kind));
    output_print(out, "\"keys\":[");
    for (size_t i = 0; i < table->nkeys && !is_list; i++)
        json_text(out, NULL, table_text(table, table->keys[i].name));
    json_close(out, ']');
    output_print(out, "\"columns\":[");
    for (size_t i = 0; i < table->ncolumns && !is_list; i++) {
        if (table->columns[i].is_buckets)
            continue;
        output_print(out, "{\"scale\":%" PRIu64 ",", table->columns[i].scale);
        json_text(out, "name", table_text(table, table->columns[i].name));
        json_close(out, '}');
    }
    json_close(out, ']');
    output_print(out, "\"rows\":[");
    for (size_t i = 0; i < table->count; i++)
        write_row(table, &table->rows[i], out);
    json_close(out, ']');
    json_close(out, '}');
}

static void drop_oldest(struct page_tables *tables)
{
    struct finished *oldest = tables->finished;

    DL_DELETE(tables->finished, oldest);
    tables->bytes -= oldest->json.capacity;
    tables->dropped++;
    tables->dropped_until = oldest->end;
    free(oldest->json.text);
    free(oldest);
}

static void keep_finished(void *context, const struct table *table)
{
    struct page_tables *tables = context;
    struct finished *finished = calloc(1, sizeof(*finished));

    if (!finished) {
        tables->dropped++;
        tables->dropped_until = tables->printer.tables.nsec;
        return;
    }
    finished->start = table->head[SUMMARY_START];
    finished->end = tables->printer.tables.nsec;
    write_table(tables, table, &finished->json);
    char *exact = realloc(finished->json.text, finished->json.length);
    if (exact)
        finished->json = (struct output){ exact, finished->json.length, finished->json.length };
    while (tables->finished && tables->bytes > KEPT_BYTES)
        drop_oldest(tables);
    DL_APPEND(tables->finished, finished);
    tables->bytes += finished->json.capacity;
}

static struct page_tables *open_tables(struct glossary glossary, size_t nhosts, uint64_t origin)
{
    struct page_tables *tables = calloc(1, sizeof(*tables));

    if (!tables)
        return NULL;
    printer_init(&tables->printer, false, glossary);
    tables->printer.tables.nhosts = nhosts;
    tables->printer.tables.take_table = keep_finished;
    tables->printer.tables.context = tables;
    tables->origin = origin;
    return tables;
}

static void close_tables(struct page_tables *tables)
{
    printer_clear(&tables->printer);
    while (tables->finished)
        drop_oldest(tables);
    free(tables);
}

static int take(struct page_tables *tables, const pmValueSet *records)
{
    tables->printer.output.length = 0;
    return printer_print(&tables->printer, records);
}

static void finish(struct page_tables *tables)
{
    printer_restart(&tables->printer);
}

static bool overlaps(const struct finished *finished, uint64_t from, uint64_t to)
{
    return !finished->start || (finished->start < to && finished->end > from);
}

static void write_tables(struct page_tables *tables, uint64_t from, uint64_t to, struct output *out)
{
    uint64_t omitted = from < tables->dropped_until ? tables->dropped : 0;
    size_t bytes = 0;

    for (const struct finished *each = tables->finished; each; each = each->next)
        bytes += overlaps(each, from, to) ? each->json.length : 0;
    output_print(out, "\"tables\":[");
    for (const struct finished *each = tables->finished; each; each = each->next) {
        if (!overlaps(each, from, to))
            continue;
        bytes -= each->json.length;
        if (bytes > ANSWER_BYTES)
            omitted++;
        else
            output_print(out, "%.*s", (int)each->json.length, each->json.text);
    }
    for (size_t i = 0; i < SPEC_TABLES_MAX; i++) {
        const struct table *table = tables_get(&tables->printer.tables, i);
        if (table && table->head[SUMMARY_START] < to)
            write_table(tables, table, out);
    }
    json_close(out, ']');
    output_print(out, "\"omitted\":%" PRIu64 ",", omitted);
}

const struct table_reader page_table_reader = { open_tables, close_tables, take, finish,
                                                write_tables };
