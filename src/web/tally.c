#include "web/tally.h"

#include "base/array.h"

#define SHARES_KEPT 65536
#define LEAST_SLOTS 1024
#define MIXER UINT64_C(0x9e3779b97f4a7c15)

/* What tells one frame from another, besides the flame graph. */
struct frame_key {
    struct event_task task;
    const char *text; /* the stack, or else what the task was doing */
    uint32_t size;
};

static struct frame_key key_of(const struct tally *tally, uint32_t id, enum flame flame)
{
    const struct kind *kind = tally->kinds->list[events_get(tally->events, id)->kind];
    struct frame_key key = { events_task(tally->events, id), "", 0 };

    if (flame != FLAME_TASKS)
        key.text = events_text(tally->events, kind, id, kind->stack, &key.size);
    else if (!kind->is_task)
        key.size = (uint32_t)strlen(key.text = kind->title);
    return key;
}

static bool is_alike(const struct tally *tally, struct share a, struct share b)
{
    if (a.hash != b.hash || a.flame != b.flame || a.id == b.id)
        return a.hash == b.hash && a.flame == b.flame;
    struct frame_key left = key_of(tally, a.id, a.flame), right = key_of(tally, b.id, b.flame);
    return left.size == right.size && left.task.comm_size == right.task.comm_size &&
           memcmp(left.task.comm, right.task.comm, left.task.comm_size) == 0 &&
           memcmp(left.text, right.text, left.size) == 0;
}

static uint32_t *find_slot(const struct tally *tally, struct share share)
{
    size_t at = share.hash & (tally->nslots - 1);

    while (tally->slots[at] && !is_alike(tally, tally->shares[tally->slots[at] - 1], share))
        at = (at + 1) & (tally->nslots - 1);
    return &tally->slots[at];
}

static int add_slots(struct tally *tally)
{
    size_t nslots = tally->nslots ? 2 * tally->nslots : LEAST_SLOTS;
    struct share *shares = reallocarray(tally->shares, nslots / 2, sizeof(*shares));
    uint32_t *slots = shares ? calloc(nslots, sizeof(*slots)) : NULL;

    tally->shares = shares ?: tally->shares;
    if (!slots)
        return -ENOMEM;
    free(tally->slots);
    tally->slots = slots;
    tally->nslots = nslots;
    for (uint32_t i = 0; i < tally->count; i++)
        *find_slot(tally, shares[i]) = i + 1;
    return 0;
}

static int find_share(struct tally *tally, struct share share, uint32_t *index)
{
    if (tally->count == tally->nslots / 2 && add_slots(tally) < 0)
        return -ENOMEM;
    uint32_t *slot = find_slot(tally, share);
    if (!*slot) {
        share.weight = 0;
        tally->shares[tally->count++] = share;
        *slot = (uint32_t)tally->count;
    }
    *index = *slot - 1;
    return 0;
}

static int weigh(struct tally *tally, uint32_t index, uint64_t weight)
{
    if (weight && tally->shares[index].weight == 0) {
        uint32_t *weighed = grow(tally->weighed, tally->nweighed, sizeof(*weighed));
        if (!weighed)
            return -ENOMEM;
        weighed[tally->nweighed++] = index;
        tally->weighed = weighed;
    }
    tally->shares[index].weight += weight;
    return 0;
}

int tally_share(struct tally *tally, struct share share)
{
    uint32_t index;

    if (!(tally->flames & 1U << share.flame))
        return 0;
    return find_share(tally, share, &index) ?: weigh(tally, index, share.weight);
}

static int add_frame(struct tally *tally, uint32_t id, enum flame flame, uint64_t weight)
{
    uint16_t kind = events_get(tally->events, id)->kind;
    struct frame_key key = key_of(tally, id, flame);
    uint64_t mixed = ((uintptr_t)key.task.comm + 31 * (uintptr_t)key.text) * MIXER;
    struct tally_recent *recent = &tally->recent[flame][(mixed >> 32) % TALLY_RECENT];

    if (recent->comm != key.task.comm || recent->stack != key.text || recent->kind != kind) {
        uint32_t hash = events_hash(key.text, key.size) +
                        31 * events_hash(key.task.comm, key.task.comm_size),
                 index;

        if (find_share(tally, (struct share){ 0, id, hash >> 2, flame }, &index) < 0)
            return -ENOMEM;
        *recent = (struct tally_recent){ key.task.comm, key.text, index, kind };
    }
    return weigh(tally, recent->index, weight);
}

int tally_task_time(struct tally *tally, uint32_t id, uint64_t nsec)
{
    return add_frame(tally, id, FLAME_TASKS, nsec);
}

int tally_event(struct tally *tally, uint32_t id)
{
    const struct kind *kind = tally->kinds->list[events_get(tally->events, id)->kind];
    bool is_span = kind->shape->kind == RECORD_SPAN;
    enum flame flame = is_span ? FLAME_SPANS : FLAME_SAMPLES;
    /* A wait that is an instant has a stack too, but was no time on the CPU. */
    bool is_wait = !is_span && (kind->role == ROLE_WAIT || kind->role == ROLE_LONG_WAIT);
    int code = 0;

    if (kind->stack != KIND_NO_FIELD && !is_wait && tally->flames & 1U << flame)
        code = add_frame(tally, id, flame, is_span ? events_duration(tally->events, id) : 1);
    if (code == 0 && is_span && tally->flames & 1U << FLAME_TASKS)
        code = tally_task_time(tally, id, events_duration(tally->events, id));
    return code;
}

void tally_restart(struct tally *tally)
{
    while (tally->nweighed)
        tally->shares[tally->weighed[--tally->nweighed]].weight = 0;
    memset(tally->recent, 0, sizeof(tally->recent)); /* chunks may have moved to their file */
    if (tally->count > SHARES_KEPT)
        tally_clear(tally);
}

void tally_clear(struct tally *tally)
{
    free(tally->shares);
    free(tally->weighed);
    free(tally->slots);
    *tally = (struct tally){ tally->events, tally->kinds, .flames = tally->flames };
}
