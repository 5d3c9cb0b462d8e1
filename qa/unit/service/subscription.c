#include "unit/service/fake_source.h"

#define GIB (1UL << 30)

static enum subscription_state state_of(struct subscription *subscription)
{
    return subscription_status(subscription).state;
}

static struct subscription *define(const char *spec)
{
    const struct subscription_options options = { .backlog = 65536, .persistent = true };
    const struct subscription_request request = { .plan = { spec, .definition = true } };
    struct subscription *leader = subscription_open(fake.service, &options);

    fake_request(leader, &request, &(struct why){ 0 });
    return leader;
}

START_TEST(a_reader_gets_what_matches_and_its_run_stops_when_it_leaves)
{
    fake_serve(GIB);
    struct subscription *reader = fake_subscribe("fake:a if number >= 3 && number < 8");

    fake_emit("fake:a", 0, 10);
    fake_emit("fake:b", 0, 10);
    EXPECT_STORY(reader, "3-7");
    ck_assert_uint_eq(fake.running, 1);
    subscription_close(reader);
    WAIT_UNTIL(fake.running == 0);
    fake_finish();
}
END_TEST

START_TEST(a_refused_start_changes_nothing_unless_it_supersedes)
{
    struct subscription_request request = { .plan.text = "fake:b", .supersedes = _i };
    struct why why;

    fake_serve(GIB);
    struct subscription *reader = fake_subscribe("fake:a");
    fake_emit("fake:a", 0, 5);
    fake_catch_up();
    fake.refuses = true;
    ck_assert_int_eq(fake_request(reader, &request, &why), -ENODEV);
    ck_assert_str_eq(why.text, "the fake refuses");
    fake_emit("fake:a", 5, 5);
    EXPECT_STORY(reader, _i ? "0-4 missed 1" : "0-9");
    ck_assert(subscription_renew(reader) == _i);
    subscription_close(reader);
    fake_finish();
}
END_TEST

START_TEST(a_start_that_hangs_holds_up_no_other_and_is_cancelled_by_the_next)
{
    const struct subscription_request slow = { .plan.text = "fake:slow" };
    struct subscription *stuck[5];
    struct why why;

    fake_serve(GIB);
    fake.hangs = true;
    for (int i = 0; i < 5; i++)
        ck_assert_int_eq(subscription_start(stuck[i] = fake_subscribe(NULL), &slow), 0);
    WAIT_UNTIL(fake.hanging == 5);
    ck_assert_int_eq(subscription_await(stuck[0], 0, &why), 0);
    subscription_set_overdue(stuck[0], true);
    fake_store(stuck[1], "fake:a");
    for (int i = 3; i < 5; i++)
        subscription_close(stuck[i]);

    fake.hangs = false;
    for (int i = 0; i < 3; i++)
        ck_assert_int_eq(subscription_await(stuck[i], NEVER, &why), 1);
    WAIT_UNTIL(fake.hanging == 0 && fake.running == 3);
    fake_emit("fake:a", 0, 3);
    fake_emit("fake:slow", 10, 3);
    EXPECT_STORY(stuck[0], "missed 1 10-12");
    EXPECT_STORY(stuck[1], "0-2");
    EXPECT_STORY(stuck[2], "10-12");
    for (int i = 0; i < 3; i++)
        subscription_close(stuck[i]);
    fake_finish();
}
END_TEST

START_TEST(a_persistent_recorder_that_hangs_as_it_stops_holds_up_no_other)
{
    const struct subscription_request request = {
        .plan = { "fake:a; set flight=yes, persist=yes", .definition = true }, .notes = "/notes/box"
    };
    struct why why;

    fake_source.name = "tracefs"; /* no other source is given such a recorder */
    fake_serve(GIB);
    struct subscription *recorder = fake_subscribe(NULL), *reader = fake_subscribe("fake:b");
    ck_assert_msg(fake_request(recorder, &request, &why) == 1, "%s", why.text);
    fake.hangs = true;
    subscription_close(recorder);
    WAIT_UNTIL(fake.hanging == 1);
    subscription_close(reader);
    WAIT_UNTIL(fake.running == 1);
    fake.hangs = false;
    fake_finish();
}
END_TEST

START_TEST(one_that_idles_gives_up_its_run_and_its_events_behind_a_gap)
{
    fake_serve(GIB);
    struct subscription *reader = fake_subscribe("fake:a");

    fake_emit("fake:a", 0, 10);
    fake_store(reader, "fake:a; set idle=100ms");
    WAIT_UNTIL(fake.running == 0);
    ck_assert_uint_eq(service_counts(fake.service).rings->memory, 0);
    ck_assert(subscription_renew(reader));
    fake_store(reader, "fake:a");
    fake_emit("fake:a", 20, 2);
    EXPECT_STORY(reader, "missed 11 20-21");
    subscription_close(reader);
    fake_finish();
}
END_TEST

START_TEST(a_persistent_one_starts_by_itself_after_a_failure_and_after_losing_a_probe)
{
    fake_serve(GIB);
    fake.refuses = true;
    struct subscription *leader = define("fake:a");

    ck_assert_int_eq(state_of(leader), SUBSCRIPTION_STOPPED);
    fake.refuses = false;
    WAIT_UNTIL(state_of(leader) == SUBSCRIPTION_RUNNING);
    fake_emit("fake:a", 0, 3);
    unsigned starts = fake.starts;
    fake_break();
    WAIT_UNTIL(fake.starts > starts && !subscription_status(leader).starting);
    fake_emit("fake:a", 3, 3);
    EXPECT_STORY(leader, "0-2 missed 1 3-5");
    subscription_close(leader);
    fake_finish();
}
END_TEST

START_TEST(a_stream_that_loses_a_probe_is_due_and_a_table_of_its_own_is_not)
{
    const struct subscription_request retry = { .plan.text = "fake:a",
                                                .supersedes = true,
                                                .retries = true };

    fake_serve(GIB);
    struct subscription *stream = fake_subscribe("fake:a");
    struct subscription *table = fake_subscribe("fake:a | count");
    ck_assert(!subscription_renew(stream));
    fake_break();
    ck_assert(!subscription_renew(table));
    ck_assert(subscription_renew(stream));

    fake.refuses = true;
    ck_assert_int_eq(fake_request(stream, &retry, &(struct why){ 0 }), 1);
    ck_assert_int_eq(state_of(stream), SUBSCRIPTION_RUNNING);
    WAIT_UNTIL(subscription_renew(stream));
    subscription_close(stream);
    subscription_close(table);
    fake_finish();
}
END_TEST

START_TEST(a_follower_gets_the_backlog_once_and_outlasts_its_leader)
{
    fake_serve(GIB);
    struct subscription *leader = define("fake:a"), *follower = fake_subscribe(NULL);
    const struct subscription_request request = { .plan = { "", "fake:a" }, .leader = leader };

    fake_emit("fake:a", 0, 5);
    for (int i = 0; i < 2; i++)
        ck_assert_int_eq(fake_request(follower, &request, &(struct why){ 0 }), 1);
    ck_assert_uint_eq(fake.starts, 1);
    subscription_close(leader);
    fake_emit("fake:a", 5, 5);
    EXPECT_STORY(follower, "0-9");
    subscription_close(follower);
    fake_finish();
}
END_TEST

START_TEST(each_snapshot_carries_on_from_the_last)
{
    static const char spec[] = "fake:a; set flight=yes";
    struct why why;

    fake_serve(GIB);
    struct subscription *recorder = define(spec), *reader = fake_subscribe(NULL);
    const struct subscription_request request = { SUBSCRIBE_SNAPSHOT,
                                                  { "number != 4", spec },
                                                  .leader = recorder };
    fake_emit("fake:a", 0, 6);
    ck_assert_int_eq(fake_request(reader, &request, &why), 1);
    ck_assert(!subscription_renew(reader));
    EXPECT_STORY(reader, "0-3 5-5");
    ck_assert(subscription_renew(reader));
    fake_emit("fake:a", 6, 2);
    ck_assert_int_eq(fake_request(reader, &request, &why), 1);
    EXPECT_STORY(reader, "6-7");

    fake.refuses = true; /* first, or the service would start it again */
    subscription_stop(recorder);
    WAIT_UNTIL(fake_request(reader, &request, &why) == PM_ERR_AGAIN);
    subscription_close(recorder);
    subscription_close(reader);
    fake_finish();
}
END_TEST

START_TEST(a_check_and_a_listing_start_nothing)
{
    struct subscription_request request = { SUBSCRIBE_CHECK, { "fake:a if numbr > 1" } };
    struct why why;

    fake_serve(GIB);
    struct subscription *asker = fake_subscribe(NULL);
    ck_assert_int_lt(fake_request(asker, &request, &why), 0);
    ck_assert_int_eq(why.at, strlen("fake:a if "));
    request.plan.text = "fake:a";
    ck_assert_int_eq(fake_request(asker, &request, &why), 1);
    ck_assert_int_eq(state_of(asker), SUBSCRIPTION_CHECKED);
    request.kind = SUBSCRIBE_LIST;
    ck_assert_int_eq(fake_request(asker, &request, &why), 1);
    ck_assert_str_eq(subscription_listing(asker), "probe: fake:a\na fake\n");
    ck_assert_uint_eq(fake.starts, 0);
    subscription_close(asker);
    fake_finish();
}
END_TEST

void unit_add_tests(TCase *tests)
{
    tcase_add_test(tests, a_reader_gets_what_matches_and_its_run_stops_when_it_leaves);
    tcase_add_loop_test(tests, a_refused_start_changes_nothing_unless_it_supersedes, 0, 2);
    tcase_add_test(tests, a_start_that_hangs_holds_up_no_other_and_is_cancelled_by_the_next);
    tcase_add_test(tests, a_persistent_recorder_that_hangs_as_it_stops_holds_up_no_other);
    tcase_add_test(tests, one_that_idles_gives_up_its_run_and_its_events_behind_a_gap);
    tcase_add_test(tests,
                   a_persistent_one_starts_by_itself_after_a_failure_and_after_losing_a_probe);
    tcase_add_test(tests, a_stream_that_loses_a_probe_is_due_and_a_table_of_its_own_is_not);
    tcase_add_test(tests, a_follower_gets_the_backlog_once_and_outlasts_its_leader);
    tcase_add_test(tests, each_snapshot_carries_on_from_the_last);
    tcase_add_test(tests, a_check_and_a_listing_start_nothing);
}
