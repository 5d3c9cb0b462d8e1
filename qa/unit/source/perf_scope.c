/* The rings with which a scope follows its tree are charged to the account. */
#include "base/procfs.h"
#include "engine/ring.h"
#include "source/perf/scope.h"
#include "unit/unit.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

static const struct {
    size_t budget_kib, charged_kib; /* for each CPU */
} budgets[] = { { 4096, 256 }, { 256, 128 }, { 128, 0 } };

START_TEST(its_rings_fit_the_account_or_it_is_refused)
{
    size_t kib = (size_t)procfs_cpus() * 1024;
    struct ring_account account = { .budget = budgets[_i].budget_kib * kib };
    struct perf_scope *scope = perf_scope_new(getpid(), &account);
    struct why why = { 0 };

    ck_assert_int_eq(perf_scope_start(scope, NULL, &why), budgets[_i].charged_kib ? 0 : -ENOMEM);
    ck_assert_uint_eq(account.kernel_memory, budgets[_i].charged_kib * kib);
    ck_assert(budgets[_i].charged_kib || strstr(why.text, "raise memory"));
    perf_scope_free(scope);
    ck_assert_uint_eq(account.kernel_memory, 0);
}
END_TEST

void unit_add_tests(TCase *tests)
{
    if (geteuid() == 0)
        tcase_add_loop_test(tests, its_rings_fit_the_account_or_it_is_refused, 0,
                            sizeof(budgets) / sizeof(*budgets));
    else
        unit_skip("a scope's rings", "perf needs root");
}
