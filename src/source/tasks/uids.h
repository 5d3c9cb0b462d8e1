/* uids.h - changes of a task's real uid, from the kernel's process connector, since no
 * tracepoint reports them.  Not thread-safe. */
#ifndef KTRACE_SOURCE_TASKS_UIDS_H
#define KTRACE_SOURCE_TASKS_UIDS_H

#include "base/why.h"
#include "source/tasks/tasks.h"

struct uids;

int uids_new(struct uids **out, struct why *why);
void uids_free(struct uids *uids); /* accepts NULL */

/* Tells tasks of the changes up to a boot time.  Returns the time of the next one that is
 * known, or UINT64_MAX.  Sets *lost if the kernel has dropped any. */
uint64_t uids_apply(struct uids *uids, struct tasks *tasks, uint64_t until, bool *lost);

#endif
