/* access.h - who a client is, and so what it may do. */
#ifndef KTRACE_ACCESS_H
#define KTRACE_ACCESS_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#define ACCESS_GROUP "ktrace"

/* Each may do all that those before it may. */
enum access_role {
    ACCESS_ANYONE, /* reads the agent's counters */
    ACCESS_PCP,    /* reads the definitions that have been opened to it */
    ACCESS_ADMIN,
};

struct identity { /* all zero for a client that pmcd has not identified */
    bool has_uid, has_gid;
    uid_t uid;
    gid_t gid;
    int pid;
    bool decided;
    enum access_role role;
};

/* Takes one of the attributes that pmcd vouches for, and ignores the rest. */
void access_learn(struct identity *identity, int attribute, const char *value, size_t length);
/* Settles the role, unless the account database has not answered by the monotonic deadline.  Only
 * one thread may call it. */
bool access_decide(struct identity *identity, uint64_t deadline);
enum access_role access_role(const struct identity *identity); /* the least, until it is settled */

#endif
