/* table_profile.h - adds a stream's tables by stack to a profile.  A row weighs its sum, or else
 * its first column, and its stack stands below its other keys. */
#ifndef KTRACE_TABLE_PROFILE_H
#define KTRACE_TABLE_PROFILE_H

#include "export/profile/profile.h"
#include "pmktrace/print/printer.h"

struct table_profile {
    struct printer printer; /* only to gather the tables, and to join those of several hosts */
    struct profile *profile;
    int code; /* this and the next are of the first failure */
    struct why why;
};

/* Borrows the profile.  Clear it with printer_clear(). */
void table_profile_init(struct table_profile *tables, struct profile *profile);
/* Give it each batch after the profile has had it.  These two return 0 or an error. */
int table_profile_take(struct table_profile *tables, const pmValueSet *records, struct why *why);
/* Adds the last copy of each table.  Call it at the end, and when the agent is lost. */
int table_profile_finish(struct table_profile *tables, struct why *why);

#endif
