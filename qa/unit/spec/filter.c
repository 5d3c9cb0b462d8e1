/* Predicates give the answers that a person expects, and render to what the kernel takes. */
#include "unit/spec/model.h"
#include "unit/spec/sample.h"

static struct pmev_layout *layout;

static void set_up(void)
{
    layout = sample_layout();
}

static void tear_down(void)
{
    pmev_layout_free(layout);
}

static bool accepts(const char *text)
{
    struct sample sample = { .s8 = -128,
                             .u16 = 4096,
                             .u32 = 10000000,
                             .s32 = -1,
                             .u64 = UINT64_MAX,
                             .s64 = INT64_MIN,
                             .dfd = 0x12345678ffffff9c,
                             .offset = 0644,
                             .tag = "abcd",
                             .prev_comm = "dash\0junk",
                             .label = "007",
                             .daddr = { 10, 0, 0, 1 },
                             .saddr_v6 = { [15] = 1 },
                             .file_text = "/sbin/init" };
    struct pmev_event event = sample_event(&sample);
    struct filter *filter = filter_of(text, layout);
    bool accepted = accepted_by(filter, &event, 1);

    filter_free(filter);
    return accepted;
}

static const char *const true_of_the_sample[] = {
    "prev_comm ~ \"*sh\"",
    "tag == abcd && tag != \"abcdef\" && tag != abc && tag ~ '*cd' && tag ~ a??d",
    "prev_comm !~ *junk* && prev_comm ~ '!x*' && prev_comm ~ [a-d][!b]s[]h]",
    "dfd == -100 && dfd < 0 && dfd == 0xffffff9c",
    "u8 != 256 && u8 > -1 && u8 < 256 && u8 == -0",
    "s32 == 0xffffffff && s32 != 4294967295 && s32 >= 0xfffff000 && s32 < 0x7fffffff",
    "u64 == 18446744073709551615 && u64 != -1 && s64 == -9223372036854775808",
    "s64 > -9223372036854775809 && s8 <= -128",
    "u32 == 10ms && u32 == 0.01S && u16 == 4KiB && u16 == 4kib && offset == 0644",
    "u16 & 0x1000 && !(u16 & 1) && !u16 & 2 && !!u16 & 4096",
    "file == /sbin/init && __file_val ~ /sbin/*",
    "daddr == 10.0.0.1 && daddr ~ 10.* && saddr_v6 == ::1",
    "label == 007 && label != 7 && label ~ 0*",
    "pid == 42 && TGID == 42 && tid == 43 && common_pid == 43 && cpu == 3 && CPU == 3",
    "comm == bash && COMM == 'bash' && UID == 1000 && CGROUP ~ /system.slice/*",
    "u8 == 0 || u8 == 1 && u8 == 2",
    "nosuch == 1 || u8 == 0",
    "!(nosuch == 1 && u8 == 1)",
};

static const char *const false_of_the_sample[] = {
    "tag == \"abcdef\"", "u8 == 256",
    "u8 <= -1",          "s32 & 0x100000000",
    "nosuch == 1",       "!(nosuch == 1)",
    "nosuch != 1",       "!(u8 == word)",
    "tag ~ 'abc['",      "tag ~ 'abcd\\'",
    "tag == 'ab*'",      "tag == ABCD",
    "u8 == 0; u8 == 1",  "(u8 == 0 || u8 == 1) && u8 == 2",
};

START_TEST(true_predicates_accept)
{
    ck_assert_msg(accepts(true_of_the_sample[_i]), "%s", true_of_the_sample[_i]);
}
END_TEST

START_TEST(false_predicates_reject)
{
    ck_assert_msg(!accepts(false_of_the_sample[_i]), "%s", false_of_the_sample[_i]);
}
END_TEST

static const struct {
    const char *text;
    int code, at;
    const char *says;
} refusals[] = {
    { "nosuch == 1", PM_ERR_NAME, 0, "unknown field \"nosuch\" in qa:sample" },
    { "u8 == 1 && !(prev_cmom == x)", PM_ERR_NAME, 13, "did you mean prev_comm?" },
    { "uid == 0", PM_ERR_NAME, 0, "did you mean UID" },
    { "tag < b", PM_ERR_TYPE, 4, "use ==, !=, ~ or !~" },
    { "daddr & 1", PM_ERR_TYPE, 6, "is text" },
    { "u8 ~ 1*", PM_ERR_TYPE, 3, "is a number" },
    { "u8 == SIGHUP", PM_ERR_TYPE, 6, "\"SIGHUP\" is not a number" },
    { "u8 == \"1\"", PM_ERR_TYPE, 6, "remove the quotes" },
    { "u8 == 08", PM_ERR_TYPE, 6, "leading 0" },
    { "u8 == 1.5", PM_ERR_TYPE, 6, "whole number" },
    { "u8 == 1m", PM_ERR_TYPE, 6, "MiB or min" },
    { "u64 == 18446744073709551616", PM_ERR_TYPE, 7, "too large" },
    { "u64 == 999999999TiB", PM_ERR_TYPE, 7, "too large" },
};

static int check(const char *text, const struct pmev_layout *const *layouts, size_t count,
                 struct why *why)
{
    struct spec *spec;

    ck_assert_int_eq(spec_parse(text, strlen(text), &spec, why), 0);
    struct vocabulary vocabularies[] = { { layouts[0] }, { layouts[count - 1] } };
    int status = filter_check(spec->bare.predicate, vocabularies, count, why);
    spec_free(spec);
    return status;
}

START_TEST(senseless_comparisons_are_refused_on_the_spot)
{
    const struct pmev_layout *layouts[] = { layout };
    struct why why;

    ck_assert_int_eq(check(refusals[_i].text, layouts, 1, &why), refusals[_i].code);
    ck_assert_int_eq(why.at, refusals[_i].at);
    ck_assert_msg(strstr(why.text, refusals[_i].says), "%s", why.text);
}
END_TEST

static const struct {
    const char *text, *kernel;
} renderings[] = {
    { "u8 == 1 && (comm == bash || s32 < -1)", "u8 == 1 && (COMM == \"bash\" || s32 <= -2)" },
    { "!(u32 > 1KiB || s16 == -5)", "u32 <= 1024 && s16 != -5" },
    { "u8 == 1 || u8 == 2 || u8 == 0x1", "u8 == 1 || u8 == 2" },
    { "s32 == 0xffffffff", "s32 == -1" },
    { "s32 & 0x80000000 && !(u8 & 0x101)", "s32 & -2147483648 && !(u8 & 1)" },
    { "dfd == -100", "dfd == 4294967196 || dfd & 18446744069414584320" },
    { "offset < 0", "offset >= 9223372036854775808" },
    { "offset > 5", "offset >= 6 && offset <= 9223372036854775807" },
    { "tid == 7 && pid == 7 && cpu != 1 && UID == 0", "common_pid == 7 && CPU != 1" },
    { "file ~ /usr/*", "__file_val ~ \"/usr/*\"" },
    { "file ~ /usr/*/b?n", "__file_val ~ \"/usr/*\"" },
    { "prev_comm ~ *sh", "prev_comm ~ \"*sh*\"" },
    { "prev_comm ~ 7z*", "prev_comm ~ \"*7z*\"" },
    { "prev_comm == 'a\"bc'", "prev_comm ~ \"*bc*\"" },
    { "prev_comm !~ kworker*", "!(prev_comm ~ \"kworker*\")" },
    { "tag != abcd", "tag != \"abcd\"" },
    { "u8 == 256", "common_pid < 0" },
    { "tag != abcdef", "" },
    { "prev_comm !~ *sh", "" },
    { "prev_comm !~ *sh*", "" },
    { "prev_comm !~ 7z*", "" },
    { "file != x", "" },
    { "file == ''", "" },
    { "label == x", "" },
    { "pointer == 0", "" },
    { "cpu & 1", "" },
    { "u8 == 1 || daddr == 10.0.0.1", "" },
    { "!(u8 == 1 && TGID == 2)", "" },
};

static void assert_renders(const char *text, const struct pmev_layout *fields, const char *expected)
{
    struct filter *filter = filter_of(text, fields);
    char kernel[FILTER_KERNEL_MAX];

    filter_render((const struct filter *[]){ filter }, 1, kernel);
    ck_assert_str_eq(kernel, expected);
    filter_free(filter);
}

START_TEST(only_what_is_safe_is_rendered)
{
    assert_renders(renderings[_i].text, layout, renderings[_i].kernel);
}
END_TEST

START_TEST(several_filters_render_as_alternatives)
{
    struct filter *a = filter_of("u8 == 1 || u8 == 2", layout), *b = filter_of("u8 == 2", layout);
    struct filter *none = filter_of("nosuch == 1", layout);
    char kernel[FILTER_KERNEL_MAX];

    ck_assert(filter_rejects_all(none) && !filter_rejects_all(a));
    filter_render((const struct filter *[]){ none, b, a, a }, 4, kernel);
    ck_assert_str_eq(kernel, "u8 == 2 || u8 == 1");
    filter_render((const struct filter *[]){ a, NULL }, 2, kernel);
    ck_assert_str_eq(kernel, "");
    filter_free(a);
    filter_free(b);
    filter_free(none);
}
END_TEST

START_TEST(a_probes_own_fields_shadow_only_the_lower_case_names)
{
    static const struct pmev_field fields[] = {
        { .name = "pid", .declared = "int", .size = 4, .width = 4 },
        { .name = "CPU", .declared = "int", .size = 4, .width = 4 },
        { .name = "COMM", .declared = "int", .size = 4, .width = 4 },
        { .name = "comm", .declared = "int", .size = 4, .width = 4 },
    };
    struct pmev_layout *other = layout_of(fields, COUNT(fields));
    const struct pmev_layout *both[] = { layout, other };
    struct why why;

    ck_assert_int_eq(filter_field(other, "pid")->place, PMEV_INLINE);
    ck_assert_int_eq(filter_field(other, "CPU")->place, PMEV_HEADER);
    assert_renders("pid == 1 && CPU == 2 && COMM == x", other, "pid == 1 && cpu == 2");
    ck_assert_int_eq(check("comm > 1 && comm ~ a* && u8 == 1", both, 2, &why), 0);
    ck_assert_int_eq(check("comm > 1", both, 1, &why), PM_ERR_TYPE);
    pmev_layout_free(other);
}
END_TEST

START_TEST(a_filter_says_what_it_reads_of_the_task)
{
    struct filter *all = filter_of("pid == 1 || UID == 0 && CGROUP == /", layout);
    struct filter *none = filter_of("tid == 1 || UID == 0 && u8 == 256", layout);

    ck_assert_uint_eq(filter_uses(all), FILTER_USES_PID | FILTER_USES_UID | FILTER_USES_CGROUP);
    ck_assert_uint_eq(filter_uses(none), 0);
    ck_assert_ptr_null(filter_of("u8 > -1", layout));
    filter_free(all);
    filter_free(none);
}
END_TEST

START_TEST(chains_as_long_as_a_spec_work)
{
    static char any[SPEC_TEXT_MAX], all[SPEC_TEXT_MAX];
    char kernel[FILTER_KERNEL_MAX], *any_end = any, *all_end = all;

    for (int i = 1; i < SPEC_TERMS_MAX; i++) {
        any_end += sprintf(any_end, "u16==%d||", i);
        all_end += sprintf(all_end, "u16!=%d&&", i);
    }
    sprintf(any_end, "u16==4096");
    sprintf(all_end, "u16!=4096");
    ck_assert(accepts(any) && !accepts(all));
    assert_renders(any, layout, "");

    struct filter *filter = filter_of(all, layout);
    filter_render((const struct filter *[]){ filter }, 1, kernel);
    ck_assert_uint_gt(strlen(kernel), FILTER_KERNEL_MAX - 32);
    ck_assert(accepts(kernel));
    filter_free(filter);
}
END_TEST

START_TEST(many_stars_do_not_make_a_glob_explode)
{
    char cgroup[4096] = "";
    struct pmev_event event = { .cgroup = memset(cgroup, 'a', sizeof(cgroup) - 1) };
    struct filter *filter = filter_of("CGROUP ~ *a*a*a*a*a*a*a*a*a*a*a*a*a*a*a*a*a*a*b", layout);

    ck_assert(!filter_accepts(filter, &event));
    cgroup[sizeof(cgroup) - 2] = 'b';
    ck_assert(filter_accepts(filter, &event));
    filter_free(filter);
}
END_TEST

static void fill_text(uint64_t *seed, char *text, size_t size)
{
    for (size_t i = 0; i < size; i++)
        text[i] = "aabbz1/*[!\\\""[unit_below(seed, 13)];
}

static struct pmev_event random_event(uint64_t *seed, struct sample *sample)
{
    *sample = (struct sample){ model_edge(seed),
                               model_edge(seed),
                               model_edge(seed),
                               model_edge(seed),
                               model_edge(seed),
                               model_edge(seed),
                               model_edge(seed),
                               model_edge(seed),
                               model_edge(seed),
                               model_edge(seed),
                               .daddr = { 10, unit_below(seed, 3) } };
    fill_text(seed, sample->tag, sizeof(sample->tag));
    fill_text(seed, sample->prev_comm, 8); /* the model does not know that long names are cut */
    fill_text(seed, sample->file_text, 6);

    struct pmev_event event = sample_event(sample);
    event.tid = (int32_t)model_edge(seed);
    if (unit_below(seed, 16) == 0)
        event.size = unit_below(seed, sizeof(*sample));
    return event;
}

START_TEST(random_predicates_agree_with_a_naive_model)
{
    static const char *const names[] = { "u8",   "s8",    "u16", "s16",    "u32",   "s32",
                                         "u64",  "s64",   "dfd", "offset", "tag",   "prev_comm",
                                         "file", "daddr", "tid", "comm",   "nosuch" };
    struct sample samples[MODEL_EVENTS_MAX];
    struct pmev_event events[MODEL_EVENTS_MAX];
    struct model model = { 1, layout, names, COUNT(names), events, COUNT(events) };

    for (int round = 0; round < 10000; round++) {
        uint64_t whole = 0;
        char *text;

        for (size_t i = 0; i < COUNT(events); i++) {
            if (round % 100 == 0)
                events[i] = random_event(&model.seed, &samples[i]);
            whole |= (uint64_t)(events[i].size == sizeof(*samples)) << i;
        }
        uint64_t expected = model_predicate(&model, &text);
        struct filter *filter = filter_of(text, layout);
        uint64_t accepted = accepted_by(filter, events, COUNT(events));

        /* A test that holds for every value also holds for a field that was cut off. */
        ck_assert_msg((accepted & (whole | expected)) == expected, "%.900s", text);
        filter_free(filter);
        free(text);
    }
}
END_TEST

START_TEST(a_field_outside_the_event_is_unknown)
{
    struct pmev_event empty = { 0 };
    struct filter *filter = filter_of("u8 == 1 || u8 != 1 || !(u8 & 1) || tag != a", layout);

    ck_assert(!filter_accepts(filter, &empty));
    filter_free(filter);
}
END_TEST

void unit_add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_loop_test(tests, true_predicates_accept, 0, COUNT(true_of_the_sample));
    tcase_add_loop_test(tests, false_predicates_reject, 0, COUNT(false_of_the_sample));
    tcase_add_loop_test(tests, senseless_comparisons_are_refused_on_the_spot, 0, COUNT(refusals));
    tcase_add_loop_test(tests, only_what_is_safe_is_rendered, 0, COUNT(renderings));
    tcase_add_test(tests, several_filters_render_as_alternatives);
    tcase_add_test(tests, a_probes_own_fields_shadow_only_the_lower_case_names);
    tcase_add_test(tests, a_filter_says_what_it_reads_of_the_task);
    tcase_add_test(tests, chains_as_long_as_a_spec_work);
    tcase_add_test(tests, many_stars_do_not_make_a_glob_explode);
    tcase_add_test(tests, random_predicates_agree_with_a_naive_model);
    tcase_add_test(tests, a_field_outside_the_event_is_unknown);
}
