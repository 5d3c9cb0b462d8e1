/* open_waits.h - the waits that wait:long has told of, and that no span has ended yet. */
#ifndef KTRACE_EXPORT_PROFILE_OPEN_WAITS_H
#define KTRACE_EXPORT_PROFILE_OPEN_WAITS_H

#include "export/profile/call_tree.h"

struct open_wait; /* NULL is an empty set */

/* Returns false if there is no memory. */
bool open_waits_add(struct open_wait **waits, int32_t tid, uint64_t start, struct call_node *node);
void open_waits_end(struct open_wait **waits, int32_t tid);
/* Gives each node the time of its wait up to until, and empties the set. */
void open_waits_weigh(struct open_wait **waits, uint64_t until);

#endif
