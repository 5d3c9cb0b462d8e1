/* keeper.h - a process that runs a pmcd in a directory, out of the terminal's reach.  When its
 * starter ends, however that happens, it ends pmcd, outlasts the agents and removes the directory.
 */
#ifndef KTRACE_CLIENT_PROCESS_KEEPER_H
#define KTRACE_CLIENT_PROCESS_KEEPER_H

#include "base/why.h"

#include <sys/types.h>

struct keeper {
    pid_t pid; /* 0 if there is none */
    int link;
};

/* The keeper owns directory from here on.  settings is a list of "NAME=VALUE", ended by NULL. */
int keeper_start(struct keeper *keeper, const char *directory, char **pmcd_command, char **settings,
                 struct why *why);
/* Starts pmcd, and returns once that has made the file sign in directory. */
int keeper_run(const struct keeper *keeper, const char *directory, const char *sign,
               struct why *why);
/* Returns when all is gone. */
void keeper_stop(struct keeper *keeper);

#endif
