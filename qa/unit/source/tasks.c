#include "base/clock.h"
#include "source/tasks/lifecycle.h"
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

struct rename {
    char old[PMEV_COMM_SIZE], name[PMEV_COMM_SIZE];
};

/* Every probe has the fields of task_rename in Linux 6.14, and only that one has the id 1. */
static int resolve_old_rename(void *probes, const char *text, probe_found_fn *found, void *context,
                              struct why *why)
{
    return found(context, (struct probe *)probes + (strcmp(text, "task:task_rename") == 0), why);
}

static void rename_by(struct tasks *tasks, int caller, struct rename rename)
{
    static const pmID common[PMEV_COMMONS];
    static const struct pmev_field fields[] = {
        { "oldcomm", .size = PMEV_COMM_SIZE, .kind = PMEV_STRING },
        { "newcomm", .offset = PMEV_COMM_SIZE, .size = PMEV_COMM_SIZE, .kind = PMEV_STRING },
    };
    struct probe probes[2] = { { .id = 0 }, { .id = 1 } };
    struct lifecycle *lifecycle;
    struct why why;

    pmev_layout_new("task:task_rename", common, fields, 2, &probes[0].layout);
    probes[1].layout = probes[0].layout;
    ck_assert_int_eq(lifecycle_new(&(struct probe_source){ probes, common, resolve_old_rename },
                                   &lifecycle, &why),
                     0);
    lifecycle_apply(lifecycle, tasks, 1,
                    &(struct pmev_event){ .tid = caller, .size = sizeof(rename), .data = &rename });
    lifecycle_free(lifecycle);
    pmev_layout_free(probes[0].layout);
}

static void *tell_id_and_wait(void *id)
{
    *(_Atomic int *)id = gettid();
    pause();
    return NULL;
}

START_TEST(a_rename_that_names_no_thread_goes_to_the_one_that_was_renamed)
{
    struct tasks *tasks = tasks_new(true);
    _Atomic int ids[2] = { 0 };
    pthread_t threads[2];

    prctl(PR_SET_NAME, "first");
    for (int i = 0; i < 2; i++)
        for (pthread_create(&threads[i], NULL, tell_id_and_wait, (void *)&ids[i]); !ids[i];)
            sched_yield();
    while (tasks_seed_some(tasks))
        continue;
    pthread_setname_np(threads[1], "other");
    rename_by(tasks, getpid(), (struct rename){ "first", "other" });
    expect_task(tasks, getpid(), getpid(), "first");
    expect_task(tasks, ids[0], getpid(), "first");
    expect_task(tasks, ids[1], getpid(), "other");

    /* /proc is two renames ahead of the stream. */
    pthread_setname_np(threads[0], "last");
    rename_by(tasks, getpid(), (struct rename){ "first", "between" });
    expect_task(tasks, ids[0], getpid(), "between");
    rename_by(tasks, ids[1], (struct rename){ "between", "last" });
    expect_task(tasks, ids[0], getpid(), "last");
    expect_task(tasks, ids[1], getpid(), "other");
    expect_task(tasks, getpid(), getpid(), "first");
    for (int i = 0; i < 2; i++) {
        pthread_cancel(threads[i]);
        pthread_join(threads[i], NULL);
    }
    tasks_free(tasks);
}
END_TEST

START_TEST(a_rename_that_cannot_be_placed_leaves_no_stale_name)
{
    struct tasks *tasks = with_a_process();

    rename_by(tasks, 10, (struct rename){ "shell", "worker" });
    expect_task(tasks, 10, 10, "<...>");
    expect_task(tasks, 11, 10, "<...>");
    tasks_free(tasks);
}
END_TEST

void unit_add_tests(TCase *tests)
{
    tcase_add_test(tests, a_rename_that_names_no_thread_goes_to_the_one_that_was_renamed);
    tcase_add_test(tests, a_rename_that_cannot_be_placed_leaves_no_stale_name);
    tcase_add_test(tests, names_follow_the_stream);
    tcase_add_loop_test(tests, a_thread_that_executes_becomes_its_process, 0, 2);
    tcase_add_test(tests, a_task_lasts_until_it_is_freed_and_its_id_can_be_reused);
    tcase_add_test(tests, user_and_cgroup_are_inherited);
    tcase_add_test(tests, seeding_mends_what_the_stream_lost);
    tcase_add_loop_test(tests, after_a_loss_no_name_is_given_unless_it_is_sure, 0, 2);
    tcase_add_test(tests, many_tasks_are_read_in_steps_while_the_table_changes);
}
