/* marked [-w|-p] [COUNT]: a program with things to probe.  For i in 0..COUNT-1 (default 1) it runs
 *   marked_add(i, 1000)    which returns the sum
 *   marked_name(i)         which returns "even" or "odd"
 *   marked:step(i, name)   at one site for even numbers, and at another for odd
 *   marked:guarded(-i)     only while its semaphore is raised
 * and then prints the nanoseconds per round.  -w first waits for a byte on standard input, and
 * -p pauses for a millisecond after each round. */
#define _SDT_HAS_SEMAPHORES 1

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sdt.h>
#include <time.h>
#include <unistd.h>

#define SEMAPHORE __attribute__((used, section(".probes"))) volatile unsigned short

SEMAPHORE marked_step_semaphore;
SEMAPHORE marked_guarded_semaphore;

static long marked_add(long a, long b)
{
    return a + b;
}

static const char *marked_name(long i)
{
    return i % 2 ? "odd" : "even";
}

/* Calls through these are neither inlined nor given another calling convention. */
static long (*volatile add)(long, long) = marked_add;
static const char *(*volatile name_of)(long) = marked_name;

static void run_round(long i)
{
    add(i, 1000);
    const char *name = name_of(i);
    if (i % 2) {
        STAP_PROBE2(marked, step, i, name);
    } else {
        __asm__ volatile("nop"); /* keeps the two sites apart */
        STAP_PROBE2(marked, step, i, name);
        __asm__ volatile("nop");
    }
    if (marked_guarded_semaphore)
        STAP_PROBE1(marked, guarded, (int)-i);
}

static double now_nsec(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1e9 + now.tv_nsec;
}

int main(int argc, char **argv)
{
    int waits = argc > 1 && strcmp(argv[1], "-w") == 0;
    int pauses = argc > 1 && strcmp(argv[1], "-p") == 0;
    int options = waits + pauses;
    long count = argc > 1 + options ? strtol(argv[1 + options], NULL, 10) : 1;

    if (count <= 0 || argc > 2 + options) {
        fprintf(stderr, "usage: marked [-w|-p] [COUNT]\n");
        return 2;
    }
    if (waits && getchar() == EOF)
        return 1;
    double start = now_nsec();
    for (long i = 0; i < count; i++) {
        run_round(i);
        if (pauses)
            usleep(1000);
    }
    printf("%.1f\n", (now_nsec() - start) / count);
    return 0;
}
