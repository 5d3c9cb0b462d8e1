#include "source/capture/wallclock.h"
#include "base/clock.h"
#include "unit/unit.h"

#define EPOCH (1800000000 * CLOCK_SEC)

static void sample(struct wallclock *clock, uint64_t seconds, uint64_t offset)
{
    uint64_t boot = seconds * CLOCK_SEC;

    wallclock_sample(clock, boot - 20, boot + offset, boot + 20);
}

static uint64_t offset_at(const struct wallclock *clock, uint64_t seconds)
{
    return wallclock_convert(clock, seconds * CLOCK_SEC) - seconds * CLOCK_SEC;
}

START_TEST(a_suspend_and_noise_move_nothing)
{
    struct wallclock clock = { 0 };

    sample(&clock, 10, EPOCH);
    sample(&clock, 70, EPOCH + 300);
    wallclock_sample(&clock, 80 * CLOCK_SEC, 80 * CLOCK_SEC + EPOCH,
                     81 * CLOCK_SEC); /* preempted */
    ck_assert_uint_eq(offset_at(&clock, 9), EPOCH);
    ck_assert_uint_eq(offset_at(&clock, 90), EPOCH);
}
END_TEST

START_TEST(a_step_either_way_applies_only_to_later_events)
{
    uint64_t stepped = _i ? EPOCH + 3600 * CLOCK_SEC : EPOCH - 3600 * CLOCK_SEC;
    struct wallclock clock = { 0 };

    sample(&clock, 10, EPOCH);
    sample(&clock, 20, stepped);
    sample(&clock, 30, stepped);
    ck_assert_uint_eq(offset_at(&clock, 19), EPOCH);
    ck_assert_uint_eq(offset_at(&clock, 21), stepped);
}
END_TEST

void unit_add_tests(TCase *tests)
{
    tcase_add_test(tests, a_suspend_and_noise_move_nothing);
    tcase_add_loop_test(tests, a_step_either_way_applies_only_to_later_events, 0, 2);
}
