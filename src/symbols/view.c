#include "symbols/view.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <linux/openat2.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#define PROC_PATH_MAX 96

static const char *proc_path(char path[PROC_PATH_MAX], pid_t pid, const char *name)
{
    if (pid)
        snprintf(path, PROC_PATH_MAX, "/proc/%d/%s", pid, name);
    else
        snprintf(path, PROC_PATH_MAX, "/proc/self/%s", name);
    return path;
}

FILE *view_open_proc(pid_t pid, const char *name)
{
    char path[PROC_PATH_MAX];

    return fopen(proc_path(path, pid, name), "re");
}

static int fd_or_errno(long fd)
{
    return fd < 0 ? -errno : (int)fd;
}

/* Takes over an O_PATH descriptor or an error, and opens for reading what it has checked. */
static int reopen_regular(int handle)
{
    char path[PROC_PATH_MAX];
    struct stat status;
    int fd = -VIEW_NOT_REGULAR;

    if (handle < 0)
        return handle;
    snprintf(path, sizeof(path), "/proc/self/fd/%d", handle);
    if (fstat(handle, &status) == 0 && S_ISREG(status.st_mode))
        fd = fd_or_errno(open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC));
    close(handle);
    return fd;
}

static bool read_proc_link(pid_t pid, const char *name, char target[PATH_MAX])
{
    char path[PROC_PATH_MAX];
    ssize_t length = readlink(proc_path(path, pid, name), target, PATH_MAX - 1);

    target[length < 0 ? 0 : length] = '\0';
    return length > 0;
}

/* /proc shows the paths of a chrooted process with its root in front. */
static const char *without_root(pid_t pid, const char *path)
{
    char root[PATH_MAX];

    if (!read_proc_link(pid, "root", root))
        return path;
    size_t length = strlen(root);
    bool inside = strncmp(path, root, length) == 0 && (path[length] == '/' || !path[length]);
    return inside ? path + length : path;
}

static bool is_our_root(int root)
{
    struct statx theirs, ours;

    return statx(root, "", AT_EMPTY_PATH, STATX_INO | STATX_MNT_ID, &theirs) == 0 &&
           statx(AT_FDCWD, "/", 0, STATX_INO | STATX_MNT_ID, &ours) == 0 &&
           (ours.stx_mask & STATX_MNT_ID) && theirs.stx_mnt_id == ours.stx_mnt_id &&
           theirs.stx_ino == ours.stx_ino;
}

static int open_inside(pid_t pid, const char *path, int flags)
{
    char root_path[PROC_PATH_MAX], directory[PATH_MAX], whole[2 * PATH_MAX];
    struct open_how how = { .flags = flags | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT };

    if (!pid)
        return fd_or_errno(open(path, flags | O_CLOEXEC));
    if (path[0] != '/') {
        if (!read_proc_link(pid, "cwd", directory))
            return -ESRCH;
        snprintf(whole, sizeof(whole), "%s/%s", without_root(pid, directory), path);
        path = whole;
    }
    int root = open(proc_path(root_path, pid, "root"), O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (root < 0)
        return errno == ENOENT ? -ESRCH : -errno;
    if (is_our_root(root))
        how.resolve = 0; /* which lets /proc/PID/exe and its kin through */
    int fd = fd_or_errno(syscall(SYS_openat2, root, path, &how, sizeof(how)));
    close(root);
    return fd;
}

int view_open(pid_t pid, const char *path)
{
    return reopen_regular(open_inside(pid, path, O_PATH));
}

int view_open_directory(pid_t pid, const char *path)
{
    return open_inside(pid, path, O_RDONLY | O_DIRECTORY);
}

bool view_path_of(int fd, char path[PATH_MAX])
{
    char name[32];

    snprintf(name, sizeof(name), "fd/%d", fd);
    return read_proc_link(0, name, path);
}

int view_resolve(pid_t pid, const char *path, char resolved[PATH_MAX])
{
    int handle = open_inside(pid, path, O_PATH);

    if (handle < 0)
        return handle;
    bool found = view_path_of(handle, resolved);
    close(handle);
    return found ? 0 : -ENOENT;
}

bool view_share_root(pid_t pid, pid_t other)
{
    char path[PROC_PATH_MAX];
    struct stat its, others;

    return stat(proc_path(path, pid, "root"), &its) == 0 &&
           stat(proc_path(path, other, "root"), &others) == 0 && its.st_dev == others.st_dev &&
           its.st_ino == others.st_ino;
}

char *view_variable(pid_t pid, const char *name)
{
    FILE *environment = view_open_proc(pid, "environ");
    size_t size = 0, length = strlen(name);
    char *variable = NULL, *value = NULL;

    while (environment && !value && getdelim(&variable, &size, '\0', environment) > 0)
        if (strncmp(variable, name, length) == 0 && variable[length] == '=')
            value = strdup(variable + length + 1);
    free(variable);
    if (environment)
        fclose(environment);
    return value;
}

/* "7f00-7f80 r-xp 00026000 fe:01 1234   /usr/lib/libc.so.6" */
static bool parse_mapping(char *line, bool all, struct view_mapping *mapping)
{
    char *at;

    line[strcspn(line, "\n")] = '\0';
    mapping->start = strtoull(line, &at, 16);
    mapping->end = strtoull(at + 1, &at, 16);
    if (strlen(at) < 6 || (!all && at[3] != 'x'))
        return false;
    mapping->offset = strtoull(at + 5, &at, 16);
    unsigned long device_major = strtoul(at, &at, 16);
    mapping->device = makedev(device_major, strtoul(at + 1, &at, 16));
    mapping->inode = strtoull(at, &at, 10);
    mapping->path = at + strspn(at, " ");
    char *deleted = strstr(at, " (deleted)");
    mapping->is_deleted = deleted != NULL;
    if (deleted && !all)
        *deleted = '\0';
    return all || mapping->path[0] == '/';
}

static int walk_mappings(pid_t pid, bool all, view_mapping_fn *visit, void *context)
{
    struct view_mapping mapping;
    char *line = NULL;
    size_t size = 0;
    int result = 0;

    FILE *maps = view_open_proc(pid, "maps");
    if (!maps)
        return errno == ENOENT ? -ESRCH : -errno;
    while (!result && getline(&line, &size, maps) > 0)
        if (parse_mapping(line, all, &mapping))
            result = visit(context, &mapping);
    free(line);
    fclose(maps);
    return result;
}

int view_walk_mappings(pid_t pid, view_mapping_fn *visit, void *context)
{
    return walk_mappings(pid, false, visit, context);
}

int view_walk_all_mappings(pid_t pid, view_mapping_fn *visit, void *context)
{
    return walk_mappings(pid, true, visit, context);
}

bool view_may_map(pid_t pid, const char *path)
{
    char program[PATH_MAX];

    return strchr(basename(path), '.') ||
           (read_proc_link(pid, "exe", program) && view_are_namesakes(program, path));
}

int view_open_mapping(pid_t pid, const struct view_mapping *mapping)
{
    char name[64], path[PROC_PATH_MAX];
    struct stat status;

    snprintf(name, sizeof(name), "map_files/%" PRIx64 "-%" PRIx64, mapping->start, mapping->end);
    int fd = view_open(0, proc_path(path, pid, name));
    if (fd >= 0)
        return fd;
    /* That needs privilege and a live process.  A path will do if it leads to the same file. */
    fd = view_open(pid, without_root(pid, mapping->path));
    if (fd < 0)
        fd = view_open(0, mapping->path);
    if (fd < 0 || (fstat(fd, &status) == 0 && status.st_ino == mapping->inode))
        return fd;
    close(fd);
    return -ESTALE;
}
