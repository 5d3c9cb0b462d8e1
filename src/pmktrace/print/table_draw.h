/* table_draw.h - a table of statistics as columns, bar histograms or JSON Lines. */
#ifndef KTRACE_TABLE_DRAW_H
#define KTRACE_TABLE_DRAW_H

#include "pmktrace/print/table.h"

/* The table must have been gathered for the same kind of output. */
void table_draw_json(const struct table_snapshot *table, struct output *output);
/* Draws at most height lines, the last of which says if there is more.  Returns how many. */
size_t table_draw_text(const struct table_snapshot *table, size_t height, struct output *output);

/* Whether standard output is a terminal on which the next two work. */
bool table_can_redraw(void);
/* Draws as much as fits the terminal, and returns how many lines that is. */
size_t table_draw_screen(const struct table_snapshot *table, struct output *output);
void table_erase(size_t lines, struct output *output);

#endif
