#include "source/tracefs/flight.h"

#include "base/clock.h"
#include "source/capture/fence.h"
#include "source/capture/record.h"
#include "source/capture/stack_queue.h"
#include "source/flight_gaps.h"
#include "source/tasks/namespaces.h"
#include "source/tasks/process_fields.h"
#include "source/tracefs/pages.h"
#include "source/tracefs/probes.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum { EVENTS_PER_TURN = 256 };

struct flight {
    pthread_mutex_t pages_lock;
    struct pages *pages;
    uint64_t started;
    struct flight_gaps gaps;
    char marked[UNREAD_VALUES_ROOM]; /* under pages_lock */
};

struct replay {
    struct source_snapshot *snapshot;
    struct wallclock clock;
    struct producer producer;
    struct router *router;
    struct process_fields process_fields;
    struct roster *roster;
    uint64_t after, until, complete_since; /* on the trace clock */
    struct snapshot_gaps gaps;
    unsigned count;
    struct stacks *stacks;
    struct stack_records *stack_records; /* NULL if the recorder has no stacks */
    uint64_t names_deadline;
    char *room; /* for unread_values_mark() */
};

int flight_check(const struct plan *plan, struct why *why)
{
    const char *tested = process_fields_tested(plan);

    if (plan->uses & (FILTER_USES_UID | FILTER_USES_CGROUP))
        return why_set(why, -ENOTSUP, "a flight recorder keeps no UID or CGROUP");
    if (tested)
        return why_set(
            why, -ENOTSUP,
            "a flight recorder keeps no %s; to test that, make a stream with set always=yes",
            tested);
    if (plan->summary || plan->pairing)
        return why_set(why, -ENOTSUP,
                       "a flight recorder gives only events; make spans and statistics from its "
                       "archive, with pmktrace watch -a");
    return 0;
}

int flight_start(struct tracefs_run *run, struct why *why)
{
    const int *cpus;
    struct instance *instance = run->run.probes->tap->instance;
    struct merge_source source = instance_source(instance);
    size_t count = instance_cpus(instance, &cpus);
    size_t bytes = pool_recorder_kib(run->run.request.plan) * 1024 + source.page_size;
    struct flight *flight = run->flight = calloc(1, sizeof(*flight));

    if (!flight || !(flight->pages = pages_new(&source, cpus, count, bytes)))
        return why_no_memory(why);
    flight->started = clock_now(CLOCK_BOOTTIME);
    return 0;
}

void flight_free(struct flight *flight)
{
    if (flight)
        pages_free(flight->pages);
    free(flight);
}

void flight_note_gap(struct flight *flight, uint64_t count)
{
    flight_gaps_note(&flight->gaps, count);
}

static void mark_gap(struct replay *replay, uint64_t nsec, uint64_t count)
{
    router_lose(replay->router, wallclock_convert(&replay->clock, nsec), count);
    replay->complete_since = MAX(replay->complete_since, nsec);
}

static void mark_noted_gaps(struct replay *replay, uint64_t until)
{
    for (const struct flight_gap *gap; (gap = snapshot_gaps_next(&replay->gaps, until));)
        mark_gap(replay, gap->noticed, gap->count);
}

static struct stack_sample *complete(struct stack_sample *stack, uint64_t nsec, int pid)
{
    stack->pid = (pid > 0 ? pid_to_ours(pid) : 0) ?: -1;
    stack->nsec = nsec;
    return stack;
}

/* A first pass asks for all the names, so that the second seldom waits for one. */
static bool ask_for_names(void *context, const struct merge_record *record,
                          struct stack_sample *stack)
{
    struct replay *replay = context;
    struct pmev_event event = { .cpu = record->cpu,
                                .tid = record_head(record->data, record->size).tid };
    struct stack_ids ids;

    if (stack && stack->nuser) {
        roster_describe(replay->roster, record->nsec, &event);
        stacks_identify(replay->stacks, complete(stack, record->nsec, event.pid), &ids);
    }
    return !*replay->snapshot->cancelled;
}

/* The reader's pipeline is let go of before any wait. */
static void add_stacks(struct replay *replay, const struct stack_sample *stack,
                       struct pmev_event *event)
{
    char *bytes = replay->stack_records->event;
    struct stack_ids ids;

    if (!stacks_identify(replay->stacks, stack, &ids)) {
        producer_release(&replay->producer);
        ids = stacks_await(replay->stacks, stack, replay->names_deadline);
    }
    event->size = MIN(event->size, STACK_RECORDS_EVENT_MAX);
    event->data = memmove(bytes, event->data, event->size);
    memcpy(bytes + event->size, &ids, sizeof(ids));
    event->size += sizeof(ids);
}

static bool deliver(void *context, const struct merge_record *record, struct stack_sample *stack)
{
    struct replay *replay = context;
    struct record_head head = record_head(record->data, record->size);
    struct pmev_event event = { .nsec = wallclock_convert(&replay->clock, record->nsec),
                                .cpu = record->cpu,
                                .tid = head.tid,
                                .size = record->size,
                                .data = record->data };

    if (++replay->count % EVENTS_PER_TURN == 0)
        producer_release(&replay->producer);
    if (replay->snapshot->play_until)
        replay->snapshot->play_until(replay->snapshot->context, &replay->producer, record->nsec);
    mark_noted_gaps(replay, record->nsec);
    if (record->missed)
        mark_gap(replay, record->nsec, record->missed);
    if (!stack)
        return true;
    tracefs_mark_unread(replay->router, head.probe, &event, replay->room);
    if (process_fields_concern(&replay->process_fields, head.probe))
        process_fields_complete(&replay->process_fields, NULL, head.probe, record->nsec, &event);
    roster_describe(replay->roster, record->nsec, &event);
    replay->producer.unsure = event.pid < 0 ? FILTER_USES_PID | FILTER_USES_COMM : 0;
    if (replay->stack_records)
        add_stacks(replay, complete(stack, record->nsec, event.pid), &event);
    router_deliver(replay->router, head.probe, &event);
    return !*replay->snapshot->cancelled;
}

/* The first pull saves the oldest events from being overwritten during the fence, and the
 * second gets those that were still being written. */
static int pull(struct pages *pages, uint64_t until)
{
    int code = pages_pull(pages, until);

    pages_trim(pages);
    fence_wait();
    return code < 0 ? code : pages_pull(pages, until);
}

static int prepare(struct replay *replay, struct capture *capture)
{
    const struct plan *plan = replay->snapshot->plan;

    capture_catch_up(capture); /* for the task table */
    capture_lock(capture);
    replay->roster = capture_roster(capture);
    replay->clock = capture_clock(capture);
    capture_unlock(capture);
    if (!replay->roster || !(replay->router = router_new()))
        return -ENOMEM;
    if (replay->stack_records)
        stack_records_learn(replay->stack_records);
    replay->stacks = capture_stacks(capture);
    replay->names_deadline = clock_now(CLOCK_MONOTONIC) + STACK_QUEUE_PATIENCE_NSEC;
    roster_sort(replay->roster);
    router_set_producer(replay->router, &replay->producer);
    for (const struct rule *rule = plan->rules; rule; rule = plan_next_probe(plan, rule)) {
        process_fields_learn(&replay->process_fields, rule->probe);
        if (router_add(replay->router, replay->snapshot->pipeline, rule) < 0)
            return -ENOMEM;
    }
    return 0;
}

static int run_replay(struct replay *replay, struct flight *flight)
{
    struct source_position *position = &replay->snapshot->position;

    replay->after = source_snapshot_after(replay->snapshot, flight->started);
    replay->complete_since = MAX(replay->after, roster_since(replay->roster));
    if (position->until && position->until < flight->started) /* it was redefined */
        mark_gap(replay, flight->started, 1);
    flight_gaps_copy(&flight->gaps, replay->after, replay->until, &replay->gaps);

    if (replay->stack_records)
        pages_replay(flight->pages, replay->after, replay->until, replay->stack_records,
                     ask_for_names, replay);
    int code = pages_replay(flight->pages, replay->after, replay->until, replay->stack_records,
                            deliver, replay);
    if (code < 0 || *replay->snapshot->cancelled) /* the next one starts after what has been sent */
        mark_gap(replay, replay->until, 1);
    else
        mark_noted_gaps(replay, replay->until);
    producer_release(&replay->producer);
    *position = (struct source_position){ replay->until,
                                          wallclock_convert(&replay->clock, replay->complete_since),
                                          wallclock_convert(&replay->clock, replay->until) };
    return code;
}

int flight_read(const struct tracefs_run *run, struct source_snapshot *snapshot, struct why *why)
{
    struct flight *flight = run->flight;

    pthread_mutex_lock(&flight->pages_lock);
    snapshot->until = snapshot->until ?: clock_now(CLOCK_BOOTTIME);
    struct replay replay = { snapshot, .until = snapshot->until, .room = flight->marked };
    int code = pull(flight->pages, replay.until);
    if (run->run.request.plan->stacks &&
        !(replay.stack_records = malloc(sizeof(*replay.stack_records))))
        code = -ENOMEM;
    if (code == 0 && (code = prepare(&replay, run->run.source->host->capture)) == 0)
        code = run_replay(&replay, flight);
    pthread_mutex_unlock(&flight->pages_lock);
    router_free(replay.router);
    roster_free(replay.roster);
    free(replay.stack_records);
    return code < 0 ? why_no_memory(why) : 0;
}
