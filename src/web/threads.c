#include "web/threads.h"

#include "base/array.h"

#include <sys/param.h>

enum { SLEEPING_STATES = 0xff, DEAD_STATES = 0x30 };

struct reading {
    struct timeline *timeline;
    const struct kind *kind;
    const struct shaped *record;
    unsigned host;
    uint32_t id;
};

static const struct pmev_param *param_of(const struct reading *reading, enum kind_place place)
{
    static const struct pmev_param absent = { .type = PM_TYPE_U64, .data = "" };
    size_t index = reading->kind->places[place];

    return index == KIND_NO_FIELD ? &absent : &reading->record->fields[index];
}

static uint64_t number_of(const struct reading *reading, enum kind_place place)
{
    const struct pmev_param *param = param_of(reading, place);

    if (param->type == PM_TYPE_32 || param->type == PM_TYPE_U32)
        return param->atom.ul;
    return param->type == PM_TYPE_STRING ? 0 : param->atom.ull;
}

/* When events were first lost after that time, or UINT64_MAX. */
static uint64_t next_loss(const struct timeline *timeline, uint64_t nsec)
{
    const struct gap *gap = timeline_next_gap(timeline, nsec);

    return gap ? MAX(gap->period.from, nsec) : UINT64_MAX;
}

/* Sets *out to NULL for the idle task.  Its last state ends at any gap before that time. */
static int find_thread(const struct reading *reading, int32_t tid, const struct pmev_param *comm,
                       uint64_t nsec, struct states **out)
{
    struct timeline *timeline = reading->timeline;
    struct tracks *tracks = &timeline->tracks[BY_THREAD];
    bool is_text = comm->type == PM_TYPE_STRING;

    *out = NULL;
    if (tid <= 0)
        return 0;
    struct track *track = tracks_mention(tracks, timeline_key(reading->host, tid),
                                         is_text ? comm->data : "", is_text ? comm->size : 0);
    if (!track || !(*out = tracks_states(tracks, track)))
        return -ENOMEM;
    track->newest = reading->id;
    uint64_t lost = next_loss(timeline, states_last(*out).nsec);
    return lost < nsec
               ? states_add(*out, &timeline->spill, (struct state_change){ lost, SPLIT_UNKNOWN })
               : 0;
}

/* What follows a wait is known only from the next, since a predicate may leave some out. */
static int take_wait(const struct reading *reading, bool has_ended)
{
    const struct shaped *record = reading->record;
    struct timeline *timeline = reading->timeline;
    uint64_t duration = number_of(reading, PLACE_duration_ns),
             ran = number_of(reading, PLACE_ran_ns);
    uint64_t start = record->nsec - (record->shape->kind == RECORD_SPAN ? 0 : duration);
    uint64_t end = start + duration;
    uint64_t ready = start + MIN(duration, number_of(reading, PLACE_blocked_ns));
    const struct state_change changes[] = {
        { start - MIN(start, ran), SPLIT_RUNNING },
        { start, SPLIT_BLOCKED },
        { ready, SPLIT_THROTTLED },
        { MIN(ready + number_of(reading, PLACE_throttled_ns), end), SPLIT_RUNNABLE },
        { end, SPLIT_UNKNOWN },
    };
    struct states *states;
    int code = find_thread(reading, record->common[PMEV_TID].atom.l, &record->common[PMEV_COMM],
                           changes[0].nsec, &states);

    if (code < 0 || !states)
        return code;
    states->has_waits = true;
    timeline->has_wait_ends |= has_ended;
    if (record->shape->kind != RECORD_SPAN && has_ended)
        tracks_weigh(&timeline->tracks[BY_THREAD], timeline->tracks[BY_THREAD].last, ran);
    for (size_t i = 0; code == 0 && i + 1 < ARRAY_COUNT(changes); i++)
        if (changes[i].nsec < changes[i + 1].nsec)
            code = states_add(states, &timeline->spill, changes[i]);
    if (code == 0 && (has_ended || !timeline->has_wait_ends))
        code = states_add(states, &timeline->spill, changes[ARRAY_COUNT(changes) - 1]);
    return code;
}

/* A thread that leaves a CPU must have been running, and one that takes a CPU must not. */
static int switch_thread(const struct reading *reading, enum kind_place tid, enum kind_place comm,
                         enum split_state state)
{
    struct timeline *timeline = reading->timeline;
    struct tracks *tracks = &timeline->tracks[BY_THREAD];
    uint64_t now = reading->record->nsec;
    struct states *states;
    int code = find_thread(reading, (int32_t)number_of(reading, tid), param_of(reading, comm), now,
                           &states);

    if (code < 0 || !states || states->has_waits)
        return code;
    struct state_change last = states_last(states);
    states->is_doubtful =
        last.state != SPLIT_UNKNOWN && (last.state == SPLIT_RUNNING) == (tid == PLACE_next_pid);
    if (states->is_doubtful)
        states_amend(states, SPLIT_UNKNOWN);
    else if (last.state == SPLIT_RUNNING && now > last.nsec)
        tracks_weigh(tracks, tracks->last, now - last.nsec);
    return states_add(states, &timeline->spill, (struct state_change){ now, state });
}

/* When the thread that a CPU last switched to is not the one that leaves, a switch is missing. */
static void check_cpu(const struct reading *reading)
{
    struct tracks *tracks = reading->timeline->tracks;
    struct track *cpu = tracks[BY_CPU].last;
    int32_t expected = cpu->running;

    cpu->running = (int32_t)number_of(reading, PLACE_next_pid);
    if (expected == (int32_t)number_of(reading, PLACE_prev_pid) || (int32_t)cpu->key < 0)
        return;
    struct track *thread = tracks_find(&tracks[BY_THREAD], timeline_key(reading->host, expected));
    if (thread && thread->states && !thread->states->has_waits &&
        states_last(thread->states).state == SPLIT_RUNNING &&
        states_last(thread->states).nsec == cpu->last_switch)
        states_amend(thread->states, SPLIT_UNKNOWN);
}

static int take_switch(const struct reading *reading)
{
    const struct pmev_param *letters = param_of(reading, PLACE_prev_state);
    uint64_t bits = number_of(reading, PLACE_prev_state);
    enum split_state state = SPLIT_RUNNABLE;

    if (letters->type == PM_TYPE_STRING && letters->size > 0 && *letters->data != 'R')
        bits = strchr("XZx", *letters->data) ? DEAD_STATES : 1;
    if (bits & SLEEPING_STATES)
        state = bits & DEAD_STATES ? SPLIT_UNKNOWN : SPLIT_BLOCKED;
    reading->timeline->has_switches = true;
    check_cpu(reading);
    reading->timeline->tracks[BY_CPU].last->last_switch = reading->record->nsec;
    return switch_thread(reading, PLACE_prev_pid, PLACE_prev_comm, state)
               ?: switch_thread(reading, PLACE_next_pid, PLACE_next_comm, SPLIT_RUNNING);
}

/* A thread can be woken before it has left its CPU, and then nothing changes. */
static int take_waking(const struct reading *reading)
{
    struct timeline *timeline = reading->timeline;
    uint64_t now = reading->record->nsec;
    struct states *states;

    timeline->has_wakings = true;
    if (!timeline->has_switches)
        return 0;
    int code = find_thread(reading, (int32_t)number_of(reading, PLACE_pid),
                           param_of(reading, PLACE_comm), now, &states);
    if (code < 0 || !states || states->has_waits || states_last(states).state != SPLIT_BLOCKED)
        return code;
    return states_add(states, &timeline->spill, (struct state_change){ now, SPLIT_RUNNABLE });
}

int threads_take(struct timeline *timeline, const struct kind *kind, const struct shaped *record,
                 unsigned host, uint32_t id)
{
    const struct reading reading = { timeline, kind, record, host, id };

    if (kind->role == ROLE_WAIT || kind->role == ROLE_LONG_WAIT)
        return take_wait(&reading, kind->role == ROLE_WAIT);
    if (timeline->is_filtered)
        return 0;
    if (kind->role == ROLE_SWITCH)
        return take_switch(&reading);
    return kind->role == ROLE_WAKING ? take_waking(&reading) : 0;
}

struct period threads_known(const struct timeline *timeline, const struct track *track,
                            struct period period)
{
    const struct states *states = track->states;

    if (!states || states->count == 0)
        return (struct period){ 0 };
    struct state_change last = states_last(states);
    bool goes_on = last.state != SPLIT_UNKNOWN && (states->has_waits || !states->is_doubtful);
    uint64_t end =
        goes_on ? MIN(next_loss(timeline, last.nsec), timeline_reached(timeline)) : last.nsec;
    return (
        struct period){ MAX(MAX(period.from, timeline->period.from), states_get(states, 0).nsec),
                        MIN(period.to, end) };
}
