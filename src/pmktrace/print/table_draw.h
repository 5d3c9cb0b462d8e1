/* table_draw.h - a table of statistics as columns, bar histograms or JSON Lines. */
#ifndef KTRACE_TABLE_DRAW_H
#define KTRACE_TABLE_DRAW_H

#include "pmktrace/print/table.h"

#define TABLE_OVERFLOW_NAME "(other)"

struct table_number {
    char text[PUT_NUMBER_MAX];
};

/* A figure of that column.  A time is shown in a unit that suits it, unless it is wanted raw. */
struct table_number table_number(const struct table_column *column, uint64_t value, bool raw);

/* The table must have been gathered for the same kind of output.  nsec dates its losses. */
void table_draw_json(const struct table *table, uint64_t nsec, struct output *output);
/* Writes "key": and a row's keys. */
void table_draw_json_key(const struct table *table, const struct table_row *row,
                         struct output *output);
/* Draws at most that many rows, after a blank line if it follows another. */
void table_draw_text(const struct table *table, size_t rows, bool follows, struct output *output);

/* Lines up the keys of rows, and other cells to their right.  A NULL row is the heading. */
typedef const char *table_cell_fn(const void *context, const struct table_row *row, size_t column,
                                  struct table_number *room);
void table_draw_cells(const struct table *table, size_t rows, size_t columns, table_cell_fn *cell,
                      const void *context, struct output *output);

/* Whether standard output is a terminal on which the rest work. */
bool table_can_redraw(void);
size_t table_screen_height(void);
/* What is drawn between these two is cut to fit.  The first returns the start for the second, and
 * does nothing else unless it is wanted.  The second returns how many lines there are. */
size_t table_begin_screen(bool wanted, struct output *output);
size_t table_end_screen(size_t start, size_t height, struct output *output);
void table_erase(size_t lines, struct output *output);

#endif
