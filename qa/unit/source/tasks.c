#include "source/tasks/tasks.h"
#include "base/clock.h"
#include "spec/filter.h"
#include "unit/unit.h"

#include <linux/sched.h>
#include <pthread.h>
#include <sys/prctl.h>

#define TEXT(text) text, strlen(text)

static struct pmev_event describe(struct tasks *tasks, int tid)
{
    struct pmev_event event = { .tid = tid, .cpu = 120 };

    tasks_describe(tasks, &event);
    return event;
}

static void expect_task(struct tasks *tasks, int tid, int pid, const char *comm)
{
    struct pmev_event event = describe(tasks, tid);

    ck_assert_int_eq(event.pid, pid);
    ck_assert_str_eq(event.comm, comm);
}

/* Process 10, with the thread 11. */
static struct tasks *with_a_process(void)
{
    struct tasks *tasks = tasks_new(false);

    tasks_set_detailed(tasks, true);
    tasks_born(tasks, 1, 10, 0, TEXT("shell"));
    tasks_born(tasks, 10, 11, CLONE_THREAD, TEXT("shell"));
    return tasks;
}

START_TEST(names_follow_the_stream)
{
    struct tasks *tasks = with_a_process();

    expect_task(tasks, 11, 10, "shell");
    tasks_renamed(tasks, 11, TEXT("a name that is far too long"));
    expect_task(tasks, 11, 10, "a name that is ");
    expect_task(tasks, 10, 10, "shell");
    expect_task(tasks, 0, 0, "swapper/120");
    expect_task(tasks, 99, -1, "<...>");
    tasks_free(tasks);
}
END_TEST

START_TEST(a_thread_that_executes_becomes_its_process)
{
    struct tasks *tasks = with_a_process();
    size_t count = tasks_count(tasks);

    tasks_changed_uid(tasks, 11, 500);
    tasks_exited(tasks, 10);
    tasks_renamed(tasks, 10, TEXT("new"));
    if (_i) /* the old leader is freed, under the thread's id, at any time from now on */
        tasks_freed(tasks, 11);
    tasks_executed(tasks, 10, 11);
    tasks_freed(tasks, 11);
    expect_task(tasks, 10, 10, "new");
    ck_assert_uint_eq(describe(tasks, 10).uid, 500);
    ck_assert_uint_eq(tasks_count(tasks), count - 1);
    tasks_free(tasks);
}
END_TEST

START_TEST(a_task_lasts_until_it_is_freed_and_its_id_can_be_reused)
{
    struct tasks *tasks = with_a_process();

    tasks_exited(tasks, 11);
    expect_task(tasks, 11, 10, "shell");
    tasks_born(tasks, 10, 11, 0, TEXT("second"));
    tasks_freed(tasks, 11);
    expect_task(tasks, 11, 11, "second");
    tasks_exited(tasks, 11);
    tasks_freed(tasks, 11);
    expect_task(tasks, 11, -1, "<...>");
    tasks_free(tasks);
}
END_TEST

START_TEST(user_and_cgroup_are_inherited)
{
    struct tasks *tasks = with_a_process();

    tasks_moved(tasks, 10, TEXT("/service"));
    tasks_changed_uid(tasks, 11, 500);
    tasks_born(tasks, 11, 12, 0, TEXT("child"));
    tasks_moved(tasks, 10, TEXT("/other"));
    ck_assert_uint_eq(describe(tasks, 12).uid, 500);
    ck_assert_str_eq(describe(tasks, 12).cgroup, "/service");
    ck_assert_str_eq(describe(tasks, 11).cgroup, "/other");
    tasks_free(tasks);
}
END_TEST

static int seed(struct tasks *tasks)
{
    int steps = 1;

    while (tasks_seed_some(tasks))
        steps++;
    return steps;
}

START_TEST(seeding_mends_what_the_stream_lost)
{
    struct tasks *tasks = tasks_new(true);

    prctl(PR_SET_NAME, "odd)\nname");
    tasks_renamed(tasks, getpid(), TEXT("stale"));
    tasks_born(tasks, getpid(), INT32_MAX, 0, TEXT("gone"));
    seed(tasks);
    expect_task(tasks, getpid(), getpid(), "odd)\nname");
    expect_task(tasks, INT32_MAX, INT32_MAX, "gone");
    seed(tasks);
    expect_task(tasks, INT32_MAX, -1, "<...>");
    tasks_free(tasks);
}
END_TEST

static unsigned describe_at(struct tasks *tasks, int tid, uint64_t nsec, struct pmev_event *event)
{
    *event = (struct pmev_event){ .tid = tid, .nsec = nsec };
    return tasks_describe(tasks, event);
}

START_TEST(after_a_loss_no_name_is_given_unless_it_is_sure)
{
    struct tasks *tasks = tasks_new(true);
    uint64_t lost_at = clock_now(CLOCK_REALTIME);
    struct pmev_event event;

    prctl(PR_SET_NAME, "old");
    seed(tasks);
    tasks_born(tasks, getpid(), INT32_MAX, 0, TEXT("gone"));
    if (_i)
        prctl(PR_SET_NAME, "new");
    tasks_doubt(tasks, clock_now(CLOCK_REALTIME) + 1);

    ck_assert_uint_eq(describe_at(tasks, getpid(), lost_at, &event), _i ? FILTER_USES_COMM : 0);
    ck_assert_str_eq(event.comm, _i ? "<...>" : "old");
    ck_assert_int_eq(event.pid, getpid());
    ck_assert_uint_eq(describe_at(tasks, getpid(), clock_now(CLOCK_REALTIME) + 1, &event), 0);
    ck_assert_str_eq(event.comm, _i ? "new" : "old");
    ck_assert_uint_eq(describe_at(tasks, INT32_MAX, lost_at, &event),
                      FILTER_USES_PID | FILTER_USES_COMM);
    ck_assert_str_eq(event.comm, "<...>");
    tasks_free(tasks);
}
END_TEST

enum { CROWD = 600 };

static pthread_barrier_t gathered;

static void *stand_by(void *tid)
{
    *(int *)tid = gettid();
    pthread_barrier_wait(&gathered);
    pthread_barrier_wait(&gathered);
    return NULL;
}

START_TEST(many_tasks_are_read_in_steps_while_the_table_changes)
{
    struct tasks *tasks = tasks_new(true);
    pthread_t threads[CROWD];
    int tids[CROWD];

    prctl(PR_SET_NAME, "crowd");
    pthread_barrier_init(&gathered, NULL, CROWD + 1);
    for (int i = 0; i < CROWD; i++) {
        ck_assert_int_eq(pthread_create(&threads[i], NULL, stand_by, &tids[i]), 0);
        tasks_born(tasks, INT32_MAX, INT32_MAX - 1 - i, 0, TEXT("passing"));
    }
    pthread_barrier_wait(&gathered);
    for (int i = 0; i < CROWD; i++)
        tasks_born(tasks, INT32_MAX, tids[i], 0, TEXT("stale"));
    ck_assert_int_gt(seed(tasks), 4);

    tasks_set_detailed(tasks, true);
    ck_assert(tasks_detail_some(tasks));
    for (int i = 0; i < CROWD; i++) { /* the last that was read is one of these */
        tasks_exited(tasks, INT32_MAX - 1 - i);
        tasks_freed(tasks, INT32_MAX - 1 - i);
    }
    while (tasks_detail_some(tasks))
        continue;
    for (int i = 0; i < CROWD; i++) {
        expect_task(tasks, tids[i], getpid(), "crowd");
        ck_assert_uint_eq(describe(tasks, tids[i]).uid, getuid());
    }
    pthread_barrier_wait(&gathered);
    for (int i = 0; i < CROWD; i++)
        pthread_join(threads[i], NULL);
    tasks_seed_some(tasks); /* and left unfinished */
    tasks_free(tasks);
}
END_TEST

void unit_add_tests(TCase *tests)
{
    tcase_add_test(tests, names_follow_the_stream);
    tcase_add_loop_test(tests, a_thread_that_executes_becomes_its_process, 0, 2);
    tcase_add_test(tests, a_task_lasts_until_it_is_freed_and_its_id_can_be_reused);
    tcase_add_test(tests, user_and_cgroup_are_inherited);
    tcase_add_test(tests, seeding_mends_what_the_stream_lost);
    tcase_add_loop_test(tests, after_a_loss_no_name_is_given_unless_it_is_sure, 0, 2);
    tcase_add_test(tests, many_tasks_are_read_in_steps_while_the_table_changes);
}
