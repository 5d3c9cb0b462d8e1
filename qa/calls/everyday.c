/* everyday.c - makes each of the common system calls, in the current directory.  Some fail on
 * purpose, and no result matters: two tracers are compared on them. */
#include <arpa/inet.h>
#include <dirent.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <linux/openat2.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/inotify.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/sendfile.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>
#include <sys/time.h>
#include <sys/timerfd.h>
#include <sys/uio.h>
#include <sys/un.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <sys/xattr.h>
#include <unistd.h>

#pragma GCC diagnostic ignored "-Wunused-result"
// NOLINTBEGIN(bugprone-unused-return-value,cert-err33-c,clang-analyzer-*)

#define FAR ((off64_t)5 << 32)

static char room[4096];
static struct iovec pieces[] = { { "one ", 4 }, { "two\n\0\xff\\\"", 8 } }, into = { room, 100 };

static void contents(void)
{
    int fd = open("file", O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC | O_LARGEFILE, 0640);
    int copy = creat("copy", 0600);

    write(fd, "hello\n", 6);
    writev(fd, pieces, 2);
    pwrite64(fd, room, 300, FAR);
    lseek64(fd, -2, SEEK_END);
    read(fd, room, 10);
    pread64(fd, room, 5, 1);
    lseek(fd, 0, SEEK_SET);
    readv(fd, &into, 1);
    ftruncate64(fd, 100);
    fallocate64(fd, FALLOC_FL_KEEP_SIZE, 0, 4096);
    posix_fadvise64(fd, 0, FAR, POSIX_FADV_SEQUENTIAL);
    readahead(fd, 0, 10);
    sendfile(copy, fd, NULL, 3);
    copy_file_range(fd, NULL, copy, NULL, 3, 0);
    fsync(copy);
    fdatasync(copy);
    flock(fd, LOCK_EX | LOCK_NB);
    fcntl(fd, F_SETLK, &(struct flock){ .l_type = F_WRLCK });
    fcntl(fd, F_SETFL, fcntl(fd, F_GETFL) | O_APPEND);
    fcntl(fd, F_SETFD, fcntl(fd, F_GETFD));
    close(fcntl(fd, F_DUPFD_CLOEXEC, 20));
    ioctl(fd, TCGETS, room);
    dup3(dup2(dup(fd), 30), 31, O_CLOEXEC);
    unlink("copy");
    fchmod(copy, 04700);
    fchown(copy, -1, -1);
    fgetxattr(fd, "user.none", room, 10);
    close(-1);
    close_range(3, 40, 0);
}

static void names(void)
{
    const struct timespec times[] = { { 1, 2 }, { 3, 4 } };
    struct open_how how = { .flags = O_PATH, .resolve = RESOLVE_BENEATH };
    struct statx extended;
    struct statfs system;
    struct stat status;
    char deep[300] = "";

    umask(022);
    mkdir("a dir", 0755);
    int directory = open("a dir", O_RDONLY | O_DIRECTORY);
    mkdirat(directory, memset(deep, 'd', 200), 0700);
    fchdir(directory);
    getcwd(room, sizeof(room));
    chdir("..");
    link("file", "hard");
    linkat(AT_FDCWD, "file", directory, "quote\"\n", 0);
    symlink("file", "soft");
    symlinkat("../file", directory, "soft");
    readlink("soft", room, sizeof(room));
    readlinkat(directory, "soft", room, sizeof(room));
    rename("hard", "moved");
    renameat2(AT_FDCWD, "moved", directory, "moved", RENAME_NOREPLACE);
    chmod("file", 0644);
    fchmodat(directory, "moved", 0600, 0);
    chown("file", 0, -1);
    fchownat(directory, "soft", -1, 0, AT_SYMLINK_NOFOLLOW);
    utimensat(directory, "moved", times, 0);
    truncate("file", 7);
    access("file", R_OK | W_OK);
    faccessat(directory, "none", F_OK, AT_EACCESS);
    stat("file", &status);
#ifdef SYS_stat /* newer processors have only the calls that take a directory */
    syscall(SYS_stat, "file", room);
    syscall(SYS_lstat, "soft", room);
    close((int)syscall(SYS_open, "/", O_RDONLY));
#endif
    syscall(SYS_fstat, directory, room);
    statx(directory, "soft", AT_SYMLINK_NOFOLLOW, STATX_BASIC_STATS, &extended);
    statfs("/proc", &system);
    fstatfs(directory, &system);
    getxattr("file", "user.none", room, 10);
    getdents64(directory, room, sizeof(room));
    close((int)syscall(SYS_openat2, directory, "moved", &how, sizeof(how)));
    syscall(SYS_openat, AT_FDCWD, NULL, O_RDONLY);
    syscall(SYS_openat, AT_FDCWD, 0x1000, O_RDONLY);
    inotify_add_watch(inotify_init1(IN_NONBLOCK), "file", IN_MODIFY | IN_ATTRIB);
    unlinkat(directory, deep, AT_REMOVEDIR);
    rmdir("a dir");
}

static void memory(void)
{
    int fd = memfd_create("scratch", MFD_CLOEXEC);

    ftruncate(fd, 16384);
    char *at = mmap(NULL, 8192, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 4096);
    mprotect(at, 4096, PROT_NONE);
    madvise(at, 4096, MADV_DONTNEED);
    msync(at, 4096, MS_ASYNC);
    mlock(at + 4096, 4096);
    munlock(at + 4096, 4096);
    munmap(mremap(at, 4096, 8192, MREMAP_MAYMOVE), 4096);
}

/* The C library of a 32-bit x86 program would make these through socketcall. */
static void sockets(void)
{
    struct sockaddr_in address = { AF_INET, 0, { htonl(INADDR_LOOPBACK) }, { 0 } }, peer;
    struct sockaddr_in6 six = { AF_INET6, htons(9), 0, IN6ADDR_LOOPBACK_INIT, 0 };
    struct sockaddr_un local = { AF_UNIX, "socket" };
    struct msghdr message = { &local, sizeof(local), pieces, 2, NULL, 0, 0 };
    socklen_t size = sizeof(address);
    int yes = 1, pair[2];

    long server = syscall(SYS_socket, AF_INET, SOCK_STREAM | SOCK_CLOEXEC, IPPROTO_TCP);
    long client = syscall(SYS_socket, AF_INET, SOCK_STREAM, 0);
    syscall(SYS_setsockopt, server, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof(yes));
    syscall(SYS_bind, server, &address, size);
    syscall(SYS_listen, server, 5);
    syscall(SYS_getsockname, server, &address, &size);
    syscall(SYS_connect, client, &address, size);
    long served = syscall(SYS_accept4, server, &peer, &size, SOCK_NONBLOCK);
    syscall(SYS_getpeername, client, &peer, &size);
    syscall(SYS_sendto, client, "ping", 4, MSG_NOSIGNAL, NULL, 0);
    syscall(SYS_recvfrom, served, room, 10, MSG_PEEK, NULL, NULL);
    syscall(SYS_getsockopt, client, SOL_SOCKET, SO_ERROR, &yes, &size);
    syscall(SYS_shutdown, client, SHUT_WR);
    syscall(SYS_sendto, syscall(SYS_socket, AF_INET6, SOCK_DGRAM, 0), "x", 1, 0, &six, sizeof(six));

    long named = syscall(SYS_socket, AF_UNIX, SOCK_DGRAM, 0);
    syscall(SYS_bind, named, &local, sizeof(local));
    syscall(SYS_sendmsg, named, &message, 0);
    message = (struct msghdr){ room + 200, 100, &into, 1, NULL, 0, 0 };
    syscall(SYS_recvmsg, named, &message, MSG_DONTWAIT);
    syscall(SYS_socketpair, AF_UNIX, SOCK_SEQPACKET, 0, pair);
    close(pair[0]);
}

static void waits(void)
{
    struct timespec time = { 0, 1000 };
    struct epoll_event event = { EPOLLOUT | EPOLLET, { .u64 = 7 } };
    int ends[2], poller = epoll_create1(EPOLL_CLOEXEC), word = 0;

#ifdef SYS_pipe
    syscall(SYS_pipe, ends);
#endif
    pipe2(ends, O_CLOEXEC | O_NONBLOCK);
    struct pollfd fds[] = { { ends[0], POLLIN, 0 }, { ends[1], POLLOUT, 0 } };
    read(ends[0], room, 1);
    poll(fds, 2, 10);
    ppoll(fds, 1, &time, NULL);
    select(0, NULL, NULL, NULL, &(struct timeval){ 0, 1 });
    epoll_ctl(poller, EPOLL_CTL_ADD, ends[1], &event);
    epoll_wait(poller, &event, 1, 10);
    epoll_pwait(poller, &event, 1, 0, NULL);
    write(eventfd(0, EFD_NONBLOCK), &(uint64_t){ 1 }, 8);
    timerfd_settime(timerfd_create(CLOCK_MONOTONIC, 0), 0, &(struct itimerspec){ time, { 9, 0 } },
                    NULL);
    nanosleep(&time, NULL);
    syscall(SYS_nanosleep, &time, NULL);
    syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, 0, &time);
    syscall(SYS_futex, &word, FUTEX_WAKE, 1);
    syscall(SYS_clock_gettime, CLOCK_BOOTTIME, &time);
    syscall(SYS_gettimeofday, room, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){ { 0, 0 }, { 100, 5 } }, NULL);
    alarm(0);
    sched_yield();
}

static void ignore(int number)
{
    (void)number;
}

static void signals(void)
{
    struct sigaction action = { .sa_handler = ignore, .sa_flags = SA_RESTART };
    sigset_t mask, old;

    sigemptyset(&mask);
    sigaddset(&mask, SIGUSR1);
    sigaddset(&action.sa_mask, SIGTERM);
    sigaction(SIGUSR1, &action, &action);
    sigprocmask(SIG_BLOCK, &mask, &old);
    signalfd(-1, &mask, SFD_CLOEXEC);
    kill(getpid(), SIGUSR1);
    sigsuspend(&old);
    tgkill(getpid(), gettid(), 0);
    sigaltstack(NULL, (stack_t *)room);
}

static void *nothing(void *argument)
{
    return argument;
}

static void processes(void)
{
    struct rlimit limit;
    struct rusage usage;
    pthread_t thread;
    cpu_set_t cpus;
    int status;

    if (fork() == 0) {
        setsid();
        execl("/bin/true", "true", "it's", "", "a b", NULL);
    }
    wait(&status);
    if (fork() == 0)
        _exit(3);
    waitid(P_ALL, 0, (siginfo_t *)room, WEXITED);
    pthread_create(&thread, NULL, nothing, NULL);
    pthread_join(thread, NULL);
    setpgid(getppid(), 0);
    getpgrp();
    setresuid(getuid(), geteuid(), -1);
    setresgid(getgid(), getegid(), -1);
    getgroups(0, NULL);
    getrlimit(RLIMIT_NOFILE, &limit);
    getrusage(RUSAGE_SELF, &usage);
    setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0));
    sched_getaffinity(0, sizeof(cpus), &cpus);
    prctl(PR_SET_PDEATHSIG, 0, 0, 0, 0);
    uname((struct utsname *)room);
    sysinfo((struct sysinfo *)room);
    syscall(SYS_getrandom, room, 4, GRND_NONBLOCK);
    close((int)syscall(SYS_pidfd_open, getpid(), 0));
}

int main(void)
{
    contents();
    names();
    memory();
    sockets();
    waits();
    signals();
    processes();
    return 0;
}
// NOLINTEND(bugprone-unused-return-value,cert-err33-c,clang-analyzer-*)
