#include "source/flight_gaps.h"
#include "base/clock.h"
#include "unit/unit.h"

static struct flight_gaps gaps;

static uint64_t missed_between(uint64_t after, uint64_t until)
{
    struct snapshot_gaps copy;
    uint64_t missed = 0;

    flight_gaps_copy(&gaps, after, until, &copy);
    for (const struct flight_gap *gap; (gap = snapshot_gaps_next(&copy, until));)
        missed += gap->count;
    return missed;
}

START_TEST(a_loss_that_is_noticed_during_a_snapshot_is_in_it_and_not_in_the_next)
{
    uint64_t until = clock_now(CLOCK_BOOTTIME) - 1;

    flight_gaps_note(&gaps, 3);
    ck_assert_uint_eq(missed_between(0, until), 3);
    ck_assert_uint_eq(missed_between(until, clock_now(CLOCK_BOOTTIME)), 0);
    ck_assert_uint_eq(missed_between(0, clock_now(CLOCK_BOOTTIME)), 3);
}
END_TEST

START_TEST(a_total_counts_once_however_many_gaps_it_makes)
{
    const uint64_t most = 3 * (uint64_t)FLIGHT_GAPS_MAX;

    for (uint64_t total = 1; total <= most; total++) {
        flight_gaps_note_total(&gaps, total);
        flight_gaps_note_total(&gaps, total - 1); /* as from a thread that read it earlier */
    }
    ck_assert_uint_eq(missed_between(0, clock_now(CLOCK_BOOTTIME)), most);
}
END_TEST

void unit_add_tests(TCase *tests)
{
    tcase_add_test(tests, a_loss_that_is_noticed_during_a_snapshot_is_in_it_and_not_in_the_next);
    tcase_add_test(tests, a_total_counts_once_however_many_gaps_it_makes);
}
