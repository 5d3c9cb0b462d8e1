#include "unit/unit.h"

#include <errno.h>
#include <stdio.h>

static int skipped;

void unit_skip(const char *test, const char *reason)
{
    printf("skipped %s: %s\n", test, reason);
    fflush(stdout);
    skipped++;
}

int main(void)
{
    Suite *suite = suite_create(program_invocation_short_name);
    TCase *tests = tcase_create("tests");

    tcase_set_timeout(tests, 120);
    unit_add_tests(tests);
    suite_add_tcase(suite, tests);

    SRunner *runner = srunner_create(suite);
    srunner_run_all(runner, CK_ENV);
    int failed = srunner_ntests_failed(runner);
    printf("%d passed, %d failed, %d skipped\n", srunner_ntests_run(runner) - failed, failed,
           skipped);
    srunner_free(runner);
    return failed != 0;
}
