/* holder - holds things for the object collections to find, and says what the kernel says of them.
 *
 * holder THREADS [FILE] starts that many more threads.  It maps FILE twice, touches the first half
 * of it through both mappings, and prints the frame of each page that mincore says is resident.
 * Then it prints "ready" and waits.  On SIGUSR1 it takes a lock on FILE. */
#include <err.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>

static void *rest(void *unused)
{
    for (;;)
        pause();
    return unused;
}

static void start_threads(long count)
{
    pthread_attr_t small;
    pthread_t thread;

    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 128 << 10);
    while (count-- > 0)
        if (pthread_create(&thread, &small, rest, NULL) != 0)
            errx(1, "cannot start a thread");
}

static char *map_and_touch(int fd, size_t size)
{
    volatile char *start = mmap(NULL, size, PROT_READ, MAP_SHARED, fd, 0);

    if (start == MAP_FAILED)
        err(1, "mmap");
    /* No readahead, and no moves by compaction where the system lets us forbid them. */
    madvise((void *)start, size, MADV_RANDOM);
    for (size_t at = 0; at < size / 2; at += (size_t)getpagesize())
        (void)start[at];
    mlock((void *)start, size / 2);
    return (char *)start;
}

static void print_resident_frames(char *start, size_t size)
{
    size_t page = (size_t)getpagesize();
    int pagemap = open("/proc/self/pagemap", O_RDONLY);

    for (char *at = start; at < start + size; at += page) {
        unsigned char resident;
        uint64_t entry;

        if (mincore(at, page, &resident) < 0 ||
            pread(pagemap, &entry, sizeof(entry), (off_t)((uintptr_t)at / page * sizeof(entry))) <
                0)
            err(1, "cannot ask about a page");
        if (resident & 1)
            printf("%" PRIu64 " %td\n", entry & ((UINT64_C(1) << 55) - 1), at - start);
    }
    close(pagemap);
}

int main(int argc, char **argv)
{
    int fd = argc > 2 ? open(argv[2], O_RDONLY) : -1;
    sigset_t wanted;

    if (argc < 2 || (argc > 2 && fd < 0))
        errx(2, "usage: holder THREADS [FILE]");
    sigemptyset(&wanted);
    sigaddset(&wanted, SIGUSR1);
    sigprocmask(SIG_BLOCK, &wanted, NULL);
    start_threads(strtol(argv[1], NULL, 10));
    if (fd >= 0) {
        size_t size = (size_t)lseek(fd, 0, SEEK_END);
        map_and_touch(fd, size);
        print_resident_frames(map_and_touch(fd, size), size);
    }
    puts("ready");
    fflush(stdout);
    while (sigwaitinfo(&wanted, NULL))
        flock(fd, LOCK_SH);
}
