/* table_sum.h - adds up the rows that several hosts have for one key. */
#ifndef KTRACE_TABLE_SUM_H
#define KTRACE_TABLE_SUM_H

#include "pmktrace/print/table.h"

/* Leaves a partial table with the rows that one agent would have made of all the events, in no
 * order and before any top.  The events of a row that cannot be added are counted as lost. */
void table_sum(struct table *table);

#endif
