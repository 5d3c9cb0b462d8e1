/* past_tasks.h - a task table for another boot, whose ids the running kernel has given to others.
 */
#ifndef KTRACE_SOURCE_TASKS_PAST_TASKS_H
#define KTRACE_SOURCE_TASKS_PAST_TASKS_H

#include "source/tasks/tasks.h"

/* As tasks_new(), but it knows only what it is told. */
struct tasks *tasks_new_past(void);

#endif
