#include "pmdas/trace/state/state.h"
#include "base/files.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pcp/pmapi.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LOCK_TRIES = 300, LOCK_STEP_USEC = 10000 }; /* pmcd waits five seconds for a reply */

static const char *stream_path(const char *directory, const char *name, char path[PATH_MAX])
{
    snprintf(path, PATH_MAX, "%s/streams/%s", directory, name);
    return path;
}

int state_prepare(const char *directory, struct why *why)
{
    char path[PATH_MAX];

    if ((mkdir(directory, 0700) < 0 && errno != EEXIST) ||
        (mkdir(stream_path(directory, "", path), 0700) < 0 && errno != EEXIST))
        return why_set(why, -errno, "cannot make %s: %s", directory, strerror(errno));
    return 0;
}

int state_lock(const char *directory, struct why *why)
{
    int fd = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    if (fd < 0)
        return why_set(why, -errno, "cannot open %s: %s", directory, strerror(errno));
    for (int tries = 0; tries < LOCK_TRIES; tries++) {
        /* A file system that has no locks is no reason not to run. */
        if (flock(fd, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK)
            return fd;
        usleep(LOCK_STEP_USEC);
    }
    close(fd);
    return why_set(why, -EBUSY, "another agent is using %s; stop it, or give this one another -S",
                   directory);
}

struct anchoring {
    struct chore chore;
    const char *directory;
};

static void anchor(struct chore *chore)
{
    const char *directory = ((struct anchoring *)chore)->directory;

    if (!file_sync_directory(directory, ".") || !file_sync_directory(directory, ".."))
        pmNotifyErr(LOG_WARNING, "cannot sync %s: %s", directory, strerror(errno));
}

void state_anchor(struct worker *disk, const char *directory)
{
    static struct anchoring anchoring = { .chore.run = anchor };

    anchoring.directory = directory;
    worker_add(disk, &anchoring.chore);
}

bool state_replace(const char *path, const char *text)
{
    return file_replace(path, text, strlen(text), NULL);
}

char *state_read(const char *path)
{
    size_t size;
    char *text = file_read(path, &size);

    if (text && size > 0)
        return text;
    free(text);
    return NULL;
}

struct saving {
    struct chore chore;
    const char *directory;
    char path[PATH_MAX];
    int code;
    atomic_bool left; /* by the worker or by the one who waits; the second of them frees it */
    char spec[];
};

static bool put(const struct saving *saving, const char *spec, const atomic_bool *given_up)
{
    bool changed = *spec ? file_replace(saving->path, spec, strlen(spec), given_up)
                         : unlink(saving->path) == 0 || errno == ENOENT;

    return changed && file_sync_directory(saving->directory, "streams");
}

static void undo(const struct saving *saving, const char *old)
{
    static const atomic_bool never;
    char *now = state_read(saving->path);

    if (strcmp(now ?: "", old ?: "") != 0 && !put(saving, old ?: "", &never))
        pmNotifyErr(LOG_ERR, "%s keeps a change that was refused: %s", saving->path,
                    strerror(errno));
    free(now);
}

static void save(struct chore *chore)
{
    struct saving *saving = (struct saving *)chore;
    char *old = state_read(saving->path);

    if (!saving->left && !put(saving, saving->spec, &saving->left)) {
        saving->code = -errno;
        undo(saving, old);
    }
    if (atomic_exchange(&saving->left, true)) {
        undo(saving, old);
        free(saving);
    }
    free(old);
}

int state_save(struct worker *disk, const char *directory, const char *name, const char *spec,
               uint64_t deadline, struct why *why)
{
    size_t size = sizeof(struct saving) + strlen(spec) + 1;
    struct saving *saving = calloc(1, size);

    if (!saving)
        return why_no_memory(why);
    saving->chore = (struct chore){ .run = save, .size = size };
    saving->directory = directory;
    stream_path(directory, name, saving->path);
    stpcpy(saving->spec, spec);
    worker_add(disk, &saving->chore);
    worker_await(disk, deadline);
    if (!atomic_exchange(&saving->left, true))
        return why_set(why, PM_ERR_AGAIN, "the file system of %s does not answer; try again",
                       directory);
    int code = saving->code;
    if (code < 0)
        why_set(why, code, "cannot write %s: %s", saving->path, strerror(-code));
    free(saving);
    return code;
}

static int is_stream(const struct dirent *entry)
{
    return entry->d_name[0] != '.';
}

void state_load(const char *directory,
                void (*found)(void *context, const char *name, const char *spec), void *context)
{
    char path[PATH_MAX];
    struct dirent **entries = NULL;
    int count = scandir(stream_path(directory, "", path), &entries, is_stream, alphasort);

    for (int i = 0; i < count; i++) {
        char *spec = state_read(stream_path(directory, entries[i]->d_name, path));

        found(context, entries[i]->d_name, spec);
        free(spec);
        free(entries[i]);
    }
    free(entries);
}
