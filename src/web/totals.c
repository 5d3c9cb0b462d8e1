#include "web/totals.h"

#include "engine/stats/histogram.h"

static uint64_t sum_busy(const struct row *row, const struct events *events, uint32_t first,
                         uint32_t past)
{
    uint64_t busy = 0;

    for (uint32_t i = first; i < past; i++)
        busy += events_duration(events, row->ids[i]);
    return busy;
}

/* Element N is the total before block N.  Returns false if there is no room. */
static bool extend_busy(struct row *row, const struct events *events, uint32_t block)
{
    if (block < row->nbusy)
        return true;
    uint32_t count = block + 1;
    if (spill_reserve(row->spill, &row->busy_array, count * sizeof(*row->busy)) < 0)
        return false;
    uint64_t *busy = row->busy;
    busy[0] = 0;
    for (uint32_t i = row->nbusy ?: 1; i < count; i++)
        busy[i] =
            busy[i - 1] + sum_busy(row, events, (i - 1) * TOTALS_BUSY_BLOCK, i * TOTALS_BUSY_BLOCK);
    row->nbusy = count;
    return true;
}

uint64_t totals_busy(struct stretch stretch, const struct events *events)
{
    struct row *row = stretch.row;
    uint32_t low = stretch.first / TOTALS_BUSY_BLOCK + 1, high = stretch.past / TOTALS_BUSY_BLOCK;

    if (low >= high || !extend_busy(row, events, high))
        return sum_busy(row, events, stretch.first, stretch.past);
    return sum_busy(row, events, stretch.first, low * TOTALS_BUSY_BLOCK) + row->busy[high] -
           row->busy[low] + sum_busy(row, events, high * TOTALS_BUSY_BLOCK, stretch.past);
}

static void count_spans(const struct row *row, const struct events *events, uint32_t first,
                        uint32_t past, uint64_t buckets[TOTALS_BUCKETS])
{
    for (uint32_t i = first; i < past; i++) {
        if (row->has_strays && !events_is_span(events, row->ids[i]))
            continue;
        unsigned slot = histogram_slot(events_duration(events, row->ids[i]), false);
        buckets[slot / HISTOGRAM_SLICES - HISTOGRAM_ZERO]++;
    }
}

/* As extend_busy(). */
static bool extend_buckets(struct row *row, const struct events *events, uint32_t block)
{
    if (block < row->nbuckets)
        return true;
    uint32_t count = block + 1;
    if (spill_reserve(row->spill, &row->buckets_array, count * sizeof(*row->buckets)) < 0)
        return false;
    struct bucket_totals *buckets = row->buckets;
    buckets[0] = (struct bucket_totals){ 0 };
    for (uint32_t i = row->nbuckets ?: 1; i < count; i++) {
        buckets[i] = buckets[i - 1];
        count_spans(row, events, (i - 1) * TOTALS_BUCKETS_BLOCK, i * TOTALS_BUCKETS_BLOCK,
                    buckets[i].counts);
    }
    row->nbuckets = count;
    return true;
}

void totals_count(struct stretch stretch, const struct events *events,
                  uint64_t buckets[TOTALS_BUCKETS])
{
    struct row *row = stretch.row;
    uint32_t low = stretch.first / TOTALS_BUCKETS_BLOCK + 1;
    uint32_t high = stretch.past / TOTALS_BUCKETS_BLOCK;

    if (!stretch.has_spans && !row->has_strays)
        return;
    if (low >= high || !extend_buckets(row, events, high)) {
        count_spans(row, events, stretch.first, stretch.past, buckets);
        return;
    }
    count_spans(row, events, stretch.first, low * TOTALS_BUCKETS_BLOCK, buckets);
    count_spans(row, events, high * TOTALS_BUCKETS_BLOCK, stretch.past, buckets);
    for (size_t i = 0; i < TOTALS_BUCKETS; i++)
        buckets[i] += row->buckets[high].counts[i] - row->buckets[low].counts[i];
}

void totals_extend(struct row *row, const struct events *events, uint32_t past)
{
    uint32_t block = past / TOTALS_BUCKETS_BLOCK;

    if (block == 0 || block < row->nbuckets)
        return;
    if ((row->has_strays || events_is_span(events, row->ids[0])) &&
        extend_buckets(row, events, block))
        extend_busy(row, events, past / TOTALS_BUSY_BLOCK);
}

void totals_prepare(struct tracks *tracks, const struct events *events)
{
    for (struct track *track = tracks->table; track; track = track->hh.next)
        for (struct row *row = track->rows + 1; row < track->rows + track->nrows; row++)
            totals_extend(row, events, row->count);
}
