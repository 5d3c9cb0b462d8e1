/* namespaces.h - the kernel's events have the host's process ids, cgroup paths and clock, but in a
 * container the system calls and /proc have others.  This translates.  Thread-safe once prepared.
 * A viewer or a tree is one of our ids.  On the host the two are the same, and nothing costs. */
#ifndef KTRACE_SOURCE_TASKS_NAMESPACES_H
#define KTRACE_SOURCE_TASKS_NAMESPACES_H

#include "base/procfs.h"
#include "base/why.h"
#include "source/tasks/host_task.h"

/* From here on procfs_read_cgroup() and CLOCK_BOOTTIME are the host's too. */
void namespaces_prepare(void);
/* Each fails if we are in a namespace of that kind and cannot translate, which takes BPF. */
int namespaces_check_pids(struct why *why);
int namespaces_check_cgroups(struct why *why);

/* Both give 0 if there is no such task, or if it has no id of that kind. */
int pid_to_host(int ours);
int pid_to_ours(int host);
/* As procfs_walk_tree(), but visits the host's ids. */
int tree_walk_host(int ours, void (*visit)(void *context, int tid), void *context);

/* Only inside a PID namespace, where /proc lacks the host's other tasks.  cgroup may be NULL. */
bool host_task_read(int tid, struct host_task *task, char cgroup[PROCFS_CGROUP_SIZE]);

#endif
