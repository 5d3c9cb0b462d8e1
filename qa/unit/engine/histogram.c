#include "engine/stats/histogram.h"
#include "unit/unit.h"

#include <stdlib.h>

enum { VALUES_MAX = 400 };

static int compare_signed(const void *a, const void *b)
{
    return (*(const int64_t *)a > *(const int64_t *)b) -
           (*(const int64_t *)a < *(const int64_t *)b);
}

static int compare_unsigned(const void *a, const void *b)
{
    return (*(const uint64_t *)a > *(const uint64_t *)b) -
           (*(const uint64_t *)a < *(const uint64_t *)b);
}

static uint64_t any_value(uint64_t *seed, bool is_signed)
{
    uint64_t value = unit_below(seed, 4) ? unit_random(seed) >> unit_below(seed, 64)
                                         : (1ULL << unit_below(seed, 64)) - unit_below(seed, 2);

    return is_signed && unit_below(seed, 2) ? -value : value;
}

static uint64_t histogram_percentile(struct histogram *histogram, unsigned percent)
{
    uint64_t value = 0;

    histogram_quantile(&histogram, 1, 10 * percent, &value);
    return value;
}

static void check_percentiles(struct histogram *histogram, const uint64_t *sorted, size_t count,
                              bool is_signed)
{
    ck_assert_uint_eq(histogram_percentile(histogram, 0), sorted[0]);
    ck_assert_uint_eq(histogram_percentile(histogram, 100), sorted[count - 1]);
    for (unsigned percent = 1; percent < 100; percent++) {
        uint64_t truth = sorted[(count * percent + 99) / 100 - 1];
        uint64_t error = histogram_percentile(histogram, percent) - truth;
        uint64_t magnitude = is_signed && (int64_t)truth < 0 ? -truth : truth;

        if (((int64_t)error < 0 ? -error : error) > magnitude / 64)
            ck_abort_msg("p%u of %zu values is out by %lld", percent, count, (long long)error);
    }
}

static void check_buckets(const struct histogram *histogram, const uint64_t *sorted, size_t count,
                          int (*compare)(const void *, const void *))
{
    size_t next = 0;

    for (unsigned bucket = 0; bucket < HISTOGRAM_BUCKETS; bucket++) {
        uint64_t low = histogram_low(bucket), high = histogram_high(bucket);

        for (uint64_t left = histogram_count(histogram, bucket); left > 0; left--, next++)
            if (next == count || compare(&low, &sorted[next]) > 0 ||
                compare(&sorted[next], &high) > 0)
                ck_abort_msg("bucket %u holds a value that is outside it", bucket);
    }
    ck_assert_uint_eq(next, count);
}

START_TEST(percentiles_and_buckets_agree_with_sorting)
{
    uint64_t values[VALUES_MAX];

    for (uint64_t round = 0; round < 600; round++) {
        uint64_t seed = round;
        bool is_signed = round % 2;
        size_t count = 1 + unit_below(&seed, round % 3 ? VALUES_MAX : 4);
        struct histogram *histogram = histogram_new(is_signed);

        for (size_t i = 0; i < count; i++)
            histogram_add_copies(histogram, values[i] = any_value(&seed, is_signed), 1);
        qsort(values, count, sizeof(*values), is_signed ? compare_signed : compare_unsigned);
        check_percentiles(histogram, values, count, is_signed);
        check_buckets(histogram, values, count, is_signed ? compare_signed : compare_unsigned);
        histogram_free(histogram);
    }
}
END_TEST

START_TEST(buckets_leave_no_value_out)
{
    ck_assert_uint_eq(histogram_low(0), (uint64_t)INT64_MIN);
    for (unsigned bucket = 1; bucket < HISTOGRAM_BUCKETS; bucket++)
        ck_assert_uint_eq(histogram_low(bucket), histogram_high(bucket - 1) + 1);
    ck_assert_uint_eq(histogram_high(HISTOGRAM_BUCKETS - 1), UINT64_MAX);
}
END_TEST

void unit_add_tests(TCase *tests)
{
    tcase_add_test(tests, percentiles_and_buckets_agree_with_sorting);
    tcase_add_test(tests, buckets_leave_no_value_out);
}
