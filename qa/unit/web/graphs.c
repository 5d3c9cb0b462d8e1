/* Counters become rates, in plain units, and a line breaks where they cannot. */
#include "web/graphs.h"
#include "unit/unit.h"

#define SECOND UINT64_C(1000000000)

static void take(struct graphs *graphs, uint64_t second, int value)
{
    pmValueSet values = { 7, 1, PM_VAL_INSITU, { { PM_IN_NULL, { .lval = value } } } };

    ck_assert_int_eq(graphs_take(graphs, second * SECOND, &(pmValueSet *){ &values }, value >= 0),
                     0);
}

static void add_graph(struct graphs *graphs, int semantics)
{
    const pmDesc desc = {
        7, PM_TYPE_32, PM_INDOM_NULL, semantics, { .dimSpace = 1, .scaleSpace = PM_SPACE_KBYTE }
    };
    struct why why;

    ck_assert_int_eq(graphs_add(graphs, "a.size", &desc, &why), 0);
}

static void expect_points(struct graphs *graphs, struct view view, const char *points)
{
    struct output out = { 0 };

    graphs_write(graphs, &view, &out);
    ck_assert_msg(strstr(out.text, points), "no %s in %s", points, out.text);
    free(out.text);
    graphs_clear(graphs);
}

START_TEST(a_rate_covers_its_interval_and_breaks_at_a_reset_and_at_a_mark)
{
    static const int values[] = { 10, 12, 15, 1, 2, -1, 50, 54 };
    struct graphs graphs = { .points_max = 100 };

    add_graph(&graphs, PM_SEM_COUNTER);
    for (int pass = 0; pass < 2; pass++) /* an archive is read again when a graph is added */
        for (uint64_t i = 0; i < sizeof(values) / sizeof(values[0]); i++)
            take(&graphs, i + 1, values[i]);
    expect_points(&graphs, (struct view){ { 0, 10 * SECOND }, 10 },
                  ":[[4,2048,2048],[8,2048,2048],[8,3072,3072],[12,3072,3072],null,"
                  "[16,1024,1024],[20,1024,1024],null,null,[28,4096,4096],[32,4096,4096]]");
}
END_TEST

START_TEST(a_pixel_keeps_its_extremes_and_a_line_its_newest)
{
    struct graphs graphs = { .points_max = 100 };

    add_graph(&graphs, PM_SEM_INSTANT);
    for (int i = 1; i <= 1000; i++)
        take(&graphs, (uint64_t)i, i == 10 ? 900 : i == 990 ? 50 : i == 991 ? 1 : 5);
    ck_assert_uint_le(graphs.list[0].lines[0].count, 100);
    expect_points(&graphs, (struct view){ { 0, 1000 * SECOND }, 1 }, ":[[4,1024,51200]]");
}
END_TEST

START_TEST(a_break_shows_though_it_shares_a_pixel)
{
    struct graphs graphs = { .points_max = 100 };

    add_graph(&graphs, PM_SEM_INSTANT);
    take(&graphs, 100, 1);
    take(&graphs, 101, -1);
    take(&graphs, 900, 2);
    expect_points(&graphs, (struct view){ { 0, 1000 * SECOND }, 10 },
                  ":[[4,1024,1024],null,[36,2048,2048]]");
}
END_TEST

START_TEST(a_metric_that_fails_breaks_its_line_and_says_why)
{
    pmValueSet failed = { 7, PM_ERR_NOAGENT };
    struct graphs graphs = { .points_max = 100 };

    add_graph(&graphs, PM_SEM_INSTANT);
    take(&graphs, 1, 1);
    ck_assert_int_eq(graphs_take(&graphs, 5 * SECOND, &(pmValueSet *){ &failed }, 1), 0);
    expect_points(&graphs, (struct view){ { 0, 10 * SECOND }, 10 },
                  _i ? ":[[4,1024,1024],null]" : "\"error\":\"No PMCD agent");
}
END_TEST

void unit_add_tests(TCase *tests)
{
    tcase_add_test(tests, a_break_shows_though_it_shares_a_pixel);
    tcase_add_test(tests, a_rate_covers_its_interval_and_breaks_at_a_reset_and_at_a_mark);
    tcase_add_loop_test(tests, a_metric_that_fails_breaks_its_line_and_says_why, 0, 2);
    tcase_add_test(tests, a_pixel_keeps_its_extremes_and_a_line_its_newest);
}
