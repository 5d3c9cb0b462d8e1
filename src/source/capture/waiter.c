#include "source/capture/waiter.h"

#include "base/clock.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>
#include <unistd.h>

enum { WAKE, CLOCK_STEP, NOTES, BUFFERS };

struct waiter {
    pthread_mutex_t polling, turn;
    int wake, clock_step;
    struct pollfd *fds; /* a buffer that cannot be polled has its descriptor's bits flipped */
    size_t count;
};

/* Brings the waiting thread out of poll(), and keeps it out. */
static void interrupt(struct waiter *waiter)
{
    pthread_mutex_lock(&waiter->turn);
    waiter_wake(waiter);
    pthread_mutex_lock(&waiter->polling);
    pthread_mutex_unlock(&waiter->turn);
}

int waiter_add(struct waiter *waiter, int fd)
{
    interrupt(waiter);
    struct pollfd *fds = reallocarray(waiter->fds, waiter->count + 1, sizeof(*fds));
    if (fds) {
        waiter->fds = fds;
        fds[waiter->count++] = (struct pollfd){ .fd = fd, .events = POLLIN };
    }
    pthread_mutex_unlock(&waiter->polling);
    return fds ? 0 : -ENOMEM;
}

void waiter_remove(struct waiter *waiter, int fd)
{
    interrupt(waiter);
    for (size_t i = BUFFERS; i < waiter->count; i++)
        if (waiter->fds[i].fd == fd || waiter->fds[i].fd == ~fd)
            waiter->fds[i] = waiter->fds[--waiter->count];
    pthread_mutex_unlock(&waiter->polling);
}

void waiter_set_notes(struct waiter *waiter, int fd)
{
    interrupt(waiter);
    waiter->fds[NOTES].fd = fd;
    pthread_mutex_unlock(&waiter->polling);
}

static int watch_clock(const struct waiter *waiter)
{
    const struct itimerspec never = { .it_value.tv_sec = (time_t)(INT64_MAX / CLOCK_SEC) };

    return timerfd_settime(waiter->clock_step, TFD_TIMER_ABSTIME | TFD_TIMER_CANCEL_ON_SET, &never,
                           NULL);
}

struct waiter *waiter_new(void)
{
    struct waiter *waiter = calloc(1, sizeof(*waiter));

    if (!waiter)
        return NULL;
    pthread_mutex_init(&waiter->polling, NULL);
    pthread_mutex_init(&waiter->turn, NULL);
    waiter->wake = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
    waiter->clock_step = timerfd_create(CLOCK_REALTIME, TFD_NONBLOCK | TFD_CLOEXEC);
    if (waiter->wake < 0 || watch_clock(waiter) < 0 || waiter_add(waiter, waiter->wake) < 0 ||
        waiter_add(waiter, waiter->clock_step) < 0 || waiter_add(waiter, -1) < 0) {
        waiter_free(waiter);
        return NULL;
    }
    return waiter;
}

void waiter_free(struct waiter *waiter)
{
    if (waiter) {
        close(waiter->wake);
        close(waiter->clock_step);
        free(waiter->fds);
    }
    free(waiter);
}

void waiter_wake(struct waiter *waiter)
{
    eventfd_write(waiter->wake, 1);
}

bool waiter_is_ready(struct waiter *waiter)
{
    bool ready = false;

    poll(waiter->fds + BUFFERS, waiter->count - BUFFERS, 0);
    for (size_t i = BUFFERS; i < waiter->count; i++)
        ready |= waiter->fds[i].revents & POLLIN;
    return ready;
}

void waiter_wait(struct waiter *waiter, int msec)
{
    uint64_t start = clock_now(CLOCK_MONOTONIC);
    eventfd_t wakes;

    pthread_mutex_lock(&waiter->turn);
    pthread_mutex_lock(&waiter->polling);
    pthread_mutex_unlock(&waiter->turn);
    struct pollfd *fds = waiter->fds;
    int ready = poll(fds, waiter->count, msec);
    int urgent = fds[WAKE].revents | fds[CLOCK_STEP].revents;

    if (fds[WAKE].revents)
        eventfd_read(waiter->wake, &wakes);
    if (fds[CLOCK_STEP].revents)
        watch_clock(waiter);
    for (size_t i = BUFFERS; ready > 0 && i < waiter->count; i++)
        if (fds[i].revents & (POLLERR | POLLNVAL)) /* a CPU that has not been online */
            fds[i].fd = ~fds[i].fd;
    pthread_mutex_unlock(&waiter->polling);

    /* Some kernels wake us for every event. */
    if (!urgent) {
        struct timespec earliest = clock_timespec(start + CLOCK_MSEC);
        if (clock_now(CLOCK_MONOTONIC) < start + CLOCK_MSEC)
            clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &earliest, NULL);
    }
}
