/* threads.h - starting threads, waiting with a deadline, and a lock that nobody can hog. */
#ifndef KTRACE_BASE_THREADS_H
#define KTRACE_BASE_THREADS_H

#include "base/clock.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>

#define NEVER UINT64_MAX

/* With no place for its id, the thread is detached.  It takes no signals. */
static inline bool thread_start(pthread_t *id, void *(*run)(void *), void *context)
{
    sigset_t all, before;
    pthread_t detached;

    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    bool started = pthread_create(id ? id : &detached, NULL, run, context) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (started && !id)
        pthread_detach(detached);
    return started;
}

/* Returns false, at once if need be, when the monotonic deadline has passed. */
static inline bool thread_wait(pthread_cond_t *condition, pthread_mutex_t *mutex, uint64_t deadline)
{
    struct timespec until = clock_timespec(deadline);

    return clock_now(CLOCK_MONOTONIC) < deadline &&
           pthread_cond_clockwait(condition, mutex, CLOCK_MONOTONIC, &until) == 0;
}

/* One who unlocks this and locks it again goes behind whoever was waiting. */
struct fair_lock { /* all zero to start with */
    pthread_mutex_t mutex, queue;
    atomic_uint waiting;
};

static inline bool fair_is_wanted(struct fair_lock *lock)
{
    return atomic_load_explicit(&lock->waiting, memory_order_relaxed) > 0;
}

static inline bool fair_trylock(struct fair_lock *lock)
{
    return !fair_is_wanted(lock) && pthread_mutex_trylock(&lock->mutex) == 0;
}

static inline void fair_lock(struct fair_lock *lock)
{
    if (fair_trylock(lock))
        return;
    lock->waiting++;
    pthread_mutex_lock(&lock->queue);
    pthread_mutex_lock(&lock->mutex);
    pthread_mutex_unlock(&lock->queue);
    lock->waiting--;
}

static inline void fair_unlock(struct fair_lock *lock)
{
    pthread_mutex_unlock(&lock->mutex);
}

#endif
