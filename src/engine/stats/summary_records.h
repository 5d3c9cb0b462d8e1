/* summary_records.h - a table as event records: a head, then as many rows as the head says.
 * Each kind of record is told by its probe's name, and has these fields after the common ones. */
#ifndef KTRACE_ENGINE_STATS_SUMMARY_RECORDS_H
#define KTRACE_ENGINE_STATS_SUMMARY_RECORDS_H

#include "engine/ring.h"
#include "engine/stats/summary.h"
#include "schema/record.h"

#define SUMMARY_HEAD_PROBE RECORD_ROW_PREFIX "head"
#define SUMMARY_ROW_PROBE RECORD_ROW_PREFIX "row"
#define SUMMARY_OVERFLOW_PROBE RECORD_ROW_PREFIX "other"
#define SUMMARY_NSEC "ns"

enum summary_head_field {
    SUMMARY_ROWS,
    SUMMARY_LOST,
    SUMMARY_KIND, /* this and the rest are text */
    SUMMARY_VALUE,
    SUMMARY_UNIT, /* SUMMARY_NSEC, or empty */
    SUMMARY_KEYS, /* their names, joined by commas */
    SUMMARY_PROBE,
    SUMMARY_HEAD_FIELDS
};

/* A row has its keys, unless it is the overflow row, and then the figures that its kind has. */
enum summary_figure {
    SUMMARY_COUNT,
    SUMMARY_SUM,
    SUMMARY_MIN,
    SUMMARY_P50,
    SUMMARY_P90,
    SUMMARY_P99,
    SUMMARY_MAX,
    SUMMARY_BUCKETS, /* text: "LOW..HIGH=COUNT" for each that is not empty, joined by spaces */
    SUMMARY_FIGURES
};

/* How many of the figures a kind of table has. */
size_t summary_figures(enum spec_summary_kind kind);
const char *summary_figure_name(enum summary_figure figure);
/* For a figure before SUMMARY_BUCKETS that the row has. */
uint64_t summary_figure(const struct summary_row *row, enum summary_figure figure);

/* Fills in shape->layouts. */
int summary_records_lay_out(struct summary_shape *shape, const struct probe_source *source,
                            struct why *why);
/* Pushes the whole table as it is now, with a tag for each kind of record.  The overflow row is
 * left out while it is empty. */
void summary_records_push(const struct summary *summary, const void *const tags[SUMMARY_RECORDS],
                          uint64_t nsec, struct ring *ring);

#endif
