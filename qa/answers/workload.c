/* workload SEED - stops itself, and when it is continued, two named threads make random calls. */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

static unsigned seed;

static void *work(void *name)
{
    static const char *const paths[] = { "/ktrace-qa/a", "/ktrace-qa/b3", "/ktrace-qa/b4",
                                         "/dev/null" };
    static const long offsets[] = { -5, 0, 3, 17, 64, 1000, 1L << 40 };
    static const char bytes[32];
    unsigned state = seed + *(const char *)name;

    prctl(PR_SET_NAME, name);
    for (int i = 0; i < 150; i++) {
        int choice = rand_r(&state) >> 8, fd = 700 + choice % 8;

        if (choice / 8 % 3 == 0)
            lseek(fd, offsets[rand_r(&state) % 7], rand_r(&state) % 3);
        else if (choice / 8 % 3 == 1)
            (void)!write(fd, bytes, (size_t)rand_r(&state) % sizeof(bytes));
        else
            close(open(paths[choice % 4], choice & 64 ? O_WRONLY : O_RDONLY | O_CLOEXEC));
    }
    return NULL;
}

int main(int argc, char **argv)
{
    pthread_t thread;

    seed = argc > 1 ? (unsigned)strtoul(argv[1], NULL, 10) : 0;
    for (int fd = 700; fd < 704; fd++)
        dup2(open("/dev/null", O_RDWR), fd);
    raise(SIGSTOP);
    pthread_create(&thread, NULL, work, "two");
    work("one");
    return pthread_join(thread, NULL);
}
