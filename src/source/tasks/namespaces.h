/* namespaces.h - the kernel's events have the host's process ids, cgroup paths and clock, but in a
 * container the system calls and /proc have others.  This translates.  Thread-safe once prepared.
 * A viewer or a tree is one of our ids.  On the host the two are the same, and nothing costs. */
#ifndef KTRACE_SOURCE_TASKS_NAMESPACES_H
#define KTRACE_SOURCE_TASKS_NAMESPACES_H

#include "base/process_tree.h"
#include "base/procfs.h"

#include "base/why.h"
#include "source/tasks/host_task.h"
#include <stdio.h>

/* These two need no preparing.  The first names our PID namespace.  The second says whether that
 * is the host's, so that the ids which events carry are the ones that /proc shows us. */
unsigned long namespaces_pid_inode(void);
bool namespaces_have_host_pids(void);

/* From here on procfs_read_cgroup() and CLOCK_BOOTTIME are the host's too. */
void namespaces_prepare(void);
/* Each fails if we are in a namespace of that kind and cannot translate, which takes BPF. */
int namespaces_check_pids(struct why *why);
int namespaces_check_cgroups(struct why *why);

/* Both give 0 if there is no such task, or if it has no id of that kind. */
int pid_to_host(int ours);
int pid_to_ours(int host);
/* Adds the threads that a process of ours and its descendants have now, by the host's ids, and
 * writes a line for each new one to added, which may be NULL.  Returns how many, or an error. */
int tree_seed_once(struct process_tree *tree, int root, FILE *added);
/* Does that until none is new, since a process can fork between being seen and being added.  It is
 * for a tree that the kernel follows already.  Returns 0 or an error. */
int tree_seed(struct process_tree *tree, int root);

/* Only inside a PID namespace, where /proc lacks the host's other tasks.  cgroup may be NULL. */
bool host_task_read(int tid, struct host_task *task, char cgroup[PROCFS_CGROUP_SIZE]);

#endif
