/* tables.h - what makes tables for the page from their records.  The command supplies it, so that
 * the page has the very keys and figures that pmktrace watch prints. */
#ifndef KTRACE_WEB_TABLES_H
#define KTRACE_WEB_TABLES_H

#include "base/output.h"
#include "schema/glossary.h"

struct page_tables;

struct table_reader {
    /* Times will count from origin.  Returns NULL if there is no memory. */
    struct page_tables *(*open)(struct glossary glossary, size_t nhosts, uint64_t origin);
    void (*close)(struct page_tables *tables);
    int (*take)(struct page_tables *tables, const pmValueSet *records);
    /* The records have ended, or will come from another agent. */
    void (*finish)(struct page_tables *tables);
    /* Writes the members "tables", oldest first, and "omitted".  Of tables that have periods, it
     * gives those that overlap the time from `from` up to `to`. */
    void (*write)(struct page_tables *tables, uint64_t from, uint64_t to, struct output *out);
};

#endif
