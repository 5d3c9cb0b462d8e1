/* task_history.h - who each thread used to be, for events that are read long after they happened.
 * Times are on the trace clock.  Not thread-safe. */
#ifndef KTRACE_SOURCE_TASKS_TASK_HISTORY_H
#define KTRACE_SOURCE_TASKS_TASK_HISTORY_H

#include "source/tasks/tasks.h"

#include <stdio.h>

#define TASK_HISTORY_CHANGES 262144

struct task_history;

/* Watches tasks until it is freed.  *now is the time of the change being applied to them.
 * Returns NULL if there is no memory. */
struct task_history *task_history_new(struct tasks *tasks, const uint64_t *now);
void task_history_free(struct task_history *history); /* accepts NULL */

/* The past and the present together, in a copy that later changes leave alone. */
struct roster;

struct roster *roster_new(const struct task_history *history); /* NULL if there is no memory */
void roster_free(struct roster *roster);                       /* accepts NULL */
/* Writes a roster that has only the newest changes.  The other returns NULL if bytes are not one.
 */
void roster_write(const struct task_history *history, size_t most_changes, FILE *out);
struct roster *roster_read(const char *bytes, size_t size);
/* Call it before roster_describe().  It is slow, and needs nothing but the copy. */
void roster_sort(struct roster *roster);
/* Before this time changes have been forgotten, so no task is known. */
uint64_t roster_since(const struct roster *roster);
/* As tasks_describe(), with no uid or cgroup. */
void roster_describe(struct roster *roster, uint64_t time, struct pmev_event *event);
/* Tells a table of the tasks as they were at a time. */
void roster_seed(const struct roster *roster, uint64_t time, struct tasks *tasks);

#endif
