/* A flight recorder of system calls, on the running kernel. */
#include "live.h"
#include "service/parts.h"
#include "source/bpf/run/call_group.h"
#include "unit/unit.h"

enum { SEEKS = 10, SKIPS = 5, FD = 777 };

static struct worker worker;
static struct service *service;
static struct subscription *recorder;
static struct bpf_run *run;
static char spec[128];

static void seek(uint64_t seed)
{
    for (int i = 0; i < SEEKS; i++)
        lseek(FD, i, SEEK_SET);
}

static void request(struct subscription *subscription, const struct subscription_request *wanted)
{
    struct why why = { .text = "timed out" };

    ck_assert_int_eq(subscription_start(subscription, wanted), 0);
    int code = subscription_await(subscription, clock_now(CLOCK_MONOTONIC) + 60 * CLOCK_SEC, &why);
    ck_assert_msg(code == 1, "%s", why.text);
}

static struct subscription *new_reader(void)
{
    return subscription_open(service, &(struct subscription_options){ 0 });
}

/* Leaves SEEKS calls in the recorder. */
static void start_recorder(void)
{
    static const struct source_ops *const sources[] = { &bpf_source, NULL };
    struct why why;

    worker = worker_start(seek);
    service = live_serve(sources, &why);
    ck_assert_msg(service != NULL, "%s", why.text);
    snprintf(spec, sizeof(spec), "syscalls:sys_enter_lseek if pid == %d; set flight=yes",
             worker.pid);
    recorder = new_reader();
    request(recorder, &(struct subscription_request){ .plan = { spec, .definition = true } });
    run = (struct bpf_run *)recorder->served->runs[0];
    worker_begin(&worker, 0);
    worker_finish(&worker);
}

static void stop_recorder(void)
{
    subscription_close(recorder);
    service_free(service);
    worker_stop(&worker);
}

static void expect_snapshot(struct subscription *reader, uint64_t events, uint64_t missed)
{
    struct pipeline_counts before = subscription_counts(reader);

    request(reader,
            &(struct subscription_request){ SUBSCRIBE_SNAPSHOT, { "", spec }, .leader = recorder });
    free(subscription_take(reader, SIZE_MAX));
    ck_assert_uint_eq(subscription_counts(reader).delivered - before.delivered, events);
    ck_assert_uint_eq(subscription_counts(reader).missed - before.missed, missed);
}

/* The kernel cannot be made to skip a call, so this adds to its count of them. */
START_TEST(each_reader_is_told_once_of_the_calls_that_were_skipped)
{
    start_recorder();
    struct subscription *first = new_reader(), *second = new_reader();

    run->group->hooks.sides[0].missed += SKIPS;
    expect_snapshot(first, SEEKS, SKIPS);
    expect_snapshot(second, SEEKS, SKIPS);
    expect_snapshot(first, 0, 0);
    subscription_close(first);
    subscription_close(second);
    stop_recorder();
}
END_TEST

/* A restart takes the run's lock under the capture's, which a snapshot takes too. */
START_TEST(a_snapshot_does_without_the_lock_of_its_run)
{
    start_recorder();
    struct subscription *reader = new_reader();

    pthread_mutex_lock(&run->lock);
    expect_snapshot(reader, SEEKS, 0);
    pthread_mutex_unlock(&run->lock);
    subscription_close(reader);
    stop_recorder();
}
END_TEST

void unit_add_tests(TCase *tests)
{
    struct why why;

    if (live_check(&why) < 0) {
        unit_skip("a recorder of system calls", why.text);
        return;
    }
    tcase_add_test(tests, each_reader_is_told_once_of_the_calls_that_were_skipped);
    tcase_add_test(tests, a_snapshot_does_without_the_lock_of_its_run);
}
