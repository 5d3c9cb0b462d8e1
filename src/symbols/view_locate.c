/* view_locate.c - from the name of a program or a library to its file. */
#include "base/array.h"
#include "symbols/elf_file.h"
#include "symbols/view.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define STANDARD_PROGRAMS "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
#define LINKER_CACHE_MAX (16L << 20)

static const char *const library_directories[] = {
    "/usr/local/lib",
    "/usr/lib/x86_64-linux-gnu",
    "/usr/lib/aarch64-linux-gnu",
    "/lib/x86_64-linux-gnu",
    "/lib/aarch64-linux-gnu",
    "/usr/lib64",
    "/lib64",
    "/usr/lib",
    "/lib",
};

struct search {
    pid_t pid;
    const char *name;
    int fd; /* negative until it is found */
};

/* "libz" and "libz.so.1" both name libz.so.1.2.13, and "libc" names libc-2.31.so. */
static bool has_stem(const char *file, const char *stem)
{
    size_t length = strlen(stem);

    if (strncmp(file, stem, length) != 0)
        return false;
    const char *rest = file + length;
    if (strstr(stem, ".so"))
        return !*rest || *rest == '.';
    return strncmp(rest, ".so", 3) == 0 ||
           (rest[0] == '-' && isdigit((unsigned char)rest[1]) && strstr(rest, ".so"));
}

static bool names_library(const char *name, const char *path)
{
    const char *file = basename(path);

    return has_stem(file, name) || (strncmp(file, "lib", 3) == 0 && has_stem(file + 3, name));
}

bool view_is_named(const char *path, const char *name)
{
    return strcmp(basename(path), name) == 0 || names_library(name, path);
}

/* Of a file's name, without the version of a library or the mark of a deleted file. */
static size_t stem_length(const char *file)
{
    const char *end = strstr(file, ".so");

    for (const char *dash = file; end && (dash = strchr(dash, '-')) && dash < end; dash++)
        if (isdigit((unsigned char)dash[1]))
            end = dash;
    if (!end)
        end = strstr(file, " (deleted)");
    return end ? (size_t)(end - file) : strlen(file);
}

bool view_are_namesakes(const char *path, const char *other)
{
    size_t length = stem_length(basename(path));

    return length == stem_length(basename(other)) &&
           strncmp(basename(path), basename(other), length) == 0;
}

static int open_in(const struct search *search, const char *directory, const char *file)
{
    char path[PATH_MAX];

    if (snprintf(path, sizeof(path), "%s/%s", directory, file) >= (int)sizeof(path))
        return -ENAMETOOLONG;
    return view_open(search->pid, path);
}

/* Linker scripts and the libraries of other architectures go by the same names. */
static void accept_library(struct search *search, int fd)
{
    if (fd >= 0 && elf_file_is_native(fd))
        search->fd = fd;
    else if (fd >= 0)
        close(fd);
}

static int try_mapping(void *context, const struct view_mapping *mapping)
{
    struct search *search = context;

    if (view_is_named(mapping->path, search->name))
        search->fd = view_open_mapping(search->pid, mapping);
    return search->fd >= 0;
}

static void try_programs_in(struct search *search, char *directories)
{
    for (const char *directory; search->fd < 0 && (directory = strsep(&directories, ":"));)
        if (*directory)
            search->fd = open_in(search, directory, search->name);
}

int view_open_program(pid_t pid, const char *name)
{
    struct search search = { .pid = pid, .name = name, .fd = -ENOENT };
    char standard[] = STANDARD_PROGRAMS;

    if (strchr(name, '/'))
        return view_open(pid, name);
    char *own = view_variable(pid, "PATH");
    try_programs_in(&search, own);
    try_programs_in(&search, standard);
    free(own);
    return search.fd;
}

/* Every version of the cache holds its paths as plain strings, which is all that we need. */
static void try_linker_cache(struct search *search)
{
    struct stat status;
    char *path = NULL;
    size_t size = 0;

    int fd = view_open(search->pid, "/etc/ld.so.cache");
    if (fd < 0)
        return;
    bool plausible = fstat(fd, &status) == 0 && status.st_size && status.st_size < LINKER_CACHE_MAX;
    FILE *cache = plausible ? fdopen(fd, "r") : NULL;
    if (!cache) {
        close(fd);
        return;
    }
    while (search->fd < 0 && getdelim(&path, &size, '\0', cache) > 0)
        if (path[0] == '/' && names_library(search->name, path))
            accept_library(search, view_open(search->pid, path));
    free(path);
    fclose(cache);
}

static void try_library_directory(struct search *search, const char *path)
{
    int fd = view_open_directory(search->pid, path);
    if (fd < 0)
        return;
    DIR *directory = fdopendir(fd);
    if (!directory) {
        close(fd);
        return;
    }
    for (const struct dirent *entry; search->fd < 0 && (entry = readdir(directory));)
        if (names_library(search->name, entry->d_name))
            accept_library(search, open_in(search, path, entry->d_name));
    closedir(directory);
}

int view_open_library(pid_t pid, const char *directory, const char *name)
{
    struct search search = { .pid = pid, .name = name, .fd = -ENOENT };

    try_library_directory(&search, directory);
    return search.fd;
}

static int locate_name(pid_t pid, const char *name)
{
    struct search search = { .pid = pid, .name = name, .fd = -ENOENT };

    if (view_walk_mappings(pid, try_mapping, &search) == -ESRCH)
        return -ESRCH;
    if (search.fd < 0)
        search.fd = view_open_program(pid, name);
    if (search.fd < 0)
        try_linker_cache(&search);
    for (size_t i = 0; i < ARRAY_COUNT(library_directories); i++)
        if (search.fd < 0)
            try_library_directory(&search, library_directories[i]);
    return search.fd < 0 ? -ENOENT : search.fd;
}

int view_locate(pid_t pid, const char *name, struct why *why)
{
    bool is_path = strchr(name, '/') != NULL;
    int fd = is_path ? view_open(pid, name) : locate_name(pid, name);

    if (fd >= 0)
        return fd;
    if (fd == -ESRCH)
        return why_set(why, fd, "there is no process %d", pid);
    if (fd == -VIEW_NOT_REGULAR)
        return why_set(why, -EINVAL, "%s is not a regular file", name);
    if (!is_path)
        return why_set(why, fd, "no program or library \"%s\" was found; give its path", name);
    return why_set(why, fd, "cannot open %s: %s", name, strerror(-fd));
}
