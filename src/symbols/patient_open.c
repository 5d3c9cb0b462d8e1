#include "symbols/patient_open.h"

#include "base/threads.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define ABANDONED_MAX 256

struct attempt {
    int (*opener)(const void *request);
    int fd;
    atomic_bool is_settled; /* whoever sets this second cleans up */
    _Alignas(uint64_t) char request[];
};

static atomic_uint abandoned;

static void *run(void *context)
{
    struct attempt *attempt = context;

    attempt->fd = attempt->opener(attempt->request);
    if (atomic_exchange(&attempt->is_settled, true)) {
        if (attempt->fd >= 0)
            close(attempt->fd);
        free(attempt);
        abandoned--;
    }
    return NULL;
}

int patient_open(int (*opener)(const void *request), const void *request, size_t size)
{
    struct timespec until = clock_timespec(clock_now(CLOCK_REALTIME) + PATIENT_OPEN_NSEC);
    struct attempt *attempt = abandoned < ABANDONED_MAX ? calloc(1, sizeof(*attempt) + size) : NULL;
    pthread_t thread;

    if (!attempt)
        return -ENOMEM;
    attempt->opener = opener;
    memcpy(attempt->request, request, size);
    if (!thread_start(&thread, run, attempt)) {
        free(attempt);
        return -ENOMEM;
    }
    if (pthread_timedjoin_np(thread, NULL, &until) != 0) {
        pthread_detach(thread);
        abandoned++;
        if (!atomic_exchange(&attempt->is_settled, true))
            return -ETIME;
        abandoned--;
    }
    int fd = attempt->fd;
    free(attempt);
    return fd;
}
