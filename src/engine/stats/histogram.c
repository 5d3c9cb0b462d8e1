#include "engine/stats/histogram.h"

#include <stdlib.h>
#include <sys/param.h>

#define SIGN_BIT (1ULL << 63)

struct bucket {
    uint64_t count;
    uint64_t slices[HISTOGRAM_SLICES]; /* by magnitude */
};

struct histogram {
    uint64_t sign;            /* SIGN_BIT or 0; flipping it makes values compare as unsigned */
    uint64_t least, greatest; /* flipped */
    uint64_t count;
    struct bucket *buckets[HISTOGRAM_BUCKETS];
};

struct histogram *histogram_new(bool is_signed)
{
    struct histogram *histogram = calloc(1, sizeof(*histogram));

    if (histogram) {
        histogram->sign = is_signed ? SIGN_BIT : 0;
        histogram->least = UINT64_MAX;
    }
    return histogram;
}

void histogram_free(struct histogram *histogram)
{
    for (unsigned i = 0; histogram && i < HISTOGRAM_BUCKETS; i++)
        free(histogram->buckets[i]);
    free(histogram);
}

/* The length in bits of a bucket's magnitudes. */
static unsigned bits_of(unsigned bucket)
{
    return bucket < HISTOGRAM_ZERO ? HISTOGRAM_ZERO - bucket : bucket - HISTOGRAM_ZERO;
}

static uint64_t least_magnitude(unsigned bits)
{
    return bits ? 1ULL << (bits - 1) : 0;
}

static uint64_t greatest_magnitude(unsigned bits)
{
    return bits ? UINT64_MAX >> (64 - bits) : 0;
}

static unsigned slice_shift(unsigned bits)
{
    return bits > HISTOGRAM_SLICE_BITS + 1 ? bits - HISTOGRAM_SLICE_BITS - 1 : 0;
}

static bool make_room(struct histogram *histogram, unsigned slot)
{
    struct bucket **bucket = &histogram->buckets[slot / HISTOGRAM_SLICES];

    return *bucket || (*bucket = calloc(1, sizeof(**bucket)));
}

static void add_to_slot(struct histogram *histogram, unsigned slot, uint64_t count)
{
    struct bucket *bucket = histogram->buckets[slot / HISTOGRAM_SLICES];

    bucket->count += count;
    bucket->slices[slot % HISTOGRAM_SLICES] += count;
    histogram->count += count;
}

static void widen(struct histogram *histogram, uint64_t least, uint64_t greatest)
{
    histogram->least = MIN(histogram->least, least ^ histogram->sign);
    histogram->greatest = MAX(histogram->greatest, greatest ^ histogram->sign);
}

bool histogram_add_copies(struct histogram *histogram, uint64_t value, uint64_t copies)
{
    unsigned slot = histogram_slot(value, histogram->sign);

    if (!make_room(histogram, slot))
        return false;
    add_to_slot(histogram, slot, copies);
    widen(histogram, value, value);
    return true;
}

bool histogram_merge(struct histogram *histogram, const struct histogram_cell *cells, size_t count,
                     uint64_t least, uint64_t greatest)
{
    for (size_t i = 0; i < count; i++)
        if (cells[i].slot >= HISTOGRAM_SLOTS || !make_room(histogram, cells[i].slot))
            return false;
    for (size_t i = 0; i < count; i++)
        add_to_slot(histogram, cells[i].slot, cells[i].count);
    widen(histogram, least, greatest);
    return true;
}

uint64_t histogram_count(const struct histogram *histogram, unsigned bucket)
{
    return histogram->buckets[bucket] ? histogram->buckets[bucket]->count : 0;
}

uint64_t histogram_low(unsigned bucket)
{
    if (bucket == 0)
        return SIGN_BIT;
    return bucket < HISTOGRAM_ZERO ? -greatest_magnitude(bits_of(bucket))
                                   : least_magnitude(bits_of(bucket));
}

uint64_t histogram_high(unsigned bucket)
{
    return bucket < HISTOGRAM_ZERO ? -least_magnitude(bits_of(bucket))
                                   : greatest_magnitude(bits_of(bucket));
}

/* The middle of the slice that holds the value of that rank, counted from 1. */
static uint64_t estimate(const struct histogram *histogram, uint64_t rank)
{
    unsigned index = 0;
    uint64_t slice = 0;

    for (; rank > histogram_count(histogram, index); index++)
        rank -= histogram_count(histogram, index);
    const struct bucket *bucket = histogram->buckets[index];
    if (index == 0)
        return histogram_low(0); /* the only value that it can hold */
    if (index < HISTOGRAM_ZERO)
        rank = bucket->count + 1 - rank;
    for (; rank > bucket->slices[slice]; slice++)
        rank -= bucket->slices[slice];

    unsigned bits = bits_of(index);
    uint64_t width = 1ULL << slice_shift(bits);
    uint64_t magnitude = least_magnitude(bits) + slice * width + width / 2;
    return index < HISTOGRAM_ZERO ? -magnitude : magnitude;
}

uint64_t histogram_percentile(const struct histogram *histogram, unsigned percent)
{
    uint64_t count = histogram->count;
    uint64_t rank = count / 100 * percent + (count % 100 * percent + 99) / 100;

    if (count == 0)
        return 0;
    if (rank <= 1 || rank >= count)
        return (rank <= 1 ? histogram->least : histogram->greatest) ^ histogram->sign;
    uint64_t value = estimate(histogram, rank) ^ histogram->sign;
    if (value < histogram->least)
        value = histogram->least;
    if (value > histogram->greatest)
        value = histogram->greatest;
    return value ^ histogram->sign;
}
