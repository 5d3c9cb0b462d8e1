/* toil JOB COUNT [FILE] - makes that many of one kind of event, as cheaply as it can be made. */
#include <arpa/inet.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { BLOCK = 4096 };

static _Alignas(BLOCK) char bytes[BLOCK];
static void *volatile allocated;
static const char *path;
static long count;

static long must(long result)
{
    if (result < 0) {
        perror("toil");
        exit(EXIT_FAILURE);
    }
    return result;
}

static int open_file(int flags)
{
    return (int)must(open(path, flags));
}

static void opens(void)
{
    for (long i = 0; i < count; i++)
        close(open_file(O_RDONLY));
}

static void signals(void)
{
    signal(SIGUSR1, SIG_IGN);
    for (long i = 0, self = getpid(); i < count; i++)
        must(kill((pid_t)self, SIGUSR1));
}

static int live(void *unused)
{
    (void)unused;
    return path ? execle(path, path, "one", "two", NULL, (char *[]){ NULL }) : 0;
}

/* Each runs the file, if there is one.  It shares our memory, so that it is cheap to make. */
static void processes(void)
{
    static char stack[16 * BLOCK];

    for (long i = 0; i < count; i++) {
        must(clone(live, stack + sizeof(stack), CLONE_VM | CLONE_VFORK | CLONE_FILES | SIGCHLD,
                   NULL));
        must(wait(NULL));
    }
}

static void read_file(int flags)
{
    int file = open_file(flags);

    for (long i = 0; i < count; i++)
        must(pread(file, bytes, BLOCK, 0));
}

static void reads(void)
{
    read_file(O_RDONLY);
}

static void requests(void)
{
    read_file(O_RDONLY | O_DIRECT);
}

static int listen_at(struct sockaddr_in *address)
{
    int server = (int)must(socket(AF_INET, SOCK_STREAM, 0));

    *address =
        (struct sockaddr_in){ .sin_family = AF_INET, .sin_addr = { htonl(INADDR_LOOPBACK) } };
    must(bind(server, (struct sockaddr *)address, sizeof(*address)));
    must(getsockname(server, (struct sockaddr *)address, &(socklen_t){ sizeof(*address) }));
    must(listen(server, 1));
    return server;
}

static int connect_to(const struct sockaddr_in *address)
{
    int client = (int)must(socket(AF_INET, SOCK_STREAM, 0));

    must(connect(client, (const struct sockaddr *)address, sizeof(*address)));
    return client;
}

/* Each is reset, so that none is left waiting. */
static void connections(void)
{
    struct sockaddr_in address;
    int server = listen_at(&address);

    for (long i = 0; i < count; i++) {
        int client = connect_to(&address), served = (int)must(accept(server, NULL, NULL));

        must(setsockopt(client, SOL_SOCKET, SO_LINGER, &(struct linger){ 1, 0 },
                        sizeof(struct linger)));
        close(client);
        close(served);
    }
}

static void messages(void)
{
    struct sockaddr_in address;
    int server = listen_at(&address), client = connect_to(&address);
    int served = (int)must(accept(server, NULL, NULL));

    must(setsockopt(client, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int)));
    for (long i = 0; i < count; i++) {
        must(write(client, bytes, 1));
        must(read(served, bytes, 1));
    }
}

static void allocations(void)
{
    for (long i = 0; i < count; i++)
        free(allocated = malloc(BLOCK));
}

/* The waits that end at once, which are most of a busy program's. */
static void futexes(void)
{
    for (long i = 0; i < count; i++)
        syscall(SYS_futex, &(int){ 0 }, FUTEX_WAIT_PRIVATE, 1, NULL);
}

static void *map_often(void *unused)
{
    for (long i = 0; i < count / 2; i++)
        munmap(mmap(NULL, BLOCK, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), BLOCK);
    return unused;
}

/* Two threads want the lock of one address space. */
static void mappings(void)
{
    pthread_t other;

    must(-pthread_create(&other, NULL, map_often, NULL));
    map_often(NULL);
    pthread_join(other, NULL);
}

int main(int nwords, char **words)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } jobs[] = {
        { "opens", opens },       { "signals", signals },   { "processes", processes },
        { "reads", reads },       { "requests", requests }, { "connections", connections },
        { "messages", messages }, { "futexes", futexes },   { "allocations", allocations },
        { "mappings", mappings },
    };

    for (size_t i = 0; nwords >= 3 && i < sizeof(jobs) / sizeof(jobs[0]); i++) {
        if (strcmp(words[1], jobs[i].name) == 0) {
            count = strtol(words[2], NULL, 10);
            path = words[3];
            jobs[i].run();
            return EXIT_SUCCESS;
        }
    }
    fprintf(stderr, "usage: toil JOB COUNT [FILE]\n");
    return 2;
}
