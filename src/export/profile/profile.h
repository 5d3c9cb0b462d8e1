/* profile.h - gathers the stacks of any records into a call tree.  An event weighs 1, and a span
 * its duration.  They stand below their task's name.  Tables are left to the caller. */
#ifndef KTRACE_EXPORT_PROFILE_PROFILE_H
#define KTRACE_EXPORT_PROFILE_PROFILE_H

#include "base/output.h"
#include "base/why.h"
#include "export/profile/waits.h"
#include "schema/glossary.h"
#include "schema/shapes.h"

struct profile {
    struct call_tree tree;
    uint64_t records, missed; /* the first counts those that had a stack */
    uint64_t passed_over;     /* events and spans that had no such field */
    uint64_t first, last;     /* the times of those records */

    struct glossary glossary;
    struct shapes shapes;
    bool has_tables;    /* it has passed over the records of some */
    bool times_waits;   /* set it, and every record is taken for a wait, which weighs its time */
    struct waits waits; /* whose first members the caller then sets */
};

void profile_init(struct profile *profile, struct glossary glossary);
void profile_clear(struct profile *profile);

/* Returns 1 once it meets a record after that time, and otherwise 0 or an error. */
int profile_take(struct profile *profile, const pmValueSet *records, uint64_t until,
                 struct why *why);
/* Counts a record of the caller's, before its weight is added to the tree. */
int profile_note_record(struct profile *profile, uint64_t nsec, bool in_nsec, struct why *why);

/* Such as "1234 samples" or "1.50s". */
const char *profile_describe_total(const struct profile *profile, char text[2 * PUT_NUMBER_MAX]);

#endif
