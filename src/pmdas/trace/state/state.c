#include "pmdas/trace/state/state.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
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

static bool write_file(const char *path, const char *text, bool durable)
{
    FILE *file = fopen(path, "we");

    if (!file)
        return false;
    bool written =
        fputs(text, file) >= 0 && fflush(file) == 0 && (!durable || fdatasync(fileno(file)) == 0);
    return fclose(file) == 0 && written;
}

bool state_replace(const char *path, const char *text, bool durable)
{
    char draft[PATH_MAX];

    snprintf(draft, sizeof(draft), "%.*s/.new", (int)(strrchr(path, '/') - path), path);
    if (write_file(draft, text, durable) && rename(draft, path) == 0)
        return true;
    int error = errno;
    unlink(draft);
    errno = error;
    return false;
}

char *state_read(const char *path)
{
    FILE *file = fopen(path, "re");
    char *text = NULL;
    size_t size;

    if (file && getdelim(&text, &size, '\0', file) <= 0) {
        free(text);
        text = NULL;
    }
    if (file)
        fclose(file);
    return text;
}

int state_save(const char *directory, const char *name, const char *spec, struct why *why)
{
    char path[PATH_MAX];

    stream_path(directory, name, path);
    if (*spec ? state_replace(path, spec, true) : unlink(path) == 0 || errno == ENOENT)
        return 0;
    return why_set(why, -errno, "cannot write %s: %s", path, strerror(errno));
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
