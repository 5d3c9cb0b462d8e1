#include "pmdas/trace/access.h"

#include "base/clock.h"
#include "base/procfs.h"
#include "pmdas/trace/state/worker.h"

#include <ctype.h>
#include <grp.h>
#include <pcp/pmapi.h>
#include <pcp/pmda.h>
#include <pwd.h>

#define LATE_ANSWER_NSEC (10 * CLOCK_SEC) /* how long one is kept for the next try */

static bool parse_id(const char *value, size_t length, uint32_t *id)
{
    char text[16];
    char *end;

    if (!value || length == 0 || length >= sizeof(text) || !isdigit((unsigned char)*value))
        return false;
    memcpy(text, value, length);
    text[length] = '\0';
    unsigned long long number = strtoull(text, &end, 10);
    *id = (uint32_t)number;
    return *end == '\0' && number < UINT32_MAX;
}

void access_learn(struct identity *identity, int attribute, const char *value, size_t length)
{
    uint32_t id = 0;
    bool valid = parse_id(value, length, &id);

    if (attribute == PMDA_ATTR_USERID) {
        identity->has_uid = valid;
        identity->uid = id;
    } else if (attribute == PMDA_ATTR_GROUPID) {
        identity->has_gid = valid;
        identity->gid = id;
    } else if (attribute == PMDA_ATTR_PROCESSID) {
        identity->pid = valid ? (int)id : 0;
    }
    identity->decided = false;
}

/* pmcd passes on no supplementary groups, so the account database is asked. */
static bool is_member(const struct passwd *account, gid_t wanted)
{
    int count = 0;
    bool member = false;

    getgrouplist(account->pw_name, account->pw_gid, NULL, &count);
    gid_t *groups = calloc((size_t)count + 1, sizeof(*groups));
    if (groups && getgrouplist(account->pw_name, account->pw_gid, groups, &count) >= 0)
        for (int i = 0; i < count; i++)
            member |= groups[i] == wanted;
    free(groups);
    return member;
}

static enum access_role look_up(const struct identity *identity)
{
    const struct group *group = getgrnam(ACCESS_GROUP);
    gid_t gid = group ? group->gr_gid : 0;
    const struct passwd *account = getpwuid(identity->uid);
    if (group &&
        ((identity->has_gid && identity->gid == gid) || (account && is_member(account, gid))))
        return ACCESS_ADMIN;

    char *pcp_user;
    pmGetUsername(&pcp_user);
    account = getpwnam(pcp_user);
    return account && account->pw_uid == identity->uid ? ACCESS_PCP : ACCESS_ANYONE;
}

/* One at a time, so that nothing piles up behind a directory server that is down. */
static struct question {
    struct chore chore;
    struct identity identity;
    uint64_t answered; /* when, until the answer is taken */
} question;

static void answer(struct chore *chore)
{
    (void)chore;
    question.identity.role = look_up(&question.identity);
    question.answered = clock_now(CLOCK_MONOTONIC);
}

static bool ask_accounts(struct identity *identity, uint64_t deadline)
{
    static struct worker worker;
    const struct identity *asked = &question.identity;

    if (!worker_await(&worker, deadline))
        return false;
    if (!question.answered || clock_now(CLOCK_MONOTONIC) - question.answered > LATE_ANSWER_NSEC ||
        asked->uid != identity->uid || asked->has_gid != identity->has_gid ||
        asked->gid != identity->gid) {
        question = (struct question){ .chore.run = answer, .identity = *identity };
        worker_add(&worker, &question.chore);
        if (!worker_await(&worker, deadline))
            return false;
    }
    question.answered = 0;
    identity->role = asked->role;
    return true;
}

/* pmproxy speaks for whoever reaches it, and with -f it stays root. */
static bool is_proxy(const struct identity *identity)
{
    char comm[PMEV_COMM_SIZE];
    struct procfs_task task;

    return procfs_read_comm(identity->pid, comm) && strcmp(comm, "pmproxy") == 0 &&
           procfs_read_task(identity->pid, &task) && task.uid == identity->uid;
}

bool access_decide(struct identity *identity, uint64_t deadline)
{
    if (identity->decided)
        return true;
    identity->role = identity->has_uid && identity->uid == 0 ? ACCESS_ADMIN : ACCESS_ANYONE;
    if (identity->has_uid && identity->uid != 0 && !ask_accounts(identity, deadline))
        return false;
    if (identity->role == ACCESS_ADMIN && is_proxy(identity))
        identity->role = ACCESS_PCP;
    identity->decided = true;
    return true;
}

enum access_role access_role(const struct identity *identity)
{
    return identity->decided ? identity->role : ACCESS_ANYONE;
}
