#include "source/capture/capture.h"

#include "base/clock.h"
#include "source/capture/fence.h"
#include "source/capture/parts.h"
#include "source/capture/record.h"
#include "source/capture/stack_queue.h"
#include "source/capture/waiter.h"
#include "source/capture/wallclock.h"
#include "source/tasks/namespaces.h"
#include "source/tasks/uids.h"
#include "source/tracefs/probes.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/sdt.h>
#include <utlist.h>

enum {
    PASS_EVENTS = 32768,
    STRIDE_EVENTS = 32,        /* between two looks at the clock, while events are cheap */
    BUSY_EVENTS = 256,         /* in a pass */
    ACTIVE_PERIOD_MSEC = 20,   /* the kernel's wake-up at a fill level cannot be relied on */
    MAPPINGS_PERIOD_MSEC = 50, /* their log has room for what a CPU can map in that time */
    QUIET_PERIOD_MSEC = 500,
    FILLING_PERCENT = 13,
    NAMED_EVENTS = 1024, /* that a pass takes from the queue of stacks, beyond what it added */
};

#define FRESH_NSEC (CLOCK_MSEC / 4)
#define BUSY_FRESH_NSEC (2 * CLOCK_MSEC)
#define REFRESH_NSEC (20 * CLOCK_MSEC)
#define PASS_NSEC (4 * CLOCK_MSEC)
#define SLOW_STRIDE_NSEC 100000
#define RESEED_NSEC CLOCK_SEC
#define CATCH_UP_NSEC (2 * CLOCK_SEC)

void capture_lock(struct capture *capture)
{
    fair_lock(&capture->lock);
}

void capture_unlock(struct capture *capture)
{
    producer_release(&capture->producer);
    fair_unlock(&capture->lock);
}

void capture_yield(struct capture *capture)
{
    capture_unlock(capture);
    capture_lock(capture);
}

static void doubt_tasks(struct capture *capture, uint64_t until)
{
    tasks_doubt(capture->tasks, until);
    capture->tasks_stale = true;
}

/* The majority vote of Boyer and Moore. */
static void vote(struct tap *tap, uint32_t probe)
{
    if (tap->lead == 0)
        tap->busiest = probe;
    if (tap->busiest == probe)
        tap->lead++;
    else
        tap->lead--;
}

static void route_with_stacks(struct capture *capture, struct tap *tap, uint32_t probe,
                              struct pmev_event *event)
{
    if (!tap->decode && !stack_records_take(&capture->stack_records, capture->merge, &event->data,
                                            &event->size, &tap->sample))
        return;
    tap->sample.pid = (event->pid > 0 ? pid_to_ours(event->pid) : 0) ?: -1;
    tap->sample.nsec = capture->routed_to;
    stack_queue_deliver(capture->stack_queue, tap->router, tap->stacks, probe, event, &tap->sample);
}

static void route(struct capture *capture, const struct merge_record *record)
{
    struct tap *tap = record->owner;
    struct pmev_event event;
    uint32_t probe;

    capture->routed_to = record->nsec;
    event.nsec = wallclock_convert(&capture->clock, record->nsec);
    if (record->missed) {
        DTRACE_PROBE2(ktrace, loss, record->cpu, record->missed);
        stack_queue_lose(capture->stack_queue, tap->router, tap->stacks, event.nsec,
                         record->missed);
        capture->overruns += record->missed;
    }
    event.cpu = record->cpu;
    event.data = record->data;
    event.size = record->size;
    if (!tap->decode) {
        struct record_head head = record_head(record->data, record->size);
        event.tid = head.tid;
        probe = head.probe;
        if (tap->has_unread_values)
            tracefs_mark_unread(tap->router, probe, &event, capture->marked);
    } else if (!(probe = tap->decode(tap, record, &event)) || probe == TAP_MISSED) {
        if (probe == TAP_MISSED)
            stack_queue_lose(capture->stack_queue, tap->router, tap->stacks, event.nsec, 1);
        return;
    }
    vote(tap, probe);
    bool is_whole = !process_fields_concern(&capture->process_fields, probe) ||
                    process_fields_complete(&capture->process_fields, capture->process_notes, probe,
                                            record->nsec, &event);
    capture->producer.unsure = tap->knows_tasks ? 0 : tasks_describe(capture->tasks, &event);
    capture->producer.more = tap->more;
    if (!is_whole)
        router_lose_probe(tap->router, probe, event.nsec, 1);
    else if (tap->stacks)
        route_with_stacks(capture, tap, probe, &event);
    else
        router_deliver(tap->router, probe, &event);
    capture->producer.more = 0;
    if (tap->lifecycle)
        lifecycle_apply(tap->lifecycle, capture->tasks, probe, &event);
}

static void warn_of_loss(void *context, const struct merge_record *record)
{
    struct capture *capture = context;
    const struct tap *tap = record->owner;
    uint64_t until = wallclock_convert(&capture->clock, record->nsec);

    stack_queue_blind(capture->stack_queue, tap->router, tap->stacks, until);
    if (tap->lifecycle)
        doubt_tasks(capture, until);
}

static uint64_t sample_clocks(struct capture *capture)
{
    uint64_t before = clock_now(CLOCK_BOOTTIME);
    uint64_t wall = clock_now(CLOCK_REALTIME);

    wallclock_sample(&capture->clock, before, wall, clock_now(CLOCK_BOOTTIME));
    return before;
}

/* Returns whether there is more to do at once. */
static bool seed_some(struct capture *capture)
{
    if (!capture->seeding) {
        if (!capture->tasks_stale || clock_now(CLOCK_BOOTTIME) < capture->seed_at)
            return false;
        capture->tasks_stale = false;
    }
    capture->seeding = tasks_seed_some(capture->tasks);
    capture->seed_at = clock_now(CLOCK_BOOTTIME) + RESEED_NSEC;
    return capture->seeding;
}

void capture_learn_processes(struct capture *capture, const struct lifecycle *lifecycle)
{
    const struct probe *probe;

    capture_lock(capture);
    for (size_t i = 0; (probe = lifecycle_probe(lifecycle, i)); i++)
        process_fields_learn(&capture->process_fields, probe);
    capture_unlock(capture);
}

void capture_seed(struct capture *capture)
{
    capture_lock(capture);
    while (capture->seeding && seed_some(capture)) /* which began too early to serve */
        capture_yield(capture);
    if (tasks_count(capture->tasks))
        doubt_tasks(capture, clock_now(CLOCK_REALTIME));
    capture->tasks_stale = true;
    capture->seed_at = 0;
    while (seed_some(capture))
        capture_yield(capture);
    capture_unlock(capture);
}

static uint64_t apply_uids(struct capture *capture, uint64_t until)
{
    bool lost = false;
    uint64_t next = uids_apply(capture->uids, capture->tasks, until, &lost);

    if (lost)
        doubt_tasks(capture, clock_now(CLOCK_REALTIME));
    return next;
}

static bool is_filling(const struct capture *capture)
{
    return merge_percent_full(capture->merge) >= FILLING_PERCENT ||
           waiter_is_ready(capture->waiter);
}

static void judge_load(struct capture *capture, uint64_t now)
{
    struct overload_sample sample = { .lag = now - capture->routed_to };

    capture->judged_at = now;
    if (sample.lag > OVERLOAD_LEAST_LAG_NSEC) {
        sample.cpu = clock_now(CLOCK_THREAD_CPUTIME_ID);
        sample.filling = is_filling(capture);
    }
    overload_judge(&capture->overload, &sample, &capture->producer);
}

struct pass {
    uint64_t began, checked_at;
    unsigned count, check_at;
};

/* Lets a reader at its pipeline, and returns whether the pass may go on. */
static bool carry_on(struct capture *capture, struct pass *pass)
{
    struct producer *producer = &capture->producer;
    uint64_t now = clock_now(CLOCK_BOOTTIME);

    pass->check_at += now - pass->checked_at > SLOW_STRIDE_NSEC ? 1 : STRIDE_EVENTS;
    pass->checked_at = now;
    if (producer->held && fair_is_wanted(producer->held->lock))
        producer_release(producer);
    if (now - capture->judged_at >= OVERLOAD_WINDOW_NSEC)
        judge_load(capture, now);
    return pass->count < PASS_EVENTS && now - pass->began < PASS_NSEC &&
           !fair_is_wanted(&capture->lock);
}

static void publish(struct capture *capture, const struct pass *pass, bool whole)
{
    struct progress *progress = &capture->progress;

    producer_mark_gaps(&capture->producer);
    producer_release(&capture->producer);
    capture->events += pass->count;
    pthread_mutex_lock(&progress->lock);
    if (whole)
        progress->drained_at = pass->began;
    progress->routed_to = merge_accounted_to(capture->merge);
    progress->horizon = wallclock_convert(&capture->clock, progress->routed_to);
    progress->stack_horizon = MIN(progress->horizon, stack_queue_horizon(capture->stack_queue));
    progress->busy = pass->count >= BUSY_EVENTS;
    progress->behind = !whole;
    progress->counts =
        (struct capture_counts){ capture->events, capture->overruns, merge_late(capture->merge),
                                 tasks_count(capture->tasks) };
    pthread_mutex_unlock(&progress->lock);
    pthread_cond_broadcast(&progress->made);
}

void capture_lose(struct capture *capture, const struct tap *tap, uint64_t count)
{
    stack_queue_lose(capture->stack_queue, tap->router, tap->stacks,
                     wallclock_convert(&capture->clock, merge_horizon(capture->merge)), count);
}

static void read_process_notes(struct capture *capture)
{
    process_notes_advance(capture->process_notes, capture->routed_to);
    uint64_t lost = process_notes_take_oversized(capture->process_notes);
    uint64_t nsec = wallclock_convert(&capture->clock, merge_horizon(capture->merge));

    for (const struct tap *tap = capture->taps; lost && tap; tap = tap->next)
        router_lose_probe(tap->router, capture->process_fields.exec.id, nsec, lost);
}

/* Returns whether there is more to do at once. */
static bool run_pass(struct capture *capture)
{
    bool is_awaited = atomic_exchange(&capture->is_awaited, false);
    uint64_t fence = fence_passed(capture->fence);
    uint64_t now = sample_clocks(capture);
    uint64_t next_uid_change = capture->uids ? 0 : UINT64_MAX;
    struct pass pass = { .began = now, .checked_at = now, .check_at = 1 };
    const struct merge_record *record;

    if (capture->process_notes)
        read_process_notes(capture);
    merge_begin(capture->merge, now, fence);
    while ((record = merge_next(capture->merge))) {
        if (record->nsec >= next_uid_change)
            next_uid_change = apply_uids(capture, record->nsec);
        route(capture, record);
        if (++pass.count == pass.check_at && !carry_on(capture, &pass))
            break;
    }
    DTRACE_PROBE1(ktrace, drain, pass.count);
    stacks_tend(capture->stacks, is_awaited);
    bool more_named = stack_queue_flush(capture->stack_queue, pass.count + NAMED_EVENTS);
    if (!record) {
        producer_forget_all(&capture->producer);
        capture->overload = (struct overload_sample){ 0 };
        if (merge_wants_fence(capture->merge))
            fence_request(capture->fence);
    }
    publish(capture, &pass, !record);
    return record || more_named;
}

void capture_refresh(struct capture *capture)
{
    struct progress *progress = &capture->progress;
    uint64_t now = clock_now(CLOCK_BOOTTIME);
    uint64_t deadline = clock_now(CLOCK_MONOTONIC) + REFRESH_NSEC;

    capture->is_awaited = true;
    pthread_mutex_lock(&progress->lock);
    uint64_t fresh = now - (progress->busy ? BUSY_FRESH_NSEC : FRESH_NSEC);
    if (progress->drained_at < fresh)
        waiter_wake(capture->waiter);
    while (progress->drained_at < fresh && !progress->behind &&
           thread_wait(&progress->made, &progress->lock, deadline))
        continue;
    pthread_mutex_unlock(&progress->lock);
}

void capture_catch_up(struct capture *capture)
{
    const struct timespec slack = clock_timespec(MERGE_SLACK_NSEC);
    struct progress *progress = &capture->progress;
    uint64_t now = clock_now(CLOCK_BOOTTIME);
    uint64_t deadline = clock_now(CLOCK_MONOTONIC) + CATCH_UP_NSEC;

    for (bool waiting = true; waiting;) {
        nanosleep(&slack, NULL);
        capture->is_awaited = true;
        pthread_mutex_lock(&progress->lock);
        waiter_wake(capture->waiter);
        waiting = progress->routed_to < now &&
                  thread_wait(&progress->made, &progress->lock, deadline) &&
                  progress->routed_to < now;
        pthread_mutex_unlock(&progress->lock);
    }
}

static int period_msec(const struct capture *capture)
{
    int period =
        capture->stack_kinds & 1U << SPEC_USER_STACK ? MAPPINGS_PERIOD_MSEC : QUIET_PERIOD_MSEC;

    for (const struct tap *tap = capture->taps; tap; tap = tap->next) {
        if (tap->active)
            period = ACTIVE_PERIOD_MSEC;
    }
    return period;
}

static void *run(void *context)
{
    struct capture *capture = context;

    capture_lock(capture);
    while (!capture->stopping) {
        bool behind = run_pass(capture) || seed_some(capture);
        int period = period_msec(capture);

        capture_unlock(capture);
        if (!behind)
            waiter_wait(capture->waiter, period);
        capture_lock(capture);
    }
    capture_unlock(capture);
    return NULL;
}

static void wake(void *capture)
{
    waiter_wake(((struct capture *)capture)->waiter);
}

static unsigned describe_task(void *capture, struct pmev_event *event)
{
    return tasks_describe(((struct capture *)capture)->tasks, event);
}

int capture_new(struct ring_account *account, struct capture **out, struct why *why)
{
    struct capture *capture = calloc(1, sizeof(*capture));

    if (!capture)
        return why_no_memory(why);
    sample_clocks(capture);
    capture->producer.tasks = (struct task_source){ capture, describe_task };
    capture->started =
        (capture->waiter = waiter_new()) && (capture->merge = merge_new()) &&
        (capture->fence = fence_new()) &&
        (capture->tasks = tasks_new(namespaces_have_host_pids())) &&
        (capture->stacks = stacks_new(account, wake, capture)) &&
        (capture->stack_queue = stack_queue_new(capture->stacks, &capture->producer, account)) &&
        thread_start(&capture->thread, run, capture);
    if (!capture->started) {
        capture_free(capture);
        return why_set(why, -ENOMEM, "no memory, threads or descriptors left for the capture");
    }
    capture_lock(capture);
    merge_warn_of_loss(capture->merge, warn_of_loss, capture);
    capture_unlock(capture);
    *out = capture;
    return 0;
}

void capture_free(struct capture *capture)
{
    if (!capture)
        return;
    if (capture->started) {
        capture_lock(capture);
        capture->stopping = true;
        waiter_wake(capture->waiter);
        capture_unlock(capture);
        pthread_join(capture->thread, NULL);
    }
    stack_queue_free(capture->stack_queue);
    stacks_free(capture->stacks);
    waiter_free(capture->waiter);
    merge_free(capture->merge);
    fence_free(capture->fence);
    task_history_free(capture->history);
    process_notes_free(capture->process_notes);
    tasks_free(capture->tasks);
    uids_free(capture->uids);
    free(capture);
}

static void forget_tap(struct capture *capture, const struct tap *tap)
{
    const int *cpus;
    size_t count = tap->instance ? instance_cpus(tap->instance, &cpus) : 0;

    for (size_t i = 0; i < count; i++)
        waiter_remove(capture->waiter, instance_fd(tap->instance, cpus[i]));
    for (size_t i = 0; i < tap->nrings; i++)
        if (tap->rings[i].fd >= 0)
            waiter_remove(capture->waiter, tap->rings[i].fd);
    merge_remove(capture->merge, tap);
    stack_queue_forget(capture->stack_queue, tap->router);
}

int capture_add(struct capture *capture, struct tap *tap)
{
    const int *cpus;
    size_t count = tap->instance ? instance_cpus(tap->instance, &cpus) : 0;
    bool failed = false;

    for (size_t i = 0; i < count && !failed; i++) {
        struct merge_source source = instance_source(tap->instance);
        failed = merge_add(capture->merge, &source, cpus[i], tap) < 0 ||
                 waiter_add(capture->waiter, instance_fd(tap->instance, cpus[i])) < 0;
    }
    for (size_t i = 0; i < tap->nrings && !failed; i++) {
        const struct tap_ring *each = &tap->rings[i];
        failed = merge_add_ring(capture->merge, &each->ring, each->cpu, tap) < 0 ||
                 (each->fd >= 0 && waiter_add(capture->waiter, each->fd) < 0);
    }
    if (failed) {
        forget_tap(capture, tap);
        return -ENOMEM;
    }
    router_set_producer(tap->router, &capture->producer);
    LL_PREPEND(capture->taps, tap);
    return 0;
}

void capture_remove(struct capture *capture, struct tap *tap)
{
    forget_tap(capture, tap);
    LL_DELETE(capture->taps, tap);
}

void capture_set_active(struct capture *capture, struct tap *tap, bool active)
{
    if (active && !tap->active)
        waiter_wake(capture->waiter);
    tap->active = active;
}

struct producer *capture_producer(struct capture *capture)
{
    return &capture->producer;
}

void capture_let_go(struct capture *capture, struct pipeline *pipeline)
{
    producer_forget(&capture->producer, pipeline_client(pipeline));
    producer_release(&capture->producer);
}

struct roster *capture_roster(const struct capture *capture)
{
    return roster_new(capture->history);
}

void capture_write_roster(const struct capture *capture, size_t most_changes, FILE *out)
{
    roster_write(capture->history, most_changes, out);
}

struct wallclock capture_clock(const struct capture *capture)
{
    return capture->clock;
}

uint64_t capture_horizon(struct capture *capture)
{
    pthread_mutex_lock(&capture->progress.lock);
    uint64_t horizon = capture->progress.horizon;
    pthread_mutex_unlock(&capture->progress.lock);
    return horizon;
}

uint64_t capture_stack_horizon(struct capture *capture)
{
    pthread_mutex_lock(&capture->progress.lock);
    uint64_t horizon = capture->progress.stack_horizon;
    pthread_mutex_unlock(&capture->progress.lock);
    return horizon;
}

void capture_catch_up_stacks(struct capture *capture)
{
    struct progress *progress = &capture->progress;
    uint64_t deadline = clock_now(CLOCK_MONOTONIC) + STACK_QUEUE_PATIENCE_NSEC + CLOCK_SEC;

    capture_catch_up(capture);
    pthread_mutex_lock(&progress->lock);
    for (uint64_t routed = progress->horizon; progress->stack_horizon < routed;)
        if (!thread_wait(&progress->made, &progress->lock, deadline))
            break;
    pthread_mutex_unlock(&progress->lock);
}

struct stacks *capture_stacks(struct capture *capture)
{
    return capture->stacks;
}

struct capture_counts capture_counts(struct capture *capture)
{
    pthread_mutex_lock(&capture->progress.lock);
    struct capture_counts counts = capture->progress.counts;
    pthread_mutex_unlock(&capture->progress.lock);
    return counts;
}
