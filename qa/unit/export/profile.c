#include "export/profile/formats.h"
#include "unit/unit.h"

#include <stdlib.h>

static void add(struct profile *profile, const char *comm, const char *stack, uint64_t weight)
{
    struct call_tree *tree = &profile->tree;
    struct call_node *task = call_tree_label(tree, &tree->root, comm, strlen(comm));

    call_tree_weigh(call_tree_stack(tree, task, stack, strlen(stack)), weight);
}

static char *written(struct profile *profile, const char *format)
{
    struct output out = { 0 };

    profile_format_find(format, NULL)->write(profile, "title", &out);
    output_print(&out, "%s", "");
    profile_clear(profile);
    return out.text;
}

START_TEST(each_folded_line_has_the_sum_of_its_stack)
{
    enum { DEPTH = 4, STACKS = 1 << DEPTH };
    uint64_t seed = _i, sums[DEPTH + 1][STACKS] = { { 0 } };
    struct profile profile;
    int lines = 0;

    profile_init(&profile, (struct glossary){ 0 });
    for (int i = 0; i < 60; i++) {
        uint64_t depth = unit_below(&seed, DEPTH + 1), bits = unit_below(&seed, 1 << depth);
        uint64_t weight = unit_below(&seed, 3);
        char stack[256] = "";
        for (uint64_t j = 0; j < depth; j++) /* the offsets differ, and must not matter */
            sprintf(strchr(stack, '\0'), "%c+0x%x (/p)\n", bits >> j & 1 ? 'b' : 'a', i);
        add(&profile, "p", stack, weight);
        lines += weight && !sums[depth][bits];
        sums[depth][bits] += weight;
    }
    char *text = written(&profile, "folded");
    for (char *at = text; *at; at++, lines--) {
        uint64_t depth = 0, bits = 0;
        ck_assert_int_eq(*at++, 'p');
        for (; *at == ';'; at += 2, depth++)
            bits = bits << 1 | (at[1] == 'b');
        ck_assert_uint_eq(strtoull(at, &at, 10), sums[depth][bits]);
    }
    ck_assert_int_eq(lines, 0);
    free(text);
}
END_TEST

START_TEST(a_name_cannot_forge_a_frame_or_a_line)
{
    struct profile profile;

    profile_init(&profile, (struct glossary){ 0 });
    add(&profile, "a;b\nc", "x;\033y+0x1 (/p)", 2);
    char *text = written(&profile, "folded");
    ck_assert_str_eq(text, "a:b\\nc;x:\\x1by 2\n");
    free(text);
}
END_TEST

START_TEST(the_tree_indents_only_branches_and_leaves_out_the_least)
{
    struct profile profile;

    profile_init(&profile, (struct glossary){ 0 });
    add(&profile, "p", "light+0x1 (/bin/p)\nmain+0x1 (/bin/p)", 299);
    add(&profile, "p", "vfs_read+0x1\nheavy+0x1 (/bin/p)\nmain+0x2 (/bin/p)", 700);
    add(&profile, "p", "rare+0x1 (/bin/p)\nmain+0x1 (/bin/p)", 1);
    char *text = written(&profile, "text");
    ck_assert_str_eq(text, "title: 1000 samples\n\n"
                           "   SELF  FUNCTION\n"
                           "  70.0%  vfs_read  [kernel]\n"
                           "  29.9%  light  [p]\n\n"
                           "  TOTAL   SELF  CALLS, OUTERMOST FIRST\n"
                           " 100.0%         p\n"
                           " 100.0%         main  [p]\n"
                           "  70.0%         - heavy  [p]\n"
                           "  70.0%  70.0%    vfs_read  [kernel]\n"
                           "  29.9%  29.9%  - light  [p]\n\n"
                           "Calls under 0.5% are left out.\n");
    free(text);
}
END_TEST

/* Any wait may be told of while it lasts too, before its end or just after, and the last never
 * ends. */
START_TEST(each_wait_weighs_its_time_in_the_window_once)
{
    uint64_t seed = _i, expected = 0, now = 1000;
    struct waits waits = { .from = unit_below(&seed, 20000) };
    struct call_tree tree = { 0 };

    waits.to = waits.from + unit_below(&seed, 40000);
    for (int left = 20; left-- > 0;) {
        uint64_t start = now + unit_below(&seed, 100);
        now = start + 1000 + unit_below(&seed, 1000);
        struct wait_report ended = { .tid = 7, .start = start, .end = now }, open = ended;
        uint64_t order = left ? unit_below(&seed, 4) : 0;

        open.is_open = true;
        open.end -= unit_below(&seed, 500);
        if (order < 2)
            ck_assert(waits_take(&waits, open, &tree.root));
        if (left)
            ck_assert(waits_take(&waits, ended, &tree.root));
        if (order == 2)
            ck_assert(waits_take(&waits, open, &tree.root));
        for (uint64_t at = start; at < now; at++)
            expected += at >= waits.from && at < waits.to;
    }
    waits_finish(&waits, now);
    ck_assert_uint_eq(tree.root.total, expected);
}
END_TEST

enum { GOES_ON, AFTER_A_GAP, WITH_NO_ENDS, ENDS_ON_ANOTHER_HOST, CASES };

START_TEST(an_open_wait_lasts_only_as_far_as_it_is_known_to)
{
    const struct pmev_param other = { .data = "beta", .size = 4 };
    struct waits waits = { .to = UINT64_MAX, .lacks_ends = _i == WITH_NO_ENDS };
    struct call_node open = { 0 }, ended = { 0 };

    ck_assert(waits_take(&waits, (struct wait_report){ NULL, 7, 100, 400, true }, &open));
    if (_i == AFTER_A_GAP)
        waits_break(&waits);
    if (_i == ENDS_ON_ANOTHER_HOST)
        ck_assert(waits_take(&waits, (struct wait_report){ &other, 7, 100, 500, false }, &ended));
    waits_finish(&waits, 1000);
    ck_assert_uint_eq(open.total, _i == AFTER_A_GAP || _i == WITH_NO_ENDS ? 300 : 900);
}
END_TEST

void unit_add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, each_wait_weighs_its_time_in_the_window_once, 0, 50);
    tcase_add_loop_test(tests, an_open_wait_lasts_only_as_far_as_it_is_known_to, 0, CASES);
    tcase_add_loop_test(tests, each_folded_line_has_the_sum_of_its_stack, 0, 20);
    tcase_add_test(tests, a_name_cannot_forge_a_frame_or_a_line);
    tcase_add_test(tests, the_tree_indents_only_branches_and_leaves_out_the_least);
}
