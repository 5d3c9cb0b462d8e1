#include "pmdas/trace/state/worker.h"

#include "base/threads.h"

#include <sys/param.h>
#include <utlist.h>

#define FULL_BYTES (16U << 20)

static void *work(void *context)
{
    struct worker *worker = context;

    pthread_mutex_lock(&worker->lock);
    for (;;) {
        while (!worker->queue)
            pthread_cond_wait(&worker->queued, &worker->lock);
        struct chore *chore = worker->queue;
        DL_DELETE(worker->queue, chore);
        worker->size -= chore->size;
        worker->busy_since = clock_now(CLOCK_MONOTONIC);
        pthread_mutex_unlock(&worker->lock);
        chore->run(chore);
        pthread_mutex_lock(&worker->lock);
        worker->busy_since = 0;
        worker->done++;
        pthread_cond_broadcast(&worker->finished);
    }
    return NULL;
}

void worker_add(struct worker *worker, struct chore *chore)
{
    pthread_mutex_lock(&worker->lock);
    DL_APPEND(worker->queue, chore);
    worker->added++;
    worker->size += chore->size;
    if (!worker->started) /* if this fails it looks like a hang, until a later try works */
        worker->started = thread_start(NULL, work, worker);
    pthread_mutex_unlock(&worker->lock);
    pthread_cond_signal(&worker->queued);
}

bool worker_await(struct worker *worker, uint64_t deadline)
{
    pthread_mutex_lock(&worker->lock);
    uint64_t last = worker->added;
    if (worker->busy_since)
        deadline -= MIN(deadline, clock_now(CLOCK_MONOTONIC) - worker->busy_since);
    while (worker->done < last && thread_wait(&worker->finished, &worker->lock, deadline))
        continue;
    bool done = worker->done >= last;
    pthread_mutex_unlock(&worker->lock);
    return done;
}

bool worker_is_full(struct worker *worker)
{
    pthread_mutex_lock(&worker->lock);
    bool full = worker->size >= FULL_BYTES;
    pthread_mutex_unlock(&worker->lock);
    return full;
}
