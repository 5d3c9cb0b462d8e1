/* The packer and the cursor. */
#include "arrays.h"
#include "libpcp_event/versions.h"

#include <errno.h>

static bool same_param(const struct pmev_param *a, const struct pmev_param *b)
{
    return a->pmid == b->pmid && a->type == b->type && a->atom.ull == b->atom.ull &&
           a->size == b->size && (a->size == 0 || memcmp(a->data, b->data, a->size) == 0);
}

static void expect_record(struct pmev_cursor *cursor, const struct model_record *want,
                          uint32_t params_to_read)
{
    struct pmev_record record;
    struct pmev_param param;

    ck_assert_int_eq(pmev_cursor_record(cursor, &record), 1);
    ck_assert_uint_eq(record.sec * 1000000000ULL + record.nsec, want->nsec / 1000 * 1000);
    ck_assert(record.flags == want->flags && record.nparams == want->nparams &&
              record.missed == want->missed);
    for (uint32_t i = 0; i < params_to_read; i++)
        ck_assert(pmev_cursor_param(cursor, &param) == 1 && same_param(&param, &want->params[i]));
    if (params_to_read == want->nparams)
        ck_assert_int_eq(pmev_cursor_param(cursor, &param), 0);
}

START_TEST(the_cursor_reads_back_every_record_that_fitted)
{
    for (uint64_t round = 0, seed = 1; round < 1000; round++) {
        struct model model;
        struct pmev_cursor cursor;
        struct pmev_record record;
        size_t room = round % 2 ? ARRAY_ROOM : 8 + unit_below(&seed, 400);
        pmValueBlock *array = random_array(&seed, room, &model);
        pmValueSet values = values_of(array);

        ck_assert_int_eq(pmev_cursor_init(&cursor, &values, 0), model.count);
        for (int i = 0; i < model.count; i++) {
            uint32_t all = model.records[i].nparams;
            expect_record(&cursor, &model.records[i], round % 3 ? all : unit_below(&seed, all + 1));
        }
        ck_assert_int_eq(pmev_cursor_record(&cursor, &record), 0);
        free(array);
    }
}
END_TEST

/* Returns 0 or the error, having checked that all that is lent lies in the array. */
static int walk(pmValueBlock *array)
{
    pmValueSet values = values_of(array);
    struct pmev_cursor cursor;
    struct pmev_record record;
    struct pmev_param param;
    int status;

    pmev_cursor_init(&cursor, &values, 0);
    while ((status = pmev_cursor_record(&cursor, &record)) > 0)
        while (pmev_cursor_param(&cursor, &param) > 0)
            if (param.data && param.data + param.size > (char *)array + array->vlen)
                ck_abort_msg("a value ends outside the array");
    ck_assert_int_eq(pmev_cursor_record(&cursor, &record), status);
    return status;
}

START_TEST(an_array_cut_short_is_an_error)
{
    for (uint64_t round = 0, seed = 2; round < 2000; round++) {
        struct model model;
        pmValueBlock *array = random_array(&seed, ARRAY_ROOM, &model);
        size_t size = unit_below(&seed, array->vlen), held = size < 8 ? 8 : size;

        array->vlen = size;
        pmValueBlock *cut = memcpy(malloc(held), array, held);
        ck_assert_int_lt(walk(cut), 0);
        free(cut);
        free(array);
    }
}
END_TEST

START_TEST(the_cursor_and_unpacking_agree_on_damaged_arrays)
{
    int refused = 0;

    for (uint64_t round = 0, seed = 3; round < 5000; round++) {
        struct model model;
        pmValueBlock *array = random_array(&seed, ARRAY_ROOM, &model);
        pmValueSet values = values_of(array);
        pmLowResResult **results;

        for (int hits = 0; hits < 3; hits++)
            ((char *)array)[4 + unit_below(&seed, array->vlen - 4)] = (char)unit_random(&seed);
        int status = pmUnpackEventRecords(&values, 0, &results);
        ck_assert_int_eq(status < 0 ? status : 0, walk(array));
        ck_assert((status > 0) == (results != NULL));
        refused += status < 0;
        pmFreeEventResult(results);
        free(array);
    }
    ck_assert_int_gt(refused, 1000);
}
END_TEST

#define TAG(type, length) ((uint32_t)(type) << 24 | (length))

static const struct {
    int word;
    uint32_t value;
    int error;
} faults[] = {
    { 0, TAG(PM_TYPE_STRING, 36), PM_ERR_TYPE },
    { 1, UINT32_MAX, PM_ERR_TOOSMALL }, /* records */
    { 1, 2, PM_ERR_TOOBIG },
    { 4, PM_EVENT_FLAG_MISSED | PM_EVENT_FLAG_POINT, PM_ERR_CONV },
    { 5, UINT32_MAX, PM_ERR_TOOSMALL }, /* parameters */
    { 5, 2, PM_ERR_TOOBIG },
    { 7, TAG(PM_TYPE_U64, 8), PM_ERR_TOOSMALL },
    { 7, TAG(PM_TYPE_STRING, 0), PM_ERR_TOOSMALL },
    { 7, TAG(PM_TYPE_STRING, 9), PM_ERR_TOOBIG },
    { 7, TAG(PM_TYPE_EVENT, 8), PM_ERR_TYPE },
};

START_TEST(each_fault_has_its_error)
{
    uint32_t words[] = { TAG(PM_TYPE_EVENT, 36), 1, 0, 0, 0, 1, 42, TAG(PM_TYPE_U32, 8), 7 };

    ck_assert_int_eq(walk((pmValueBlock *)words), 0);
    words[faults[_i].word] = faults[_i].value;
    ck_assert_int_eq(walk((pmValueBlock *)words), faults[_i].error);
}
END_TEST

START_TEST(strings_end_in_a_nul_and_padding_is_zero)
{
    uint32_t words[16];
    struct pmev_packer packer;
    struct pmev_param param = { .type = PM_TYPE_STRING, .data = "abcdefgh", .size = 4 };

    memset(words, 0xff, sizeof(words));
    pmev_packer_init(&packer, words, sizeof(words));
    pmev_packer_record(&packer, 0, 0);
    ck_assert_int_eq(pmev_packer_param(&packer, &param), 0);
    ck_assert_uint_eq(words[7], TAG(PM_TYPE_STRING, 9));
    ck_assert_mem_eq(&words[8], "abcd\0\0\0\0", 8);
}
END_TEST

START_TEST(a_parameter_needs_an_open_record)
{
    uint32_t words[16];
    struct pmev_packer packer;
    struct pmev_param param = { .type = PM_TYPE_U32 };

    pmev_packer_init(&packer, words, sizeof(words));
    ck_assert_int_eq(pmev_packer_param(&packer, &param), -EINVAL);
    ck_assert_int_eq(pmev_packer_record(&packer, 0, PM_EVENT_FLAG_MISSED), -EINVAL);
    ck_assert_int_eq(pmev_packer_missed(&packer, 0, -1), -EINVAL);
    ck_assert_int_eq(pmev_packer_missed(&packer, 0, 5), 0);
    ck_assert_int_eq(pmev_packer_param(&packer, &param), -EINVAL);
    ck_assert_uint_eq(pmev_packer_finish(&packer)->vlen, 24);
}
END_TEST

START_TEST(an_array_never_outgrows_its_length_field)
{
    size_t size = PMEV_ARRAY_MAX + 4096;
    void *buffer = malloc(size);
    struct pmev_packer packer;

    pmev_packer_init(&packer, buffer, size);
    while (pmev_packer_record(&packer, 0, 0) == 0)
        continue;
    ck_assert_uint_gt(pmev_packer_finish(&packer)->vlen, PMEV_ARRAY_MAX - 16);
    ck_assert_int_eq(walk(buffer), 0);
    free(buffer);
}
END_TEST

void unit_add_tests(TCase *tests)
{
    tcase_add_test(tests, the_cursor_reads_back_every_record_that_fitted);
    tcase_add_test(tests, an_array_cut_short_is_an_error);
    tcase_add_test(tests, the_cursor_and_unpacking_agree_on_damaged_arrays);
    tcase_add_loop_test(tests, each_fault_has_its_error, 0, sizeof(faults) / sizeof(faults[0]));
    tcase_add_test(tests, strings_end_in_a_nul_and_padding_is_zero);
    tcase_add_test(tests, a_parameter_needs_an_open_record);
    tcase_add_test(tests, an_array_never_outgrows_its_length_field);
}
