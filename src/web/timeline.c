#include "web/timeline.h"

#include "base/array.h"
#include "web/threads.h"

#define FORGET_PART 8 /* of the chunks at a time, since each time visits every row */

void timeline_init(struct timeline *timeline, struct kinds *kinds)
{
    timeline->kinds = kinds;
    for (int i = 0; i < GROUPINGS; i++)
        timeline->tracks[i].spill = &timeline->spill;
}

static uint64_t later(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

static void cover(struct timeline *timeline, struct period period)
{
    if (!timeline->period.from || (period.from < timeline->period.from && !timeline->forgotten))
        timeline->period.from = period.from;
    timeline->latest = later(timeline->latest, period.to);
    timeline->period.to = later(timeline->period.to, period.to + 1);
}

static int push_gap(struct timeline *timeline, struct gap gap)
{
    struct gap *gaps = grow(timeline->gaps, timeline->ngaps, sizeof(*gaps));

    if (!gaps)
        return -ENOMEM;
    timeline->gaps = gaps;
    timeline->gaps[timeline->ngaps++] = gap;
    return 0;
}

static int add_gap(struct timeline *timeline, uint64_t nsec, uint64_t missed)
{
    struct gap gap = { { timeline->latest ? timeline->latest : nsec,
                         later(timeline->latest, nsec) },
                       missed,
                       timeline->gap_host,
                       .is_open = timeline->gap_host && !missed };

    if (timeline->gap_is_open) {
        const struct gap *open = &timeline->gaps[--timeline->ngaps];
        gap.period.from = open->period.from;
        gap.missed += open->missed;
        timeline->open_gaps -= open->is_open;
    }
    int code = push_gap(timeline, gap);
    timeline->gap_is_open = timeline->gap_is_new = code == 0;
    timeline->open_gaps += code == 0 && gap.is_open;
    timeline->missed += missed;
    cover(timeline, gap.period);
    return code;
}

int timeline_add_outage(struct timeline *timeline, struct period period)
{
    const struct gap *last = timeline->ngaps ? &timeline->gaps[timeline->ngaps - 1] : NULL;

    if (last && !last->is_open && !last->missed && last->period.from == period.from)
        timeline->ngaps--;
    timeline->gap_is_open = false;
    cover(timeline, period);
    return push_gap(timeline, (struct gap){ .period = period });
}

/* Other hosts' events go on during one host's gap, and only its own end it. */
static void stretch_open_gaps(struct timeline *timeline, uint64_t nsec, unsigned heard_from)
{
    for (size_t i = timeline->ngaps, left = timeline->open_gaps; left; i--) {
        struct gap *gap = &timeline->gaps[i - 1];

        if (!gap->is_open)
            continue;
        left--;
        gap->period.to = later(gap->period.to, nsec);
        gap->is_open = gap->host != heard_from;
        timeline->open_gaps -= !gap->is_open;
    }
}

unsigned timeline_keys(struct timeline *timeline, const struct kind *kind,
                       const struct shaped *record, int64_t keys[GROUPINGS])
{
    unsigned host = kinds_host(timeline->kinds, kind, record);
    int32_t pid = record->common[PMEV_PID].atom.l;

    keys[BY_CPU] = timeline_key(host, (int16_t)record->common[PMEV_CPU].atom.l);
    keys[BY_PROCESS] = timeline_key(host, pid < 0 ? record->common[PMEV_TID].atom.l : pid);
    keys[BY_THREAD] = timeline_key(host, record->common[PMEV_TID].atom.l);
    keys[BY_NAME] = timeline_key(host, kind->probe_number);
    return host;
}

static int add_event(struct timeline *timeline, const struct kind *kind,
                     const struct shaped *record)
{
    struct events *events = &timeline->events;
    uint32_t id = events->first + events->count;
    int code = events_add(events, kind, record);

    if (code < 0)
        return code;
    bool is_span = record->shape->kind == RECORD_SPAN;
    uint64_t end = later(record->nsec, record->nsec + events_duration(events, id));
    int64_t keys[GROUPINGS];
    unsigned host = timeline_keys(timeline, kind, record, keys);

    for (int i = 0; i < GROUPINGS && code == 0; i++)
        code = tracks_add(&timeline->tracks[i], events, keys[i], id, is_span ? &end : NULL);
    if (code < 0)
        return code;
    timeline->tracks[BY_THREAD].last->leader = id;
    if (keys[BY_THREAD] == keys[BY_PROCESS])
        timeline->tracks[BY_PROCESS].last->leader = id;
    else
        timeline->tracks[BY_PROCESS].last->has_threads = true;
    if (is_span && kind->is_run)
        timeline->tracks[BY_CPU].last->last_run = record->nsec;
    if (is_span)
        open_spans_end(&timeline->opens, record->nsec, keys);
    if (timeline->gap_is_open)
        timeline->gaps[timeline->ngaps - 1].period.to = later(timeline->latest, record->nsec);
    timeline->gap_is_open = false;
    stretch_open_gaps(timeline, record->nsec, host);
    timeline->gap_host = record->shape->kind == RECORD_NOTE ? host : 0;
    cover(timeline, (struct period){ record->nsec, end });
    return kind->role ? threads_take(timeline, kind, record, host, id) : 0;
}

static int add_record(struct timeline *timeline, const struct shaped *record)
{
    if (open_spans_is_head(record))
        return open_spans_begin(&timeline->opens, timeline->tracks, record);
    const struct kind *kind = kinds_of(timeline->kinds, record->shape);
    if (!kind)
        return -ENOMEM;
    if (kind->places[PLACE_age_ns] == KIND_NO_FIELD || record->shape->kind != RECORD_EVENT ||
        !timeline->opens.are_listed)
        return add_event(timeline, kind, record);
    int64_t keys[GROUPINGS];
    timeline_keys(timeline, kind, record, keys);
    if (record->nsec < timeline->period.from && !timeline->forgotten)
        timeline->period.from = record->nsec;
    return open_spans_add(&timeline->opens, timeline->tracks, kind, record, keys);
}

int timeline_add(struct timeline *timeline, const pmValueSet *values)
{
    struct shaped *record = &timeline->record;
    struct pmev_cursor cursor;
    int count = pmev_cursor_init(&cursor, values, 0), code = count;

    while (code >= 0 && (code = shapes_read(&timeline->kinds->shapes, &cursor, NULL, record)) > 0) {
        if (!record->shape)
            code = add_gap(timeline, record->nsec, record->head.missed);
        else if (!shapes_is_span_end(record))
            code = add_record(timeline, record);
    }
    return code < 0 ? code : count;
}

void timeline_reach(struct timeline *timeline, uint64_t nsec)
{
    timeline->horizon = later(timeline->horizon, nsec);
    timeline->period.to = later(timeline->period.to, nsec);
    if (timeline->gap_is_open && timeline->gap_is_new)
        timeline->gaps[timeline->ngaps - 1].period.to = timeline->period.to - 1;
    timeline->gap_is_new = false;
    stretch_open_gaps(timeline, timeline->period.to - 1, 0);
}

size_t timeline_size(const struct timeline *timeline)
{
    size_t size =
        timeline->events.size + timeline->spill.held + timeline->ngaps * sizeof(struct gap);

    for (int i = 0; i < GROUPINGS; i++)
        size += timeline->tracks[i].size;
    return size;
}

struct gap_search {
    const struct gap *gaps;
    uint64_t nsec;
};

static bool is_over(const void *sought, size_t index)
{
    const struct gap_search *search = sought;

    return search->gaps[index].period.to <= search->nsec;
}

const struct gap *timeline_next_gap(const struct timeline *timeline, uint64_t nsec)
{
    size_t index =
        bisect(0, timeline->ngaps, is_over, &(struct gap_search){ timeline->gaps, nsec });

    return index < timeline->ngaps ? &timeline->gaps[index] : NULL;
}

uint64_t timeline_missed(const struct timeline *timeline, struct period period)
{
    uint64_t missed = timeline_lacks_forgotten(timeline, period) ? timeline->forgotten : 0;

    for (size_t i = 0; i < timeline->ngaps; i++)
        if (timeline->gaps[i].period.to >= period.from && timeline->gaps[i].period.from < period.to)
            missed += timeline->gaps[i].missed;
    return missed;
}

uint64_t timeline_unrecorded(const struct timeline *timeline)
{
    uint64_t nsec = 0;

    for (size_t i = 0; i < timeline->ngaps; i++)
        if (!timeline->gaps[i].missed && !timeline->gaps[i].is_unread)
            nsec += timeline->gaps[i].period.to - timeline->gaps[i].period.from;
    return nsec;
}

static void forget_gaps(struct timeline *timeline)
{
    size_t gone = 0;

    while (gone + timeline->gap_is_open < timeline->ngaps && !timeline->gaps[gone].is_open &&
           timeline->gaps[gone].period.to < timeline->period.from)
        gone++;
    timeline->ngaps -= gone;
    if (gone)
        memmove(timeline->gaps, timeline->gaps + gone, timeline->ngaps * sizeof(struct gap));
}

void timeline_limit(struct timeline *timeline, size_t size)
{
    struct events *events = &timeline->events;

    while (timeline_size(timeline) > size && events->count > EVENTS_PER_CHUNK) {
        uint32_t before = events->count;

        timeline->began = timeline->began ?: timeline->period.from;
        events_forget(events, before / EVENTS_PER_CHUNK / FORGET_PART + 1);
        timeline->forgotten += before - events->count;
        timeline->period.from = events_end(events, events->first);
        for (int i = 0; i < GROUPINGS; i++)
            tracks_prune(&timeline->tracks[i], events, timeline->period.from);
        forget_gaps(timeline);
    }
}

void timeline_clear(struct timeline *timeline)
{
    for (int i = 0; i < GROUPINGS; i++)
        tracks_clear(&timeline->tracks[i]);
    digests_clear(&timeline->digests, &timeline->spill);
    open_spans_clear(&timeline->opens);
    events_clear(&timeline->events);
    free(timeline->gaps);
    *timeline = (struct timeline){ .kinds = timeline->kinds, .events = timeline->events };
    timeline_init(timeline, timeline->kinds);
}

static int compare(const struct timeline *timeline, enum grouping grouping, const struct track *a,
                   const struct track *b)
{
    struct kind *const *kinds = timeline->kinds->list;
    int32_t left = (int32_t)a->key, right = (int32_t)b->key;
    int order = strcmp(timeline_host(timeline, a), timeline_host(timeline, b));

    if (order == 0 && grouping == BY_NAME)
        return strcmp(kinds[left]->shape->probe, kinds[right]->shape->probe);
    if (order == 0 && grouping != BY_CPU)
        order = track_rank(a) - track_rank(b);
    return order ? order : (left > right) - (left < right);
}

const struct track *timeline_tracks(struct timeline *timeline, enum grouping grouping)
{
    struct tracks *tracks = &timeline->tracks[grouping];

#define COMPARE(a, b) compare(timeline, grouping, a, b)
    if (!tracks->is_sorted)
        HASH_SORT(tracks->table, COMPARE);
    tracks->is_sorted = true;
    return tracks->table;
}
