#include "pmdas/trace/state.h"

#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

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

static bool write_file(const char *path, const char *text)
{
    FILE *file = fopen(path, "we");

    if (!file)
        return false;
    bool written = fputs(text, file) >= 0 && fflush(file) == 0 && fdatasync(fileno(file)) == 0;
    return fclose(file) == 0 && written;
}

int state_save(const char *directory, const char *name, const char *spec, struct why *why)
{
    char path[PATH_MAX];
    char draft[PATH_MAX];

    stream_path(directory, name, path);
    stream_path(directory, ".new", draft);
    if (*spec ? write_file(draft, spec) && rename(draft, path) == 0
              : unlink(path) == 0 || errno == ENOENT)
        return 0;
    int code = why_set(why, -errno, "cannot write %s: %s", path, strerror(errno));
    unlink(draft);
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
        FILE *file = fopen(stream_path(directory, entries[i]->d_name, path), "re");
        char *spec = NULL;
        size_t size;

        found(context, entries[i]->d_name,
              file && getdelim(&spec, &size, '\0', file) > 0 ? spec : NULL);
        if (file)
            fclose(file);
        free(spec);
        free(entries[i]);
    }
    free(entries);
}
