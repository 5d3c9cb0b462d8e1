#include "base/clock.h"
#include "engine/ring.h"
#include "source/perf/roots.h"
#include "unit/unit.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

static char *report(struct perf_scope *scope)
{
    char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);

    perf_scope_report(scope, clock_now(CLOCK_MONOTONIC) + 10 * CLOCK_MSEC, out);
    fclose(out);
    return text;
}

/* Holding the scope's lock is what a follower does while a process holds it up. */
START_TEST(a_follower_that_is_held_up_hides_no_lapse)
{
    struct ring_account account = { .budget = 1 << 30 };
    struct perf_scope *scope = perf_scope_new(getpid(), &account);
    int file = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
    struct why why;

    ck_assert_int_eq(sightings_expect(&scope->sightings, file, "uprobe:self:main"), 0);
    ck_assert_msg(perf_scope_start(scope, NULL, &why) == 0, "%s", why.text);
    pthread_mutex_lock(&scope->lock);
    scope->lapsed_pid = 42;
    scope->lapses++;
    char *text = report(scope);
    pthread_mutex_unlock(&scope->lock);
    ck_assert_msg(strstr(text, "probes off process 42"), "%s", text);
    ck_assert_msg(strstr(text, "too busy"), "%s", text);
    free(text);
    perf_scope_free(scope);
    close(file);
}
END_TEST

void unit_add_tests(TCase *tests)
{
    struct perf_event_attr dummy = perf_attributes(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
    int fd = perf_open(&dummy, PERF_EVERY, 0);

    if (fd < 0) {
        unit_skip("a scope of perf events", "this user may not open them");
        return;
    }
    close(fd);
    tcase_add_test(tests, a_follower_that_is_held_up_hides_no_lapse);
}
