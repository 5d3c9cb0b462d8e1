/* tasks.h - who each thread was at the instant of an event.  Seeded from /proc, then told of
 * changes in the order of the stream.  Not thread-safe. */
#ifndef KTRACE_SOURCE_TASKS_TASKS_H
#define KTRACE_SOURCE_TASKS_TASKS_H

#include <pcp/event.h>

struct tasks;

/* If /proc is not whole, the kernel is asked as namespaces.h does, where it can be.
 * Returns NULL if there is no memory. */
struct tasks *tasks_new(bool proc_is_whole);
void tasks_free(struct tasks *tasks); /* accepts NULL */
size_t tasks_count(const struct tasks *tasks);

/* Reading /proc for every task can take seconds, so these do a few milliseconds of it and return
 * whether there is more.  The table may be used and changed in between. */
/* Mends the table: at the start, and when changes have been lost. */
bool tasks_seed_some(struct tasks *tasks);
/* Reads the uid and cgroup of the tasks that have not had that since tasks_set_detailed(). */
bool tasks_detail_some(struct tasks *tasks);
/* Keeps each task's uid and cgroup from now on, or stops doing so. */
void tasks_set_detailed(struct tasks *tasks, bool detailed);

/* Changes have been lost, up to that wall time.  Nothing learnt before it is believed any more. */
void tasks_doubt(struct tasks *tasks, uint64_t until);

/* Fills in the running task from event->tid and event->cpu.  The cgroup is lent until the
 * table next changes.  Returns FILTER_USES_* for what is not known, which is left as such. */
unsigned tasks_describe(struct tasks *tasks, struct pmev_event *event);

/* The same for a task of which nothing is known but its id. */
void tasks_describe_unlisted(struct pmev_event *event);

typedef void tasks_visit_fn(void *context, int tid, int pid, const char *comm);
void tasks_walk(const struct tasks *tasks, tasks_visit_fn *visit, void *context);
/* Has watcher, unless it is NULL, told who a task was just before that changes. */
void tasks_watch(struct tasks *tasks, tasks_visit_fn *watcher, void *context);

void tasks_born(struct tasks *tasks, int parent, int tid, uint64_t clone_flags, const char *comm,
                size_t length);
void tasks_renamed(struct tasks *tasks, int tid, const char *comm, size_t length);
/* For kernels that do not say which thread was renamed.  Returns it, or else 0, and then no longer
 * believes the old name of any that it might have been. */
int tasks_find_renamed(struct tasks *tasks, int caller, const char *old, const char *comm);
/* A thread that executes a program takes over the id of its process. */
void tasks_executed(struct tasks *tasks, int pid, int old_tid);
void tasks_changed_uid(struct tasks *tasks, int tid, uint32_t uid);
void tasks_moved(struct tasks *tasks, int tid, const char *cgroup, size_t length);
/* A task makes events after it exits, until it is freed. */
void tasks_exited(struct tasks *tasks, int tid);
void tasks_freed(struct tasks *tasks, int tid);

#endif
