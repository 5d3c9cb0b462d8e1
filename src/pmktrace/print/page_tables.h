/* page_tables.h - the printer's tables, as JSON for pmktrace web. */
#ifndef KTRACE_PAGE_TABLES_H
#define KTRACE_PAGE_TABLES_H

#include "web/tables.h"

extern const struct table_reader page_table_reader;

#endif
