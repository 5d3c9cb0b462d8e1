/* table_columns.h - the columns of a table, and what their headings say that they are. */
#ifndef KTRACE_IMPORT_FORMATS_TABLE_COLUMNS_H
#define KTRACE_IMPORT_FORMATS_TABLE_COLUMNS_H

#include "import/formats/table.h"

#include <uthash.h>

#define TABLE_NAME_SIZE 101

enum table_role {
    ROLE_FIELD,
    ROLE_TIME,
    ROLE_DATE, /* beside a time of day */
    ROLE_END,
    ROLE_DURATION,
    ROLE_PROBE,
    ROLE_CPU,
    ROLE_PID,
    ROLE_TID,
    ROLE_COMM,
    ROLE_MISSED,
    ROLE_SPAN_ID,
    ROLE_SPAN_PARENT,
    ROLES,
};

struct table_column {
    struct text heading, name;
    enum table_role role;
    uint64_t unit;                  /* that the heading states, or 0 */
    struct table_column *following; /* in the last row that had it */
    UT_hash_handle hh;
    char name_bytes[TABLE_NAME_SIZE], heading_bytes[];
};

struct table_columns { /* set source, and leave the rest zero */
    const struct table_source *source;
    struct table_column *all, *by_role[ROLES];
    unsigned vacant; /* a bit for each role that a column which is yet to come may take */
};

/* Finds or adds one.  NULL if there are too many, or there is no memory. */
struct table_column *table_columns_find(struct table_columns *columns, struct text heading);
/* Gives roles to the columns that there are so far. */
int table_columns_choose(struct table_columns *columns, const struct import_choices *choices,
                         struct why *why);
void table_columns_clear(struct table_columns *columns);

#endif
