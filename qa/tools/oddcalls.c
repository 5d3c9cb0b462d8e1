/* oddcalls - makes the system calls that are hardest to trace, in the current directory.
 * Usage: oddcalls KIND...   A call that is there to be seen has one of the marks below in it. */
#include <arpa/inet.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MARK_MODE = 0521, MARK_OFFSET = 4242, MARK_FD = 777, NO_SUCH_CALL = 1000 };

static void check(long result, const char *what)
{
    if (result < 0) {
        perror(what);
        exit(1);
    }
}

static long open_marked(const char *path)
{
    return syscall(SYS_openat, AT_FDCWD, path, O_RDONLY, MARK_MODE);
}

static void seek_marked(int fd)
{
    lseek(fd, MARK_OFFSET, SEEK_SET);
}

/* A copy in a page that this process has never touched. */
static char *untouched(const char *text)
{
    int fd = memfd_create("text", 0);

    check(write(fd, text, strlen(text) + 1), "write");
    char *page = mmap(NULL, strlen(text) + 1, PROT_READ, MAP_PRIVATE, fd, 0);
    close(fd);
    return page;
}

static void paths(void)
{
    char path[PATH_MAX + 100] = "";

    memset(path, '/', PATH_MAX - 1 - strlen("longest"));
    stpcpy(strchr(path, '\0'), "longest");
    open_marked(path);
    memset(path, 'x', sizeof(path) - 1);
    open_marked(path);
    open_marked(untouched("/not/yet/in/memory"));
    open_marked(NULL);
    open_marked((const char *)0x1234);
    open_marked("");
}

/* Never returns, as nobody writes to it. */
static void waits(void)
{
    check(mkfifo("fifo", 0600), "mkfifo");
    open_marked(untouched("fifo"));
}

static void run(const char *path, char *const *argv)
{
    if (fork() == 0) {
        execv(path ?: untouched("/bin/true"),
              argv ?: (char *[]){ untouched("marked"), "b c", NULL });
        _exit(1);
    }
    wait(NULL);
}

static void execs(void)
{
    static char *many[20000] = { "many" };

    run(NULL, NULL);
    for (size_t i = 1; i + 1 < sizeof(many) / sizeof(*many); i++)
        many[i] = "argument";
    run("/bin/true", many);
}

static void sockets(void)
{
    struct sockaddr_in6 address = { AF_INET6, htons(7001), .sin6_addr = IN6ADDR_LOOPBACK_INIT };
    struct sockaddr_un local = { AF_UNIX, "socket" };
    int server = socket(AF_INET6, SOCK_STREAM, 0), client = socket(AF_INET6, SOCK_STREAM, 0);

    check(bind(server, (void *)&address, sizeof(address)), "bind");
    check(listen(server, 1), "listen");
    check(connect(client, (void *)&address, sizeof(address)), "connect");
    seek_marked(client);
    server = socket(AF_UNIX, SOCK_DGRAM, 0);
    client = socket(AF_UNIX, SOCK_DGRAM, 0);
    check(bind(server, (void *)&local, sizeof(local)), "bind");
    check(connect(client, (void *)&local, sizeof(local)), "connect");
    seek_marked(client);
}

static void descriptors(void)
{
    int ends[2], home = open(".", O_RDONLY);

    check(mkdir("before", 0700), "mkdir");
    int fd = open("before/a-name-of-more-than-twenty-four-bytes", O_CREAT | O_RDWR, 0600);
    seek_marked(fd);
    check(rename("before", "after"), "rename");
    seek_marked(fd);
    check(unlink("after/a-name-of-more-than-twenty-four-bytes"), "unlink");
    seek_marked(fd);
    check(pipe(ends), "pipe");
    seek_marked(ends[0]);
    seek_marked(eventfd(0, 0));
    seek_marked(MARK_FD);
    sockets();
    for (int depth = 0; depth < 1500; depth++)
        check(mkdir("d", 0700) < 0 ? -1 : chdir("d"), "mkdir");
    seek_marked(open("deep", O_CREAT | O_RDWR, 0600));
    check(fchdir(home), "fchdir");
}

static void *close_soon(void *ends)
{
    usleep(100000);
    dup2(STDERR_FILENO, ((int *)ends)[0]);
    check(write(((int *)ends)[1], "x", 1), "write");
    return NULL;
}

static void replaced(void)
{
    pthread_t thread;
    int ends[2];
    char bytes[MARK_OFFSET];

    check(pipe(ends), "pipe");
    pthread_create(&thread, NULL, close_soon, ends);
    check(read(ends[0], bytes, sizeof(bytes)), "read");
    pthread_join(thread, NULL);
}

static void buffers(void)
{
    char large[1000];
    int fd = dup2(open("/dev/null", O_WRONLY), MARK_FD);

    memset(large, 'y', sizeof(large));
    check(write(fd, "well hello there", 16), "write");
    check(write(fd, "goodbye", 7), "write");
    check(write(fd, large, sizeof(large)), "write");
    check(writev(fd, (struct iovec[]){ { "hel", 3 }, { "", 0 }, { "lo", 2 } }, 3), "writev");
}

static void ignore(int number)
{
    (void)number;
}

static void registers(void)
{
    syscall(SYS_lseek, 0xdeadbeef00000000 | MARK_FD, MARK_OFFSET, SEEK_SET);
    syscall(NO_SUCH_CALL, MARK_OFFSET);
    signal(SIGUSR1, ignore);
    raise(SIGUSR1);
}

#ifdef __x86_64__
static void call_32(long number, long a, long b, long c, long d, long e)
{
    __asm__ volatile("int $0x80"
                     : "+a"(number)
                     : "b"(a), "c"(b), "d"(c), "S"(d), "D"(e)
                     : "memory");
}

static void compat(void)
{
    enum { LSEEK = 19, PREAD64 = 180, OPENAT = 295 };
    char *low =
        mmap(NULL, PATH_MAX, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON | MAP_32BIT, -1, 0);

    stpcpy(low, "/from/32/bits");
    call_32(OPENAT, AT_FDCWD, (long)low, O_RDONLY, MARK_MODE, 0);
    call_32(LSEEK, MARK_FD, -5, SEEK_END, 0, 0);
    call_32(PREAD64, MARK_FD, (long)low, 1, 7, 1);
}
#endif

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*make)(void);
    } kinds[] = {
        { "paths", paths },         { "waits", waits },
        { "execs", execs },         { "descriptors", descriptors },
        { "replaced", replaced },   { "buffers", buffers },
        { "registers", registers },
#ifdef __x86_64__
        { "compat", compat },
#endif
    };

    for (int i = 1; i < argc; i++)
        for (size_t j = 0; j < sizeof(kinds) / sizeof(*kinds); j++)
            if (strcmp(argv[i], kinds[j].name) == 0)
                kinds[j].make();
    return 0;
}
