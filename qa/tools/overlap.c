/* overlap - workloads for spans.
 *
 *   overlap nest DEPTH              overlap_descend(DEPTH) calls itself down to 0, between the
 *                                   markers entry and return
 *   overlap slide FD OPEN COUNT     begins COUNT spans with lseek(FD, i), 250,000 a second, and
 * ends each with lseek(FD + 1, i) once OPEN more have begun */
#include <err.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sdt.h>
#include <time.h>
#include <unistd.h>

enum { BURST = 500, BURST_NSEC = 2000000, NSEC_PER_SEC = 1000000000 };

static long overlap_descend(long depth);
/* Called through a pointer, so that the compiler keeps every call. */
static long (*volatile descend)(long) = overlap_descend;

static long overlap_descend(long depth)
{
    STAP_PROBE1(overlap, entry, depth);
    long levels = depth > 0 ? descend(depth - 1) + 1 : 0;
    STAP_PROBE1(overlap, return, levels);
    return levels;
}

static void slide(int fd, long open, long count)
{
    struct timespec next;

    clock_gettime(CLOCK_MONOTONIC, &next);
    for (long i = 0; i < count + open; i++) {
        if (i < count)
            lseek(fd, i, SEEK_SET);
        if (i >= open)
            lseek(fd + 1, i - open, SEEK_SET);
        if (i % BURST != 0)
            continue;
        next.tv_sec += (next.tv_nsec + BURST_NSEC) / NSEC_PER_SEC;
        next.tv_nsec = (next.tv_nsec + BURST_NSEC) % NSEC_PER_SEC;
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &next, NULL);
    }
}

int main(int argc, char **argv)
{
    if (argc == 3 && strcmp(argv[1], "nest") == 0)
        descend(strtol(argv[2], NULL, 0));
    else if (argc == 5 && strcmp(argv[1], "slide") == 0)
        slide((int)strtol(argv[2], NULL, 0), strtol(argv[3], NULL, 0), strtol(argv[4], NULL, 0));
    else
        errx(2, "usage: overlap nest DEPTH | overlap slide FD OPEN COUNT");
    return 0;
}
