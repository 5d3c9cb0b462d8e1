/* summary_shape.h - a count, sum or hist stage bound to its probes.  It never changes once made. */
#ifndef KTRACE_ENGINE_STATS_SUMMARY_SHAPE_H
#define KTRACE_ENGINE_STATS_SUMMARY_SHAPE_H

#include "schema/probe.h"

/* The kinds of record that a table is sent as; see summary_records.h. */
enum summary_record { SUMMARY_HEAD, SUMMARY_ROW, SUMMARY_OVERFLOW, SUMMARY_RECORDS };

struct summary_key {
    char *name;
    bool is_text;                  /* unless it is a number in every probe */
    bool is_signed;                /* in any probe */
    bool is_probe;                 /* it is the probe's name */
    const struct key_namer *namer; /* or NULL */
};

/* A field that is added up.  Its sum is always kept. */
struct summary_value {
    bool is_signed;     /* in any probe */
    bool has_extremes;  /* its least and greatest are wanted */
    bool has_histogram; /* so is its distribution */
};

struct summary_shape {
    enum spec_summary_kind kind;
    char *value; /* the name of what is added up; empty in a count */
    bool value_signed, in_nsec;
    char *probe;       /* empty if there are several */
    void *probe_names; /* for tsearch(): one copy of each, so that its address can be a key */
    struct summary_key keys[SPEC_TABLE_KEYS_MAX];
    size_t nkeys;
    struct summary_value values[SPEC_TABLE_VALUES_MAX];
    size_t nvalues; /* 0 in a count */
    struct pmev_layout *layouts[SUMMARY_RECORDS];
};

/* Where one probe's events have the keys and the value. */
struct summary_reader {
    const char *probe;
    const struct pmev_field *keys[SPEC_TABLE_KEYS_MAX]; /* NULL where it has no such field */
    const struct pmev_field *values[SPEC_TABLE_VALUES_MAX];
    unsigned uses; /* FILTER_USES_* */
};

/* Refuses a key or a value that none of the layouts has.  On success the caller owns *out. */
int summary_shape_new(const struct spec_summary *stage, const struct pmev_layout *const *layouts,
                      size_t count, const struct probe_source *source, struct summary_shape **out,
                      struct why *why);
void summary_shape_free(struct summary_shape *shape); /* accepts NULL */

/* What a value's name implies.  It is NULL in a count. */
pmUnits summary_units(const char *value, bool of_spans);

/* The reader borrows the layout, which is one that the shape was made for.  Returns false if its
 * events have no value to add up. */
bool summary_reader_init(struct summary_reader *reader, const struct summary_shape *shape,
                         const struct pmev_layout *layout);

#endif
