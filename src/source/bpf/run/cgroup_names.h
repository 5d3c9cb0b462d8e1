/* cgroup_names.h - the path that each cgroup's id stands for, even one that lived only for a
 * moment. Thread-safe, but only one thread at a time may start, prune or stop it. */
#ifndef KTRACE_SOURCE_BPF_RUN_CGROUP_NAMES_H
#define KTRACE_SOURCE_BPF_RUN_CGROUP_NAMES_H

#include "base/procfs.h"
#include "source/bpf/code/kernel.h"
#include "source/bpf/hooks/hook.h"

struct cgroup_names { /* starts as all zeros */
    pthread_mutex_t lock;
    struct known_cgroup *names;
    struct hook births;
    size_t prune_at; /* a count of names */
};

/* Learns those that there are, and has the kernel post a message for each new one. */
int cgroup_names_start(struct cgroup_names *names, const struct kernel *kernel, int mailbox,
                       struct why *why);
void cgroup_names_stop(struct cgroup_names *names);
/* Takes such a message. */
void cgroup_names_learn(struct cgroup_names *names, const void *message);
/* Forgets some that have gone, if there are many. */
void cgroup_names_prune(struct cgroup_names *names);

/* Returns false if it is not known.  tid is of a thread that was in it, or 0. */
bool cgroup_names_find(struct cgroup_names *names, uint64_t id, int tid,
                       char path[PROCFS_CGROUP_SIZE]);
typedef void cgroup_visit_fn(void *context, uint64_t id, const char *path);
void cgroup_names_walk(struct cgroup_names *names, cgroup_visit_fn *visit, void *context);

#endif
