/* A thread's time in each state agrees with a plain count, for any period. */
#include "web/states.h"
#include "unit/unit.h"

#define EPOCH UINT64_C(1700000000000000000)

enum { TICKS = 20000 };

static struct spill spill;
static struct states *states;

static void set_up(void)
{
    ck_assert(states = calloc(1, sizeof(*states)));
}

static void tear_down(void)
{
    states_free(states, &spill);
    ck_assert_uint_eq(spill.held, 0);
}

static void change(uint64_t tick, enum split_state state)
{
    ck_assert_int_eq(states_add(states, &spill, (struct state_change){ EPOCH + tick, state }), 0);
}

START_TEST(any_period_agrees_with_a_plain_count_before_and_after_forgetting)
{
    static enum split_state truth[TICKS];
    uint64_t seed = 1, kept = _i ? TICKS / 2 : 0;
    enum split_state state = SPLIT_UNKNOWN;

    for (uint64_t tick = 0; tick < TICKS; truth[tick++] = state)
        while (tick > 50 && unit_below(&seed, 5) == 0)
            change(tick, state = (enum split_state)unit_below(&seed, SPLIT_UNKNOWN + 1));
    size_t count = states->count;
    states_forget(states, &spill, EPOCH + kept);
    ck_assert_int_eq(states->count < count, _i);
    for (int trial = 0; trial < 300; trial++) {
        uint64_t from = kept + (trial ? unit_below(&seed, TICKS - kept) : 0);
        uint64_t to = from + unit_below(&seed, TICKS - from), expected[SPLIT_UNKNOWN + 1] = { 0 };
        struct state_times times = states_between(states, EPOCH + from, EPOCH + to);

        for (uint64_t tick = from; tick < to; tick++)
            expected[truth[tick]]++;
        ck_assert_mem_eq(times.nsec, expected, sizeof(times.nsec));
    }
}
END_TEST

/* As when a long wait is told of, and then told of again at its end. */
START_TEST(what_is_told_twice_counts_once)
{
    for (int i = 0; i < 2; i++) {
        change(0, SPLIT_RUNNING);
        change(10, SPLIT_BLOCKED);
    }
    change(110, SPLIT_UNKNOWN);
    change(109, SPLIT_RUNNING);
    struct state_times times = states_between(states, EPOCH, EPOCH + 115);
    ck_assert_uint_eq(times.nsec[SPLIT_RUNNING], 15);
    ck_assert_uint_eq(times.nsec[SPLIT_BLOCKED], 100);
}
END_TEST

void unit_add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_loop_test(tests, any_period_agrees_with_a_plain_count_before_and_after_forgetting, 0,
                        2);
    tcase_add_test(tests, what_is_told_twice_counts_once);
}
