#include "source/tasks/downstream.h"

#include "base/array.h"
#include "base/procfs.h"

#include <fcntl.h>
#include <linux/major.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum { PTMX_MINOR = 2, DESCRIPTORS_SEARCHED = 256 };
enum kind { FILE_OR_NONE, OTHER, PIPE, TERMINAL, TERMINAL_MASTER };

struct end {
    int pid, fd;
    enum kind kind;
    uint64_t device, number; /* the same at both ends */
};

struct ends {
    struct end *all; /* in order of pid */
    size_t count;
};

static struct end examine(int pid, int fd)
{
    struct end end = { .pid = pid, .fd = fd };
    struct statx file;
    char path[64];

    /* A file system that hangs is not asked. */
    snprintf(path, sizeof(path), "/proc/%d/fd/%d", pid, fd);
    if (statx(AT_FDCWD, path, AT_STATX_DONT_SYNC, STATX_TYPE | STATX_INO, &file) < 0 ||
        (S_ISREG(file.stx_mode) && file.stx_nlink) || S_ISDIR(file.stx_mode))
        return end;
    unsigned major = S_ISCHR(file.stx_mode) ? file.stx_rdev_major : 0;
    if (S_ISFIFO(file.stx_mode))
        return (struct end){ pid, fd, PIPE, (uint64_t)file.stx_dev_major << 32 | file.stx_dev_minor,
                             file.stx_ino };
    if (major == UNIX98_PTY_SLAVE_MAJOR)
        return (struct end){ pid, fd, TERMINAL, 0, file.stx_rdev_minor };
    if (major == TTYAUX_MAJOR && file.stx_rdev_minor == PTMX_MINOR)
        return (struct end){ pid, fd, TERMINAL_MASTER, 0,
                             (uint64_t)procfs_descriptor_fact(pid, fd, "\ntty-index:") };
    end.kind = OTHER;
    return end;
}

static void note_ends(void *context, int pid)
{
    struct ends *ends = context;
    DIR *directory = procfs_open_directory(pid, "fd");
    const struct dirent *each;

    for (int i = 0; directory && i < DESCRIPTORS_SEARCHED && (each = readdir(directory)); i++) {
        struct end end = *each->d_name == '.' ? (struct end){ 0 }
                                              : examine(pid, (int)strtol(each->d_name, NULL, 10));
        struct end *all = end.kind ? grow(ends->all, ends->count, sizeof(end)) : NULL;

        if (all) {
            ends->all = all;
            all[ends->count++] = end;
        }
    }
    if (directory)
        closedir(directory);
}

static bool reads_from(const struct end *end, const struct end *output)
{
    if (end->kind != (output->kind == PIPE ? PIPE : TERMINAL_MASTER) ||
        end->device != output->device || end->number != output->number)
        return false;
    return (procfs_descriptor_fact(end->pid, end->fd, "\nflags:") & O_ACCMODE) != O_WRONLY;
}

static size_t add_readers(const struct ends *ends, const struct end *output, struct relay *relays,
                          size_t count)
{
    for (const struct end *end = ends->all; end < ends->all + ends->count; end++) {
        size_t at = 0;

        if (end->pid == output->pid || !reads_from(end, output))
            continue;
        while (at < count && relays[at].pid != end->pid)
            at++;
        if (at == RELAYS_MAX)
            break;
        if (at == count)
            relays[count++] = (struct relay){ .pid = end->pid, .descriptors = RELAY_BIT(1) };
        relays[at].descriptors |= RELAY_BIT(end->fd);
        relays[at].is_terminal |= end->kind == TERMINAL_MASTER;
    }
    return count;
}

size_t downstream_find(int pid, struct relay relays[RELAYS_MAX])
{
    struct end output = examine(pid, STDOUT_FILENO);
    struct ends ends = { 0 };

    if (output.kind != PIPE && output.kind != TERMINAL)
        return 0;
    procfs_walk_processes(note_ends, &ends);
    size_t count = add_readers(&ends, &output, relays, 0);
    for (struct relay *relay = relays; relay < relays + count; relay++) {
        /* A terminal passes it on to a display, a network or, as tmux does, another terminal. */
        for (const struct end *end = ends.all; end < ends.all + ends.count; end++) {
            if (end->pid != relay->pid || (end->fd != STDOUT_FILENO && !relay->is_terminal))
                continue;
            relay->descriptors |= RELAY_BIT(end->fd);
            if (end->kind == TERMINAL || (end->kind == PIPE && end->fd == STDOUT_FILENO))
                count = add_readers(&ends, end, relays, count);
        }
    }
    free(ends.all);
    return count;
}
