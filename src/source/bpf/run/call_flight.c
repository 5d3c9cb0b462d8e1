/* call_flight.c - the system calls of a flight recorder, whose rings overwrite their oldest
 * records.
 *
 * Each record gives the size of the one before it.  A snapshot copies from the newest backwards,
 * until it has enough or the writer has come round to meet it. */
#include "source/bpf/run/call_group.h"
#include "source/capture/fence.h"

#include <sys/param.h>

enum { PULLS = 2, EVENTS_PER_TURN = 256, WRITER_REACH = RECORD_MAX + 64 };

/* What has been copied from one CPU, in one or two goes. */
struct copy {
    struct {
        char *bytes;
        size_t at, size;
    } pulls[PULLS];
    uint32_t newest; /* the number of the last record that has been copied or passed over */
    uint32_t missed[PULLS];
    uint32_t last_in_time; /* that of the last which is not too late for this snapshot */
};

struct playback {
    struct bpf_run *run;
    struct source_snapshot *snapshot;
    struct wallclock clock;
    struct copy *copies;
    struct merge *merge;
    const struct merge_record *next;
    const struct rule *rules[PROBE_IDS_END - PROBE_IDS_FIRST]; /* the reader's */
    uint64_t after, complete_since;
    struct snapshot_gaps gaps;
    unsigned count;
};

static bool is_intact(const struct call_hooks *hooks, unsigned cpu, uint64_t position)
{
    __atomic_thread_fence(__ATOMIC_ACQUIRE);
    return __atomic_load_n(&call_hooks_state(hooks, cpu)->head, __ATOMIC_RELAXED) + WRITER_REACH <=
           position + hooks->context.shape.size;
}

/* Copies the records after copy->newest, and counts those among them that have gone. */
static bool pull(const struct playback *playback, unsigned cpu, size_t which)
{
    const struct call_hooks *hooks = &playback->run->group->hooks;
    struct copy *copy = &playback->copies[cpu];
    uint64_t end = __atomic_load_n(&call_hooks_state(hooks, cpu)->last, __ATOMIC_ACQUIRE);
    size_t size = hooks->context.shape.size, at = size;
    uint32_t newest = copy->newest, gone = 0;
    char *bytes = copy->pulls[which].bytes = end ? malloc(size) : NULL;

    for (uint64_t position = end - 1; bytes;) {
        const struct call_record *record = call_hooks_record(hooks, cpu, position % size);
        struct call_record head;

        memcpy(&head, record, offsetof(struct call_record, image));
        if (!is_intact(hooks, cpu, position))
            break;
        if (position == end - 1)
            newest = head.audience;
        if (head.audience == copy->newest || head.nsec <= playback->after) {
            gone = 0;
            break;
        }
        memcpy(bytes + at - head.words * WORD, record, (size_t)head.words * WORD);
        gone = head.audience - copy->newest;
        if (!is_intact(hooks, cpu, position))
            break;
        at -= (size_t)head.words * WORD;
        if (--gone == 0)
            break;
        position -= (uint64_t)head.previous_words * WORD;
    }
    copy->pulls[which].at = at;
    copy->pulls[which].size = size;
    copy->missed[which] = gone;
    copy->last_in_time = which ? copy->last_in_time : copy->newest;
    copy->newest = newest;
    return bytes || !end;
}

static bool next(void *context, struct merge_record *record)
{
    struct copy *copy = context;

    for (size_t i = 0; i < PULLS; i++) {
        if (copy->pulls[i].at == copy->pulls[i].size)
            continue;
        const struct call_record *found = (const void *)(copy->pulls[i].bytes + copy->pulls[i].at);
        copy->pulls[i].at += (size_t)found->words * WORD;
        record->nsec = found->nsec;
        record->data = found;
        record->size = found->words * WORD;
        record->missed = i ? 0 : copy->missed[i]; /* the second's were lost after the snapshot */
        copy->missed[i] = 0;
        return true;
    }
    return false;
}

static void mark_gap(struct playback *playback, struct producer *producer, uint64_t nsec,
                     uint64_t count)
{
    struct pipeline *pipeline = playback->snapshot->pipeline;

    producer_claim(producer, pipeline_client(pipeline));
    pipeline_lose(pipeline, RING_OVERRUN, wallclock_convert(&playback->clock, nsec), count);
    playback->complete_since = MAX(playback->complete_since, nsec);
}

static void mark_noted_gaps(struct playback *playback, struct producer *producer, uint64_t until)
{
    for (const struct flight_gap *gap; (gap = snapshot_gaps_next(&playback->gaps, until));)
        mark_gap(playback, producer, gap->noticed, gap->count);
}

static void play(struct playback *playback, struct producer *producer,
                 const struct merge_record *merged)
{
    const struct call_record *record = merged->data;
    const struct rule *rules =
        playback->rules[((const struct syscall_head *)record->image.event)->common_type];
    struct pmev_event event = { .nsec = wallclock_convert(&playback->clock, merged->nsec),
                                .size = merged->size - RECORD_EVENT_AT };
    char cgroup[PROCFS_CGROUP_SIZE];

    playback->copies[merged->cpu].last_in_time = record->audience;
    if (++playback->count % EVENTS_PER_TURN == 0)
        producer_release(producer);
    if (merged->missed)
        mark_gap(playback, producer, merged->nsec, merged->missed);
    messages_describe(playback->run, &record->image, cgroup, &event);
    producer->unsure = 0;
    if (rules)
        pipeline_offer_from(producer, playback->snapshot->pipeline, rules, &event);
}

static void play_until(void *context, struct producer *producer, uint64_t nsec)
{
    struct playback *playback = context;

    while (playback->next && playback->next->nsec <= nsec && !*playback->snapshot->cancelled) {
        mark_noted_gaps(playback, producer, playback->next->nsec);
        play(playback, producer, playback->next);
        playback->next = merge_next(playback->merge);
    }
    mark_noted_gaps(playback, producer, nsec);
}

/* The latest snapshot that ended no later than this one begins says where each CPU had got to. */
static void recall(struct playback *playback, size_t cpus)
{
    const struct flight_mark *best = NULL, *marks = playback->run->group->marks;

    for (const struct flight_mark *mark = marks; mark < marks + FLIGHT_MARKS; mark++)
        if (mark->numbers && mark->until <= playback->after && (!best || mark->until > best->until))
            best = mark;
    for (size_t cpu = 0; best && cpu < cpus; cpu++)
        playback->copies[cpu].newest = best->numbers[cpu];
}

static void remember(const struct playback *playback, size_t cpus)
{
    struct call_group *group = playback->run->group;
    struct flight_mark *mark = &group->marks[group->nmarks++ % FLIGHT_MARKS];

    mark->until = playback->snapshot->until;
    mark->numbers = mark->numbers ?: calloc(cpus, sizeof(*mark->numbers));
    for (size_t cpu = 0; mark->numbers && cpu < cpus; cpu++)
        mark->numbers[cpu] = playback->copies[cpu].last_in_time;
}

/* The first pull saves the oldest records from being overwritten during the fence, and the second
 * gets those that were still being written. */
static bool prepare(struct playback *playback, unsigned cpus)
{
    struct capture *capture = playback->run->run.source->host->capture;
    const struct plan *plan = playback->snapshot->plan;
    struct syscall_probe probe;
    bool ready = (playback->copies = calloc(cpus, sizeof(*playback->copies))) &&
                 (playback->merge = merge_new());

    if (ready)
        recall(playback, cpus);
    for (unsigned cpu = 0; ready && cpu < cpus; cpu++)
        ready = pull(playback, cpu, 0);
    for (const struct rule *rule = plan->rules; rule; rule = plan_next_probe(plan, rule))
        if (probe_ids_decode(rule->probe, &probe))
            playback->rules[rule->probe->id - PROBE_IDS_FIRST] = rule;
    capture_lock(capture);
    playback->clock = capture_clock(capture);
    capture_unlock(capture);
    return ready;
}

void call_flight_note_skips(struct bpf_run *run)
{
    flight_gaps_note_total(&run->group->gaps, run_skipped(run));
}

static bool begin(struct playback *playback, unsigned cpus)
{
    fence_wait();
    call_flight_note_skips(playback->run);
    flight_gaps_copy(&playback->run->group->gaps, playback->after, playback->snapshot->until,
                     &playback->gaps);
    for (unsigned cpu = 0; cpu < cpus; cpu++)
        if (!pull(playback, cpu, 1) ||
            merge_add_ring(playback->merge,
                           &(struct merge_ring){ &playback->copies[cpu], next, NULL }, (int)cpu,
                           NULL) < 0)
            return false;
    merge_begin(playback->merge, playback->snapshot->until + MERGE_SLACK_NSEC, UINT64_MAX);
    playback->next = merge_next(playback->merge);
    return true;
}

/* Returns what the other part of the recorder does. */
static int play_all(struct playback *playback, struct why *why)
{
    struct source_snapshot *snapshot = playback->snapshot;
    struct bpf_run *run = playback->run;
    struct producer producer = { 0 };
    uint64_t since = 0;
    int code = 0;

    if (snapshot->other) {
        snapshot->play_until = play_until;
        snapshot->context = playback;
        code = snapshot->other->source->ops->snapshot(snapshot->other, snapshot, why);
        since = snapshot->position.complete_since;
    } else if (snapshot->position.until && snapshot->position.until < run->started_at) {
        mark_gap(playback, &producer, run->started_at, 1); /* it was redefined */
    }
    play_until(playback, &producer, snapshot->until);
    if (playback->next)
        mark_gap(playback, &producer, snapshot->until, 1);
    producer_release(&producer);
    snapshot->position = (struct source_position){
        snapshot->until, MAX(since, wallclock_convert(&playback->clock, playback->complete_since)),
        wallclock_convert(&playback->clock, snapshot->until)
    };
    return code;
}

int call_flight_read(struct bpf_run *run, struct source_snapshot *snapshot, struct why *why)
{
    const struct call_hooks *hooks = &run->group->hooks;
    unsigned cpus = (unsigned)hooks->frames.count;
    struct playback playback = { .run = run, .snapshot = snapshot };

    pthread_mutex_lock(&run->group->snapshot_lock);
    snapshot->until = clock_now(CLOCK_BOOTTIME);
    playback.complete_since = playback.after = source_snapshot_after(snapshot, run->started_at);
    bool ready = prepare(&playback, cpus) && begin(&playback, cpus);
    int code = ready ? play_all(&playback, why) : why_no_memory(why);
    if (ready)
        remember(&playback, cpus);
    pthread_mutex_unlock(&run->group->snapshot_lock);
    for (unsigned cpu = 0; playback.copies && cpu < cpus; cpu++)
        for (size_t i = 0; i < PULLS; i++)
            free(playback.copies[cpu].pulls[i].bytes);
    free(playback.copies);
    merge_free(playback.merge);
    return code;
}
