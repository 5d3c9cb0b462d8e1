#include "pmktrace/print/listing.h"

#include "schema/value.h"

#include <ctype.h>

#define HELD_BYTES (4 << 20)
#define PADDED_MAX 48 /* one long path must not spread the whole table */
#define GUTTER 2

static void end_cell(struct listing *listing, size_t index, struct output *cells, char *end)
{
    size_t width =
        output_width(cells->text + cells->length, (size_t)(end - cells->text) - cells->length);

    if (width > listing->columns[index].width && width <= PADDED_MAX) {
        listing->columns[index].width = width;
        listing->heading_due = true;
    }
    *end = '\0';
    output_commit(cells, end + 1);
}

static void print_cells(const struct listing *listing, const struct output *cells,
                        struct output *output)
{
    for (size_t at = 0, index = 0; at < cells->length; index = (index + 1) % listing->ncolumns) {
        const struct listing_column *column = &listing->columns[index];
        const char *cell = cells->text + at;
        size_t length = strlen(cell), width = output_width(cell, length);
        size_t padding = width < column->width ? column->width - width : 0;
        char *to = output_reserve(output, length + padding + GUTTER);

        memset(to, ' ', length + padding + GUTTER);
        char *end = put_bytes(to + (column->is_number ? padding : 0), cell, length);
        output_commit(output, index + 1 < listing->ncolumns ? to + length + padding + GUTTER
                                                            : PUT_LITERAL(end, "\n"));
        at += length + 1;
    }
}

void listing_flush(struct listing *listing, struct output *output)
{
    if (listing->heading_due)
        print_cells(listing, &listing->heading, output);
    print_cells(listing, &listing->cells, output);
    listing->cells.length = 0;
    listing->heading_due = false;
}

static bool has_columns(const struct listing *listing, const struct pmev_param *params,
                        size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (listing->columns[i].pmid != params[i].pmid)
            return false;
    return count == listing->ncolumns;
}

static void add_heading(struct listing *listing, const struct column *column, int type)
{
    const struct label *label = &column->label; /* " name=" */
    char *to = output_reserve(&listing->heading, label->length);

    for (size_t i = 1; i + 1 < label->length; i++)
        *to++ = (char)toupper((unsigned char)label->text[i]);
    listing->columns[listing->ncolumns] =
        (struct listing_column){ column->pmid, .is_number = type != PM_TYPE_STRING };
    end_cell(listing, listing->ncolumns++, &listing->heading, to);
}

int listing_add(struct listing *listing, struct plans *plans, struct line_plan *plan,
                struct pmev_cursor *cursor, struct output *output)
{
    struct pmev_param params[COLLECTION_FIELDS_MAX];
    size_t count = 0;
    int code = 0;

    while (count < COLLECTION_FIELDS_MAX &&
           (code = pmev_cursor_param(cursor, &params[count])) > 0) {
        if (!plans_column(plans, plan, count, params[count].pmid))
            return -ENOMEM;
        count++;
    }
    if (code < 0)
        return code;
    bool is_new_table = !has_columns(listing, params, count);
    if (is_new_table || listing->cells.length > HELD_BYTES)
        listing_flush(listing, output);
    if (is_new_table)
        listing->ncolumns = listing->heading.length = 0;
    for (size_t i = 0; i < count; i++) {
        const struct column *column = plans_column(plans, plan, i, params[i].pmid);
        char *to = output_reserve(&listing->cells, value_room(&params[i]));

        if (is_new_table)
            add_heading(listing, column, params[i].type);
        end_cell(listing, i, &listing->cells, value_put(to, column->style, &params[i], false));
    }
    return 0;
}

void listing_clear(struct listing *listing)
{
    free(listing->heading.text);
    free(listing->cells.text);
}
