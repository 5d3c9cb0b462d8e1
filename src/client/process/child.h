/* child.h - the user's command.  It is held just before exec until it is released, and never runs
 * otherwise.  Its parent is a reaper of ours, which adopts its orphans and nobody else's. */
#ifndef KTRACE_CLIENT_PROCESS_CHILD_H
#define KTRACE_CLIENT_PROCESS_CHILD_H

#include "base/why.h"

#include <stdbool.h>
#include <sys/types.h>

/* What we were started with and go on to change; libpcp adds all of pcp.conf to the environment. */
struct inheritance {
    char **environment; /* the caller frees the array */
    bool ignores_children;
};

/* Call before anything else. */
int inheritance_save(struct inheritance *inheritance);

struct child {
    const char *name; /* borrowed from the command */
    pid_t pid, reaper;
    int link; /* becomes readable when the child is over */
    struct child_flags *flags;
};

/* Call before connecting to pmcd or catching signals, or the command would inherit the changes.
 * settings is NULL or a list, ended by NULL, of "NAME=VALUE" to set and "NAME" to unset. */
int child_start(struct child *child, char **command, const struct inheritance *inheritance,
                char **settings, struct why *why);
/* The child is over once the command and all its descendants are. */
void child_release(const struct child *child);
/* From now on, it is over once the command itself is.  Sends that a signal, unless this is 0. */
void child_let_go(const struct child *child, int signal_number);
/* Whether its exec failed, which it has reported. */
bool child_could_not_run(const struct child *child);
/* Waits until it is over, and returns the command's status as a shell would. */
int child_finish(struct child *child);

#endif
