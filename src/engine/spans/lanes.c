#include "engine/spans/lanes.h"

#include <stdlib.h>
#include <sys/param.h>

/* A lane gets about two bars in each resolution at most, so a default that grows with the number
 * of lanes keeps a whole chart to about 2000 bars a second. */
#define RESOLUTION_PER_LANE_NSEC 1000000ULL
#define RESOLUTION_LEAST_NSEC 10000000ULL

struct lane {
    struct open *holder;
    uint64_t sent_until;
    uint64_t busy_until; /* the same, with the waiting bar */

    const struct rule *rule; /* of the waiting bar, or NULL */
    struct pmev_event bar;
    struct span_head *bytes;
    size_t capacity;
};

struct lanes {
    const struct pairing *pairing;
    struct ring *ring;
    uint64_t resolution;
    unsigned last;
    struct lane each[];
};

struct lanes *lanes_new(const struct plan *plan, struct ring *ring)
{
    unsigned count = plan->pairing->lanes.count;
    struct lanes *lanes = calloc(1, sizeof(*lanes) + count * sizeof(struct lane));

    if (!lanes)
        return NULL;
    lanes->pairing = plan->pairing;
    lanes->ring = ring;
    lanes->last = count - 1;
    lanes->resolution = plan->given[SPEC_RESOLUTION]
                            ? plan->settings[SPEC_RESOLUTION]
                            : MAX(count * RESOLUTION_PER_LANE_NSEC, RESOLUTION_LEAST_NSEC);
    return lanes;
}

void lanes_free(struct lanes *lanes)
{
    for (unsigned i = 0; lanes && i <= lanes->last; i++)
        free(lanes->each[i].bytes);
    free(lanes);
}

struct open *lanes_cpu_holder(const struct lanes *lanes, const struct half *half, int32_t cpu)
{
    return (unsigned)cpu < lanes->pairing->lanes.cpus
               ? lanes->each[half->first_lane + (unsigned)cpu].holder
               : NULL;
}

void lanes_claim(struct lanes *lanes, struct open *open)
{
    unsigned cpus = lanes->pairing->lanes.cpus;
    unsigned from = 0, to = lanes->last;

    if (cpus && (unsigned)open->start.cpu >= cpus)
        return;
    if (cpus) {
        from = open->half->first_lane + (unsigned)open->start.cpu;
        to = from + 1;
    }
    for (struct lane *lane = &lanes->each[from]; lane < &lanes->each[to]; lane++) {
        if (!lane->holder && lane->busy_until <= open->shown) {
            lane->holder = open;
            open->lane = (uint16_t)(lane - lanes->each);
            return;
        }
    }
}

void lanes_release(struct lanes *lanes, struct open *open)
{
    if (open->lane != SPAN_NO_LANE)
        lanes->each[open->lane].holder = NULL;
    open->lane = SPAN_NO_LANE;
}

static void send_waiting(const struct lanes *lanes, struct lane *lane)
{
    if (lane->rule)
        ring_push(lanes->ring, lane->rule, &lane->bar);
    lane->rule = NULL;
    lane->sent_until = lane->busy_until;
}

void lanes_flush(struct lanes *lanes)
{
    for (unsigned i = 0; i <= lanes->last; i++)
        send_waiting(lanes, &lanes->each[i]);
}

static bool keep_waiting(struct lane *lane, const struct rule *rule, const struct pmev_event *bar)
{
    if (bar->size > lane->capacity) {
        struct span_head *bytes = realloc(lane->bytes, 2 * (size_t)bar->size);
        if (!bytes)
            return false;
        lane->bytes = bytes;
        lane->capacity = 2 * (size_t)bar->size;
    }
    lane->rule = rule;
    lane->bar = *bar;
    lane->bar.data = memcpy(lane->bytes, bar->data, bar->size);
    return true;
}

/* A merged bar's duration is the sum of what it stands for. */
static void become_merged(const struct lanes *lanes, struct lane *lane, uint64_t duration)
{
    const struct span_head *head = lane->bytes;

    lane->rule = &lanes->pairing->merged;
    lane->bar.size = sizeof(*head);
    *lane->bytes = (struct span_head){
        duration,   head->until, head->id, .lane = head->lane, .parent_lane = SPAN_NO_LANE,
        .merged = 1
    };
}

static void merge(const struct lanes *lanes, struct lane *lane, const struct pmev_event *bar,
                  uint64_t duration)
{
    if (lane->rule != &lanes->pairing->merged)
        become_merged(lanes, lane, lane->bytes->duration);
    if (lane->bar.tid != bar->tid) {
        lane->bar.pid = lane->bar.tid = -1;
        lane->bar.comm[0] = '\0';
    }
    lane->bar.nsec = MIN(lane->bar.nsec, bar->nsec);
    lane->bytes->until = lane->busy_until;
    lane->bytes->duration += duration;
    lane->bytes->merged += lane->bytes->merged < UINT32_MAX;
}

void lanes_add(struct lanes *lanes, const struct rule *rule, struct pmev_event *bar)
{
    struct span_head *head = (struct span_head *)bar->data;
    bool overflows = head->lane == SPAN_NO_LANE;
    uint64_t duration = head->until - bar->nsec;
    bool mergeable = overflows || (head->state == SPAN_WHOLE && duration < lanes->resolution);

    if (overflows)
        head->lane = (uint16_t)lanes->last;
    struct lane *lane = &lanes->each[head->lane];
    if (!mergeable || bar->nsec >= lane->busy_until + lanes->resolution)
        send_waiting(lanes, lane);
    bar->nsec = MAX(bar->nsec, lane->sent_until);
    head->until = lane->busy_until = MAX(head->until, lane->busy_until);
    if (lane->rule) {
        merge(lanes, lane, bar, duration);
    } else if (!mergeable) {
        ring_push(lanes->ring, rule, bar);
        lane->sent_until = lane->busy_until;
    } else if (!keep_waiting(lane, rule, bar)) {
        ring_lose(lanes->ring, RING_FULL, bar->nsec, 1);
    } else if (overflows) {
        become_merged(lanes, lane, duration);
    }
}
