/* mount.h - reaching tracefs, and telling our things in it from other tools'. */
#ifndef KTRACE_SOURCE_TRACEFS_MOUNT_H
#define KTRACE_SOURCE_TRACEFS_MOUNT_H

#include "base/why.h"

#include <stdbool.h>

#define MOUNT_NAME_SIZE 48

/* Makes tracefs usable, by mounting it in a private namespace if need be.  Call it before
 * starting any thread. */
int mount_tracefs(struct why *why);

/* A name for an instance or probe group that says which process owns it. */
void mount_owned_name(const char *suffix, char name[MOUNT_NAME_SIZE]);
/* Removes the instances and probes of agents that have died.  Call it before making any. */
void mount_sweep(void);
/* Shows other agents that this one lives, and leaves a process to sweep once it has ended, however
 * it does.  Call it before starting any thread. */
void mount_claim(void);

#endif
