#include "client/process/child.h"

#include "base/procfs.h"
#include "client/process/process.h"
#include "client/report.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

/* An order to the reaper is one byte: this, or a signal's number, or 0. */
#define RELEASE 255

int inheritance_save(struct inheritance *inheritance)
{
    size_t count = 0;

    while (environ[count])
        count++;
    inheritance->environment = calloc(count + 1, sizeof(*environ));
    if (!inheritance->environment)
        return -ENOMEM;
    memcpy(inheritance->environment, environ, count * sizeof(*environ));
    inheritance->ignores_children = signal(SIGCHLD, SIG_DFL) == SIG_IGN;
    return 0;
}

/* Searching ahead keeps the search, and a failed execve for each directory, out of the trace.  If
 * nothing can be run, it gives a path for which execve will fail with the right error. */
static const char *find_program(const char *name, char path[PATH_MAX])
{
    const char *directory = getenv("PATH") ?: "/bin:/usr/bin";
    char forbidden[PATH_MAX] = "";

    if (!*name || strchr(name, '/'))
        return name;
    while (directory) {
        int length = (int)strcspn(directory, ":");
        struct stat file;
        snprintf(path, PATH_MAX, "%.*s/%s", length ? length : 1, length ? directory : ".", name);
        bool exists = stat(path, &file) == 0;
        if (exists && S_ISREG(file.st_mode) && access(path, X_OK) == 0)
            return path;
        if (exists)
            memcpy(forbidden, path, PATH_MAX);
        directory = directory[length] ? directory + length + 1 : NULL;
    }
    return memcpy(path, forbidden, PATH_MAX);
}

/* In memory that we share with the reaper and the command. */
struct child_flags {
    volatile bool released;
    volatile int error; /* from a failed exec */
};

/* Waits by stopping, as that leaves no system call to be traced between release and exec.  It does
 * so in a process group of its own: the kernel hangs up on one that has a stopped member when
 * whoever started it exits. */
static _Noreturn void become_command(char **command, struct child_flags *flags)
{
    char path[PATH_MAX];
    const char *program = find_program(command[0], path);
    const volatile int *error = &errno;

    if (getpgrp() != 0) /* one outside our PID namespace could not be joined again */
        setpgid(0, 0);
    while (!flags->released)
        kill(getpid(), SIGSTOP);
    /* Whatever is called from here on is traced, so child_finish() reports a failure. */
    execve(program, command, environ);
    if (*error == ENOEXEC)
        execvp(program, command); /* which gives it to the shell */
    flags->error = *error;
    _exit(flags->error == ENOENT ? 127 : 126);
}

struct reaper {
    pid_t command; /* 0 once it has been reaped */
    int status;
    bool whole_tree;
    struct child_flags *flags;
};

/* Passes on what was sent to the group while the command was out of it. */
static void rejoin_group(pid_t command)
{
    sigset_t sent;

    if (getpgrp() == 0)
        return;
    setpgid(command, getpgrp());
    sigpending(&sent);
    sigdelset(&sent, SIGCHLD);
    for (int number = 1; number < SIGRTMIN; number++)
        if (sigismember(&sent, number) == 1)
            kill(command, number);
}

static void obey(struct reaper *reaper, struct pollfd *link)
{
    unsigned char order = 0;

    if (read(link->fd, &order, 1) != 1) {
        link->fd = -1;
        order = reaper->flags->released ? 0 : SIGKILL;
    }
    if (order == RELEASE && reaper->command)
        rejoin_group(reaper->command);
    if (order == RELEASE)
        reaper->flags->released = true;
    else
        reaper->whole_tree = false;
    if (reaper->command)
        kill(reaper->command, order == RELEASE ? SIGCONT : order);
}

static _Noreturn void reap(struct reaper *reaper, int link)
{
    sigset_t deaths;

    sigemptyset(&deaths);
    sigaddset(&deaths, SIGCHLD);
    struct pollfd waits[] = { { link, POLLIN, 0 }, { signalfd(-1, &deaths, 0), POLLIN, 0 } };
    for (;;) {
        int status;
        pid_t pid;
        while ((pid = waitpid(-1, &status, WNOHANG)) > 0) {
            if (pid == reaper->command) {
                reaper->command = 0;
                reaper->status = process_status(status);
            }
        }
        if (pid < 0 || (!reaper->command && !reaper->whole_tree))
            _exit(reaper->status);
        poll(waits, 2, -1);
        if (waits[0].revents)
            obey(reaper, &waits[0]);
        if (waits[1].revents)
            sigwaitinfo(&deaths, NULL);
    }
}

static _Noreturn void become_reaper(int link, char **command, bool ignores_children,
                                    struct child_flags *flags)
{
    struct reaper reaper = { .status = EXIT_FAILURE, .whole_tree = true, .flags = flags };
    siginfo_t stop;

    if ((reaper.command = fork()) < 0)
        _exit(EXIT_FAILURE);
    if (reaper.command == 0) {
        close(link);
        signal(SIGCHLD, ignores_children ? SIG_IGN : SIG_DFL);
        become_command(command, flags);
    }
    process_stand_by(link);
    prctl(PR_SET_NAME, PROCFS_REAPER);
    waitid(P_PID, (id_t)reaper.command, &stop, WSTOPPED | WEXITED | WNOWAIT);
    send(link, &reaper.command, sizeof(reaper.command), MSG_NOSIGNAL);
    reap(&reaper, link);
}

int child_start(struct child *child, char **command, const struct inheritance *inheritance,
                char **settings, struct why *why)
{
    int ends[2];

    *child = (struct child){ .name = command[0], .link = -1 };
    void *flags = mmap(NULL, sizeof(*child->flags), PROT_READ | PROT_WRITE,
                       MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (flags != MAP_FAILED)
        child->flags = flags;
    if (!child->flags || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0) {
        int code = why_set(why, -errno, "cannot start %s: %s", command[0], strerror(errno));
        child_finish(child);
        return code;
    }
    child->link = ends[0];
    child->reaper = fork();
    if (child->reaper == 0) {
        close(ends[0]);
        environ = inheritance->environment;
        for (; settings && *settings; settings++)
            (void)(strchr(*settings, '=') ? putenv(*settings) : unsetenv(*settings));
        become_reaper(ends[1], command, inheritance->ignores_children, flags);
    }
    close(ends[1]);
    if (read(child->link, &child->pid, sizeof(child->pid)) == sizeof(child->pid))
        return 0;
    child_finish(child);
    return why_set(why, -EAGAIN, "cannot start %s: no process could be made", command[0]);
}

static void give_order(const struct child *child, unsigned char order)
{
    send(child->link, &order, 1, MSG_NOSIGNAL);
}

void child_release(const struct child *child)
{
    give_order(child, RELEASE);
}

void child_let_go(const struct child *child, int signal_number)
{
    give_order(child, (unsigned char)signal_number);
}

bool child_could_not_run(const struct child *child)
{
    return child->flags->error;
}

int child_finish(struct child *child)
{
    close(child->link);
    int status = child->reaper > 0 ? process_wait(child->reaper) : EXIT_FAILURE;
    int error = child->flags ? child->flags->error : 0;
    if (error)
        report(status, "cannot run %s: %s", child->name,
               error == ENOENT ? "command not found" : strerror(error));
    if (child->flags)
        munmap(child->flags, sizeof(*child->flags));
    *child = (struct child){ .link = -1 };
    return status;
}
