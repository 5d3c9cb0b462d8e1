/* host_task.h - what namespaces.bpf.c is asked about a task, and answers. */
#ifndef KTRACE_SOURCE_TASKS_HOST_TASK_H
#define KTRACE_SOURCE_TASKS_HOST_TASK_H

#include <linux/types.h>

#define HOST_CGROUP_DEPTH 32

enum host_cgroup { HOST_NO_CGROUP, HOST_ITS_CGROUP, HOST_ITS_NAMESPACE_ROOT };

struct host_question {
    __u32 id;
    __u32 id_is_ours; /* or else it is the host's */
    __u32 cgroup;     /* an enum host_cgroup */
};

struct host_task {
    __s32 tid, pid; /* the host's; 0 if there is no such task */
    __s32 our_tid;  /* 0 if it is outside our PID namespace */
    __u32 uid;
    char comm[16];
    __u32 next;  /* no task has an id between the one asked for and this; 0 if none is later */
    __u32 depth; /* the number of names in the cgroup's path */
};

#endif
