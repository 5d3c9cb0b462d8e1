/* private.h - a pmcd and agent of our own, in a directory that only our user can enter. */
#ifndef KTRACE_CLIENT_PROCESS_PRIVATE_H
#define KTRACE_CLIENT_PROCESS_PRIVATE_H

#include "client/process/keeper.h"

#include <limits.h>
#include <stdbool.h>

#define PRIVATE_DIRECTORY_MAX 80 /* leaves room for the name of a socket in it */
#define PRIVATE_PATH_MAX (PRIVATE_DIRECTORY_MAX + 32)

struct private_pmcd {
    struct keeper keeper;
    char directory[PRIVATE_DIRECTORY_MAX];
    char host[PRIVATE_PATH_MAX]; /* for pmNewContext() */
    char bin[PATH_MAX];          /* where this program is */
    char agent[PATH_MAX], config[PATH_MAX];
    /* "NAME=VALUE" for PMCD_SOCKET, PCP_RUN_DIR and PCP_TMP_DIR */
    char socket_setting[PRIVATE_PATH_MAX], run_setting[PRIVATE_PATH_MAX],
        tmp_setting[PRIVATE_PATH_MAX];
};

/* config may be NULL.  sampled adds PCP's linux and proc agents, where they are installed.
 * Call private_stop() afterwards even if this fails. */
int private_start(struct private_pmcd *pmcd, const char *config, bool sampled, struct why *why);
/* For a pmcd that started and then gave code.  Quotes its log, which is about to be removed. */
int private_explain_failure(const struct private_pmcd *pmcd, int code, struct why *why);
void private_stop(struct private_pmcd *pmcd); /* accepts one that is all zeros */

/* Fails unless the programs that a private pmcd needs are here. */
int private_check_programs(struct why *why);
/* Runs pmdaktrace with one option, such as --check.  The caller frees *text, which may be NULL. */
int private_ask_agent(char *option, char **text, struct why *why);

#endif
