/* summary_records.h - a table as event records: a head, then as many rows as the head says.
 * Each kind of record is told by its probe's name, and has these fields after the common ones.
 * A row has its keys, unless it is the overflow row, and then its columns.  The buckets are text:
 * "LOW..HIGH=COUNT" for each that is not empty, joined by spaces.  The rows of a list are events.
 *
 * A partial table has all its rows, and one more column.  Its name is SUMMARY_PARTIAL, then
 * " KIND SCALE" for the unit of each key and column, a semicolon, and the text of any "if".  In a
 * row it is numbers with spaces between: the count, and for each value its sum, its least, its
 * greatest, how many slots of its histogram are in use, and each of those with its count.  The
 * slots are given as steps from the one before.  A semicolon shows that nothing was cut off.
 */
#ifndef KTRACE_ENGINE_STATS_SUMMARY_RECORDS_H
#define KTRACE_ENGINE_STATS_SUMMARY_RECORDS_H

#include "engine/stats/ranking.h"
#include "engine/stats/summary.h"
#include "schema/record.h"

#define SUMMARY_HEAD_PROBE RECORD_ROW_PREFIX "head"
#define SUMMARY_ROW_PROBE RECORD_ROW_PREFIX "row"
#define SUMMARY_OVERFLOW_PROBE RECORD_ROW_PREFIX "other"
#define SUMMARY_PARTIAL "(partial)"
#define SUMMARY_NSEC "ns"

enum summary_head_field {
    SUMMARY_ROWS,
    SUMMARY_LOST,
    SUMMARY_KIND, /* from here to SUMMARY_SCALES they are text, with commas between items */
    SUMMARY_VALUE,
    SUMMARY_UNIT, /* SUMMARY_NSEC, or empty */
    SUMMARY_KEYS,
    SUMMARY_PROBE,
    SUMMARY_COLUMNS, /* older archives lack this and the rest */
    SUMMARY_SCALES,  /* of each key and column: nanoseconds in its unit, or 0 if it is no time */
    SUMMARY_EVENTS,  /* in all its rows, those left out too */
    SUMMARY_OMITTED, /* rows that top or "if" left out */
    SUMMARY_TOP,
    SUMMARY_RANK, /* the column to order the rows by; past the last for their first key */
    SUMMARY_INDEX,
    SUMMARY_TABLES,
    SUMMARY_START, /* of its period, or 0 */
    SUMMARY_FINAL, /* 1 if its period is over, and 0 if a later copy may replace it */
    SUMMARY_HEAD_FIELDS
};

/* One copy of a table or a list. */
struct summary_copy {
    const struct summary *table;
    struct ranking *list;              /* if the table's kind is SPEC_LIST */
    const void *tags[SUMMARY_RECORDS]; /* to push each kind of record with */
    uint64_t nsec, start;
    bool is_final;
};

/* Fills in shape->layouts. */
int summary_records_lay_out(struct summary_shape *shape, const struct probe_source *source,
                            struct why *why);
/* Of a row's field, counting its keys and then its columns. */
struct unit summary_records_unit(const struct summary_shape *shape, size_t field);
/* Whether the table's "if" keeps the row. */
bool summary_records_keep(const struct summary_shape *shape, const struct summary_row *row);
/* The buckets as a row has them. */
#define SUMMARY_BUCKETS_SIZE (HISTOGRAM_BUCKETS * 3 * 22)
void summary_records_write_buckets(const struct histogram *histogram, char *text);
/* The overflow row is left out while it is empty.  Returns false if there is no memory. */
bool summary_records_push(const struct summary_copy *copy, struct ring *ring);

#endif
