/* call_rings.c - reads a group's rings, as buffers of the capture, for the runs' pipelines.
 *
 * A full ring drops the newest events, and counts them for each run.  A loss becomes two records
 * of the merge: one where it may have begun, so that no span is paired across it, and one where it
 * ended, with the counts. */
#include "source/bpf/run/call_group.h"
#include "source/bpf/syscalls/call_stacks.h"

#include <sys/param.h>

enum { RELEASE_BYTES = 16 * 1024 }; /* more often would keep taking a line from the writer */

enum { PREFETCH_BYTES = 1024 };

struct ring_reader {
    const struct call_hooks *hooks;
    struct ring_state *state;
    unsigned cpu;
    uint64_t position, head, released;
    uint64_t last_nsec;
    uint32_t reported[CALL_SLOTS];
    enum { LOSS_NONE, LOSS_BEGUN, LOSS_ENDED } phase;
    uint32_t losses[CALL_SLOTS];
    uint64_t loss_ends_at;
};

/* Takes counts since the start, which may be older than some that have been seen. */
static bool begin_loss(struct ring_reader *reader, const uint32_t lost[CALL_SLOTS], uint64_t until,
                       struct merge_record *record)
{
    bool found = false;

    for (size_t i = 0; i < CALL_SLOTS; i++) {
        uint32_t more = __atomic_load_n(&lost[i], __ATOMIC_RELAXED) - reader->reported[i];

        reader->losses[i] = more <= INT32_MAX ? more : 0;
        reader->reported[i] += reader->losses[i];
        found |= reader->losses[i] != 0;
    }
    if (!found)
        return false;
    reader->phase = LOSS_BEGUN;
    reader->loss_ends_at = MAX(until, reader->last_nsec);
    record->nsec = reader->last_nsec ?: until;
    record->data = reader;
    record->size = 0;
    return true;
}

static bool end_loss(struct ring_reader *reader, struct merge_record *record)
{
    reader->phase = LOSS_ENDED;
    record->nsec = reader->last_nsec = reader->loss_ends_at;
    record->data = reader;
    record->size = 0;
    for (size_t i = 0; i < CALL_SLOTS; i++)
        record->missed = MAX(record->missed, reader->losses[i]);
    return true;
}

/* Looks for losses that no record has followed.  They are read before the head is looked at again,
 * so none of them is later than a record that has yet to be taken. */
static bool find_last_loss(struct ring_reader *reader, struct merge_record *record)
{
    uint32_t lost[CALL_SLOTS];

    if (!__atomic_load_n(&reader->state->unreported, __ATOMIC_ACQUIRE))
        return false;
    for (size_t i = 0; i < CALL_SLOTS; i++)
        lost[i] = __atomic_load_n(&reader->state->lost[i], __ATOMIC_ACQUIRE);
    uint64_t until = __atomic_load_n(&reader->state->last_lost_at, __ATOMIC_ACQUIRE);
    return __atomic_load_n(&reader->state->head, __ATOMIC_ACQUIRE) == reader->position &&
           begin_loss(reader, lost, until, record);
}

static bool next(void *context, struct merge_record *record)
{
    struct ring_reader *reader = context;

    if (reader->phase == LOSS_BEGUN)
        return end_loss(reader, record);
    for (;;) {
        if (reader->position - reader->released >= RELEASE_BYTES)
            __atomic_store_n(&reader->state->tail, reader->released = reader->position,
                             __ATOMIC_RELEASE);
        if (reader->position == reader->head &&
            reader->position ==
                (reader->head = __atomic_load_n(&reader->state->head, __ATOMIC_ACQUIRE)))
            return find_last_loss(reader, record);
        const struct call_record *found = call_hooks_record(
            reader->hooks, reader->cpu, reader->position & (reader->hooks->context.shape.size - 1));
        reader->position += (uint64_t)found->words * WORD;
        if (found->audience) {
            for (int line = 0; line < 2; line++) /* which is about what one record takes */
                __builtin_prefetch((const char *)found + PREFETCH_BYTES + 64 * line);
            record->nsec = reader->last_nsec = found->nsec;
            record->data = found;
            record->size = found->words * WORD;
            return true;
        }
        if (begin_loss(reader, found->lost, found->nsec, record))
            return true;
    }
}

static void deliver_loss(const struct call_group *group, const struct ring_reader *reader,
                         uint64_t until)
{
    struct producer *producer = capture_producer(group->source->source.host->capture);

    for (size_t slot = 0; slot < CALL_SLOTS; slot++) {
        const struct bpf_run *run = group->runs[slot];

        if (!run || !reader->losses[slot] || reader->loss_ends_at < run->started_at)
            continue;
        for (size_t i = 0; i < run->npipelines; i++) {
            producer_claim(producer, pipeline_client(run->pipelines[i]));
            if (reader->phase == LOSS_BEGUN)
                pipeline_blind(run->pipelines[i], until);
            else
                pipeline_lose(run->pipelines[i], RING_OVERRUN, until, reader->losses[slot]);
        }
    }
}

static const struct rule *find_rules(const struct compiled *compiled,
                                     const struct call_record *record)
{
    unsigned type = ((const struct syscall_head *)record->image.event)->common_type;
    bool is_raw = type < SYSCALL_SIDES;
    enum site_kind kind = (type % SYSCALL_SIDES ? SITE_RAW_EXIT : SITE_RAW_ENTER) + !is_raw;

    for (const struct site *site = compiled->sites; site < compiled->sites + compiled->nsites;
         site++)
        if (site->kind == kind)
            return site->probes[is_raw ? 0 : type / SYSCALL_SIDES - 1].rules;
    return NULL;
}

/* What the kernel has dropped for a limit goes before the first event of the next window. */
static void offer_limited(struct bpf_run *run, const struct rule *rules,
                          const struct pmev_event *event, uint64_t boot)
{
    struct control *control = run_control(run);

    if (control->limited_until && boot >= control->limited_until) {
        harvest_before_event(run, event->nsec);
        control->limited_until = 0;
    }
    pipeline_offer_from(capture_producer(run->run.source->host->capture), *run->pipelines, rules,
                        event);
    uint64_t until = pipeline_limited_until(*run->pipelines, run->compiled->limit);
    if (until > event->nsec && !control->limited_until)
        control->limited_until = boot + (until - event->nsec);
}

/* An entry that had to wait keeps its place in the stream, but a span needs its true time. */
static uint32_t decode(struct tap *tap, const struct merge_record *merged, struct pmev_event *event)
{
    const struct call_group *group = (void *)((char *)tap - offsetof(struct call_group, tap));
    struct producer *producer = capture_producer(group->source->source.host->capture);
    const struct call_record *record = merged->data;
    uint64_t wall = event->nsec;
    char cgroup[PROCFS_CGROUP_SIZE];

    if (merged->size == 0) {
        const struct ring_reader *reader = merged->data;
        deliver_loss(group, reader, wall + MAX(reader->loss_ends_at, merged->nsec) - merged->nsec);
        return 0;
    }
    producer->unsure = 0;
    for (uint32_t audience = record->audience; audience; audience &= audience - 1) {
        struct bpf_run *run = group->runs[__builtin_ctz(audience)];
        const struct rule *rules =
            run && record->image.nsec >= run->started_at ? find_rules(run->compiled, record) : NULL;

        if (!rules)
            continue;
        messages_describe(run, &record->image, cgroup, event);
        event->size = merged->size - RECORD_EVENT_AT;
        event->nsec = rules->half ? wall - (record->nsec - record->image.nsec) : wall;
        if (run->compiled->limit && run->npipelines == 1) {
            offer_limited(run, rules, event, merged->nsec);
            continue;
        }
        for (size_t i = 0; i < run->npipelines; i++)
            pipeline_offer_from(producer, run->pipelines[i], rules, event);
    }
    return 0;
}

/* The capture names the stacks, and then routes the events and marks the gaps. */
static uint32_t decode_with_stacks(struct tap *tap, const struct merge_record *merged,
                                   struct pmev_event *event)
{
    struct call_group *group = (void *)((char *)tap - offsetof(struct call_group, tap));
    const struct bpf_run *run = group->runs[group->last_slot];
    const struct call_record *record = merged->data;
    const struct rule *rules = merged->size && run ? find_rules(run->compiled, record) : NULL;

    if (!rules)
        return 0;
    messages_describe(run, &record->image, group->cgroup, event);
    event->size = group->hooks.context.stacks
                      ? call_stacks_read(record, group->registers, &tap->sample)
                      : merged->size - RECORD_EVENT_AT;
    event->nsec -= rules->half ? record->nsec - record->image.nsec : 0;
    return rules->probe->id;
}

static unsigned percent_full(void *context)
{
    const struct ring_reader *reader = context;
    uint64_t held = __atomic_load_n(&reader->state->head, __ATOMIC_RELAXED) - reader->position;

    return (unsigned)(100 * held / reader->hooks->context.shape.size);
}

static void free_readers(struct call_group *group)
{
    router_free(group->tap.router);
    free(group->rings);
    free(group->readers);
    group->tap.router = NULL;
}

int call_rings_tap(struct call_group *group, struct why *why)
{
    struct capture *capture = group->source->source.host->capture;
    size_t cpus = group->hooks.frames.count;
    unsigned stacks = group->stacks;

    group->rings = calloc(cpus, sizeof(*group->rings));
    group->readers = calloc(cpus, sizeof(*group->readers));
    group->tap = (struct tap){ .rings = group->rings,
                               .nrings = cpus,
                               .decode = stacks ? decode_with_stacks : decode,
                               .knows_tasks = true,
                               .stacks = stacks,
                               .router = router_new() };
    bool ready = group->rings && group->readers && group->tap.router;
    for (unsigned cpu = 0; ready && cpu < cpus; cpu++) {
        group->readers[cpu] = (struct ring_reader){ .hooks = &group->hooks,
                                                    .state = call_hooks_state(&group->hooks, cpu),
                                                    .cpu = cpu };
        group->rings[cpu] =
            (struct tap_ring){ { &group->readers[cpu], next, percent_full }, (int)cpu, -1 };
    }
    capture_lock(capture);
    ready = ready && capture_add(capture, &group->tap) >= 0;
    capture_unlock(capture);
    if (!ready)
        free_readers(group);
    return ready ? 0 : why_no_memory(why);
}

void call_rings_untap(struct call_group *group)
{
    struct capture *capture = group->source->source.host->capture;

    if (!group->tap.router)
        return;
    capture_lock(capture);
    capture_remove(capture, &group->tap);
    capture_unlock(capture);
    free_readers(group);
}
