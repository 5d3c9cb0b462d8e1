/* A change is its time from the base, above three bits for its state.  Total N is of the time
 * before change N * BLOCK. */
#include "web/states.h"

#include "base/array.h"

#include <string.h>
#include <sys/param.h>

#define STATE_BITS 3
#define STATE_MASK ((UINT64_C(1) << STATE_BITS) - 1)
#define BLOCK 32

struct state_change states_get(const struct states *states, size_t index)
{
    uint64_t change = states->changes[index];

    return (struct state_change){ states->base + (change >> STATE_BITS),
                                  (enum split_state)(change & STATE_MASK) };
}

struct state_change states_last(const struct states *states)
{
    return states->count ? states_get(states, states->count - 1)
                         : (struct state_change){ 0, SPLIT_UNKNOWN };
}

/* Up to a time at or after which there are that many changes, which is not 0. */
static struct state_times total_until(const struct states *states, size_t count, uint64_t nsec)
{
    size_t block = (count - 1) / BLOCK;
    struct state_times total = states->totals[block];

    for (size_t i = block * BLOCK; i < count; i++) {
        struct state_change change = states_get(states, i);

        if (change.state != SPLIT_UNKNOWN)
            total.nsec[change.state] +=
                (i + 1 < count ? states_get(states, i + 1).nsec : nsec) - change.nsec;
    }
    return total;
}

void states_amend(struct states *states, enum split_state state)
{
    if (states->count)
        states->changes[states->count - 1] =
            (states->changes[states->count - 1] & ~STATE_MASK) | state;
}

int states_add(struct states *states, struct spill *spill, struct state_change change)
{
    struct state_change last = states_last(states);
    size_t count = states->count;

    if (change.state == last.state || (change.nsec < last.nsec && last.state != SPLIT_UNKNOWN))
        return 0;
    if (count && change.nsec <= last.nsec) {
        states_amend(states, change.state);
        return 0;
    }
    int code = spill_reserve(spill, &states->changes_array, (count + 1) * sizeof(uint64_t))
                   ?: spill_reserve(spill, &states->totals_array,
                                    (count / BLOCK + 1) * sizeof(struct state_times));
    if (code < 0)
        return code;
    if (count == 0)
        states->base = change.nsec;
    if (count % BLOCK == 0)
        states->totals[count / BLOCK] =
            count ? total_until(states, count, change.nsec) : (struct state_times){ 0 };
    states->changes[states->count++] = (change.nsec - states->base) << STATE_BITS | change.state;
    return 0;
}

struct search {
    const struct states *states;
    uint64_t nsec;
};

static bool is_by_then(const void *sought, size_t index)
{
    const struct search *search = sought;

    return states_get(search->states, index).nsec <= search->nsec;
}

size_t states_seek(const struct states *states, uint64_t nsec)
{
    return bisect(0, states->count, is_by_then, &(struct search){ states, nsec });
}

static struct state_times total_at(const struct states *states, uint64_t nsec)
{
    size_t count = states_seek(states, nsec);

    return count ? total_until(states, count, nsec) : states->totals[0];
}

struct state_times states_between(const struct states *states, uint64_t from, uint64_t to)
{
    if (states->count == 0 || from >= to)
        return (struct state_times){ 0 };
    struct state_times before = total_at(states, from), times = total_at(states, to);
    for (int i = 0; i < STATES_KNOWN; i++)
        times.nsec[i] -= before.nsec[i];
    return times;
}

void states_forget(struct states *states, struct spill *spill, uint64_t nsec)
{
    size_t blocks = (MAX(states_seek(states, nsec), 1) - 1) / BLOCK;

    if (blocks == 0)
        return;
    states->count -= blocks * BLOCK;
    size_t changes = states->count * sizeof(uint64_t);
    size_t totals = ((states->count - 1) / BLOCK + 1) * sizeof(struct state_times);
    memmove(states->changes, states->changes + blocks * BLOCK, changes);
    memmove(states->totals, states->totals + blocks, totals);
    spill_shrink(spill, &states->changes_array, changes);
    spill_shrink(spill, &states->totals_array, totals);
}

void states_free(struct states *states, struct spill *spill)
{
    if (!states)
        return;
    spill_free(spill, &states->changes_array);
    spill_free(spill, &states->totals_array);
    free(states);
}
