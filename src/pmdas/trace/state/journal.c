/* A file is named PMCD-CONTEXT-PMID.  It holds a line "UID CLIENT", and then the spec if there is
 * one.  A process is its pid and start time, or 0 if pmcd did not say which it is.
 * An empty file says that the spec is in doubt. */
#include "pmdas/trace/state/journal.h"

#include "base/hashes.h"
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

/* A file as it was found, or as it is to be. */
struct journal_entry {
    struct chore chore;
    char *text; /* NULL for one that is empty or cannot be read */
    bool erased;
    UT_hash_handle hh;
    char path[];
};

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

static void entry_free(struct journal_entry *entry)
{
    free(entry->text);
    free(entry);
}

static void write_entry(struct chore *chore)
{
    struct journal_entry *entry = (struct journal_entry *)chore;

    if (entry->erased) {
        unlink(entry->path);
    } else if (!entry->text || !state_replace(entry->path, entry->text)) {
        if (entry->text)
            pmNotifyErr(LOG_WARNING, "a subscription will not survive a restart: %s",
                        strerror(errno));
        int fd = open(entry->path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
        if (fd >= 0)
            close(fd);
    }
    entry_free(entry);
}

/* Takes over text. */
static struct journal_entry *entry_new(const char *path, char *text)
{
    size_t size = sizeof(struct journal_entry) + strlen(path) + 1;
    struct journal_entry *entry = calloc(1, size);

    if (!entry) {
        free(text);
        return NULL;
    }
    entry->chore = (struct chore){ .run = write_entry, .size = size + (text ? strlen(text) : 0) };
    entry->text = text;
    stpcpy(entry->path, path);
    return entry;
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
    for (const struct dirent *file; (file = readdir(directory));) {
        struct journal_entry *entry;

        snprintf(path, sizeof(path), "%s/contexts/%s", agent->state, file->d_name);
        if (!names_after(file->d_name, agent->pmcd))
            unlink(path);
        else if ((entry = entry_new(path, state_read(path))))
            HASH_ADD_STR(agent->inherited, path, entry);
    }
    closedir(directory);
    return 0;
}

void journal_clear(struct agent *agent)
{
    HASH_RELEASE(agent->inherited, entry_free);
}

static void change(struct agent *agent, const char *path, char *text, bool erased)
{
    struct journal_entry *entry = entry_new(path, text), *old;

    HASH_FIND_STR(agent->inherited, path, old);
    if (old) {
        HASH_DEL(agent->inherited, old);
        entry_free(old);
    }
    if (entry) {
        entry->erased = erased;
        worker_add(&agent->disk, &entry->chore);
    }
}

void journal_note(struct agent *agent, const struct client *client, pmID pmid, const char *spec)
{
    char path[PATH_MAX];
    char owner[OWNER_SIZE];
    char *text;

    if (spec && !*spec) /* to tell a blank spec from none */
        spec = "\n";
    if (asprintf(&text, "%s%s", owner_line(client, owner), spec ?: "") < 0)
        text = NULL;
    change(agent, entry_path(agent, client, pmid, path), text, false);
}

void journal_doubt(struct agent *agent, const struct client *client, pmID pmid)
{
    char path[PATH_MAX];

    change(agent, entry_path(agent, client, pmid, path), NULL, false);
}

void journal_erase(struct agent *agent, const struct client *client, pmID pmid)
{
    char path[PATH_MAX];

    change(agent, entry_path(agent, client, pmid, path), NULL, true);
}

void journal_forget(struct agent *agent, const struct client *client)
{
    char path[PATH_MAX];
    size_t prefix = strlen(entry_path(agent, client, 0, path)) - strlen("0");
    struct journal_entry *entry, *next;

    HASH_ITER (hh, agent->inherited, entry, next)
        if (!agent->stopping && strncmp(entry->path, path, prefix) == 0)
            change(agent, entry->path, NULL, true);
}

enum journal_finding journal_find(struct agent *agent, const struct client *client, pmID pmid,
                                  char **spec)
{
    char path[PATH_MAX];
    char owner[OWNER_SIZE];
    const struct journal_entry *entry;

    entry_path(agent, client, pmid, path);
    HASH_FIND_STR(agent->inherited, path, entry);
    if (!entry || !entry->text)
        return entry ? JOURNAL_UNSURE : JOURNAL_NEW;
    const char *stored = names_after(entry->text, owner_line(client, owner));
    if (stored && *stored && (client->identity.pid == 0 || !(*spec = strdup(stored))))
        return JOURNAL_UNSURE;
    return stored ? JOURNAL_RESUMED : JOURNAL_NEW;
}
