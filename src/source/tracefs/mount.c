#include "source/tracefs/mount.h"

#include "source/dynamic/dynamic.h"
#include "source/tasks/namespaces.h"
#include "source/tracefs/policy.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <tracefs.h>
#include <unistd.h>

#define MOUNT_POINT "/sys/kernel/tracing"
#define SWEEP_SECONDS 600
#define PID_BITS 22
#define PREFIX "ktrace_"

static int refuse(int error, struct why *why)
{
    why_set(why, 0, "cannot use tracefs: %s", strerror(error));
    if (policy_explain(why))
        return -error;
    if (error == EPERM || error == EACCES)
        return why_set(why, -error,
                       "no privilege to trace the kernel; run as root (in a container, with "
                       "CAP_SYS_ADMIN)");
    return why_set(why, -error,
                   "cannot use tracefs at " MOUNT_POINT " (%s); use a kernel built with "
                   "CONFIG_FTRACE, and make /sys visible and writable",
                   strerror(error));
}

int mount_tracefs(struct why *why)
{
    char path[PATH_MAX];
    struct statfs mounted;

    /* The root of a chroot may not be a mount, and only what is below /sys need be private. */
    if ((statfs(MOUNT_POINT, &mounted) < 0 || mounted.f_type != TRACEFS_MAGIC) &&
        (unshare(CLONE_NEWNS) < 0 || mount(NULL, "/sys", NULL, MS_REC | MS_SLAVE, NULL) < 0 ||
         mount("tracefs", MOUNT_POINT, "tracefs", MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL) < 0))
        return refuse(errno, why);
    const char *directory = tracefs_tracing_dir();
    snprintf(path, sizeof(path), "%s/instances", directory ? directory : MOUNT_POINT);
    if (policy_check_lockdown(why) < 0)
        return -EPERM;
    return eaccess(path, W_OK) < 0 ? refuse(errno, why) : 0;
}

void mount_owned_name(const char *suffix, char name[MOUNT_NAME_SIZE])
{
    snprintf(name, MOUNT_NAME_SIZE, PREFIX "%d_%lx_%s", getpid(), namespaces_pid_inode(), suffix);
}

/* A process in another PID namespace cannot be seen, so each owner locks a byte of its own in
 * tracefs, which all namespaces share.  The kernel drops the lock when the owner dies. */
static struct flock sign_of_life(short type, unsigned long namespace, long pid)
{
    return (struct flock){ .l_type = type,
                           .l_start = (off_t)((uint64_t) namespace << PID_BITS | (uint64_t)pid),
                           .l_len = 1 };
}

static int open_instances(void)
{
    return tracefs_instance_file_open(NULL, "instances", O_RDONLY | O_CLOEXEC);
}

static bool lock_is_free(unsigned long namespace, long pid)
{
    struct flock lock = sign_of_life(F_WRLCK, namespace, pid);
    int fd = open_instances();
    bool is_free = fd >= 0 && fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type == F_UNLCK;

    if (fd >= 0)
        close(fd);
    return is_free;
}

static bool owner_is_dead(const char *name)
{
    char *rest;

    if (strncmp(name, PREFIX, strlen(PREFIX)) != 0)
        return false;
    long pid = strtol(name + strlen(PREFIX), &rest, 10);
    unsigned long namespace = *rest == '_' ? strtoul(rest + 1, &rest, 16) : 0;
    if (pid <= 0 || pid >> PID_BITS || *rest != '_')
        return false;
    if (namespace != namespaces_pid_inode())
        return lock_is_free(namespace, pid);

    /* A zombie has no program, and a reused pid has another. */
    char link[32];
    char program[PATH_MAX] = "";
    snprintf(link, sizeof(link), "/proc/%ld/exe", pid);
    if (readlink(link, program, sizeof(program) - 1) < 0)
        return errno == ENOENT;
    return pid == getpid() || (!strstr(program, "pmdaktrace") && lock_is_free(namespace, pid));
}

static int sweep_instance(const char *name, void *context)
{
    struct tracefs_instance *instance =
        owner_is_dead(name) ? tracefs_instance_alloc(NULL, name) : NULL;

    (void)context;
    if (instance) {
        if (tracefs_instance_destroy(instance) < 0) /* another tool has it open */
            tracefs_instance_file_write(instance, "events/enable", "0");
        tracefs_instance_free(instance);
    }
    return 0;
}

void mount_sweep(void)
{
    tracefs_instances_walk(sweep_instance, NULL);
    dynamic_event_sweep(owner_is_dead);
}

static _Noreturn void sweep_after(int owner)
{
    sigset_t others;

    /* What is sent to the agent's group, name or service must not end this process first. */
    setsid();
    prctl(PR_SET_NAME, "ktrace-sweeper");
    sigfillset(&others);
    sigdelset(&others, SIGALRM);
    sigprocmask(SIG_SETMASK, &others, NULL);
    dup2(owner, STDIN_FILENO);
    closefrom(STDIN_FILENO + 1);
    while (poll(&(struct pollfd){ STDIN_FILENO, POLLIN, 0 }, 1, -1) < 0 && errno == EINTR)
        continue;
    alarm(SWEEP_SECONDS);
    mount_sweep();
    _exit(0);
}

void mount_claim(void)
{
    struct flock lock = sign_of_life(F_RDLCK, namespaces_pid_inode(), getpid());
    int owner = (int)syscall(SYS_pidfd_open, getpid(), 0);

    if (owner >= 0 && fork() == 0)
        sweep_after(owner);
    if (owner >= 0)
        close(owner);
    fcntl(open_instances(), F_OFD_SETLK, &lock); /* it stays open for life */
}
