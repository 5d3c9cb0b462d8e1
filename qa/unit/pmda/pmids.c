#include "pmdas/trace/state/pmids.h"
#include "unit/pmda/scratch.h"
#include "unit/unit.h"

#include "base/array.h"

#define HEADER "ktrace pmids 1\n"

static struct pmids *open_table(const struct scratch *file)
{
    struct pmids *pmids;
    struct why why;

    ck_assert_msg(pmids_open(file->path, 229, &pmids, &why) == 0, "%s", why.text);
    return pmids;
}

static int assign_numbered(struct pmids *pmids, int number, pmID *pmid)
{
    char name[32];
    struct why why;

    snprintf(name, sizeof(name), "trace.field.u32.f%d", number);
    return pmids_assign(pmids, name, pmid, &why);
}

/* So many names collide in their hashes, and only the file can then keep them apart. */
START_TEST(a_full_table_is_stable_and_refuses_more)
{
    static pmID given[PMIDS_MAX];
    struct scratch file = scratch_new("", 0);
    struct pmids *pmids = open_table(&file);
    int right = 0;
    pmID pmid;

    for (int i = 0; i < PMIDS_MAX; i++)
        right += assign_numbered(pmids, i, &given[i]) == 0;
    pmids_close(pmids);
    pmids = open_table(&file);
    for (int i = PMIDS_MAX; i-- > 0;)
        right += assign_numbered(pmids, i, &pmid) == 0 && pmid == given[i] &&
                 pmids_find(pmids, pmids_name(pmids, pmid)) == pmid;
    ck_assert_int_eq(right, 2 * PMIDS_MAX);
    ck_assert_int_eq(assign_numbered(pmids, PMIDS_MAX, &pmid), -E2BIG);
    pmids_close(pmids);
}
END_TEST

START_TEST(a_torn_last_line_is_written_over)
{
    static const char text[] =
        HEADER "64.1 kept\n64.2 a.long.name.that.a.crash.cut.short.before.it";
    struct scratch file = scratch_new(text, strlen(text));
    pmID pmid[3];

    for (int i = 0; i < 3; i++) {
        struct pmids *pmids = open_table(&file);
        ck_assert_int_eq(assign_numbered(pmids, i, &pmid[i]), 0);
        ck_assert_str_eq(pmids_name(pmids, pmid[0]), "trace.field.u32.f0");
        ck_assert_uint_eq(pmids_find(pmids, "kept"), pmID_build(229, 64, 1));
        ck_assert_ptr_null(pmids_name(pmids, pmID_build(229, 64, 2)));
        pmids_close(pmids);
    }
}
END_TEST

static const struct {
    const char *text, *message;
} damaged[] = {
    { "ktrace pmids 2\n", "not a PMID table" },
    { "someone else's file", "not a PMID table" },
    { HEADER "64.1 a\n64.1 b\n", ":3: the line is damaged" },
    { HEADER "64.1 a\n64.2 a\n", ":3: the line is damaged" },
    { HEADER "1.1 a\n", ":2: the line is damaged" },
    { HEADER "64.1024 a\n", ":2: the line is damaged" },
    { HEADER "64. a\n", ":2: the line is damaged" },
    { HEADER "64.1 a\r\n", ":2: the line is damaged" },
    { HEADER "64.1 a64.2 b\n", ":2: the line is damaged" },
};

START_TEST(a_damaged_table_is_refused_and_left_alone)
{
    struct scratch file = scratch_new(damaged[_i].text, strlen(damaged[_i].text));
    struct pmids *pmids;
    char after[64] = "";
    struct why why;

    ck_assert_int_lt(pmids_open(file.path, 229, &pmids, &why), 0);
    ck_assert_msg(strstr(why.text, damaged[_i].message), "%s", why.text);
    ck_assert_int_gt(pread(file.fd, after, sizeof(after) - 1, 0), 0);
    ck_assert_str_eq(after, damaged[_i].text);
}
END_TEST

START_TEST(a_name_that_would_damage_the_table_is_refused)
{
    struct scratch file = scratch_new("", 0);
    struct pmids *pmids = open_table(&file);
    struct why why;
    pmID pmid;

    ck_assert_int_lt(pmids_assign(pmids, "two\nlines", &pmid, &why), 0);
    ck_assert_int_lt(pmids_assign(pmids, "", &pmid, &why), 0);
    pmids_close(pmids);
}
END_TEST

void unit_add_tests(TCase *tests)
{
    tcase_add_test(tests, a_full_table_is_stable_and_refuses_more);
    tcase_add_test(tests, a_torn_last_line_is_written_over);
    tcase_add_loop_test(tests, a_damaged_table_is_refused_and_left_alone, 0, ARRAY_COUNT(damaged));
    tcase_add_test(tests, a_name_that_would_damage_the_table_is_refused);
}
