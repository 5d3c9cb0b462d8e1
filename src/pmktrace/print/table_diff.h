/* table_diff.h - how one column of a table has changed for each key. */
#ifndef KTRACE_TABLE_DIFF_H
#define KTRACE_TABLE_DIFF_H

#include "pmktrace/print/table.h"

/* Draws the top changes, or all with 0, from the first table to the second.  Returns an error if
 * their keys or columns differ. */
int table_diff(const struct table *const tables[2], size_t column, uint64_t top, bool json,
               struct output *output);

#endif
