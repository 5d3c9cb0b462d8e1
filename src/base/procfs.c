#include "base/procfs.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Reads the start of a file, after a newline that lets every line be found the same way. */
static bool read_file(int tid, const char *file, char *text, size_t size)
{
    char path[64];

    snprintf(path, sizeof(path), "/proc/%d/%s", tid, file);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    ssize_t length = read(fd, text + 1, size - 2);
    close(fd);
    text[0] = '\n';
    text[length > 0 ? length + 1 : 1] = '\0';
    return length > 0;
}

static const char *after(const char *text, const char *label)
{
    const char *line = strstr(text, label);

    return line ? line + strlen(label) : "";
}

bool procfs_read_task(int tid, struct procfs_task *task)
{
    char text[4096];

    if (!read_file(tid, "status", text, sizeof(text)))
        return false;
    task->pid = task->inner_pid = (int)strtol(after(text, "\nTgid:"), NULL, 10);
    task->parent = (int)strtol(after(text, "\nPPid:"), NULL, 10);
    task->uid = (uint32_t)strtoul(after(text, "\nUid:"), NULL, 10);
    for (char *next = (char *)after(text, "\nNStgid:"); *next == '\t';)
        task->inner_pid = (int)strtol(next + 1, &next, 10);
    return task->pid > 0;
}

bool procfs_read_comm(int tid, char comm[PMEV_COMM_SIZE])
{
    char text[128];
    char *name = text + 1;

    if (!read_file(tid, "comm", text, sizeof(text)))
        return false;
    size_t length = strlen(name) - 1;
    /* /proc adds what a worker is doing to its name: "kworker/0:1-events". */
    if (strncmp(name, "kworker/", 8) == 0 && name[8] != 'R')
        length = strcspn(name, "-+\n");
    memset(comm, 0, PMEV_COMM_SIZE);
    memcpy(comm, name, length < PMEV_COMM_SIZE ? length : PMEV_COMM_SIZE - 1);
    return true;
}

static char cgroup_root[PROCFS_CGROUP_SIZE]; /* empty for the host's */

void procfs_set_cgroup_root(const char *path)
{
    snprintf(cgroup_root, sizeof(cgroup_root), "%s", path[1] ? path : "");
}

const char *procfs_cgroup_root(void)
{
    return cgroup_root;
}

bool procfs_read_cgroup(int tid, char path[PROCFS_CGROUP_SIZE])
{
    char text[4 * PROCFS_CGROUP_SIZE];

    if (!read_file(tid, "cgroup", text, sizeof(text)))
        return false;
    const char *own = after(text, "\n0::"), *end = strchr(cgroup_root, '\0');
    /* One outside our namespace is like "/../../other". */
    for (; end > cgroup_root && strncmp(own, "/..", 3) == 0 && strchr("/\n", own[3]); own += 3)
        end = memrchr(cgroup_root, '/', (size_t)(end - cgroup_root));
    int root = (int)(end - cgroup_root), length = (int)strcspn(own, "\n");
    if (root && length == 1)
        length = 0;
    bool is_top = *cgroup_root && root + length == 0;
    snprintf(path, PROCFS_CGROUP_SIZE, "%.*s%.*s%s", root, cgroup_root, length, own,
             is_top ? "/" : "");
    return true;
}

uint64_t procfs_start_time(int pid)
{
    enum { FIELDS_AFTER_NAME = 20 };
    char text[1024];
    const char *at = read_file(pid, "stat", text, sizeof(text)) ? strrchr(text, ')') : NULL;

    for (int i = 0; at && i < FIELDS_AFTER_NAME; i++)
        at = strchr(at + 1, ' ');
    return at ? strtoull(at, NULL, 10) : 0;
}

long procfs_descriptor_fact(int pid, int fd, const char *label)
{
    char file[32], text[512];

    snprintf(file, sizeof(file), "fdinfo/%d", fd);
    const char *number = read_file(pid, file, text, sizeof(text)) ? after(text, label) : "";
    return *number ? strtol(number, NULL, 0) : -1;
}

/* Returns 0 at the end, having closed the directory, which may be NULL. */
static int next_number(DIR *directory)
{
    if (!directory)
        return 0;
    for (const struct dirent *entry; (entry = readdir(directory));) {
        int number = (int)strtol(entry->d_name, NULL, 10);
        if (number > 0)
            return number;
    }
    closedir(directory);
    return 0;
}

DIR *procfs_open_directory(int pid, const char *name)
{
    char path[64];

    snprintf(path, sizeof(path), "/proc/%d/%s", pid, name);
    return opendir(path);
}

void procfs_walk_processes(void (*visit)(void *context, int pid), void *context)
{
    DIR *processes = opendir("/proc");

    for (int pid; (pid = next_number(processes));)
        visit(context, pid);
}

void procfs_walk_threads(int pid, void (*visit)(void *context, int tid), void *context)
{
    DIR *threads = procfs_open_directory(pid, "task");

    for (int tid; (tid = next_number(threads));)
        visit(context, tid);
}

int procfs_next_task(struct procfs_cursor *cursor)
{
    int tid;

    if (!cursor->processes)
        cursor->processes = opendir("/proc");
    while (!(tid = next_number(cursor->threads)) && (cursor->pid = next_number(cursor->processes)))
        cursor->threads = procfs_open_directory(cursor->pid, "task");
    if (!tid)
        *cursor = (struct procfs_cursor){ 0 };
    return tid;
}

void procfs_end_cursor(struct procfs_cursor *cursor)
{
    if (cursor->threads)
        closedir(cursor->threads);
    if (cursor->processes)
        closedir(cursor->processes);
    *cursor = (struct procfs_cursor){ 0 };
}

static int compare_pids(const void *left, const void *right)
{
    return ((const struct procfs_task *)left)->pid - ((const struct procfs_task *)right)->pid;
}

/* Gives every process, sorted by pid, for the caller to free. */
static int read_processes(struct procfs_task **out, size_t *count)
{
    size_t size;
    DIR *processes = opendir("/proc");
    struct procfs_task task;

    if (!processes)
        return -errno;
    FILE *list = open_memstream((char **)out, &size);
    if (!list) {
        closedir(processes);
        return -ENOMEM;
    }
    for (int pid; (pid = next_number(processes));)
        if (procfs_read_task(pid, &task))
            fwrite(&task, sizeof(task), 1, list);
    if (fclose(list) != 0) {
        free(*out);
        return -ENOMEM;
    }
    *count = size / sizeof(task);
    qsort(*out, *count, sizeof(task), compare_pids);
    return 0;
}

int procfs_walk_tree(int pid, void (*visit)(void *context, int tid), void *context)
{
    struct procfs_task *all = NULL;
    size_t count = 0;
    int code = read_processes(&all, &count);

    if (code < 0)
        return code;
    for (size_t i = 0; i < count; i++) {
        const struct procfs_task *line = &all[i];

        /* Reused pids could make a loop of parents. */
        for (size_t steps = 0; line && line->pid != pid && steps < count; steps++)
            line = bsearch(&(struct procfs_task){ .pid = line->parent }, all, count, sizeof(*all),
                           compare_pids);
        if (line && line->pid == pid)
            procfs_walk_threads(all[i].pid, visit, context);
    }
    free(all);
    return 0;
}

static ino_t pid_namespace(int pid)
{
    char path[64];
    struct stat status;

    snprintf(path, sizeof(path), "/proc/%d/ns/pid", pid);
    return stat(path, &status) == 0 ? status.st_ino : 0;
}

int procfs_translate_pid(int viewer, int pid)
{
    ino_t theirs = viewer > 0 ? pid_namespace(viewer) : 0;
    struct procfs_task task;
    int found = -ESRCH;

    if (theirs == 0 || theirs == pid_namespace(getpid()))
        return procfs_read_task(pid, &task) ? task.pid : -ESRCH;
    DIR *processes = opendir("/proc");
    for (int ours; (ours = next_number(processes));)
        if (pid_namespace(ours) == theirs && procfs_read_task(ours, &task) && task.inner_pid == pid)
            found = ours;
    return found;
}

static ino_t program_of(int pid)
{
    char path[64];
    struct stat status;

    snprintf(path, sizeof(path), "/proc/%d/exe", pid);
    return stat(path, &status) == 0 ? status.st_ino : 0;
}

bool procfs_is_held_command(int pid)
{
    struct procfs_task task;
    char name[PMEV_COMM_SIZE];

    return procfs_read_task(pid, &task) && procfs_read_comm(task.parent, name) &&
           strcmp(name, PROCFS_REAPER) == 0 && program_of(pid) == program_of(task.parent);
}

int procfs_find_ancestor(const char *comm)
{
    struct procfs_task task = { .parent = getppid() };
    char name[PMEV_COMM_SIZE];

    while (procfs_read_task(task.parent, &task))
        if (procfs_read_comm(task.pid, name) && strcmp(name, comm) == 0)
            return task.pid;
    return 0;
}

unsigned procfs_cpus(void)
{
    FILE *file = fopen("/sys/devices/system/cpu/present", "re");
    char list[4096];
    size_t at = file && fgets(list, sizeof(list), file) ? strcspn(list, "\n") : 0;
    bool listed = at > 0;

    if (file)
        fclose(file);
    while (at > 0 && !strchr(",-", list[at - 1]))
        at--;
    return listed ? (unsigned)strtoul(list + at, NULL, 10) + 1
                  : (unsigned)sysconf(_SC_NPROCESSORS_CONF);
}
