/* summary.h - a table of statistics, with a row for each key.  Not thread-safe.
 * Every event added is in exactly one row, or is counted as lost.  Rows are never moved or
 * removed, and the events of keys past the limit share the overflow row. */
#ifndef KTRACE_ENGINE_STATS_SUMMARY_H
#define KTRACE_ENGINE_STATS_SUMMARY_H

#include "engine/stats/histogram.h"
#include "engine/stats/summary_shape.h"

#define SUMMARY_KEY_BYTES 8192 /* the events of a longer key go to the overflow row */

struct summary_part {
    uint64_t number;
    char *text; /* NULL unless the shape says that this key is text */
};

struct summary_row {
    uint64_t count, sum;         /* a sum is modulo 2^64 */
    struct histogram *histogram; /* NULL in the other kinds of table */
    struct summary_part *parts;  /* one for each key; NULL in the overflow row */
};

struct summary_totals {
    size_t rows; /* without the overflow row; a table with no keys always has one */
    uint64_t events, lost;
};

/* Events with the same keys, which a source has counted since it last reported them. */
struct summary_counted {
    uint64_t count;
    struct summary_counted_value {
        uint64_t sum;
        uint64_t least, greatest;           /* if the shape's value has_extremes */
        const struct histogram_cell *cells; /* if it has_histogram; their counts add up to count */
        size_t ncells;
    } values[SPEC_TABLE_VALUES_MAX];
};

struct summary;

/* Borrows the shape.  Returns NULL if there is no memory. */
struct summary *summary_new(const struct summary_shape *shape, size_t rows_max);
void summary_free(struct summary *summary); /* accepts NULL */

void summary_add(struct summary *summary, const struct summary_reader *reader,
                 const struct pmev_event *event);
void summary_add_copies(struct summary *summary, const struct summary_reader *reader,
                        const struct pmev_event *event, uint64_t copies);
/* The result is as if each had been added.  Only the fields that the keys are read from need be
 * right in sample.  With a NULL sample, the events go to the overflow row. */
void summary_merge(struct summary *summary, const struct summary_reader *reader,
                   const struct pmev_event *sample, const struct summary_counted *counted);
/* Lends the count of lost events, for others to add to. */
uint64_t *summary_lost(struct summary *summary);

const struct summary_shape *summary_shape(const struct summary *summary);
struct summary_totals summary_totals(const struct summary *summary);
/* These lend a row for the life of the table.  Rows are in the order that their keys came. */
const struct summary_row *summary_row(const struct summary *summary, size_t index);
const struct summary_row *summary_overflow(const struct summary *summary);

#endif
