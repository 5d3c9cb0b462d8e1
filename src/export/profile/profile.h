/* profile.h - gathers the stacks of any records into a call tree.  An event weighs 1, a span its
 * duration, and a row of a table its sum, or its count if it has none.  Events and spans stand
 * below their task's name, and rows below their other keys. */
#ifndef KTRACE_EXPORT_PROFILE_PROFILE_H
#define KTRACE_EXPORT_PROFILE_PROFILE_H

#include "base/output.h"
#include "base/why.h"
#include "export/profile/open_waits.h"
#include "schema/glossary.h"
#include "schema/shapes.h"

/* A copy of a table, which counts only once it is whole and no later one can replace it. */
struct profile_copy {
    struct profile_row {
        struct call_node *node;
        uint64_t weight;
    } * rows;
    size_t count;
    uint64_t lost;
};

/* One of one host's tables. */
struct profile_table {
    char *host;
    uint64_t index;
    struct profile_copy coming, whole;
    size_t expected, nkeys, stack_key; /* of the copy that is coming, if expected is not 0 */
    bool is_final, weighs_time;
};

struct profile {
    struct call_tree tree;
    uint64_t records, missed; /* the first counts those that had a stack */
    uint64_t passed_over;     /* events and spans that had no such field */
    uint64_t first, last;     /* the times of those records */

    struct glossary glossary;
    struct shapes shapes;
    struct profile_table *tables;
    size_t ntables;
    bool times_open_waits; /* set it, and wait:long stands for the rest of its wait */
    struct open_wait *open_waits;
};

void profile_init(struct profile *profile, struct glossary glossary);
void profile_clear(struct profile *profile);

/* Returns 1 once it meets a record after that time, and otherwise 0 or an error. */
int profile_take(struct profile *profile, const pmValueSet *records, uint64_t until,
                 struct why *why);
/* Adds the last copy of each table, and the open waits up to that time.  Call it at the end, and
 * when the agent is lost. */
void profile_finish(struct profile *profile, uint64_t nsec);

/* Such as "1234 samples" or "1.50s". */
const char *profile_describe_total(const struct profile *profile, char text[2 * PUT_NUMBER_MAX]);

#endif
