/* histogram.h - the distribution of 64-bit integers, signed or not.  Not thread-safe.
 * A bucket spans a power of two.  Each is cut in 32, so a percentile is within 1/64 of the truth;
 * that of a value below 64 is exact.  Signed values are passed sign-extended. */
#ifndef KTRACE_ENGINE_STATS_HISTOGRAM_H
#define KTRACE_ENGINE_STATS_HISTOGRAM_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* In rising order: ... [-3, -2], -1, 0, 1, [2, 3], [4, 7] ... */
enum { HISTOGRAM_ZERO = 64, HISTOGRAM_BUCKETS = 129 };

/* A bucket is cut into slices, and a slot is one slice of one bucket. */
enum {
    HISTOGRAM_SLICE_BITS = 5,
    HISTOGRAM_SLICES = 1 << HISTOGRAM_SLICE_BITS,
    HISTOGRAM_SLOTS = HISTOGRAM_BUCKETS * HISTOGRAM_SLICES,
};

struct histogram_cell {
    uint32_t slot;
    uint64_t count;
};

/* A source that counts values by itself has to put them in the same slots. */
static inline unsigned histogram_slot(uint64_t value, bool is_signed)
{
    bool negative = is_signed && (int64_t)value < 0;
    uint64_t magnitude = negative ? -value : value;

    if (magnitude == 0)
        return HISTOGRAM_ZERO * HISTOGRAM_SLICES;
    unsigned bits = 64 - (unsigned)__builtin_clzll(magnitude);
    unsigned shift = bits > HISTOGRAM_SLICE_BITS + 1 ? bits - HISTOGRAM_SLICE_BITS - 1 : 0;
    unsigned bucket = negative ? HISTOGRAM_ZERO - bits : HISTOGRAM_ZERO + bits;
    return bucket * HISTOGRAM_SLICES + (unsigned)((magnitude - (1ULL << (bits - 1))) >> shift);
}

struct histogram;

struct histogram *histogram_new(bool is_signed);  /* NULL if there is no memory */
void histogram_free(struct histogram *histogram); /* accepts NULL */

void histogram_reset(struct histogram *histogram);

/* Allocates only for a bucket's first value.  Returns false, adding nothing, if that fails. */
bool histogram_add_copies(struct histogram *histogram, uint64_t value, uint64_t copies);

/* Adds values that were counted elsewhere, given the least and the greatest of them.  Returns
 * false, adding nothing, if there is no memory or a slot is out of range. */
bool histogram_merge(struct histogram *histogram, const struct histogram_cell *cells, size_t count,
                     uint64_t least, uint64_t greatest);

/* Gives the value of rank ceil(count * permille / 1000) among those of all the parts, any of which
 * may be NULL.  The least, at 0, and the greatest, at 1000, are exact.  False if there is none. */
bool histogram_quantile(struct histogram *const *parts, size_t count, unsigned permille,
                        uint64_t *value);
/* The memory that one takes with that many buckets in use. */
size_t histogram_bytes(size_t buckets);
uint64_t histogram_count(const struct histogram *histogram, unsigned bucket);
uint64_t histogram_count_in_slot(const struct histogram *histogram, unsigned slot);
/* The least and the greatest value that a bucket takes. */
uint64_t histogram_low(unsigned bucket);
uint64_t histogram_high(unsigned bucket);

#endif
