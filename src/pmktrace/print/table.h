/* table.h - gathers the records of a table of statistics, and keeps the last that came whole. */
#ifndef KTRACE_TABLE_H
#define KTRACE_TABLE_H

#include "base/output.h"
#include "engine/stats/summary_records.h"
#include "pmktrace/print/plans.h"

/* Each text is an offset in the snapshot's strings, and is safe to print. */
struct table_row {
    size_t keys[SPEC_TABLE_KEYS_MAX];
    size_t buckets;
    uint64_t figures[SUMMARY_BUCKETS];
    uint64_t rank; /* rows with more come first */
    bool is_overflow;
};

struct table_snapshot {
    struct output strings;
    enum spec_summary_kind kind;
    size_t value, keys[SPEC_TABLE_KEYS_MAX], nkeys;
    const struct naming_style *styles[SPEC_TABLE_KEYS_MAX];
    bool is_signed, in_nsec;
    struct table_row *rows;
    size_t count, capacity;
    uint64_t expected, events, lost;
};

struct table { /* starts as all zeros */
    struct table_snapshot coming, whole;
    bool gathering, has_whole;
};

static inline const char *table_text(const struct table_snapshot *snapshot, size_t text)
{
    return snapshot->strings.text + text;
}

/* Reads the fields of a RECORD_ROW.  Returns 1 if that made a new table whole,
 * 0 if not, or an error. */
int table_take(struct table *table, struct plans *plans, const struct pmev_param *probe,
               struct pmev_cursor *cursor);
void table_clear(struct table *table);

#endif
