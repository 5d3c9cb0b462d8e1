/* container.h - from a container's name to its cgroup.  Thread-safe, and may be slow. */
#ifndef KTRACE_SOURCE_OBJECTS_CONTAINER_H
#define KTRACE_SOURCE_OBJECTS_CONTAINER_H

#include "base/procfs.h"
#include "base/why.h"

/* Asks PCP's root agent, if there is one, and then looks in the unified hierarchy.  Never gives
 * the root cgroup.  PM_ERR_NOCONTAINER: there is none, or more than one. */
int container_find(const char *name, char cgroup[PROCFS_CGROUP_SIZE], struct why *why);

/* How well a name fits a cgroup's path; more is better. */
enum container_fit { CONTAINER_UNFIT, CONTAINER_BY_ID_PREFIX, CONTAINER_BY_NAME };
enum container_fit container_fit(const char *name, const char *cgroup);

#endif
