#include "base/files.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

char *file_read(const char *path, size_t *size)
{
    FILE *in = fopen(path, "re");
    char block[BUFSIZ], *bytes = NULL;
    FILE *out = in ? open_memstream(&bytes, size) : NULL;

    for (size_t count; out && (count = fread(block, 1, sizeof(block), in)) > 0;)
        fwrite(block, 1, count, out);
    if (out && (fclose(out) != 0 || ferror(in))) {
        free(bytes);
        bytes = NULL;
    }
    if (in)
        fclose(in);
    return bytes;
}

bool file_replace(const char *path, const char *bytes, size_t size, const atomic_bool *given_up)
{
    char draft[PATH_MAX];

    snprintf(draft, sizeof(draft), "%.*s/.new", (int)(strrchr(path, '/') - path), path);
    FILE *file = fopen(draft, "we");
    bool written = file && fwrite(bytes, 1, size, file) == size && fflush(file) == 0 &&
                   (!given_up || (fdatasync(fileno(file)) == 0 && !*given_up));
    if (file && fclose(file) == 0 && written && rename(draft, path) == 0)
        return true;
    int error = errno;
    unlink(draft);
    errno = error;
    return false;
}

bool file_sync_directory(const char *directory, const char *name)
{
    char path[PATH_MAX];

    snprintf(path, sizeof(path), "%s/%s", directory, name);
    int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    bool synced = fd >= 0 && (fsync(fd) == 0 || errno == EINVAL); /* some have no need */
    if (fd >= 0)
        close(fd);
    return synced;
}
