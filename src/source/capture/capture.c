#include "source/capture/capture.h"

#include "base/clock.h"
#include "source/capture/fence.h"
#include "source/capture/record.h"
#include "source/capture/stacks.h"
#include "source/capture/waiter.h"
#include "source/capture/wallclock.h"
#include "source/tasks/uids.h"
#include "source/tracefs/mount.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sdt.h>
#include <utlist.h>

enum {
    PASS_EVENTS = 32768,
    ACTIVE_PERIOD_MSEC = 20, /* the kernel's wake-up at a fill level cannot be relied on */
    QUIET_PERIOD_MSEC = 500,
    USER_STACK_PERIOD_MSEC = 1, /* frames can be named only while their process lives */
};

#define FRESH_NSEC (CLOCK_MSEC / 4)
#define RESEED_NSEC CLOCK_SEC
#define CATCH_UP_NSEC (2 * CLOCK_SEC)

struct capture {
    pthread_mutex_t lock;
    pthread_mutex_t turn; /* so that a flood cannot keep the lock from a fetch */
    pthread_t thread;
    bool started, stopping;
    struct waiter *waiter;
    struct tap *taps;
    struct merge *merge;
    struct fence *fence;
    struct wallclock clock;
    struct tasks *tasks;
    struct uids *uids;
    struct stacks *stacks;
    unsigned stack_kinds; /* that it can name */
    struct task_history *history;
    uint64_t routed_to;
    bool detailed, tasks_stale, seeding;
    uint64_t seed_at, drained_at;
    uint64_t events, overruns;
};

void capture_lock(struct capture *capture)
{
    pthread_mutex_lock(&capture->turn);
    pthread_mutex_lock(&capture->lock);
    pthread_mutex_unlock(&capture->turn);
}

void capture_unlock(struct capture *capture)
{
    pthread_mutex_unlock(&capture->lock);
}

void capture_wait(struct capture *capture, pthread_cond_t *condition, uint64_t deadline)
{
    struct timespec until = clock_timespec(deadline);

    pthread_cond_clockwait(condition, &capture->lock, CLOCK_MONOTONIC, &until);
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

static void route(struct capture *capture, const struct merge_record *record)
{
    struct tap *tap = record->owner;
    struct record_head head = record_head(record->data, record->size);
    struct pmev_event event;

    capture->routed_to = record->nsec;
    vote(tap, head.probe);
    event.nsec = wallclock_convert(&capture->clock, record->nsec);
    if (record->missed) {
        DTRACE_PROBE2(ktrace, loss, record->cpu, record->missed);
        router_lose(tap->router, event.nsec, record->missed);
        capture->overruns += record->missed;
        capture->tasks_stale |= tap->lifecycle != NULL;
    }
    event.cpu = record->cpu;
    event.tid = head.tid;
    event.data = record->data;
    event.size = record->size;
    tasks_describe(capture->tasks, &event);
    if (tap->stacks && !(capture->stacks && stacks_join(capture->stacks, capture->merge, &event)))
        return;
    router_deliver(tap->router, head.probe, &event);
    int renewed =
        tap->lifecycle ? lifecycle_apply(tap->lifecycle, capture->tasks, head.probe, &event) : 0;
    if (renewed && capture->stacks)
        stacks_forget(capture->stacks, renewed);
}

static void warn_of_loss(void *context, const struct merge_record *record)
{
    const struct capture *capture = context;
    const struct tap *tap = record->owner;

    router_blind(tap->router, wallclock_convert(&capture->clock, record->nsec));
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

void capture_yield(struct capture *capture)
{
    capture_unlock(capture);
    capture_lock(capture);
}

void capture_seed(struct capture *capture)
{
    while (capture->seeding && seed_some(capture)) /* which began too early to serve */
        capture_yield(capture);
    capture->tasks_stale = true;
    capture->seed_at = 0;
    while (seed_some(capture))
        capture_yield(capture);
}

/* Returns whether there is more to do at once. */
static bool run_pass(struct capture *capture)
{
    uint64_t fence = fence_passed(capture->fence);
    uint64_t now = sample_clocks(capture);
    uint64_t next_uid_change = capture->uids ? 0 : UINT64_MAX;
    const struct merge_record *record;
    unsigned count = 0;

    merge_begin(capture->merge, now, fence);
    for (; count < PASS_EVENTS && (record = merge_next(capture->merge)); count++) {
        if (record->nsec >= next_uid_change)
            next_uid_change =
                uids_apply(capture->uids, capture->tasks, record->nsec, &capture->tasks_stale);
        route(capture, record);
    }
    DTRACE_PROBE1(ktrace, drain, count);
    capture->events += count;
    if (count == PASS_EVENTS)
        return true;
    if (merge_wants_fence(capture->merge))
        fence_request(capture->fence);
    capture->drained_at = now;
    return false;
}

void capture_drain(struct capture *capture)
{
    if (clock_now(CLOCK_BOOTTIME) - capture->drained_at >= FRESH_NSEC)
        run_pass(capture);
}

void capture_catch_up(struct capture *capture)
{
    const struct timespec step = clock_timespec(MERGE_SLACK_NSEC);
    uint64_t start = clock_now(CLOCK_BOOTTIME);

    while (merge_horizon(capture->merge) < start &&
           clock_now(CLOCK_BOOTTIME) - start < CATCH_UP_NSEC) {
        capture_unlock(capture);
        nanosleep(&step, NULL);
        capture_lock(capture);
        run_pass(capture);
    }
}

static int period_msec(const struct capture *capture)
{
    int period = QUIET_PERIOD_MSEC;

    for (const struct tap *tap = capture->taps; tap; tap = tap->next) {
        if (tap->active && (tap->stacks & 1U << SPEC_USER_STACK))
            return USER_STACK_PERIOD_MSEC;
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

int capture_new(struct capture **out, struct why *why)
{
    struct capture *capture = calloc(1, sizeof(*capture));

    if (!capture)
        return why_no_memory(why);
    pthread_mutex_init(&capture->lock, NULL);
    pthread_mutex_init(&capture->turn, NULL);
    sample_clocks(capture);
    capture->started = (capture->waiter = waiter_new()) && (capture->merge = merge_new()) &&
                       (capture->fence = fence_new()) &&
                       (capture->tasks = tasks_new(mount_in_root_pid_namespace())) &&
                       pthread_create(&capture->thread, NULL, run, capture) == 0;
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
    waiter_free(capture->waiter);
    merge_free(capture->merge);
    fence_free(capture->fence);
    task_history_free(capture->history);
    tasks_free(capture->tasks);
    uids_free(capture->uids);
    stacks_free(capture->stacks);
    free(capture);
}

static void forget_tap(struct capture *capture, const struct tap *tap)
{
    const int *cpus;
    size_t count = instance_cpus(tap->instance, &cpus);

    for (size_t i = 0; i < count; i++)
        waiter_remove(capture->waiter, instance_fd(tap->instance, cpus[i]));
    merge_remove(capture->merge, tap);
}

int capture_add(struct capture *capture, struct tap *tap)
{
    struct merge_source source = instance_source(tap->instance);
    const int *cpus;
    size_t count = instance_cpus(tap->instance, &cpus);

    for (size_t i = 0; i < count; i++) {
        if (merge_add(capture->merge, &source, cpus[i], tap) < 0 ||
            waiter_add(capture->waiter, instance_fd(tap->instance, cpus[i])) < 0) {
            forget_tap(capture, tap);
            return -ENOMEM;
        }
    }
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

static void read_details(struct capture *capture)
{
    while (tasks_detail_some(capture->tasks))
        capture_yield(capture);
}

int capture_track(struct capture *capture, unsigned uses, struct why *why)
{
    bool detailed = uses & (FILTER_USES_UID | FILTER_USES_CGROUP);
    bool started = (uses & FILTER_USES_UID) && !capture->uids;

    if (started) {
        int code = uids_new(&capture->uids, why);
        if (code < 0)
            return code;
    } else if (!(uses & FILTER_USES_UID)) {
        uids_free(capture->uids);
        capture->uids = NULL;
    }
    if (started || detailed != capture->detailed)
        tasks_set_detailed(capture->tasks, detailed);
    if (started || (detailed && !capture->detailed)) {
        read_details(capture);
        /* Those still to be born, in the stream, would inherit what was read too late for them. */
        capture_catch_up(capture);
        read_details(capture);
    }
    capture->detailed = detailed;
    return 0;
}

int capture_name_frames(struct capture *capture, unsigned kinds, struct why *why)
{
    struct stacks *stacks = NULL;

    if (kinds && !(kinds & ~capture->stack_kinds))
        return 0;
    if (kinds) {
        capture_unlock(capture);
        int code = stacks_new(kinds, &stacks, why);
        capture_lock(capture);
        if (code < 0)
            return code;
    }
    stacks_free(capture->stacks);
    capture->stacks = stacks;
    capture->stack_kinds = kinds ? kinds | 1U << SPEC_USER_STACK : 0;
    return 0;
}

int capture_remember(struct capture *capture, bool wanted, struct why *why)
{
    if (!wanted) {
        task_history_free(capture->history);
        capture->history = NULL;
    } else if (!capture->history &&
               !(capture->history = task_history_new(capture->tasks, &capture->routed_to))) {
        return why_no_memory(why);
    }
    return 0;
}

struct roster *capture_roster(const struct capture *capture)
{
    return roster_new(capture->history);
}

uint64_t capture_wall(const struct capture *capture, uint64_t boot)
{
    return wallclock_convert(&capture->clock, boot);
}

uint64_t capture_horizon(const struct capture *capture)
{
    return capture_wall(capture, merge_horizon(capture->merge));
}

struct capture_counts capture_counts(const struct capture *capture)
{
    return (struct capture_counts){ capture->events, capture->overruns, merge_late(capture->merge),
                                    tasks_count(capture->tasks) };
}
