#include "web/excerpt.h"

#include "base/array.h"
#include "web/json.h"
#include "web/totals.h"

#include <inttypes.h>

static uint64_t start_of(const struct excerpt *excerpt, uint32_t id)
{
    return events_get(&excerpt->timeline->events, id)->start;
}

static uint32_t seek(const struct excerpt *excerpt, const struct row *row, uint64_t nsec)
{
    return row_seek(row, &excerpt->timeline->events, 0, nsec);
}

/* By start, and then by arrival. */
static int compare_events(const void *left, const void *right, void *context)
{
    const struct excerpt *excerpt = context;
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    uint64_t a_start = start_of(excerpt, a), b_start = start_of(excerpt, b);

    if (a_start != b_start)
        return a_start < b_start ? -1 : 1;
    a -= excerpt->timeline->events.first;
    b -= excerpt->timeline->events.first;
    return (a > b) - (a < b);
}

static int add_earlier(struct excerpt *excerpt, const struct stretch *stretch)
{
    const struct row *row = stretch->row;
    uint64_t from = excerpt->period.from;
    uint32_t first = stretch->first - (stretch->has_spans && stretch->first > 0);

    if (row->has_strays)
        first = seek(excerpt, row, from > row->longest ? from - row->longest : 0);
    for (struct stretch rest = { stretch->row, first, .past = stretch->first };
         (rest.first = digests_skip_ended(&excerpt->timeline->digests, rest, from)) < rest.past;
         rest.first++) {
        const uint32_t *id = &row->ids[rest.first];

        if (events_duration(&excerpt->timeline->events, *id) <= from - start_of(excerpt, *id))
            continue;
        uint32_t *earlier = grow(excerpt->earlier, excerpt->nearlier, sizeof(*earlier));
        if (!earlier)
            return -ENOMEM;
        earlier[excerpt->nearlier++] = *id;
        excerpt->earlier = earlier;
    }
    return 0;
}

static int add_track(struct excerpt *excerpt, struct track *track)
{
    for (struct row *row = track->rows; row < track->rows + track->nrows; row++) {
        if (row->count == 0)
            continue;
        struct stretch stretch = { row, seek(excerpt, row, excerpt->period.from),
                                   seek(excerpt, row, excerpt->period.to), row > track->rows };
        struct stretch *stretches = grow(excerpt->stretches, excerpt->count, sizeof(*stretches));
        if (!stretches)
            return -ENOMEM;
        stretches[excerpt->count++] = stretch;
        excerpt->stretches = stretches;
        excerpt->total += stretch.past - stretch.first;
        if (add_earlier(excerpt, &stretch) < 0)
            return -ENOMEM;
    }
    return 0;
}

int excerpt_init(struct excerpt *excerpt, struct timeline *timeline, struct period period,
                 struct track *track)
{
    int code = 0;

    *excerpt = (struct excerpt){ .timeline = timeline, .period = period, .track = track };
    for (struct track *each = track ?: timeline->tracks[BY_CPU].table; each && code == 0;
         each = track ? NULL : each->hh.next)
        code = add_track(excerpt, each);
    if (excerpt->nearlier)
        qsort_r(excerpt->earlier, excerpt->nearlier, sizeof(uint32_t), compare_events, excerpt);
    return code;
}

void excerpt_clear(struct excerpt *excerpt)
{
    free(excerpt->stretches);
    free(excerpt->earlier);
}

/* Makes each stretch begin at that time of the range, and returns how many events that passes. */
static uint64_t skip_to(struct excerpt *excerpt, uint64_t nsec)
{
    uint64_t left = 0;

    for (struct stretch *part = excerpt->stretches; part < excerpt->stretches + excerpt->count;
         part++) {
        part->first = seek(excerpt, part->row, nsec);
        left += part->past - part->first;
    }
    return excerpt->total - left;
}

/* Returns false if there are none left. */
static bool take_earliest(struct excerpt *excerpt, uint32_t *id)
{
    struct stretch *best = NULL;

    for (struct stretch *part = excerpt->stretches; part < excerpt->stretches + excerpt->count;
         part++) {
        if (part->first < part->past &&
            (!best || compare_events(&part->row->ids[part->first], id, excerpt) < 0)) {
            best = part;
            *id = part->row->ids[part->first];
        }
    }
    if (best)
        best->first++;
    return best;
}

uint64_t excerpt_place(struct excerpt *excerpt, uint32_t id)
{
    for (size_t i = 0; i < excerpt->nearlier; i++)
        if (excerpt->earlier[i] == id)
            return i;
    if (!events_has(&excerpt->timeline->events, id))
        return EXCERPT_ABSENT;
    uint64_t start = start_of(excerpt, id);
    if (start < excerpt->period.from || start >= excerpt->period.to)
        return EXCERPT_ABSENT;
    uint64_t place = excerpt->nearlier + skip_to(excerpt, start);
    uint32_t next = 0;
    while (take_earliest(excerpt, &next) && next != id && start_of(excerpt, next) == start)
        place++;
    skip_to(excerpt, excerpt->period.from);
    return next == id ? place : EXCERPT_ABSENT;
}

size_t excerpt_list(struct excerpt *excerpt, uint64_t place, uint32_t *ids, size_t limit)
{
    uint64_t low = excerpt->period.from, high = excerpt->period.to;
    uint32_t id = 0;
    size_t count = 0;

    while (place < excerpt->nearlier && count < limit)
        ids[count++] = excerpt->earlier[place++];
    if (count == limit)
        return count;
    place -= excerpt->nearlier;
    while (place > 0 && high - low > 1) { /* finds the time of the event in that place */
        uint64_t middle = low + (high - low) / 2;
        *(skip_to(excerpt, middle) <= place ? &low : &high) = middle;
    }
    for (uint64_t at = skip_to(excerpt, low); count < limit && take_earliest(excerpt, &id); at++)
        if (at >= place)
            ids[count++] = id;
    skip_to(excerpt, excerpt->period.from);
    return count;
}

static void add_member(const struct events *events, uint64_t *members, uint32_t id)
{
    uint32_t index = id - events->first;

    members[index / 64] |= UINT64_C(1) << index % 64;
}

uint64_t *excerpt_members(const struct excerpt *excerpt, bool earlier_too)
{
    const struct events *events = &excerpt->timeline->events;
    uint64_t *members = calloc(events->count / 64 + 1, sizeof(*members));

    for (size_t i = 0; members && i < excerpt->count; i++)
        for (uint32_t at = excerpt->stretches[i].first; at < excerpt->stretches[i].past; at++)
            add_member(events, members, excerpt->stretches[i].row->ids[at]);
    for (size_t i = 0; members && earlier_too && i < excerpt->nearlier; i++)
        add_member(events, members, excerpt->earlier[i]);
    return members;
}

bool excerpt_next_member(const struct events *events, const uint64_t *members, uint64_t *index)
{
    while (*index < events->count) {
        uint64_t rest = members[*index / 64] >> *index % 64;

        if (rest) {
            *index += (uint64_t)__builtin_ctzll(rest);
            return true;
        }
        *index += 64 - *index % 64;
    }
    return false;
}

static void write_column(const struct excerpt *excerpt, struct period period, struct output *out)
{
    uint64_t buckets[TOTALS_BUCKETS] = { 0 };

    for (size_t i = 0; i < excerpt->count; i++) {
        struct stretch part = excerpt->stretches[i];

        if (part.first == part.past)
            continue;
        part.first = seek(excerpt, part.row, period.from);
        part.past = seek(excerpt, part.row, period.to);
        totals_count(part, &excerpt->timeline->events, buckets);
    }
    for (int i = 0; i < TOTALS_BUCKETS; i++)
        if (buckets[i])
            output_print(out, "%d,%" PRIu64 ",", i, buckets[i]);
}

void excerpt_write_latency(const struct excerpt *excerpt, uint64_t origin, uint32_t columns,
                           struct output *out)
{
    struct period whole = excerpt->period;
    uint64_t step = (whole.to - whole.from + columns - 1) / columns;

    output_print(out, "\"columns\":[");
    for (uint64_t from = whole.from; from < whole.to; from += step) {
        output_print(out, "[%" PRId64 ",", (int64_t)(from - origin));
        write_column(excerpt,
                     (struct period){ from, whole.to - from > step ? from + step : whole.to }, out);
        json_close(out, ']');
    }
    json_close(out, ']');
}
