/* Processes and threads that live and die in awkward ways.
 *   lives outlive | exec    lasts 200 ms, though its main thread does not
 *   lives outlive-and-fail  the same, and then its other thread exits with 7
 *   lives crowd             exits with 9 while it has 30 other threads, which have another name
 *   lives wait SECONDS      has two threads that sleep and wake
 *   lives spin SECONDS [ID] keeps a CPU busy, in a child that is given that id
 *   lives leak              loses 100 blocks in two places, and frees many more
 *   lives leak-and-exec     loses a block, as does a child, which then executes "lives leak"
 *   lives leak-all          loses a block through each of the C library's other functions */
#include <linux/sched.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static void *volatile block;
static double until;

static double now(void)
{
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static void *linger(void *executes)
{
    usleep(100000);
    if (executes)
        execlp("sleep", "sleep", "0.1", NULL);
    usleep(100000);
    return NULL;
}

static void *fail_late(void *unused)
{
    (void)unused;
    prctl(PR_SET_NAME, "straggler");
    usleep(200000);
    _exit(7);
}

static void *rest(void *unused)
{
    pause();
    return unused;
}

static int crowd(void)
{
    pthread_t thread;

    prctl(PR_SET_NAME, "member");
    for (int i = 0; i < 30; i++)
        pthread_create(&thread, NULL, rest, NULL);
    prctl(PR_SET_NAME, "lives");
    return 9;
}

static void *doze(void *unused)
{
    while (now() < until)
        usleep(5000);
    return unused;
}

static int spin(pid_t id)
{
    struct clone_args arguments = { .exit_signal = SIGCHLD,
                                    .set_tid = (uintptr_t)&id,
                                    .set_tid_size = 1 };
    long child = id ? syscall(SYS_clone3, &arguments, sizeof(arguments)) : 0;

    if (child)
        return child < 0 || wait(NULL) < 0;
    prctl(PR_SET_NAME, id ? "stranger" : "spinner");
    while (now() < until)
        continue;
    return 0;
}

__attribute__((noinline)) static void lose_small(void)
{
    block = malloc(1000);
}

__attribute__((noinline)) static void lose_grown(void)
{
    block = calloc(3, 7);
    block = realloc(block, 5000);
}

/* A copy of the stack at each call has to fit in the kernel's ring, even if nobody reads that. */
static int leak(void)
{
    for (int i = 0; i < 200; i++) {
        if (i < 70)
            lose_small();
        else if (i < 100)
            lose_grown();
        block = malloc(64 + i);
        free(block);
    }
    return 0;
}

static int leak_and_exec(void)
{
    lose_small();
    if (fork())
        return wait(NULL) < 0;
    block = malloc(3333);
    execl("/proc/self/exe", "lives", "leak", NULL);
    return 1;
}

/* Each way keeps one block, of a size of its own, and frees another. */
static int leak_in_every_way(void)
{
    for (int is_kept = 1; is_kept >= 0; is_kept--) {
        void *blocks[9] = { NULL };

        if (posix_memalign(&blocks[0], 64, 7001) || posix_memalign(&blocks[1], 8, 7002))
            return 1;
        blocks[2] = aligned_alloc(1, 7003);
        blocks[3] = memalign(256, 7004);
        blocks[4] = valloc(7005);
        blocks[5] = pvalloc(7006);
        blocks[6] = reallocarray(malloc(5), 7, 1001);
        blocks[7] = aligned_alloc(32, 7008);
        blocks[8] = reallocarray(NULL, 1, 7009);
        for (size_t i = 0; i < sizeof(blocks) / sizeof(blocks[0]); i++) {
            block = blocks[i];
            if (!is_kept)
                free(block);
        }
    }
    return 0;
}

int main(int count, char **words)
{
    pthread_t thread;

    until = now() + (count > 2 ? strtod(words[2], NULL) : 0);
    if (count < 2)
        return 2;
    if (strcmp(words[1], "leak") == 0)
        return leak();
    if (strcmp(words[1], "leak-and-exec") == 0)
        return leak_and_exec();
    if (strcmp(words[1], "crowd") == 0)
        return crowd();
    if (strcmp(words[1], "leak-all") == 0)
        return leak_in_every_way();
    if (strcmp(words[1], "spin") == 0)
        return spin(count > 3 ? (pid_t)strtol(words[3], NULL, 10) : 0);
    if (strcmp(words[1], "wait") == 0) {
        pthread_create(&thread, NULL, doze, NULL);
        doze(NULL);
        return pthread_join(thread, NULL);
    }
    pthread_create(&thread, NULL, strcmp(words[1], "outlive-and-fail") == 0 ? fail_late : linger,
                   strcmp(words[1], "exec") == 0 ? words : NULL);
    if (strcmp(words[1], "exec") == 0)
        pause();
    pthread_exit(NULL);
}
