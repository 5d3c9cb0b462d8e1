/* sweep.c - gives up spans that are held by key, as the engine would: those that have timed out,
 * and the oldest when there is no more room. */
#include "source/bpf/run/run.h"

#include <bpf/bpf.h>
#include <sys/param.h>

enum { KEYS_PER_TURN = 8192, SAMPLE = 64 };

/* Moves on to the next key, and gives the time of its start.  Returns false at the end.  A key that
 * has gone meanwhile sends the walk back to the beginning. */
static bool next_start(int map, struct sweep *sweep, uint64_t *nsec)
{
    struct held held = { .image.nsec = UINT64_MAX };

    sweep->has_key = bpf_map_get_next_key(map, sweep->has_key ? sweep->key : NULL, sweep->key) == 0;
    if (sweep->has_key)
        bpf_map_lookup_elem(map, sweep->key, &held);
    *nsec = held.image.nsec;
    return sweep->has_key;
}

/* The keys are in no order of time, so the mean of a few is near the middle of all. */
static uint64_t find_middle(int map, uint64_t now)
{
    struct sweep walk = { 0 };
    uint64_t ages = 0, count = 0, nsec;

    while (count < SAMPLE && next_start(map, &walk, &nsec)) {
        ages += now - MIN(nsec, now);
        count++;
    }
    return count ? now - ages / count : 0;
}

static uint64_t sweep_some(struct bpf_run *run)
{
    struct sweep *sweep = &run->sweep;
    uint64_t removed = 0, nsec, doomed[sizeof(sweep->key) / WORD];
    bool is_doomed = false;

    for (int i = 0; sweep->before && (i < KEYS_PER_TURN || (is_doomed && i < 2 * KEYS_PER_TURN));
         i++) {
        memcpy(doomed, sweep->key, sizeof(doomed));
        bool more = next_start(run->spans, sweep, &nsec);
        removed += is_doomed && bpf_map_delete_elem(run->spans, doomed) == 0;
        is_doomed = more && nsec < sweep->before;
        if (!more)
            sweep->before = 0;
    }
    return removed;
}

bool sweep_spans(struct bpf_run *run)
{
    struct sweep *sweep = &run->sweep;
    uint64_t timeout = run->compiled->plan->settings[SPEC_TIMEOUT], now = clock_now(CLOCK_BOOTTIME);

    if (run->compiled->holding != HOLD_BY_KEY)
        return false;
    uint64_t unheld = harvest_total(run, AREA_UNHELD);
    if (!sweep->before && unheld != sweep->unheld)
        sweep->before = find_middle(run->spans, now);
    else if (!sweep->before && now - MAX(sweep->began, run->started_at) > MAX(timeout, CLOCK_SEC))
        sweep->before = now - timeout;
    sweep->unheld = unheld;
    if (!sweep->before)
        return false;
    sweep->began = now;
    run->given_up += sweep_some(run);
    return sweep->before;
}
