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

void histogram_reset(struct histogram *histogram)
{
    for (unsigned i = 0; i < HISTOGRAM_BUCKETS; i++)
        free(histogram->buckets[i]);
    *histogram = (struct histogram){ .sign = histogram->sign, .least = UINT64_MAX };
}

void histogram_free(struct histogram *histogram)
{
    if (histogram)
        histogram_reset(histogram);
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

uint64_t histogram_count_in_slot(const struct histogram *histogram, unsigned slot)
{
    const struct bucket *bucket = histogram->buckets[slot / HISTOGRAM_SLICES];

    return bucket ? bucket->slices[slot % HISTOGRAM_SLICES] : 0;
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

size_t histogram_bytes(size_t buckets)
{
    return sizeof(struct histogram) + buckets * sizeof(struct bucket);
}

struct parts {
    struct histogram *const *each;
    size_t count;
};

/* Of one slice, or with HISTOGRAM_SLICES of the whole bucket. */
static uint64_t count_in(struct parts parts, unsigned index, unsigned slice)
{
    uint64_t count = 0;

    for (size_t i = 0; i < parts.count; i++) {
        const struct bucket *bucket = parts.each[i] ? parts.each[i]->buckets[index] : NULL;

        if (bucket)
            count += slice < HISTOGRAM_SLICES ? bucket->slices[slice] : bucket->count;
    }
    return count;
}

/* The middle of the slice that holds the value of that rank, counted from 1. */
static uint64_t estimate(struct parts parts, uint64_t rank)
{
    unsigned index = 0, slice = 0;
    uint64_t count;

    for (; rank > (count = count_in(parts, index, HISTOGRAM_SLICES)); index++)
        rank -= count;
    if (index == 0)
        return histogram_low(0); /* the only value that it can hold */
    if (index < HISTOGRAM_ZERO)
        rank = count + 1 - rank;
    for (; rank > (count = count_in(parts, index, slice)); slice++)
        rank -= count;

    unsigned bits = bits_of(index);
    uint64_t width = 1ULL << slice_shift(bits);
    uint64_t magnitude = least_magnitude(bits) + slice * width + width / 2;
    return index < HISTOGRAM_ZERO ? -magnitude : magnitude;
}

bool histogram_quantile(struct histogram *const *parts, size_t count, unsigned permille,
                        uint64_t *value)
{
    uint64_t total = 0, sign = 0, least = UINT64_MAX, greatest = 0;

    for (size_t i = 0; i < count; i++) {
        if (!parts[i])
            continue;
        total += parts[i]->count;
        sign = parts[i]->sign;
        least = MIN(least, parts[i]->least);
        greatest = MAX(greatest, parts[i]->greatest);
    }
    if (least > greatest)
        return false;
    uint64_t rank = total / 1000 * permille + (total % 1000 * permille + 999) / 1000;
    if (permille == 1000 || (rank > 1 && rank >= total))
        *value = greatest;
    else if (rank <= 1)
        *value = least;
    else
        *value = MIN(MAX(estimate((struct parts){ parts, count }, rank) ^ sign, least), greatest);
    *value ^= sign;
    return true;
}
