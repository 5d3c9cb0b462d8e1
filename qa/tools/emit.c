/* emit - a workload that numbers its system calls, so that a reader can tell what was lost.
 * Each thread makes COUNT calls.  Prints the nanoseconds per call, pauses left out. */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define NSEC_PER_SEC 1000000000
#define BURSTS_PER_SEC 1000
#define THREADS_MAX 256

struct workload {
    uint64_t count, threads, rate, fd;
    bool strings, wait;
};

struct worker {
    const struct workload *load;
    pthread_t thread;
    uint64_t index, busy_nsec;
};

static uint64_t now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (uint64_t)time.tv_sec * NSEC_PER_SEC + time.tv_nsec;
}

static void sleep_until(uint64_t nsec)
{
    struct timespec time = { nsec / NSEC_PER_SEC, nsec % NSEC_PER_SEC };
    while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &time, NULL) == EINTR)
        continue;
}

/* Wraps round when there are more threads than CPUs. */
static void pin_to_allowed_cpu(uint64_t index)
{
    cpu_set_t cpus;
    if (sched_getaffinity(0, sizeof(cpus), &cpus) < 0)
        err(1, "sched_getaffinity");
    index %= CPU_COUNT(&cpus);
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, &cpus) && index-- != 0)
            CPU_CLR(cpu, &cpus);
    if (sched_setaffinity(0, sizeof(cpus), &cpus) < 0)
        err(1, "sched_setaffinity");
}

static void call(const struct worker *worker, uint64_t number)
{
    if (worker->load->strings) {
        char path[32];
        snprintf(path, sizeof(path), "/ktrace-qa/%" PRIu64, number);
        (void)openat(AT_FDCWD, path, O_RDONLY);
    } else {
        lseek((int)(worker->load->fd + worker->index), (off_t)number, SEEK_SET);
    }
}

static void *work(void *argument)
{
    struct worker *worker = argument;
    const struct workload *load = worker->load;
    uint64_t burst = load->rate ? load->rate / load->threads / BURSTS_PER_SEC + 1 : load->count;

    pin_to_allowed_cpu(worker->index);
    uint64_t start = now();
    for (uint64_t done = 0; done < load->count;) {
        if (load->rate)
            sleep_until(start + (uint64_t)(1e9 * done * load->threads / load->rate));
        uint64_t burst_start = now();
        for (uint64_t left = burst; left > 0 && done < load->count; left--)
            call(worker, done++);
        worker->busy_nsec += now() - burst_start;
    }
    return NULL;
}

static uint64_t number_option(int option, uint64_t least, uint64_t most)
{
    char *end;
    uint64_t value = strtoull(optarg, &end, 10);
    if (end == optarg || *end || value < least || value > most)
        errx(2, "-%c takes a number from %" PRIu64 " to %" PRIu64, option, least, most);
    return value;
}

static struct workload parse_options(int argc, char **argv)
{
    struct workload load = { .count = 1000, .threads = 1, .fd = 777 };
    int option;

    while ((option = getopt(argc, argv, "n:t:r:f:sw")) != -1 && option != '?') {
        switch (option) {
        case 'n':
            load.count = number_option(option, 0, INT64_MAX);
            break;
        case 't':
            load.threads = number_option(option, 1, THREADS_MAX);
            break;
        case 'r':
            load.rate = number_option(option, 0, NSEC_PER_SEC);
            break;
        case 'f':
            load.fd = number_option(option, 3, INT32_MAX - THREADS_MAX);
            break;
        case 's':
            load.strings = true;
            break;
        default:
            load.wait = true;
        }
    }
    if (option == '?' || optind < argc)
        errx(2, "usage: emit [-n COUNT] [-t THREADS] [-r RATE] [-f FD] [-s] [-w]");
    return load;
}

int main(int argc, char **argv)
{
    struct workload load = parse_options(argc, argv);
    struct worker workers[THREADS_MAX] = { { .load = &load } };
    char byte;

    if (load.wait && read(STDIN_FILENO, &byte, 1) != 1)
        errx(1, "standard input ended before the signal to start");

    /* The main thread is worker 0, and goes last so that the others do not inherit its pinning. */
    for (uint64_t i = 1; i < load.threads; i++) {
        workers[i] = (struct worker){ .load = &load, .index = i };
        if ((errno = pthread_create(&workers[i].thread, NULL, work, &workers[i])))
            err(1, "pthread_create");
    }
    work(&workers[0]);

    uint64_t busy_nsec = workers[0].busy_nsec;
    for (uint64_t i = 1; i < load.threads; i++) {
        pthread_join(workers[i].thread, NULL);
        busy_nsec += workers[i].busy_nsec;
    }
    printf("%.1f\n", load.count ? (double)busy_nsec / load.count / load.threads : 0);
    return 0;
}
