#include "source/capture/fence.h"

#include "base/threads.h"

#include <linux/membarrier.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

struct fence {
    pthread_t thread;
    sem_t wake;
    atomic_bool requested, stopping;
    _Atomic uint64_t passed;
};

void fence_wait(void)
{
    if (syscall(SYS_membarrier, MEMBARRIER_CMD_GLOBAL, 0, 0) < 0) {
        /* nohz_full kernels refuse: allow about as long as a grace period. */
        struct timespec pause = clock_timespec(50 * CLOCK_MSEC);
        nanosleep(&pause, NULL);
    }
}

static void *run(void *context)
{
    struct fence *fence = context;

    while (!fence->stopping) {
        if (sem_wait(&fence->wake) < 0 || fence->stopping)
            continue;
        uint64_t start = clock_now(CLOCK_BOOTTIME);
        fence_wait();
        fence->passed = start;
        fence->requested = false;
    }
    return NULL;
}

struct fence *fence_new(void)
{
    struct fence *fence = calloc(1, sizeof(*fence));

    if (fence && (sem_init(&fence->wake, 0, 0) < 0 || !thread_start(&fence->thread, run, fence))) {
        free(fence);
        return NULL;
    }
    return fence;
}

void fence_free(struct fence *fence)
{
    if (!fence)
        return;
    fence->stopping = true;
    sem_post(&fence->wake);
    pthread_join(fence->thread, NULL);
    sem_destroy(&fence->wake);
    free(fence);
}

uint64_t fence_passed(struct fence *fence)
{
    return fence->passed;
}

void fence_request(struct fence *fence)
{
    if (!atomic_exchange(&fence->requested, true))
        sem_post(&fence->wake);
}
