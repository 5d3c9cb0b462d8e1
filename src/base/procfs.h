/* procfs.h - what /proc says about tasks.  Any of them may vanish at any moment. */
#ifndef KTRACE_BASE_PROCFS_H
#define KTRACE_BASE_PROCFS_H

#include <dirent.h>
#include <pcp/event.h>

#define PROCFS_CGROUP_SIZE 4096
#define PROCFS_REAPER "ktrace-reaper" /* the parent of a command that pmktrace runs */

struct procfs_task {
    int pid, parent;
    int inner_pid; /* in its own PID namespace */
    uint32_t uid;
};

/* These return false if the task has gone. */
bool procfs_read_task(int tid, struct procfs_task *task);
bool procfs_read_comm(int tid, char comm[PMEV_COMM_SIZE]);
bool procfs_read_cgroup(int tid, char path[PROCFS_CGROUP_SIZE]); /* in the unified hierarchy */
uint64_t procfs_start_time(int pid); /* in ticks since boot; 0 if it has gone */
/* A number in fdinfo, after a label such as "\nflags:"; -1 if there is none. */
long procfs_descriptor_fact(int pid, int fd, const char *label);
DIR *procfs_open_directory(int pid, const char *name);

/* The path that the host has for the root of our cgroup namespace.  Set it before any thread reads
 * a cgroup, and those are given as the host's too.  It is empty where the roots are the same. */
void procfs_set_cgroup_root(const char *path);
const char *procfs_cgroup_root(void);

void procfs_walk_processes(void (*visit)(void *context, int pid), void *context);
void procfs_walk_threads(int pid, void (*visit)(void *context, int tid), void *context);
/* Visits each thread of a process and of its descendants. */
int procfs_walk_tree(int pid, void (*visit)(void *context, int tid), void *context);

struct procfs_cursor { /* all zero to start with, and once it has ended */
    DIR *processes, *threads;
    int pid;
};

/* Gives the id of the next thread of all, whose process is then cursor->pid; 0 at the end. */
int procfs_next_task(struct procfs_cursor *cursor);
void procfs_end_cursor(struct procfs_cursor *cursor);

/* One more than the number of the last CPU that is present. */
unsigned procfs_cpus(void);

/* Our number for what the process viewer calls pid, or -ESRCH. */
int procfs_translate_pid(int viewer, int pid);
/* Whether it is such a command before its exec, which still has all of pmktrace's files. */
bool procfs_is_held_command(int pid);
/* The nearest ancestor of this process that has that name, or 0. */
int procfs_find_ancestor(const char *comm);

#endif
