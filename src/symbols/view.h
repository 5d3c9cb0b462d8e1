/* view.h - files as one process sees them: inside its root, or through its mappings.
 * Only regular files are ever opened, so no FIFO or device can block us or be disturbed.
 * A pid of 0 means this process.  Calls return a descriptor that the caller owns, or -errno. */
#ifndef KTRACE_SYMBOLS_VIEW_H
#define KTRACE_SYMBOLS_VIEW_H

#include "base/why.h"

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/types.h>

#define VIEW_NOT_REGULAR EMEDIUMTYPE

/* A relative path starts from the process's working directory. */
int view_open(pid_t pid, const char *path);
/* For listing a directory. */
int view_open_directory(pid_t pid, const char *path);
/* Gives the path of any kind of file as /proc would show it, with no links.  Returns 0. */
int view_resolve(pid_t pid, const char *path, char resolved[PATH_MAX]);
/* The same for an open file, as we see it. */
bool view_path_of(int fd, char path[PATH_MAX]);
bool view_share_root(pid_t pid, pid_t other);
/* One of the environment that it started with, for the caller to free; NULL if it has none. */
char *view_variable(pid_t pid, const char *name);
/* Opens /proc/PID/name; NULL with errno set if it cannot.  The caller closes it. */
FILE *view_open_proc(pid_t pid, const char *name);

struct view_mapping {
    uint64_t start, end, offset;
    dev_t device;
    ino_t inode;
    const char *path;
    bool is_deleted; /* as when it has been replaced */
};

/* Borrows the mapping for the call.  Any result but 0 ends the walk, which returns it. */
typedef int view_mapping_fn(void *context, const struct view_mapping *mapping);
/* Visits the executable mappings of files, by rising address. */
int view_walk_mappings(pid_t pid, view_mapping_fn *visit, void *context);
/* Visits all of them, each with its path as /proc shows it, which may be no file's. */
int view_walk_all_mappings(pid_t pid, view_mapping_fn *visit, void *context);
/* Saves reading the mappings of a process that runs another program.  A file with a dot in its name
 * may be a library, which any process may map. */
bool view_may_map(pid_t pid, const char *path);
/* Opens the very file that is mapped, even if it has since been deleted or replaced. */
int view_open_mapping(pid_t pid, const struct view_mapping *mapping);

/* Opens a path, or if name has no slash a program ("bash") or a library ("libc", "libc.so.6",
 * "c"): one that the process has mapped, else on its PATH, else one that its linker would find. */
int view_locate(pid_t pid, const char *name, struct why *why);
/* The parts of that.  A program is a path, or a name on the process's PATH. */
int view_open_program(pid_t pid, const char *name);
int view_open_library(pid_t pid, const char *directory, const char *name);
bool view_is_named(const char *path, const char *name);
/* Whether two paths could be of versions of one program or library. */
bool view_are_namesakes(const char *path, const char *other);

#define VIEW_COPIES_MAX 8

/* Whose paths a spec means, and whose files it is about.  Each is a process, or 0. */
struct viewpoint {
    pid_t viewer, tree;
};

struct view_copies {
    int fds[VIEW_COPIES_MAX];
    size_t count;
};

/* Opens every file that the name can mean.  With a tree, those that it maps come first, then those
 * that its command would load, then the one on disk.  With none, the one on disk comes first, and
 * then those that it has replaced and that are still in use.  The caller closes them. */
int view_locate_copies(struct viewpoint from, const char *name, struct view_copies *out,
                       struct why *why);

#endif
