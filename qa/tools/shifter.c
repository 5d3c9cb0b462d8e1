/* shifter FD - changes its name, threads, user and program.  After each change it calls
 * lseek(FD, STEP) and prints who it was, as "pid=P tid=T comm=C offset=STEP". */
#include <err.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { OTHER_USER = 61234 };

static void mark(const char *fd, int step)
{
    char comm[16];

    prctl(PR_GET_NAME, comm);
    lseek((int)strtol(fd, NULL, 10), step, SEEK_SET);
    printf("pid=%d tid=%d comm=%s offset=%d\n", getpid(), gettid(), comm, step);
    fflush(stdout);
}

static void *in_thread(void *fd)
{
    mark(fd, 2);
    prctl(PR_SET_NAME, "a thread");
    mark(fd, 3);
    pid_t child = fork();
    if (child == 0) {
        mark(fd, 4);
        if (setuid(OTHER_USER) < 0)
            err(1, "setuid");
        mark(fd, 5);
        _exit(0);
    }
    waitpid(child, NULL, 0);
    execl("/proc/self/exe", "shifter", fd, "again", NULL);
    err(1, "exec");
}

int main(int argc, char **argv)
{
    pthread_t thread;

    if (argc < 2)
        errx(2, "usage: shifter FD");
    mark(argv[1], argc > 2 ? 6 : 0);
    if (argc > 2)
        return 0;
    prctl(PR_SET_NAME, "renamed");
    mark(argv[1], 1);
    if (pthread_create(&thread, NULL, in_thread, argv[1]) == 0)
        pthread_join(thread, NULL);
    return 1;
}
