/* cgroups.h - the unified cgroup hierarchy, and the paths that its ids stand for. */
#ifndef KTRACE_SOURCE_OBJECTS_CGROUPS_H
#define KTRACE_SOURCE_OBJECTS_CGROUPS_H

#include "base/procfs.h"
#include "base/why.h"

struct cgroups { /* starts as all zeros; for one thread and one scan */
    struct cgroup_name *names;
    const char *mount, *top; /* the second is NULL until both have been sought */
};

/* Lends the path of a cgroup, learning it from a thread that was in it.  Returns NULL if that has
 * gone or moved, or there is no memory. */
const char *cgroups_path(struct cgroups *cgroups, uint64_t id, int tid);
void cgroups_clear(struct cgroups *cgroups);

/* Where the hierarchy is mounted, or NULL. */
const char *cgroups_mount(void);
/* The host's path for the top of that: empty, unless it is a container's part of the hierarchy. */
const char *cgroups_top(const char *mount);

#endif
