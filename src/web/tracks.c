#include "web/tracks.h"

#include "base/array.h"

#include <sys/param.h>

static uint64_t start_of(const struct row *row, const struct events *events, uint32_t index)
{
    return events_get(events, row->ids[index])->start;
}

struct search {
    const struct row *row;
    const struct events *events;
    uint64_t nsec;
};

static bool starts_before(const void *sought, size_t index)
{
    const struct search *search = sought;

    return start_of(search->row, search->events, (uint32_t)index) < search->nsec;
}

static uint32_t first_from(const struct row *row, const struct events *events, uint32_t low,
                           uint32_t high, uint64_t nsec)
{
    return (uint32_t)bisect(low, high, starts_before, &(struct search){ row, events, nsec });
}

uint32_t row_seek(const struct row *row, const struct events *events, uint32_t low, uint64_t nsec)
{
    uint64_t step = 1;

    for (; low + step <= row->count && start_of(row, events, low + step - 1) < nsec; step *= 8)
        low += step;
    return first_from(row, events, low, low + step <= row->count ? low + step - 1 : row->count,
                      nsec);
}

struct track *tracks_find(const struct tracks *tracks, int64_t key)
{
    struct track *track = tracks->last;

    if (!track || track->key != key)
        HASH_FIND(hh, tracks->table, &key, sizeof(key), track);
    return track;
}

static int add_row(struct tracks *tracks, struct track *track)
{
    struct row *rows = reallocarray(track->rows, track->nrows + 1, sizeof(*rows));

    if (!rows)
        return -ENOMEM;
    rows[track->nrows++] = (struct row){ .spill = tracks->spill };
    track->rows = rows;
    tracks->size += sizeof(*rows);
    return 0;
}

static struct track *add_track(struct tracks *tracks, int64_t key)
{
    struct track *track = calloc(1, sizeof(*track));

    if (!track || add_row(tracks, track) < 0) {
        free(track);
        return NULL;
    }
    track->key = key;
    HASH_ADD(hh, tracks->table, key, sizeof(key), track);
    tracks->size += sizeof(*track);
    tracks->is_sorted = false;
    return track;
}

struct track *tracks_mention(struct tracks *tracks, int64_t key, const char *name, size_t size)
{
    struct track *track = tracks_find(tracks, key) ?: add_track(tracks, key);

    if (!track)
        return NULL;
    tracks->last = track;
    if (track->name && (size == 0 || record_text_is(name, size, track->name)))
        return track;
    char *copy = strndup(name, size);
    if (!copy)
        return NULL;
    free(track->name);
    track->name = copy;
    return track;
}

struct states *tracks_states(struct tracks *tracks, struct track *track)
{
    if (!track->states && (track->states = calloc(1, sizeof(*track->states))))
        tracks->size += sizeof(*track->states);
    return track->states;
}

void tracks_weigh(struct tracks *tracks, struct track *track, uint64_t nsec)
{
    int rank = track_rank(track);

    track->weight += nsec;
    tracks->is_sorted &= rank == track_rank(track);
}

void tracks_set_open(struct tracks *tracks, struct track *track, struct period open)
{
    int rank = track_rank(track);

    track->open = open;
    tracks->is_sorted &= rank == track_rank(track);
}

/* Spans come by their ends from an agent and by their starts from an archive.  Taking the first
 * free row nests them either way, from the inside out or from the outside in. */
static struct row *choose_row(struct tracks *tracks, struct track *track, struct period span)
{
    uint32_t index = 1;

    while (index < track->nrows && track->rows[index].end > span.from)
        index++;
    if (index > 1) {
        const struct row *other = &track->rows[index - 1];
        track->outward += (span.from <= other->start && span.to >= other->end) -
                          (span.from >= other->start && span.to <= other->end);
    }
    if (index == TRACK_ROWS_MAX || (index == track->nrows && add_row(tracks, track) < 0))
        index = 0;
    track->rows->has_strays |= index == 0;
    if (index == 0 && span.to - span.from > track->rows->longest)
        track->rows->longest = span.to - span.from;
    return &track->rows[index];
}

int tracks_add(struct tracks *tracks, const struct events *events, int64_t key, uint32_t id,
               const uint64_t *end)
{
    uint64_t start = events_get(events, id)->start;
    struct track *track = tracks_find(tracks, key);

    if (!track && !(track = add_track(tracks, key)))
        return -ENOMEM;
    if (!track->has_leader)
        track->leader = id;
    track->has_leader = true;
    tracks_weigh(tracks, track, 1 + (end ? *end - start : 0));
    tracks->last = track;
    struct row *row = end ? choose_row(tracks, track, (struct period){ start, *end }) : track->rows;
    int code = spill_reserve(row->spill, &row->ids_array, (row->count + (size_t)1) * sizeof(id));
    if (code < 0 || (start < row->start && (code = spill_unshare(row->spill, &row->ids_array)) < 0))
        return code;
    uint32_t index = row->count;
    if (start < row->start) {
        index = first_from(row, events, 0, row->count, start + 1);
        memmove(row->ids + index + 1, row->ids + index, (row->count - index) * sizeof(id));
        row->nbusy = MIN(row->nbusy, index / TOTALS_BUSY_BLOCK + 1);
        row->nbuckets = MIN(row->nbuckets, index / TOTALS_BUCKETS_BLOCK + 1);
    } else {
        row->start = start;
        row->end = end ? *end : start;
    }
    row->ids[index] = track->newest = id;
    row->count++;
    return 0;
}

static void forget_totals(struct row *row)
{
    spill_free(row->spill, &row->busy_array);
    spill_free(row->spill, &row->buckets_array);
    row->nbusy = row->nbuckets = 0;
}

static void track_free(struct tracks *tracks, struct track *track)
{
    for (struct row *row = track->rows; row < track->rows + track->nrows; row++) {
        spill_free(row->spill, &row->ids_array);
        forget_totals(row);
    }
    tracks->size -= sizeof(*track) + track->nrows * sizeof(struct row) +
                    (track->states ? sizeof(*track->states) : 0);
    states_free(track->states, tracks->spill);
    free(track->name);
    free(track->rows);
    free(track);
}

static void prune_row(struct row *row, const struct events *events)
{
    uint32_t kept = 0;

    for (uint32_t i = 0; i < row->count; i++)
        if (events_has(events, row->ids[i]))
            row->ids[kept++] = row->ids[i];
    row->count = kept;
    forget_totals(row);
    spill_shrink(row->spill, &row->ids_array, kept * sizeof(*row->ids));
}

/* Takes all of the tracks out of the table, and returns the first. */
static struct track *take_tracks(struct tracks *tracks)
{
    struct track *first = tracks->table;

    HASH_CLEAR(hh, tracks->table);
    tracks->last = NULL;
    return first;
}

void tracks_prune(struct tracks *tracks, const struct events *events, uint64_t nsec)
{
    for (struct track *track = take_tracks(tracks), *next; track; track = next) {
        next = track->hh.next;
        if (!events_has(events, track->newest) && !track->open.to) {
            track_free(tracks, track);
            continue;
        }
        for (uint32_t i = 0; i < track->nrows; i++)
            prune_row(&track->rows[i], events);
        if (track->states)
            states_forget(track->states, tracks->spill, nsec);
        HASH_ADD(hh, tracks->table, key, sizeof(track->key), track);
    }
}

void tracks_clear(struct tracks *tracks)
{
    for (struct track *track = take_tracks(tracks), *next; track; track = next) {
        next = track->hh.next;
        track_free(tracks, track);
    }
}

static struct stretch stretch_of(const struct track *track, uint32_t index,
                                 const struct events *events, struct period period)
{
    struct row *row = &track->rows[index];
    uint32_t first = first_from(row, events, 0, row->count, period.from);
    struct stretch stretch = { row, first, first_from(row, events, first, row->count, period.to),
                               index > 0 };

    if (stretch.has_spans && first > 0 &&
        events_duration(events, row->ids[first - 1]) >
            period.from - start_of(row, events, first - 1))
        stretch.first--;
    return stretch;
}

size_t track_stretches(const struct track *track, const struct events *events, struct period period,
                       struct stretch stretches[TRACK_ROWS_MAX])
{
    size_t count = 0;

    for (uint32_t i = 1; i <= track->nrows; i++) {
        uint32_t index = (track->outward > 0 ? track->nrows - i : i) % track->nrows;

        stretches[count] = stretch_of(track, index, events, period);
        count += stretches[count].first < stretches[count].past;
    }
    return count;
}
