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

/* Element N is the total before block N.  Returns false if there is no memory. */
static bool extend_busy(struct row *row, const struct events *events, uint32_t block)
{
    if (block < row->nbusy)
        return true;
    uint32_t count = row->count / TOTALS_BUSY_BLOCK + 1;
    uint64_t *busy = reallocarray(row->busy, count, sizeof(*busy));
    if (!busy)
        return false;
    busy[0] = 0;
    for (uint32_t i = row->nbusy ?: 1; i < count; i++)
        busy[i] =
            busy[i - 1] + sum_busy(row, events, (i - 1) * TOTALS_BUSY_BLOCK, i * TOTALS_BUSY_BLOCK);
    row->busy = busy;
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
    uint32_t count = row->count / TOTALS_BUCKETS_BLOCK + 1;
    uint64_t(*buckets)[TOTALS_BUCKETS] = reallocarray(row->buckets, count, sizeof(*buckets));
    if (!buckets)
        return false;
    memset(buckets[0], 0, sizeof(*buckets));
    for (uint32_t i = row->nbuckets ?: 1; i < count; i++) {
        memcpy(buckets[i], buckets[i - 1], sizeof(*buckets));
        count_spans(row, events, (i - 1) * TOTALS_BUCKETS_BLOCK, i * TOTALS_BUCKETS_BLOCK,
                    buckets[i]);
    }
    row->buckets = buckets;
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
        buckets[i] += row->buckets[high][i] - row->buckets[low][i];
}

void totals_prepare(struct tracks *tracks, const struct events *events)
{
    for (struct track *track = tracks->table; track; track = track->hh.next) {
        for (struct row *row = track->rows + 1; row < track->rows + track->nrows; row++) {
            uint32_t block = row->count / TOTALS_BUCKETS_BLOCK;

            if (block >= row->nbuckets && extend_buckets(row, events, block))
                extend_busy(row, events, row->count / TOTALS_BUSY_BLOCK);
        }
    }
}
