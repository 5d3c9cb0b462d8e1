/* plans.h - how to print each probe and parameter, worked out when it is first seen. */
#ifndef KTRACE_PLANS_H
#define KTRACE_PLANS_H

#include "pmktrace/calls/notation.h"
#include "schema/format/naming.h"
#include "schema/glossary.h"

#include <uthash.h>

struct label {
    char *text;
    size_t length;
};

struct column {
    pmID pmid;
    struct label label; /* " name=" or "\"name\":" */
    const struct naming_style *style;
    bool is_stack, is_age, is_host;
    int8_t slot; /* in the notation of a call */
};

struct line_plan {
    char *probe;
    struct label label; /* the probe's name, escaped */
    struct format *format;
    struct naming *naming;
    struct syscall_probe call; /* if it prints in the notation of a call */
    enum syscall_abi abi;
    struct column *columns;
    size_t count;
    UT_hash_handle hh;
};

struct plans { /* set the first three, and leave the rest zero */
    struct glossary glossary;
    bool json, as_calls;
    struct line_plan *table, *last;
    /* Each of these saves asking the agent again. */
    struct metric_name *names;
    const struct line_plan *first_call;
};

/* Both return NULL if there is no memory.  A column is lent until the next call. */
struct line_plan *plans_find(struct plans *plans, const char *probe, size_t length);
const struct column *plans_add_column(struct plans *plans, struct line_plan *plan, pmID pmid);
void plans_clear(struct plans *plans);

/* position is where the parameter stands among its record's fields, and only a hint. */
static inline const struct column *plans_column(struct plans *plans, struct line_plan *plan,
                                                size_t position, pmID pmid)
{
    if (position < plan->count && plan->columns[position].pmid == pmid)
        return &plan->columns[position];
    for (size_t i = 0; i < plan->count; i++)
        if (plan->columns[i].pmid == pmid)
            return &plan->columns[i];
    return plans_add_column(plans, plan, pmid);
}

#endif
