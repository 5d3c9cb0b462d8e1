#include "pmdas/trace/access.h"

#include <ctype.h>
#include <grp.h>
#include <pcp/pmapi.h>
#include <pcp/pmda.h>
#include <pwd.h>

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

static enum access_role decide(const struct identity *identity)
{
    if (!identity->has_uid)
        return ACCESS_ANYONE;
    if (identity->uid == 0)
        return ACCESS_ADMIN;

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

enum access_role access_role(struct identity *identity)
{
    if (!identity->decided)
        identity->role = decide(identity);
    identity->decided = true;
    return identity->role;
}
