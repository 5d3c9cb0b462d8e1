/* listing.h - objects as a table.  Rows are held back so that the columns can be lined up. */
#ifndef KTRACE_LISTING_H
#define KTRACE_LISTING_H

#include "base/output.h"
#include "pmktrace/print/plans.h"
#include "source/objects/collection.h"

struct listing_column {
    pmID pmid;
    size_t width;
    bool is_number;
};

struct listing { /* starts as all zeros */
    struct listing_column columns[COLLECTION_FIELDS_MAX];
    size_t ncolumns;
    struct output heading, cells; /* each cell ends in a NUL */
    bool heading_due;
};

/* Reads an object's fields, and may print the rows before it. */
int listing_add(struct listing *listing, struct plans *plans, struct line_plan *plan,
                struct pmev_cursor *cursor, struct output *output);
/* Prints the rows that are held back. */
void listing_flush(struct listing *listing, struct output *output);
void listing_clear(struct listing *listing);

#endif
