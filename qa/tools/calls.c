/* calls WORKLOAD COUNT: functions that are hard to time.
 *   recurse   calls_recurse() goes COUNT deep, and sleeps 20 ms at the bottom
 *   jump      calls_jump() is left by longjmp COUNT times, then returns once
 *   exit      COUNT threads end inside calls_exit(), then it returns once
 *   nest      the kernel's ep_loop_check_proc() goes 1, 2 and 3 deep, COUNT times
 *   sleep     COUNT threads are all inside calls_sleep(), and so in read(2) on a pipe, at once */
#include <pthread.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/syscall.h>
#include <unistd.h>

#define NAP_USEC 20000
#define STACK_BYTES (128 * 1024)

static jmp_buf way_out;
static int ends[2];

static long calls_recurse(long depth);
static long calls_jump(long leaves);
static long calls_exit(long leaves);
static long calls_sleep(long unused);

/* Calls through these are neither inlined nor made into loops. */
static long (*volatile recurse)(long) = calls_recurse;
static long (*volatile jump)(long) = calls_jump;
static long (*volatile work)(long);

static long calls_recurse(long depth)
{
    return 1 + (depth > 1 ? recurse(depth - 1) : usleep(NAP_USEC));
}

static long calls_jump(long leaves)
{
    if (leaves)
        longjmp(way_out, 1);
    return 0;
}

static long calls_exit(long leaves)
{
    return leaves ? syscall(SYS_exit, 0) : 0;
}

static long calls_sleep(long unused)
{
    return read(ends[0], &unused, 1);
}

static void *run_thread(void *tid)
{
    *(_Atomic pid_t *)tid = gettid();
    work(1);
    return NULL;
}

static void await_read(_Atomic pid_t *tid)
{
    for (long call = -1; call != SYS_read; usleep(100)) {
        char path[64];
        snprintf(path, sizeof(path), "/proc/self/task/%d/syscall", *tid);
        FILE *file = fopen(path, "re");
        if (file && fscanf(file, "%ld", &call) != 1)
            call = -1;
        if (file)
            fclose(file);
    }
}

static void run_threads(long (*function)(long), long count)
{
    struct {
        char stack[STACK_BYTES]; /* a mapping for each would be slow under emulation */
        pthread_t thread;
        _Atomic pid_t tid;
    } *all = calloc(count, sizeof(*all));
    pthread_attr_t attributes;

    work = function;
    pthread_attr_init(&attributes);
    if (!all || pipe(ends) < 0)
        abort();
    for (long i = 0; i < count; i++)
        if (pthread_attr_setstack(&attributes, all[i].stack, STACK_BYTES) != 0 ||
            pthread_create(&all[i].thread, &attributes, run_thread, (void *)&all[i].tid) != 0)
            abort();
    for (long i = 0; function == calls_sleep && i < count; i++)
        await_read(&all[i].tid);
    usleep(NAP_USEC);
    close(ends[1]);
    for (long i = 0; i < count; i++)
        pthread_join(all[i].thread, NULL);
    free(all);
}

static void nest_epolls(void)
{
    int fds[4];

    for (int i = 0; i < 4; i++) {
        fds[i] = epoll_create1(0);
        if (i && epoll_ctl(fds[i], EPOLL_CTL_ADD, fds[i - 1], &(struct epoll_event){ EPOLLIN }) < 0)
            abort();
    }
    for (int i = 0; i < 4; i++)
        close(fds[i]);
}

int main(int argc, char **argv)
{
    volatile long count = argc == 3 ? strtol(argv[2], NULL, 10) : 0;
    const char *workload = count > 0 ? argv[1] : "";

    if (strcmp(workload, "recurse") == 0) {
        recurse(count);
    } else if (strcmp(workload, "jump") == 0) {
        setjmp(way_out);
        jump(count--);
    } else if (strcmp(workload, "exit") == 0) {
        run_threads(calls_exit, count);
        work(0);
    } else if (strcmp(workload, "nest") == 0) {
        while (count--)
            nest_epolls();
    } else if (strcmp(workload, "sleep") == 0) {
        run_threads(calls_sleep, count);
    } else {
        fprintf(stderr, "usage: calls recurse|jump|exit|nest|sleep COUNT\n");
        return 2;
    }
    return 0;
}
