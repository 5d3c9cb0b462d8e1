/* histogram.h - the distribution of 64-bit integers, signed or not.  Not thread-safe.
 * A bucket spans a power of two.  Each is cut in 32, so a percentile is within 1/64 of the truth;
 * that of a value below 64 is exact.  Signed values are passed sign-extended. */
#ifndef KTRACE_ENGINE_STATS_HISTOGRAM_H
#define KTRACE_ENGINE_STATS_HISTOGRAM_H

#include <stdbool.h>
#include <stdint.h>

/* In rising order: ... [-3, -2], -1, 0, 1, [2, 3], [4, 7] ... */
enum { HISTOGRAM_ZERO = 64, HISTOGRAM_BUCKETS = 129 };

struct histogram;

struct histogram *histogram_new(bool is_signed);  /* NULL if there is no memory */
void histogram_free(struct histogram *histogram); /* accepts NULL */

/* Allocates only for a bucket's first value.  Returns false, adding nothing, if that fails. */
bool histogram_add_copies(struct histogram *histogram, uint64_t value, uint64_t copies);

static inline bool histogram_add(struct histogram *histogram, uint64_t value)
{
    return histogram_add_copies(histogram, value, 1);
}

/* The value of rank ceil(count * percent / 100), or 0 if there is none.  The least, at 0, and the
 * greatest, at 100, are exact. */
uint64_t histogram_percentile(const struct histogram *histogram, unsigned percent);
uint64_t histogram_count(const struct histogram *histogram, unsigned bucket);
/* The least and the greatest value that a bucket takes. */
uint64_t histogram_low(unsigned bucket);
uint64_t histogram_high(unsigned bucket);

#endif
