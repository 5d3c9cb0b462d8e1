/* table.h - one copy of a table of statistics, read from its records and ready to draw. */
#ifndef KTRACE_TABLE_H
#define KTRACE_TABLE_H

#include "base/output.h"
#include "engine/stats/summary_records.h"
#include "pmktrace/print/plans.h"

#define TABLE_KEYS_MAX (SPEC_TABLE_KEYS_MAX + 1)                      /* and the host */
#define TABLE_PARAMS_MAX (SPEC_TABLE_KEYS_MAX + SPEC_COLUMNS_MAX + 2) /* partial, and the host */
#define TABLE_NO_KEY SIZE_MAX

enum table_keys_as {
    TABLE_KEYS_AS_PRINTED,
    TABLE_KEYS_AS_FUNCTIONS, /* the same, but a stack has only its functions */
    TABLE_KEYS_AS_SENT,      /* so they are not safe to print */
};

/* Each text is an offset in the table's strings, and is safe to print. */
struct table_row {
    size_t keys[TABLE_KEYS_MAX];  /* the overflow row has only its host */
    size_t text;                  /* its buckets, or in a list its whole lines */
    size_t partial;               /* the last column of a partial table, which is never printed */
    uint64_t raw[TABLE_KEYS_MAX]; /* the keys there as they came: numbers, or offsets of texts */
    uint64_t figures[SPEC_COLUMNS_MAX];
    uint64_t rank; /* rows with more come first */
    size_t order;  /* and then those with less of this */
    bool is_overflow;
};

struct table_column {
    size_t name;
    uint64_t scale; /* nanoseconds in its unit, or 0 if it is no time */
    const struct naming_style *style;
    bool is_signed, is_buckets;
    bool is_text;  /* a key of a partial table */
    bool is_stack; /* a key that is drawn as lines below its row */
};

struct table { /* starts as all zeros */
    struct output strings;
    enum spec_summary_kind kind;
    size_t value; /* the name of the first */
    struct table_column keys[TABLE_KEYS_MAX], columns[SPEC_COLUMNS_MAX];
    size_t nkeys, ncolumns;
    size_t host_key;    /* which key it is, or TABLE_NO_KEY */
    size_t host;        /* what is shown for it */
    bool host_is_added; /* the records lack that key */
    enum table_keys_as keys_as;
    bool is_partial;
    size_t partial; /* what follows SUMMARY_PARTIAL in its head */
    struct table_row *rows;
    size_t count, capacity;
    uint64_t head[SUMMARY_HEAD_FIELDS]; /* those that are numbers */
};

/* A record's parameters after the common ones.  Its host is not among them. */
struct table_record {
    struct pmev_param params[TABLE_PARAMS_MAX];
    size_t count;
    struct pmev_param host;
    bool of_fleet; /* so that the host is a key, unless the table can be added up */
    enum table_keys_as keys_as;
};

static inline const char *table_text(const struct table *table, size_t text)
{
    return table->strings.text + text;
}

static inline bool table_is_whole(const struct table *table)
{
    return table->count >= table->head[SUMMARY_ROWS];
}

/* These return 0 or an error.  A head starts the table afresh. */
int table_read_head(struct table *table, struct plans *plans, const struct table_record *record);
int table_read_row(struct table *table, bool is_overflow, bool json,
                   const struct table_record *record);
int table_add_lines(struct table *table, const char *lines, size_t length);
/* Adds the rows of the same table from another host.  The first part replaces all that it had. */
int table_add_part(struct table *table, const struct table *part, bool is_first);
/* Puts the rows in order, and leaves out those past the first top of them, unless that is 0. */
void table_sort(struct table *table, uint64_t top);
/* Keeps a text as it is, and returns its offset. */
size_t table_keep_text(struct table *table, const char *text, size_t length);
/* Sets the rank of a row from its figures, unless the table is in the order of its first key. */
void table_rank_row(const struct table *table, struct table_row *row);
void table_clear(struct table *table);

#endif
