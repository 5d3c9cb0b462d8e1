#include "client/process/keeper.h"

#include "client/process/process.h"
#include "source/tracefs/mount.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define START_SECONDS 20
#define STOP_SECONDS 60 /* the kernel takes about 50 ms to let go of each probe */
#define START_STEP_MSEC 1

static int remove_entry(const char *path, const struct stat *file, int type, struct FTW *walk)
{
    (void)file, (void)type, (void)walk;
    remove(path);
    return 0;
}

static void remove_tree(const char *directory)
{
    nftw(directory, remove_entry, 16, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}

static pid_t start_pmcd(const char *directory, char **command, char **settings)
{
    pid_t keeper = getpid(), pid = fork();
    sigset_t none;

    if (pid != 0)
        return pid;
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    unsetenv("PMCD_PORT");
    unsetenv("PMCD_LOCAL");
    for (; *settings; settings++)
        putenv(*settings);
    /* The agent would do this, but in a chroot it could then not find its own program again. */
    mount_tracefs(&(struct why){ 0 });
    if (getppid() == keeper && chdir(directory) == 0)
        execv(command[0], command);
    _exit(EXIT_FAILURE);
}

/* Returns whether pmcd is still there when the starter has gone. */
static bool outlive_starter(int link, pid_t pmcd, const sigset_t *deaths)
{
    struct pollfd waits[] = { { link, POLLIN, 0 }, { signalfd(-1, deaths, 0), POLLIN, 0 } };
    bool alive = pmcd > 0;

    while (!waits[0].revents) {
        if (!alive)
            shutdown(link, SHUT_WR);
        poll(waits, 2, -1);
        if (waits[1].revents)
            sigwaitinfo(deaths, NULL);
        for (pid_t pid; (pid = waitpid(-1, NULL, WNOHANG)) > 0;)
            alive = alive && pid != pmcd;
    }
    return alive;
}

static void outlive_agents(pid_t group, const sigset_t *deaths)
{
    for (pid_t pid; (pid = waitpid(-1, NULL, WNOHANG)) >= 0;) {
        if (pid > 0)
            continue;
        kill(-group, SIGCONT);
        if (sigtimedwait(deaths, NULL, &(struct timespec){ STOP_SECONDS, 0 }) < 0) {
            kill(-group, SIGKILL);
            return;
        }
    }
}

static _Noreturn void keep(int link, const char *directory, char **command, char **settings)
{
    sigset_t deaths;
    char go;

    setsid();
    process_stand_by(link);
    prctl(PR_SET_NAME, "ktrace-keeper");
    sigemptyset(&deaths);
    sigaddset(&deaths, SIGCHLD);
    if (read(link, &go, 1) == 1) {
        pid_t pmcd = start_pmcd(directory, command, settings);
        /* pmcd has nothing to save, and is slow to stop.  Agents tidy up when their pipes close. */
        if (outlive_starter(link, pmcd, &deaths))
            kill(pmcd, SIGKILL);
        outlive_agents(pmcd, &deaths);
    }
    remove_tree(directory);
    _exit(EXIT_SUCCESS);
}

int keeper_start(struct keeper *keeper, const char *directory, char **pmcd_command, char **settings,
                 struct why *why)
{
    int ends[2] = { -1, -1 };
    pid_t pid = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0 ? -1 : fork();

    if (pid == 0)
        keep(ends[1], directory, pmcd_command, settings);
    if (pid < 0) {
        int code = why_set(why, -errno, "cannot start a private pmcd: %s", strerror(errno));
        close(ends[0]);
        close(ends[1]);
        remove_tree(directory);
        return code;
    }
    close(ends[1]);
    *keeper = (struct keeper){ pid, ends[0] };
    return 0;
}

/* Looks each millisecond: closing an inotify descriptor alone can take longer than pmcd does. */
int keeper_run(const struct keeper *keeper, const char *directory, const char *sign,
               struct why *why)
{
    struct pollfd death = { keeper->link, POLLIN, 0 };
    int folder = open(directory, O_PATH | O_CLOEXEC);
    bool ready = false;

    send(keeper->link, "", 1, MSG_NOSIGNAL);
    for (int msec = 0; !ready && msec < START_SECONDS * 1000; msec += START_STEP_MSEC) {
        if (poll(&death, 1, START_STEP_MSEC) > 0)
            break;
        ready = faccessat(folder, sign, F_OK, 0) == 0;
    }
    close(folder);
    return ready ? 0
                 : why_set(why, -ECHILD,
                           "the private pmcd did not start; check that PCP is installed properly "
                           "and that the loopback interface is up");
}

void keeper_stop(struct keeper *keeper)
{
    if (keeper->pid <= 0)
        return;
    shutdown(keeper->link, SHUT_WR);
    process_wait(keeper->pid);
    close(keeper->link);
    keeper->pid = 0;
}
