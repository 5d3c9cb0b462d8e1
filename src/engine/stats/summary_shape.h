/* summary_shape.h - a table's stages, bound to its probes.  It never changes once made. */
#ifndef KTRACE_ENGINE_STATS_SUMMARY_SHAPE_H
#define KTRACE_ENGINE_STATS_SUMMARY_SHAPE_H

#include "schema/probe.h"
#include "spec/filter.h"

/* The kinds of record that a table is sent as; see summary_records.h. */
enum summary_record { SUMMARY_HEAD, SUMMARY_ROW, SUMMARY_OVERFLOW, SUMMARY_RECORDS };

struct summary_key {
    char *name;
    bool is_text;                  /* unless it is a number in every probe */
    bool is_signed;                /* in any probe */
    bool is_constant;              /* each probe has one text for it, such as its name */
    bool is_bucket;                /* so its rows are best read in its own order */
    const struct key_namer *namer; /* or NULL */
    struct unit unit;              /* of a let */
};

/* A field that is added up, or that a list is ranked by.  Its sum is always kept. */
struct summary_value {
    char *name;
    bool is_signed;     /* in any probe */
    bool has_extremes;  /* its least and greatest are wanted */
    bool has_histogram; /* so is its distribution */
    struct unit unit;
};

struct summary_shape {
    enum spec_summary_kind kind;
    size_t index, ntables; /* among the plan's */
    char *probe;           /* empty if there are several */
    void *constants;       /* for tsearch(): one copy of each, so that its address can be a key */
    struct summary_key keys[SPEC_TABLE_KEYS_MAX];
    struct summary_value values[SPEC_TABLE_VALUES_MAX];
    struct spec_column columns[SPEC_COLUMNS_MAX];
    size_t nkeys, nvalues, ncolumns;
    uint64_t top; /* as in the spec */
    unsigned rank;
    struct filter *rows; /* on the layout of a row; NULL accepts all */
    bool is_partial;     /* its reader adds it to others, and then applies top and rows_text */
    char *rows_text;     /* may be NULL */
    struct computed *pool;
    struct pmev_layout *layouts[SUMMARY_RECORDS];
    struct summary_shape *next;
};

/* Where one probe's events have the keys and the values. */
struct summary_reader {
    size_t table;                                       /* its index */
    const struct pmev_field *keys[SPEC_TABLE_KEYS_MAX]; /* NULL where no field has to be read */
    const char *constants[SPEC_TABLE_KEYS_MAX];
    const struct pmev_field *values[SPEC_TABLE_VALUES_MAX];
    unsigned uses; /* FILTER_USES_* */
};

/* Refuses a key or a value that none of the probes has.  On success the caller owns *out. */
int summary_shape_new(const struct spec_summary *stage, bool is_partial,
                      const struct vocabulary *probes, size_t count,
                      const struct probe_source *source, struct summary_shape **out,
                      struct why *why);
/* For the reader of a partial table, who has filled in the keys, values and columns from its
 * records: binds the predicate that chooses its rows. */
int summary_shape_bind_rows(struct summary_shape *shape, const char *text, struct why *why);
void summary_shape_note_column(struct summary_shape *shape, const struct spec_column *column);
void summary_shape_free(struct summary_shape *shape); /* and those after it; accepts NULL */

/* What a value's name implies. */
pmUnits summary_units(const char *value, bool of_spans);

/* For one of the probes that the shape was made for, whose fields the reader borrows.  Returns 1,
 * or 0 if its events lack a value, or -ENOMEM. */
int summary_reader_init(struct summary_reader *reader, struct summary_shape *shape,
                        const struct vocabulary *probe);

#endif
