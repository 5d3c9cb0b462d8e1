/* format.h - the text of a tracefs "format" file, turned into fields.  No I/O; thread-safe. */
#ifndef KTRACE_SCHEMA_FORMAT_FORMAT_H
#define KTRACE_SCHEMA_FORMAT_FORMAT_H

#include "base/why.h"

#include <pcp/event.h>

/* How the kernel shows an integer that is an address. */
enum format_hint {
    FORMAT_PLAIN,
    FORMAT_STRING_ADDRESS, /* %s of a pointer to a constant string: see printk_formats */
    FORMAT_SYMBOL_ADDRESS, /* %ps and its kin */
};

struct format {
    char *name; /* without its subsystem */
    int id;
    struct pmev_field *fields; /* in order, with common_* hidden; no PMID is set */
    enum format_hint *hints;   /* one for each field */
    size_t count;
    const char *print; /* what follows "print fmt: ", or "" */
};

/* On success the caller owns *out. */
int format_parse(const char *text, size_t length, struct format **out, struct why *why);
void format_free(struct format *format); /* accepts NULL */

#endif
