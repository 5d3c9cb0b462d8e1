/* A file is named PMCD-CONTEXT-PMID.  It holds a line "UID CLIENT", and then the spec if there is
 * one.  A process is its pid and start time, or 0 if pmcd did not say which it is.
 * An empty file says that the spec is in doubt. */
#include "pmdas/trace/state/journal.h"

#include "base/procfs.h"
#include "pmdas/trace/state/state.h"
#include "schema/names.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <sys/stat.h>

enum { OWNER_SIZE = 64 };

static const char *entry_path(const struct agent *agent, const struct client *client, pmID pmid,
                              char path[PATH_MAX])
{
    snprintf(path, PATH_MAX, "%s/contexts/%s%d-%u", agent->state, agent->pmcd, client->context,
             pmid);
    return path;
}

static const char *owner_line(const struct client *client, char line[OWNER_SIZE])
{
    int pid = client->identity.pid;

    snprintf(line, OWNER_SIZE, "%u %d.%" PRIu64 "\n", client->identity.uid, pid,
             procfs_start_time(pid));
    return line;
}

int journal_prepare(struct agent *agent, struct why *why)
{
    int pmcd = procfs_find_ancestor("pmcd");
    char path[PATH_MAX];

    snprintf(agent->pmcd, sizeof(agent->pmcd), "%d.%" PRIu64 "-", pmcd, procfs_start_time(pmcd));
    snprintf(path, sizeof(path), "%s/contexts", agent->state);
    mkdir(path, 0700);
    DIR *directory = opendir(path);
    if (!directory)
        return why_set(why, -errno, "cannot use %s: %s", path, strerror(errno));
    for (const struct dirent *entry; (entry = readdir(directory));)
        if (names_after(entry->d_name, agent->pmcd))
            agent->inherited = true;
        else
            unlinkat(dirfd(directory), entry->d_name, 0);
    closedir(directory);
    return 0;
}

static void write_doubt(const char *path)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);

    if (fd >= 0)
        close(fd);
}

void journal_note(const struct agent *agent, const struct client *client, pmID pmid,
                  const char *spec)
{
    char path[PATH_MAX];
    char owner[OWNER_SIZE];
    char *text = NULL;

    entry_path(agent, client, pmid, path);
    /* A blank spec is written as a newline, to tell it from none. */
    if (asprintf(&text, "%s%s", owner_line(client, owner),
                 !spec   ? ""
                 : *spec ? spec
                         : "\n") < 0 ||
        !state_replace(path, text, false)) {
        pmNotifyErr(LOG_WARNING, "a subscription will not survive a restart: %s", strerror(errno));
        write_doubt(path);
    }
    free(text);
}

void journal_doubt(const struct agent *agent, const struct client *client, pmID pmid)
{
    char path[PATH_MAX];

    write_doubt(entry_path(agent, client, pmid, path));
}

void journal_forget(const struct agent *agent, const struct client *client)
{
    char path[PATH_MAX];
    char prefix[sizeof(agent->pmcd) + 16];

    snprintf(path, sizeof(path), "%s/contexts", agent->state);
    snprintf(prefix, sizeof(prefix), "%s%d-", agent->pmcd, client->context);
    DIR *directory = agent->inherited && !agent->stopping ? opendir(path) : NULL;
    if (!directory)
        return;
    for (const struct dirent *entry; (entry = readdir(directory));)
        if (names_after(entry->d_name, prefix))
            unlinkat(dirfd(directory), entry->d_name, 0);
    closedir(directory);
}

void journal_erase(const struct agent *agent, const struct client *client, pmID pmid)
{
    char path[PATH_MAX];

    unlink(entry_path(agent, client, pmid, path));
}

enum journal_finding journal_find(const struct agent *agent, const struct client *client, pmID pmid,
                                  char **spec)
{
    char path[PATH_MAX];
    char owner[OWNER_SIZE];
    char *text = state_read(entry_path(agent, client, pmid, path));
    const char *stored = text ? names_after(text, owner_line(client, owner)) : NULL;
    enum journal_finding finding = stored ? JOURNAL_RESUMED : JOURNAL_NEW;

    if (!text && access(path, F_OK) == 0)
        return JOURNAL_UNSURE;
    if (stored && *stored && (client->identity.pid == 0 || !(*spec = strdup(stored))))
        finding = JOURNAL_UNSURE;
    free(text);
    return finding;
}
