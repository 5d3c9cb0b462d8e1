/* table.h - any table of events: which columns are the time, the duration and the probe, and how
 * its numbers and dates are written.  A reader gives it cells, a row at a time. */
#ifndef KTRACE_IMPORT_FORMATS_TABLE_H
#define KTRACE_IMPORT_FORMATS_TABLE_H

#include "import/rows.h"

struct table;
struct table_column;

enum table_cell {
    TABLE_TEXT,
    TABLE_NUMBER,  /* as a program writes one */
    TABLE_UNTYPED, /* as a person or a spreadsheet writes anything */
};

/* What is known about the tables of one tool. */
struct table_dialect {
    const char *probe;
    uint64_t unit; /* of times and durations that are numbers */
    /* Gives a heading the name that it should have here, or returns NULL. */
    const char *(*rename)(struct text heading);
    /* May change a cell, by way of scratch.  Returns false if the row is no event. */
    bool (*adjust)(void *context, const char *name, struct text *cell, char scratch[32]);
    void *context;
};

struct table_source {
    void *context;
    /* Gives the rows from the first, until table_row() returns false.  It is called three times,
     * and should report what is wrong with the file only when is_last is set. */
    void (*walk)(void *context, struct table *table, bool is_last);
    const struct table_dialect *dialect; /* or NULL */
    bool lower_case;                     /* the names of fields */
    bool expects_decimal_commas;
};

int table_read(struct import_file *file, const struct table_source *source, struct why *why);

/* Whether a row with this cell in it is a header. */
bool table_is_time_heading(const struct import_choices *choices, struct text heading);

/* For a walk.  A column is lent until table_read() returns, and is NULL if there are too many. */
struct table_column *table_column(struct table *table, struct text heading);
/* The same, but quick where columns come in the same order in each row. */
struct table_column *table_next_column(struct table *table, struct text heading);
void table_cell(struct table *table, struct table_column *column, struct text cell,
                enum table_cell kind);
/* Ends a row that began at start.  Returns whether to go on. */
bool table_row(struct table *table, const char *start);
void table_drop_row(struct table *table);

#endif
