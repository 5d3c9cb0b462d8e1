/* ways WAY [COUNT]: leaves its functions in every way that C has.  Each function that is meant for
 * probing takes a number and returns it, and the program prints those that did return. */
#include <pthread.h>
#include <sched.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#define PROBED(name)                                                                               \
    long name(long n);                                                                             \
    __attribute__((noinline, weak)) long name(long n)
#define KEEP(value) __asm__ volatile("" : "+r"(value))
#define COROUTINES 3

static long count;
static jmp_buf way_out;
static ucontext_t scheduler, coroutines[COROUTINES];

static void say(long n)
{
    printf("%ld\n", n);
}

PROBED(leaf)
{
    KEEP(n);
    return n;
}

static long (*volatile pointer)(long) = leaf;

/* Calling through a pointer makes the kernel's return probe unsafe. */
PROBED(caller)
{
    if (n < 0)
        n = pointer(n);
    KEEP(n);
    return n;
}

PROBED(recurse)
{
    if (n < count)
        say(recurse(n + 1));
    return n;
}

/* The innermost of each three calls jumps back into the outermost. */
PROBED(jump)
{
    if (n % 3 == 2)
        longjmp(way_out, 1);
    if (n % 3 == 1 || !setjmp(way_out))
        say(jump(n + 1));
    return n;
}

PROBED(yield)
{
    swapcontext(&coroutines[n % COROUTINES], &scheduler);
    return n;
}

static void coroutine(int first)
{
    for (long n = first;; n += COROUTINES)
        say(yield(n));
}

PROBED(block)
{
    if (n % 2)
        pause();
    return n;
}

static void tell_of_cleanup(const long *n)
{
    fprintf(stderr, "cleaned up %ld\n", *n);
}

static void *cancelled_if_odd(void *argument)
{
    __attribute__((cleanup(tell_of_cleanup))) long n = *(long *)argument;

    block(n);
    return argument;
}

PROBED(tail)
{
    return n % 2 ? caller(n) : n;
}

PROBED(tail_by_pointer)
{
    return n % 2 ? pointer(n) : n;
}

static const char dots[] = "................";

/* Returns n, up to 16, and when that is odd by way of the C library. */
PROBED(tail_to_library)
{
    const char *text = dots + sizeof(dots) - 1 - caller(n);

    KEEP(text);
    return n % 2 ? (long)strlen(text) : n;
}

PROBED(only_by_pointer)
{
    return pointer(n);
}

void bump(long *total);
__attribute__((noinline, weak)) void bump(long *total)
{
    __atomic_fetch_add(total, 1, __ATOMIC_SEQ_CST);
}

#ifdef __x86_64__
/* No later instruction can stand for the first, which changes an argument. */
__asm__(".text\n.globl bump_and_fetch\n.type bump_and_fetch, @function\nbump_and_fetch:\n"
        "lock xadd %rsi, (%rdi)\nret\n.size bump_and_fetch, . - bump_and_fetch");

/* Its loop starts at its first instruction. */
void count_down(long n);
__asm__(".text\n.globl count_down\n.type count_down, @function\ncount_down:\n"
        "dec %rdi\njg count_down\nret\n.size count_down, . - count_down");
#endif

static void run_plain(void)
{
    for (long n = 0; n < count; n++)
        say(caller(leaf(n)));
}

static void run_deep(void)
{
    say(recurse(1));
}

static void run_jumps(void)
{
    for (long n = 0; n < count; n += 3)
        say(jump(n));
}

static void run_coroutines(void)
{
    static char stacks[COROUTINES][65536];

    for (int i = 0; i < COROUTINES; i++) {
        getcontext(&coroutines[i]);
        coroutines[i].uc_stack = (stack_t){ .ss_sp = stacks[i], .ss_size = sizeof(*stacks) };
        makecontext(&coroutines[i], (void (*)(void))coroutine, 1, i);
    }
    for (long n = 0; n < count + COROUTINES; n++)
        swapcontext(&scheduler, &coroutines[n % COROUTINES]);
}

static void run_cancelled(void)
{
    for (long n = 0; n < count; n++) {
        pthread_t thread;
        void *result;
        pthread_create(&thread, NULL, cancelled_if_odd, &n);
        if (n % 2)
            pthread_cancel(thread);
        pthread_join(thread, &result);
        if (result != PTHREAD_CANCELED)
            say(n);
    }
}

static void run_tails(void)
{
    for (long n = 0; n < count; n++) {
        say(tail(n));
        caller(1000 + n);
        tail_by_pointer(n);
        tail_to_library(n);
    }
}

static void run_locked(void)
{
    long total = 0;

    while (total < count)
        bump(&total);
#ifdef __x86_64__
    count_down(count);
#endif
    say(total);
}

/* A child that runs in turn with its own children, on one CPU, and outlives them. */
static void run_forks(void)
{
    cpu_set_t one;

    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof(one), &one);
    if (fork()) {
        wait(NULL);
        return;
    }
    for (long n = 0; n < count; n++) {
        say(leaf(n));
        if (!fork()) {
            for (long turns = n % 4; turns > 0; turns--)
                sched_yield();
            _exit(0);
        }
        if (n & 4)
            sched_yield();
        wait(NULL);
    }
}

static void *call_leaf(void *lock)
{
    pthread_mutex_lock(lock);
    pthread_mutex_unlock(lock);
    for (long n = 0; n < count; n++)
        leaf(n);
    return NULL;
}

/* Waits for a byte.  Then an old thread, a new one and a child each make COUNT calls. */
static void run_later(void)
{
    pthread_mutex_t gate = PTHREAD_MUTEX_INITIALIZER;
    pthread_t old, young;
    char byte;

    pthread_mutex_lock(&gate);
    pthread_create(&old, NULL, call_leaf, &gate);
    fputs("waiting\n", stderr);
    if (read(STDIN_FILENO, &byte, 1) != 1)
        exit(1);
    pthread_mutex_unlock(&gate);
    pthread_create(&young, NULL, call_leaf, &gate);
    pthread_join(old, NULL);
    pthread_join(young, NULL);
    if (!fork())
        _exit(call_leaf(&gate) != NULL);
    wait(NULL);
}

static void *relay(void *argument)
{
    long n = leaf((long)argument);
    pthread_t next;

    pthread_detach(pthread_self());
    usleep(1000);
    while (pthread_create(&next, NULL, relay, (void *)(n + count)) != 0)
        continue;
    return NULL;
}

/* COUNT chains of threads, in which each makes the next, take turns at the numbers for ever. */
static void run_relay(void)
{
    pthread_t first;

    for (long n = 0; n < count; n++)
        pthread_create(&first, NULL, relay, (void *)n);
    fputs("running\n", stderr);
    pause();
}

/* Prints a sum of its own code, which a breakpoint changes. */
static void run_inspect(void)
{
    long sum = 0;

    for (int i = 0; i < 64; i++)
        sum += ((volatile unsigned char *)leaf)[i] + ((volatile unsigned char *)caller)[i];
    say(sum);
}

/* These print the nanoseconds per call. */
static void time_calls(long (*function)(long))
{
    struct timespec start, end;

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &start);
    for (long n = 0; n < count; n++)
        function(n);
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &end);
    printf("%.2f\n",
           ((double)(end.tv_sec - start.tv_sec) * 1e9 + (double)(end.tv_nsec - start.tv_nsec)) /
               (double)count);
}

static void run_time_leaf(void)
{
    time_calls(leaf);
}

static void run_time_caller(void)
{
    time_calls(caller);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } ways[] = {
        { "plain", run_plain },
        { "deep", run_deep },
        { "jumps", run_jumps },
        { "coroutines", run_coroutines },
        { "cancelled", run_cancelled },
        { "tails", run_tails },
        { "locked", run_locked },
        { "forks", run_forks },
        { "later", run_later },
        { "relay", run_relay },
        { "inspect", run_inspect },
        { "time-leaf", run_time_leaf },
        { "time-caller", run_time_caller },
    };

    count = argc > 2 ? strtol(argv[2], NULL, 10) : 1;
    for (size_t i = 0; argc > 1 && i < sizeof(ways) / sizeof(*ways); i++) {
        if (strcmp(argv[1], ways[i].name) == 0) {
            ways[i].run();
            return 0;
        }
    }
    fputs("usage: ways WAY [COUNT]\n", stderr);
    return 2;
}
