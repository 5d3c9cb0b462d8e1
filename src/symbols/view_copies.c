/* view_copies.c - every file that a name can mean to the processes that are to be traced. */
#include "base/clock.h"
#include "base/procfs.h"
#include "symbols/elf_file.h"
#include "symbols/library_path.h"
#include "symbols/view.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define COMMAND_WORDS_MAX 16

struct search {
    struct viewpoint from;
    const char *name;
    char path[PATH_MAX]; /* of the file on disk, with no links; empty if there is none */
    int pid;             /* that is being looked at */
    struct view_copies *copies;
};

/* Takes over fd, which may be an error. */
static void add(void *context, int fd)
{
    struct view_copies *copies = ((struct search *)context)->copies;
    struct stat its, other;
    bool is_new = fd >= 0 && copies->count < VIEW_COPIES_MAX && fstat(fd, &its) == 0;

    for (size_t i = 0; is_new && i < copies->count; i++)
        is_new = fstat(copies->fds[i], &other) < 0 || other.st_ino != its.st_ino ||
                 other.st_dev != its.st_dev;
    if (is_new)
        copies->fds[copies->count++] = fd;
    else if (fd >= 0)
        close(fd);
}

static size_t directory_length(const char *path)
{
    return *path == '/' ? (size_t)(strrchr(path, '/') - path) + 1 : 0;
}

/* An upgrade may give the new file another version in its name, and turn a link to that. */
static bool was_replaced(const struct search *search, const struct view_mapping *mapping)
{
    size_t directory = directory_length(search->path);

    return mapping->is_deleted && directory && directory_length(mapping->path) == directory &&
           strncmp(mapping->path, search->path, directory) == 0 &&
           view_are_namesakes(mapping->path, search->path);
}

static int try_mapping(void *context, const struct view_mapping *mapping)
{
    struct search *search = context;
    bool is_named = strchr(search->name, '/') ? strcmp(mapping->path, search->path) == 0 ||
                                                    strcmp(mapping->path, search->name) == 0
                                              : view_is_named(mapping->path, search->name);

    if (search->from.tree
            ? is_named || was_replaced(search, mapping)
            : was_replaced(search, mapping) && view_share_root(search->pid, search->from.viewer))
        add(search, view_open_mapping(search->pid, mapping));
    return 0;
}

static void try_process(void *context, int pid)
{
    struct search *search = context;

    search->pid = pid;
    if (search->from.tree || view_may_map(pid, search->path))
        view_walk_mappings(pid, try_mapping, search);
}

static void try_first_thread(void *context, int tid)
{
    struct procfs_task task;

    if (procfs_read_task(tid, &task) && task.pid == tid)
        try_process(context, tid);
}

/* Takes over fd, which may be an error. */
static void try_program(struct search *search, struct library_path *libraries, int fd)
{
    char path[PATH_MAX];

    if (fd >= 0 && elf_file_is_native(fd) && view_path_of(fd, path)) {
        library_path_search(libraries, fd, search->name, add, search);
        if (view_is_named(path, search->name))
            add(search, dup(fd));
    }
    if (fd >= 0)
        close(fd);
}

/* A command is held before its exec, where it still has pmktrace's own arguments.  Any word after
 * the dashes may be the program that matters, as in "-- timeout 5 ./server". */
static void try_command(struct search *search, struct library_path *libraries)
{
    FILE *arguments = view_open_proc(search->from.tree, "cmdline");
    char *argument = NULL;
    size_t size = 0, words = 0;
    bool is_command = false;

    while (arguments && getdelim(&argument, &size, '\0', arguments) > 0) {
        char *rest = argument;
        if (!is_command) {
            is_command = strcmp(argument, "--") == 0;
            continue;
        }
        for (const char *word; (word = strsep(&rest, " \t\n;&|"));)
            if (*word && *word != '-' && words++ < COMMAND_WORDS_MAX)
                try_program(search, libraries, view_open_program(search->from.tree, word));
    }
    free(argument);
    if (arguments)
        fclose(arguments);
}

static void try_later_libraries(struct search *search, bool is_held)
{
    struct library_path *libraries = library_path_new(search->from.tree);
    char program[32];

    if (!libraries)
        return;
    snprintf(program, sizeof(program), "/proc/%d/exe", search->from.tree);
    if (is_held)
        try_command(search, libraries);
    else
        try_program(search, libraries, view_open(0, program));
    library_path_free(libraries);
}

/* A relative path is the user's own.  Any other name means first what it does to the tree. */
static int locate_on_disk(const struct search *search, struct why *why)
{
    bool is_relative = *search->name != '/' && strchr(search->name, '/');
    int fd = -ENOENT;

    if (search->from.tree && !is_relative)
        fd = view_locate(search->from.tree, search->name, why);
    return fd >= 0 ? fd : view_locate(search->from.viewer, search->name, why);
}

static bool is_newer_than_boot(int fd)
{
    uint64_t boot = clock_now(CLOCK_REALTIME) - clock_now(CLOCK_BOOTTIME);
    struct stat status;

    return fstat(fd, &status) < 0 || (uint64_t)status.st_ctime >= boot / CLOCK_SEC;
}

int view_locate_copies(struct viewpoint from, const char *name, struct view_copies *out,
                       struct why *why)
{
    struct search search = { .from = from, .name = name, .copies = out };
    bool is_held = from.tree && procfs_is_held_command(from.tree);
    int on_disk = locate_on_disk(&search, why);

    out->count = 0;
    if (on_disk >= 0)
        view_path_of(on_disk, search.path);
    if (from.tree && !is_held)
        procfs_walk_tree(from.tree, try_first_thread, &search);
    if (from.tree && !out->count && !strchr(name, '/'))
        try_later_libraries(&search, is_held);
    add(&search, on_disk);
    if (!from.tree && on_disk >= 0 && is_newer_than_boot(on_disk))
        procfs_walk_processes(try_process, &search);
    return out->count ? 0 : on_disk;
}
