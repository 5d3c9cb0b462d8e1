/* summary.h - a table of statistics, with a row for each key.  Not thread-safe.
 * Every event added is in exactly one row, or is counted as lost.  Rows are never moved, and the
 * events of keys past the limit share the overflow row. */
#ifndef KTRACE_ENGINE_STATS_SUMMARY_H
#define KTRACE_ENGINE_STATS_SUMMARY_H

#include "engine/ring.h"
#include "engine/stats/measure.h"

/* Two stacks; the events of a longer key go to the overflow row. */
#define SUMMARY_KEY_BYTES 36864

struct summary_part {
    uint64_t number;
    char *text; /* NULL unless the shape says that this key is text */
};

struct summary_row {
    uint64_t count;
    uint64_t missed;            /* those of the table's lost events that are known to be its */
    struct summary_part *parts; /* one for each key; NULL in the overflow row */
    struct measure *measures;   /* one for each value */
};

struct summary_totals {
    size_t rows; /* without the overflow row; a table with no keys always has one */
    uint64_t events, lost;
};

/* Events with the same keys, which a source has counted since it last reported them. */
struct summary_counted {
    uint64_t count;
    uint64_t missed; /* more that it knows of, and could not count */
    struct measure_counted values[SPEC_TABLE_VALUES_MAX];
};

struct summary_bounds {
    size_t rows;
    uint64_t window;    /* the nanoseconds that extremes and percentiles cover, or 0 for all */
    struct ring *payer; /* is charged for the memory; may be NULL */
};

struct summary;

/* Borrows the shape.  Returns NULL if there is no memory. */
struct summary *summary_new(const struct summary_shape *shape, struct summary_bounds bounds);
void summary_free(struct summary *summary); /* accepts NULL */
/* Makes it as it was when new. */
void summary_reset(struct summary *summary);

void summary_add(struct summary *summary, const struct summary_reader *reader,
                 const struct pmev_event *event);
void summary_add_copies(struct summary *summary, const struct summary_reader *reader,
                        const struct pmev_event *event, uint64_t copies);
/* The result is as if each had been added.  Only the fields that the keys are read from need be
 * right in sample.  With a NULL sample, the events go to the overflow row. */
void summary_merge(struct summary *summary, const struct summary_reader *reader,
                   const struct pmev_event *sample, const struct summary_counted *counted);
/* Moves the window on to a wall time.  Returns when it next has to move. */
uint64_t summary_slide(struct summary *summary, uint64_t nsec);
/* Lends the count of lost events, for others to add to. */
uint64_t *summary_lost(struct summary *summary);

const struct summary_shape *summary_shape(const struct summary *summary);
struct summary_totals summary_totals(const struct summary *summary);
/* These lend a row until the table is reset.  Rows are in the order that their keys came. */
const struct summary_row *summary_row(const struct summary *summary, size_t index);
const struct summary_row *summary_overflow(const struct summary *summary);
/* As measure_figure(), for any of the shape's columns but the buckets. */
bool summary_figure(const struct summary_shape *shape, const struct summary_row *row, size_t column,
                    uint64_t *figure);

#endif
