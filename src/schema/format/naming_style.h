/* naming_style.h - what naming.c chooses for a field, and naming_read.c reads back. */
#ifndef KTRACE_SCHEMA_FORMAT_NAMING_STYLE_H
#define KTRACE_SCHEMA_FORMAT_NAMING_STYLE_H

#include "schema/format/expression.h"
#include "schema/format/naming.h"
#include "schema/value_names.h"

#define NAMING_KNOWN_MAX 8

struct conversion {
    struct expression *argument; /* NULL if it cannot be evaluated */
    char letter;
    char joint;  /* the one mark between it and the last conversion, or 0 */
    bool joined; /* whether no more than that lies between */
};

struct naming_style {
    const struct value_set *set; /* our own names, in place of the next four */
    enum syscall_abi abi;
    const struct conversion *first; /* a run of conversions that names the value, or NULL */
    size_t count;
    bool partial; /* the name leaves out some of the value */
    char base;    /* 'x', 'o' or 0 */
    uint64_t mask;
    bool is_signed;
};

struct naming_known {
    const char *field;
    struct naming_style style;
};

/* Lists the fields of a probe whose values our own table names, and returns how many. */
size_t naming_list_known(const char *probe, enum syscall_abi abi,
                         struct naming_known known[NAMING_KNOWN_MAX]);

#endif
