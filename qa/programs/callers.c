/* callers WAY [COUNT]: calls leaf() COUNT times, by a way that is hard to unwind or to name. */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define KEPT __attribute__((noipa))

static volatile int sink; /* is written after each call, so that none becomes a jump */

KEPT void leaf(void)
{
    lseek(785, 0, SEEK_SET);
    sink = 0;
}

static inline __attribute__((always_inline)) void melted(void)
{
    leaf();
    sink = 1;
}

KEPT void *host(void *unused)
{
    melted();
    sink = 2;
    return unused;
}

KEPT void handler(int number)
{
    host(NULL);
    sink = number;
}

/* Forty of these are more than the copy of the stack holds. */
KEPT void deep(int depth)
{
    volatile unsigned char bulk[1000];

    bulk[0] = 0;
    if (depth > 1)
        deep(depth - 1);
    else
        leaf();
    sink = bulk[0];
}

/* Much of its time is in the linker's stub, which on arm64 has no table for unwinding. */
KEPT void linked(const char *volatile name)
{
    dprintf(STDOUT_FILENO, "looping\n");
    while (sink >= 0)
        sink = (int)strlen(name);
}

int main(int argc, char **argv)
{
    const char *way = argc > 1 ? argv[1] : "";
    pthread_t thread;

    signal(SIGUSR1, handler);
    if (strcmp(way, "later") == 0 && getchar() == EOF)
        return 1;
    for (int count = argc > 2 ? atoi(argv[2]) : 1; count > 0; count--) {
        if (strcmp(way, "signal") == 0)
            raise(SIGUSR1);
        else if (strcmp(way, "deep") == 0)
            deep(40);
        else if (strcmp(way, "linked") == 0)
            linked(way);
        else if (strcmp(way, "thread") == 0)
            sink = pthread_create(&thread, NULL, host, NULL) || pthread_join(thread, NULL);
        else if (strcmp(way, "fork") == 0 && fork() == 0)
            _exit(host(NULL) != NULL);
        else if (strcmp(way, "fork") == 0)
            wait(NULL);
        else
            host(NULL);
    }
    return strcmp(way, "later") == 0 && getchar() == EOF;
}
