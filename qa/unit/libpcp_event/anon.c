/* The anonymous metrics. */
#include "archives.h"
#include "arrays.h"
#include "libpcp_event/versions.h"

static const struct {
    const char *name;
    pmID item;
    int type;
} metrics[] = {
    { "anon.s32", 1, PM_TYPE_32 },        { "anon.u32", 2, PM_TYPE_U32 },
    { "anon.s64", 3, PM_TYPE_64 },        { "anon.u64", 4, PM_TYPE_U64 },
    { "anon.float", 5, PM_TYPE_FLOAT },   { "anon.double", 6, PM_TYPE_DOUBLE },
    { "anon.string", 7, PM_TYPE_STRING }, { "anon.aggregate", 8, PM_TYPE_AGGREGATE },
};

static void expect_metric(const char *name, pmID pmid, int type)
{
    pmID found;
    pmDesc desc;
    char *text, **names;
    pmLowResResult *result;
    pmHighResResult *fine;

    ck_assert(pmLookupName(1, &name, &found) == 1 && found == pmid);
    ck_assert(pmNameID(pmid, &text) == 0 && strcmp(text, name) == 0);
    free(text);
    ck_assert(pmNameAll(pmid, &names) == 1 && strcmp(names[0], name) == 0);
    free((void *)names);
    ck_assert(pmLookupText(pmid, PM_TEXT_ONELINE, &text) == 0 && strstr(text, "event record"));
    free(text);
    ck_assert_int_eq(pmLookupDesc(pmid, &desc), 0);
    ck_assert(desc.pmid == pmid && desc.type == type && desc.indom == PM_INDOM_NULL);
    ck_assert_int_ge(pmFetchLowRes(1, &pmid, &result), 0);
    ck_assert(result->numpmid == 1 && result->vset[0]->pmid == pmid);
    ck_assert(result->vset[0]->numval == 0 && result->timestamp.tv_sec > 0);
    pmFreeLowResResult(result);
    ck_assert_int_ge(pmFetchHighRes(1, &pmid, &fine), 0);
    ck_assert(fine->numpmid == 1 && fine->vset[0]->pmid == pmid && fine->vset[0]->numval == 0);
    pmFreeHighResResult(fine);
}

START_TEST(each_type_has_a_fixed_metric_with_no_context)
{
    ck_assert_int_lt(pmWhichContext(), 0);
    ck_assert_uint_eq(PMEV_ANON_PMID(metrics[_i].type), pmID_build(0, 0, metrics[_i].item));
    expect_metric(metrics[_i].name, pmID_build(0, 0, metrics[_i].item), metrics[_i].type);
}
END_TEST

static int open_archive(int mode)
{
    int context = pmNewContext(PM_CONTEXT_ARCHIVE, ARCHIVE);
    pmLogLabel label;

    ck_assert_int_ge(context, 0);
    ck_assert_int_eq(pmGetArchiveLabel(&label), 0);
#ifdef PMAPI_VERSION_4
    ck_assert_int_eq(pmSetMode(mode, &label.start, &(struct timespec){ 0, 200000000 }), 0);
#else
    ck_assert_int_eq(pmSetMode(mode, &label.ll_start, 200), 0);
#endif
    return context;
}

static void expect_gap_metrics_resolve(void)
{
    uint32_t words[8];
    struct pmev_packer packer;
    pmLowResResult **results;

    pmev_packer_init(&packer, words, sizeof(words));
    pmev_packer_missed(&packer, 0, 3);
    pmValueSet values = values_of(pmev_packer_finish(&packer));
    ck_assert_int_eq(pmUnpackEventRecords(&values, 0, &results), 1);
    pmValueSet **sets = results[0]->vset;
    expect_metric("event.flags", sets[0]->pmid, PM_TYPE_U32);
    expect_metric("event.missed", sets[1]->pmid, PM_TYPE_U32);
    pmFreeEventResult(results);
}

START_TEST(what_unpacking_adds_resolves_with_no_context)
{
    expect_gap_metrics_resolve();
}
END_TEST

START_TEST(what_unpacking_adds_resolves_as_a_context_comes_and_goes)
{
    if (_i)
        expect_gap_metrics_resolve();
    int context = open_archive(PM_MODE_INTERP);
    expect_gap_metrics_resolve();
    pmDestroyContext(context);
    expect_gap_metrics_resolve();
}
END_TEST

START_TEST(unknown_metrics_do_not_spoil_a_lookup)
{
    const char *names[] = { "anon.nosuch", "anon.u64" };
    pmID pmids[2];
    pmDesc descs[2];

    ck_assert_int_lt(pmLookupName(1, names, pmids), 0);
    ck_assert_int_eq(pmLookupName(2, names, pmids), 1);
    ck_assert(pmids[0] == PM_ID_NULL && pmids[1] == PMEV_ANON_PMID(PM_TYPE_U64));
    pmids[0] = pmID_build(29, 0, 1);
    ck_assert_int_eq(pmLookupDescs(2, pmids, descs), 1);
    ck_assert(descs[0].pmid == PM_ID_NULL && descs[1].type == PM_TYPE_U64);
}
END_TEST

START_TEST(anonymous_and_real_metrics_mix_in_one_call)
{
    const char *names[] = { "anon.u32", "sample.colour", "anon.string", "sample.event.type" };
    int context = open_archive(_i ? PM_MODE_INTERP : PM_MODE_FORW);
    int with_values = 0;
    pmID pmids[4];
    pmDesc descs[4];
    pmLowResResult *result;

    ck_assert_int_eq(pmLookupName(4, names, pmids), 4);
    ck_assert_int_eq(pmLookupDescs(4, pmids, descs), 4);
    for (int i = 0; i < 4; i++)
        ck_assert(descs[i].pmid == pmids[i] && pmID_domain(pmids[i]) == (i % 2 ? 29 : 0));
    while (pmFetchLowRes(4, pmids, &result) >= 0) {
        pmValueSet **sets = result->vset;

        for (int i = 0; i < result->numpmid; i++)
            ck_assert(sets[i]->pmid == pmids[i] && (i % 2 || sets[i]->numval == 0));
        with_values += result->numpmid == 4 && sets[1]->numval == 3;
        pmFreeLowResResult(result);
    }
    ck_assert_int_gt(with_values, 0);
    pmDestroyContext(context);
}
END_TEST

START_TEST(fetching_only_anonymous_metrics_reaches_the_end_of_an_archive)
{
    pmID pmids[] = { 1, 2, 3 };
    int context = open_archive(_i ? PM_MODE_INTERP : PM_MODE_FORW);
    int status, fetches = 0;
    pmLowResResult *result;

    while ((status = pmFetchLowRes(3, pmids, &result)) >= 0 && fetches++ < 1000)
        pmFreeLowResResult(result);
    ck_assert_int_eq(status, PM_ERR_EOL);
    ck_assert_int_gt(fetches, 0);
    pmDestroyContext(context);
}
END_TEST

void unit_add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, each_type_has_a_fixed_metric_with_no_context, 0,
                        sizeof(metrics) / sizeof(metrics[0]));
    tcase_add_test(tests, what_unpacking_adds_resolves_with_no_context);
    tcase_add_test(tests, unknown_metrics_do_not_spoil_a_lookup);
    add_archive_test(tests, what_unpacking_adds_resolves_as_a_context_comes_and_goes, 2);
    add_archive_test(tests, anonymous_and_real_metrics_mix_in_one_call, 2);
    add_archive_test(tests, fetching_only_anonymous_metrics_reaches_the_end_of_an_archive, 2);
}
