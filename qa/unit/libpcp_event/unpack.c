/* Our pmUnpackEventRecords() and its kin, against libpcp's. */
#include "archives.h"
#include "arrays.h"
#include "libpcp_event/versions.h"

#include <dlfcn.h>

#define STOCK(name) ((__typeof__(name) *)stock_symbol(#name, name))

static void *stock_symbol(const char *name, void *ours)
{
    void *symbol = dlsym(dlopen("libpcp.so.3", RTLD_NOW), name);

    ck_assert(symbol && symbol != ours);
    return symbol;
}

static bool same_set(const pmValueSet *a, const pmValueSet *b)
{
    const pmValue *x = a->vlist, *y = b->vlist;

    if (a->pmid != b->pmid || a->numval != b->numval || a->valfmt != b->valfmt ||
        x->inst != y->inst)
        return false;
    if (a->valfmt == PM_VAL_INSITU)
        return x->value.lval == y->value.lval;
    return x->value.pval->vlen == y->value.pval->vlen &&
           memcmp(x->value.pval, y->value.pval, x->value.pval->vlen) == 0;
}

/* Defines a function that compares the two unpackings, and returns the number of records. */
#define DEFINE_COMPARISON(function, result_type, fraction, unpack, release)                        \
    static int function(pmValueSet *values, int index)                                             \
    {                                                                                              \
        __typeof__(result_type) **ours, **theirs;                                                  \
        int count = unpack(values, index, &ours);                                                  \
                                                                                                   \
        ck_assert_int_eq(count, STOCK(unpack)(values, index, &theirs));                            \
        ck_assert(count > 0 ? !ours[count] : count == 0 && !ours);                                 \
        for (int i = 0; i < count; i++) {                                                          \
            pmValueSet **a = ours[i]->vset, **b = theirs[i]->vset;                                 \
                                                                                                   \
            ck_assert(ours[i]->timestamp.tv_sec == theirs[i]->timestamp.tv_sec &&                  \
                      ours[i]->timestamp.fraction == theirs[i]->timestamp.fraction &&              \
                      ours[i]->numpmid == theirs[i]->numpmid);                                     \
            for (int k = 0; k < ours[i]->numpmid; k++)                                             \
                ck_assert(same_set(a[k], b[k]));                                                   \
        }                                                                                          \
        release(ours);                                                                             \
        STOCK(release)(theirs);                                                                    \
        return count;                                                                              \
    }

DEFINE_COMPARISON(compare, pmLowResResult, tv_usec, pmUnpackEventRecords, pmFreeEventResult)
DEFINE_COMPARISON(compare_high_res, pmHighResResult, tv_nsec, pmUnpackHighResEventRecords,
                  pmFreeHighResEventResult)

/* The same records with 64-bit times.  The caller frees it. */
static pmValueBlock *as_high_res(pmValueBlock *array, const struct model *model)
{
    pmValueBlock *wide = malloc(array->vlen + 8 * model->count);
    const char *from = (char *)array + 8;
    char *to = mempcpy(wide, array, 8);

    for (int i = 0; i < model->count; i++) {
        const struct model_record *record = &model->records[i];
        pmTimespec time = { (int64_t)(record->nsec / 1000000000),
                            (int64_t)(record->nsec % 1000000000) };
        size_t size = 16;

        for (uint32_t k = 0; k < record->nparams; k++)
            size += 4 + (((const pmEventParameter *)(from + size))->ep_len + 3) / 4 * 4;
        to = mempcpy(mempcpy(to, &time, sizeof(time)), from + 8, size - 8);
        from += size;
    }
    wide->vtype = PM_TYPE_HIGHRES_EVENT;
    wide->vlen = to - (char *)wide;
    return wide;
}

START_TEST(random_arrays_unpack_as_in_libpcp)
{
    for (uint64_t round = 0, seed = 4; round < 500; round++) {
        struct model model;
        pmValueBlock *array = random_array(&seed, ARRAY_ROOM, &model);
        pmValueBlock *wide = as_high_res(array, &model);
        pmValueSet values = values_of(array), wide_values = values_of(wide);
        pmLowResResult **results;

        ck_assert_int_eq(compare(&values, 0), model.count);
        ck_assert_int_eq(compare_high_res(&wide_values, 0), model.count);
        ck_assert_int_eq(pmUnpackEventRecords(&wide_values, 0, &results), PM_ERR_TYPE);
        free(wide);
        free(array);
    }
}
END_TEST

static int compare_set(pmValueSet *values)
{
    const pmValue *list = values->vlist;
    int records = 0;

    for (int i = 0; i < values->numval && values->valfmt != PM_VAL_INSITU; i++) {
        if (list[i].value.pval->vtype == PM_TYPE_EVENT)
            records += compare(values, i);
        else if (list[i].value.pval->vtype == PM_TYPE_HIGHRES_EVENT)
            records += compare_high_res(values, i);
    }
    return records;
}

START_TEST(archives_unpack_as_in_libpcp)
{
    int context = pmNewContext(PM_CONTEXT_ARCHIVE, _i ? ARCHIVE "-old" : ARCHIVE);
    int records = 0;
    pmResult *result;

    ck_assert_int_ge(context, 0);
    while (pmFetchArchive(&result) >= 0) {
        pmValueSet **sets = result->vset;

        for (int i = 0; i < result->numpmid; i++)
            records += compare_set(sets[i]);
        pmFreeResult(result);
    }
    ck_assert_int_gt(records, 10);
    pmDestroyContext(context);
}
END_TEST

START_TEST(results_outlive_the_array_and_can_be_freed_one_by_one)
{
    void *buffer = malloc(ARRAY_ROOM);
    struct pmev_param param = { .type = PM_TYPE_STRING, .data = "kept", .size = 4 };
    struct pmev_packer packer;
    pmLowResResult **results;

    pmev_packer_init(&packer, buffer, ARRAY_ROOM);
    for (int i = 0; i < 5; i++) {
        pmev_packer_record(&packer, 0, 0);
        pmev_packer_param(&packer, &param);
    }
    pmValueSet values = values_of(pmev_packer_finish(&packer));
    ck_assert_int_eq(pmUnpackEventRecords(&values, 0, &results), 5);
    free(memset(buffer, 0, ARRAY_ROOM));
    for (int i = 0; i < 5; i++) {
        ck_assert_str_eq(results[i]->vset[0]->vlist[0].value.pval->vbuf, "kept");
        pmFreeLowResResult(results[i]);
    }
    free((void *)results);
}
END_TEST

START_TEST(libpcp_can_print_empty_values)
{
    uint32_t words[16];
    struct pmev_param empty = { .type = _i ? PM_TYPE_AGGREGATE : PM_TYPE_STRING };
    struct pmev_packer packer;
    pmLowResResult **results;
    char printed[64] = "";
    FILE *out = fmemopen(printed, sizeof(printed), "w");

    pmev_packer_init(&packer, words, sizeof(words));
    pmev_packer_record(&packer, 0, 0);
    pmev_packer_param(&packer, &empty);
    pmValueSet values = values_of(pmev_packer_finish(&packer));
    ck_assert_int_eq(STOCK(pmUnpackEventRecords)(&values, 0, &results), 1);
    pmPrintValue(out, PM_VAL_DPTR, empty.type, results[0]->vset[0]->vlist, 1);
    fclose(out);
    ck_assert_str_eq(printed, _i ? "\"\" []" : "\"\"");
    STOCK(pmFreeEventResult)(results);
}
END_TEST

/* Gaps and empty values give the most results for the fewest bytes. */
START_TEST(the_densest_arrays_fit_their_block)
{
    uint32_t words[ARRAY_ROOM];
    struct pmev_param empty = { .type = PM_TYPE_AGGREGATE };
    struct pmev_packer packer;
    int status = pmev_packer_init(&packer, words, sizeof(words));

    while (status == 0) {
        status = _i == 0 ? pmev_packer_missed(&packer, 0, 1)
                         : pmev_packer_record(&packer, 0, PM_EVENT_FLAG_POINT);
        for (int k = 1; k < _i * _i; k++)
            status = pmev_packer_param(&packer, &empty);
    }
    pmValueSet values = values_of(pmev_packer_finish(&packer));
    ck_assert_int_gt(compare(&values, 0), 100);
}
END_TEST

void unit_add_tests(TCase *tests)
{
    tcase_add_test(tests, random_arrays_unpack_as_in_libpcp);
    add_archive_test(tests, archives_unpack_as_in_libpcp, 2);
    tcase_add_test(tests, results_outlive_the_array_and_can_be_freed_one_by_one);
    tcase_add_loop_test(tests, libpcp_can_print_empty_values, 0, 2);
    tcase_add_loop_test(tests, the_densest_arrays_fit_their_block, 0, 4);
}
