#include "unit/service/fake_source.h"

#define MIB (1UL << 20)

static atomic_bool finished;

static void *emit_until_finished(void *count)
{
    for (; !finished; usleep(200), *(uint64_t *)count += 20)
        fake_emit("fake:a", *(uint64_t *)count, 20);
    return NULL;
}

/* Does whatever a client can, in any order, without waiting for any of it. */
static void *churn(void *seed)
{
    static const char *const specs[] = {
        "fake:a",         "fake:a | count by number; set rows=5", "fake:a; fake:b; set idle=100ms",
        "fake:a if oops", "fake:a -> fake:b by number",           "fake:a; set buffer=64KiB",
    };
    struct subscription *own = fake_subscribe(NULL);

    for (int i = 0; i < 400; i++) {
        struct subscription_request request = { .plan.text = specs[unit_below(seed, 6)],
                                                .supersedes = unit_below(seed, 2) };
        switch (unit_below(seed, 8)) {
        case 0:
            subscription_close(own);
            own = fake_subscribe(NULL);
            break;
        case 1:
            subscription_stop(own);
            break;
        case 2:
            subscription_await(own, NEVER, &(struct why){ 0 });
            break;
        case 3:
        case 4:
            subscription_start(own, &request);
            break;
        default:
            subscription_renew(own);
            service_refresh(fake.service);
            free(subscription_take(own, 4096));
        }
    }
    subscription_close(own);
    return NULL;
}

START_TEST(a_reader_that_keeps_changing_its_spec_beside_others_loses_and_doubles_nothing)
{
    uint64_t seeds[3] = { _i, _i + 100, _i + 200 }, count = 0;
    pthread_t emitter, churners[3];
    struct story story = { 0 };
    char expected[32];

    fake_serve(1024 * MIB);
    struct subscription *steady = fake_subscribe("fake:a");
    pthread_create(&emitter, NULL, emit_until_finished, &count);
    for (int i = 0; i < 3; i++)
        pthread_create(&churners[i], NULL, churn, &seeds[i]);
    for (int i = 0; i < 60; i++) {
        fake_store(steady, i % 2 ? "fake:a" : "fake:b; fake:a | select number");
        story_take(&story, steady);
    }
    for (int i = 0; i < 3; i++)
        pthread_join(churners[i], NULL);
    finished = true;
    pthread_join(emitter, NULL);

    snprintf(expected, sizeof(expected), "0-%lu", count - 1);
    ck_assert_str_eq(story_finish(&story, steady), expected);
    subscription_close(steady);
    fake_finish();
}
END_TEST

START_TEST(a_costly_reader_loses_its_own_events_and_only_while_the_capture_is_behind)
{
    enum { FLOOD = 200000 };
    char spec[8192] = "fake:a if number >= 1000000";
    struct story story = { 0 };

    for (int i = 0; i < 250; i++)
        sprintf(strchr(spec, '\0'), " || text ~ \"*a?a*%d*\"", i);
    fake_serve(1024 * MIB);
    struct subscription *costly = fake_subscribe(spec);
    struct subscription *plain = fake_subscribe("fake:a; set buffer=128MiB");
    fake_emit("fake:a", 0, FLOOD);
    EXPECT_STORY(plain, "0-199999");
    story_finish(&story, costly);
    ck_assert_uint_gt(story.missed, 0);
    ck_assert_uint_le(story.missed, FLOOD);
    ck_assert_uint_eq(service_counts(fake.service).rings->lost[RING_SHED], story.missed);

    fake_catch_up();
    fake_emit("fake:a", 1000000, 10);
    EXPECT_STORY(costly, "1000000-1000009");
    subscription_close(costly);
    subscription_close(plain);
    fake_finish();
}
END_TEST

START_TEST(readers_that_have_stopped_give_way_to_one_that_needs_memory)
{
    struct subscription *stopped[3];

    fake_serve(8 * MIB);
    for (int i = 0; i < 3; i++)
        stopped[i] = fake_subscribe("fake:a");
    struct subscription *healthy = fake_subscribe("fake:b");
    fake_emit("fake:a", 0, 30000);
    fake_emit("fake:b", 0, 10000);
    EXPECT_STORY(healthy, "0-9999");
    ck_assert_uint_le(service_counts(fake.service).rings->memory, 8 * MIB);
    for (int i = 0; i < 3; i++) {
        struct story story = { 0 };
        story_finish(&story, stopped[i]);
        ck_assert_uint_gt(story.missed, 0);
        ck_assert_uint_eq(story.missed + story.events, 30000);
        ck_assert_uint_eq(story.last, 29999);
        subscription_close(stopped[i]);
    }
    subscription_close(healthy);
    fake_finish();
}
END_TEST

START_TEST(an_event_of_an_unknown_task_is_a_gap_only_to_those_who_needed_to_know)
{
    static const struct {
        const char *spec, *story;
    } readers[] = {
        { "fake:a", "0-2" },
        { "fake:a if pid == 0", "0-0 missed 1 2-2" },
        { "fake:a if pid == 7", "missed 1" },
        { "fake:a if comm ~ \"swapper*\"", "0-0 missed 1 2-2" },
        { "fake:a if pid == 0 && number == 2", "2-2" },
    };
    struct subscription *each[5];

    fake_serve(MIB);
    for (int i = 0; i < 5; i++)
        each[i] = fake_subscribe(readers[i].spec);
    for (int i = 0; i < 3; i++)
        fake_emit_from("fake:a", i, i == 1 ? INT32_MAX : 0);
    for (int i = 0; i < 5; i++) {
        EXPECT_STORY(each[i], readers[i].story);
        subscription_close(each[i]);
    }
    fake_finish();
}
END_TEST

void unit_add_tests(TCase *tests)
{
    tcase_add_loop_test(
        tests, a_reader_that_keeps_changing_its_spec_beside_others_loses_and_doubles_nothing, 0, 3);
    tcase_add_test(tests,
                   a_costly_reader_loses_its_own_events_and_only_while_the_capture_is_behind);
    tcase_add_test(tests, readers_that_have_stopped_give_way_to_one_that_needs_memory);
    tcase_add_test(tests, an_event_of_an_unknown_task_is_a_gap_only_to_those_who_needed_to_know);
}
