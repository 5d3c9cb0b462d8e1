#include "base/array.h"
#include "client/explain/explain.h"
#include "unit/unit.h"

enum { THREADS = 6, WAITS = 40, STEP = 100000, STATES = SPLIT_UNKNOWN + 1, ORIGIN = 1000 };

/* What each thread was doing in each step of time. */
static enum split_state truth[THREADS + 1][WAITS * 5 * 4 + ORIGIN];

static uint64_t pass(int tid, size_t *step, size_t steps, enum split_state state)
{
    while (steps--)
        truth[tid][(*step)++] = state;
    return *step * STEP;
}

/* Some waits are lost, and any thread may wake any other, in cycles too. */
static size_t invent(struct schedule *schedule, int tid, uint64_t *seed)
{
    size_t step = ORIGIN;

    for (int i = 0; i < WAITS; i++) {
        size_t first = step;
        struct wait wait = { .ran_since = step * STEP,
                             .call = schedule_intern(schedule, "read", 4),
                             .waker_tid = (int32_t)unit_below(seed, THREADS + 2) };

        /* Causes of one name are one finding, and only some of those could be followed. */
        wait.waker = schedule_intern(schedule, &"01234567"[wait.waker_tid], 1);
        wait.start = pass(tid, &step, 1 + unit_below(seed, 4), SPLIT_RUNNING);
        wait.ready = pass(tid, &step, unit_below(seed, 5), SPLIT_BLOCKED);
        wait.released = pass(tid, &step, unit_below(seed, 3), SPLIT_THROTTLED);
        wait.end = pass(tid, &step, unit_below(seed, 4), SPLIT_RUNNABLE);
        if (i > 0 && i < WAITS - 1 && unit_below(seed, 10) == 0)
            pass(tid, &first, step - first, SPLIT_UNKNOWN);
        else
            schedule_add_wait(schedule, schedule_thread(schedule, tid), &wait);
    }
    return step;
}

static void check_parts(const struct finding *parent, int depth)
{
    uint64_t sum = 0;

    ck_assert_int_le(depth, 2 * (SPLIT_DEPTH + 1));
    for (const struct finding *each = parent->child; each; each = each->sibling) {
        sum += each->nsec;
        check_parts(each, depth + 1);
    }
    if (parent->child)
        ck_assert_uint_eq(sum, parent->nsec);
}

START_TEST(every_moment_goes_to_the_state_that_it_had)
{
    struct schedule schedule = { 0 };
    struct split split = { .schedule = &schedule };
    uint64_t seed = _i, expected[STATES] = { 0 }, found[STATES] = { 0 };
    size_t end = invent(&schedule, 1, &seed);

    for (int tid = 2; tid <= THREADS; tid++)
        invent(&schedule, tid, &seed);
    size_t from = ORIGIN + unit_below(&seed, end - ORIGIN);
    size_t to = from + 1 + unit_below(&seed, end - from);
    for (size_t step = from; step < to; step++)
        expected[truth[1][step]] += STEP;

    split_add(&split, schedule_find(&schedule, 1), from * STEP, to * STEP, false, false);
    for (const struct finding *each = split.root.child; each; each = each->sibling)
        found[each->key.state] += each->nsec;
    ck_assert_mem_eq(found, expected, sizeof(found));
    check_parts(&split.root, 0);
    split_clear(&split);
    schedule_clear(&schedule);
}
END_TEST

START_TEST(time_after_a_gap_is_not_taken_for_running)
{
    struct schedule schedule = { .last_gap = _i ? 5 * STEP : 0 };
    struct split split = { .schedule = &schedule };
    struct thread *thread = schedule_thread(&schedule, 1);

    schedule_add_wait(&schedule, thread, &(struct wait){ STEP, STEP, STEP, STEP, .end = STEP });
    split_add(&split, thread, STEP, 9 * STEP, true, false);
    ck_assert_int_eq(split.root.child->key.state, _i ? SPLIT_UNKNOWN : SPLIT_RUNNING);
    ck_assert_uint_eq(split.root.child->nsec, 8 * STEP);
    split_clear(&split);
    schedule_clear(&schedule);
}
END_TEST

static const struct {
    const char *spec;
    enum split_state after_end, after_long_wait;
} recordings[] = {
    { "wait:*", SPLIT_RUNNING, SPLIT_BLOCKED },
    { "spans:offcpu; wait:long if is_lock == 1; profile:99hz if comm == a", SPLIT_RUNNING,
      SPLIT_BLOCKED },
    { "wait:* if comm == a", SPLIT_UNKNOWN, SPLIT_BLOCKED },
    { "wait:*; if TGID == 5", SPLIT_UNKNOWN, SPLIT_BLOCKED },
    { "wait:* if waker == timer", SPLIT_UNKNOWN, SPLIT_UNKNOWN },
    { "wait:* | let ms = duration / 1000000 | if ms < 500", SPLIT_UNKNOWN, SPLIT_UNKNOWN },
    { "wait:long; wait:end if comm == a", SPLIT_UNKNOWN, SPLIT_UNKNOWN },
    { "wait:long", SPLIT_UNKNOWN, SPLIT_UNKNOWN },
    { "profile:99hz", SPLIT_UNKNOWN, SPLIT_UNKNOWN },
    { NULL, SPLIT_UNKNOWN, SPLIT_UNKNOWN },
};

START_TEST(time_that_a_spec_may_have_hidden_is_unknown)
{
    for (int is_open = 0; is_open <= 1; is_open++) {
        struct schedule schedule = { .omits = omissions_of(recordings[_i].spec) };
        struct split split = { .schedule = &schedule };
        struct thread *thread = schedule_thread(&schedule, 1);

        schedule_add_wait(&schedule, thread,
                          &(struct wait){ 0, 0, STEP, STEP, STEP, .is_open = is_open });
        split_add(&split, thread, STEP, 9 * STEP, true, false);
        ck_assert_int_eq(split.root.child->key.state,
                         is_open ? recordings[_i].after_long_wait : recordings[_i].after_end);
        ck_assert_uint_eq(split.root.child->nsec, 8 * STEP);
        split_clear(&split);
        schedule_clear(&schedule);
    }
}
END_TEST

enum { IDLER, BUSY_BEFORE, SPINNER, HUNG_READER, HUNG_WRITER, KINDS };

/* The first thread is plainly busy, and the second is of each kind in turn. */
START_TEST(only_a_thread_that_waits_for_work_is_left_out)
{
    struct schedule schedule = { .sure_until = 1000 * STEP };
    const char *call = _i == HUNG_WRITER ? "write" : "read";
    struct wait wait = { 100 * STEP, 100 * STEP, 101 * STEP, 101 * STEP, .end = 101 * STEP };
    struct explanation explanation;
    struct why why;

    wait.call = schedule_intern(&schedule, call, strlen(call));
    wait.ran_since = _i == BUSY_BEFORE ? STEP : wait.start;
    wait.is_open = _i != SPINNER;
    wait.is_uninterruptible = _i == HUNG_READER;
    schedule_add_wait(
        &schedule, schedule_thread(&schedule, 1),
        &(struct wait){ STEP, 900 * STEP, 900 * STEP, 900 * STEP, .end = 900 * STEP });
    schedule_add_wait(&schedule, schedule_thread(&schedule, 2), &wait);
    ck_assert_int_eq(
        explain(&(struct explain_request){ &schedule, .from = wait.start }, &explanation, &why), 0);
    ck_assert_uint_eq(explanation.others, _i == IDLER || _i == BUSY_BEFORE);
    explanation_clear(&explanation);
    schedule_clear(&schedule);
}
END_TEST

START_TEST(what_comes_before_a_window_takes_no_more_room_as_it_grows)
{
    struct schedule schedule = { .since = 1000 * STEP };
    struct thread *thread = schedule_thread(&schedule, 1);

    for (uint64_t at = STEP; at < schedule.since; at += STEP) {
        schedule_add_wait(&schedule, thread, &(struct wait){ at, at, at, at, .end = at });
        schedule_add_sample(&schedule, thread, (struct sample){ .nsec = at });
    }
    ck_assert_uint_eq(schedule.nwaits + schedule.nsamples, 1);
    schedule_clear(&schedule);
}
END_TEST

static void add_child(struct schedule *schedule, int tid, const char *call, uint64_t born,
                      uint64_t died)
{
    struct thread *child = schedule_thread(schedule, tid);

    schedule_add_wait(
        schedule, child,
        &(struct wait){ born, born, born, born, born, .waker_tid = 1, .is_birth = 1 });
    schedule_add_wait(schedule, child,
                      &(struct wait){ born, born + 1, died - 1, died - 1, died - 1,
                                      .call = schedule_intern(schedule, call, strlen(call)) });
    schedule_add_wait(schedule, child,
                      &(struct wait){ died - 1, died, died, died, died, .is_death = true });
}

/* The elder wakes their parent at step 1000, which runs again at 1050. */
static const struct {
    uint64_t younger_dies;
    const char *call;
} endings[] = { { 1020, "flock" }, { 500, "nanosleep" }, { 1200, "nanosleep" } };

START_TEST(the_younger_of_two_children_that_end_together_is_followed)
{
    const uint64_t step = STEP;
    struct schedule schedule = { 0 };
    struct split split = { .schedule = &schedule };
    struct thread *parent = schedule_thread(&schedule, 1);

    add_child(&schedule, 3, "flock", 20 * step, endings[_i].younger_dies * step);
    add_child(&schedule, 2, "nanosleep", 10 * step, 1000 * step);
    schedule_add_wait(&schedule, parent,
                      &(struct wait){ step, 30 * step, 1000 * step, 1000 * step, 1050 * step,
                                      .call = schedule_intern(&schedule, "wait4", 5),
                                      .waker_tid = 2 });
    split_add(&split, parent, step, 1050 * step, true, true);
    split_sort(&split);
    ck_assert_str_eq(schedule_text(&schedule, split.root.child->key.call), endings[_i].call);
    split_clear(&split);
    schedule_clear(&schedule);
}
END_TEST

void unit_add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, only_a_thread_that_waits_for_work_is_left_out, 0, KINDS);
    tcase_add_loop_test(tests, time_that_a_spec_may_have_hidden_is_unknown, 0,
                        ARRAY_COUNT(recordings));
    tcase_add_test(tests, what_comes_before_a_window_takes_no_more_room_as_it_grows);
    tcase_add_loop_test(tests, the_younger_of_two_children_that_end_together_is_followed, 0,
                        ARRAY_COUNT(endings));
    tcase_add_loop_test(tests, every_moment_goes_to_the_state_that_it_had, 0, 200);
    tcase_add_loop_test(tests, time_after_a_gap_is_not_taken_for_running, 0, 2);
}
