/* Whatever reads a dense array sees what it would in an ordinary one. */
#include "libpcp_event/versions.h"
#include "unit/unit.h"

#include <pcp/event.h>

enum { LAYOUTS = 200, FIELDS = 6, DATA = 96, ROOM = 1 << 20 };

static const pmID commons[PMEV_COMMONS] = { 11, 12, 13, 14, 15, 16 };

static struct pmev_layout *random_layout(uint64_t *seed)
{
    static const enum pmev_kind kinds[] = { PMEV_INTEGER, PMEV_INTEGER, PMEV_INTEGER, PMEV_STRING,
                                            PMEV_BYTES,   PMEV_ARRAY,   PMEV_IPV4 };
    struct pmev_field fields[FIELDS];
    struct pmev_layout *layout;
    size_t count = unit_below(seed, FIELDS + 1);
    char probe[32];

    for (size_t i = 0; i < count; i++) {
        struct pmev_field *field = &fields[i];

        *field = (struct pmev_field){ .name = "f", .pmid = (pmID)unit_random(seed) };
        field->kind = kinds[unit_below(seed, 7)];
        field->width = (uint8_t)(1 << unit_below(seed, 4));
        field->size = field->kind == PMEV_IPV4 ? 4 : 8;
        field->offset = (uint32_t)unit_below(seed, DATA - 8);
        field->place = unit_below(seed, 8) ? PMEV_INLINE : PMEV_TAIL;
        field->is_signed = unit_below(seed, 2);
        field->hidden = unit_below(seed, 10) == 0;
    }
    snprintf(probe, sizeof(probe), "probe:%llx", (unsigned long long)unit_random(seed));
    ck_assert_int_eq(pmev_layout_new(probe, commons, fields, count, &layout), 0);
    return layout;
}

static void random_event(uint64_t *seed, struct pmev_event *event, char *data)
{
    static const unsigned char corners[] = { 0, 0, 0x7f, 0x80, 0xff, 0xff, 'a', 1 };

    for (size_t i = 0; i < DATA; i++)
        data[i] = (char)corners[unit_below(seed, sizeof(corners))];
    event->nsec += unit_below(seed, 1ULL << unit_below(seed, 40)) - 1000; /* and may go back */
    event->cpu = (int32_t)unit_below(seed, 3);
    event->tid = (int32_t)unit_below(seed, 600);
    event->pid = (int32_t)unit_below(seed, 2) - 1;
    event->size = unit_below(seed, 20) ? DATA : (uint32_t)unit_below(seed, DATA);
    event->data = data;
    strncpy(event->comm, unit_below(seed, 2) ? "a" : "fifteen-letters", sizeof(event->comm));
}

static pmValueSet value_of(pmValueBlock *array)
{
    return (pmValueSet){ .numval = 1, .valfmt = PM_VAL_SPTR, .vlist[0].value.pval = array };
}

static void expect_same_bytes(pmValueBlock *dense, const pmValueBlock *ordinary, int records)
{
    pmValueSet values = value_of(dense);
    struct pmev_packer packer;
    struct pmev_cursor cursor;
    void *buffer = malloc(ROOM);
    int status;

    ck_assert_int_eq(pmev_cursor_init(&cursor, &values, 0), records);
    ck_assert_int_eq(pmev_cursor_is_dense(&cursor), records > 0);
    pmev_packer_init(&packer, buffer, ROOM);
    while ((status = pmev_packer_copy(&packer, &cursor)) > 0)
        continue;
    ck_assert_int_eq(status, 0);
    ck_assert_int_eq(pmev_packer_finish(&packer)->vlen, ordinary->vlen);
    ck_assert(memcmp(buffer, ordinary, ordinary->vlen) == 0);
    free(buffer);
}

static void expect_same_results(pmValueBlock *dense, pmValueBlock *ordinary, int records)
{
    pmValueSet values[] = { value_of(dense), value_of(ordinary) };
    pmLowResResult **results[2];

    for (int i = 0; i < 2; i++)
        ck_assert_int_eq(pmUnpackEventRecords(&values[i], 0, &results[i]), records);
    for (int i = 0; i < records; i++) {
        const pmLowResResult *ours = results[0][i], *theirs = results[1][i];

        ck_assert(timercmp(&ours->timestamp, &theirs->timestamp, ==));
        ck_assert_int_eq(ours->numpmid, theirs->numpmid);
        pmValueSet *const *a = ours->vset, *const *b = theirs->vset;
        ck_assert_uint_eq(a[ours->numpmid - 1]->pmid, b[ours->numpmid - 1]->pmid);
    }
    pmFreeEventResult(results[0]);
    pmFreeEventResult(results[1]);
}

START_TEST(dense_expands_to_the_ordinary_array)
{
    uint64_t seed = (uint64_t)_i;
    struct pmev_layout *layouts[LAYOUTS];
    size_t nlayouts = 1 + unit_below(&seed, _i % 2 ? LAYOUTS : 3);
    size_t room = 44 + unit_below(&seed, 1U << unit_below(&seed, 16));
    void *buffers[] = { malloc(room), malloc(ROOM) };
    struct pmev_event event = { .nsec = 1800000000000000000 };
    struct pmev_packer packer;
    struct pmev_dense dense;
    char data[DATA];
    int records = 0;

    for (size_t i = 0; i < nlayouts; i++)
        layouts[i] = random_layout(&seed);
    ck_assert_int_eq(pmev_dense_init(&dense, buffers[0], room), 0);
    pmev_packer_init(&packer, buffers[1], ROOM);
    for (int refusals = 0; refusals < 5;) {
        const struct pmev_layout *layout = layouts[unit_below(&seed, nlayouts)];
        int32_t missed = unit_below(&seed, 20) ? -1 : (int32_t)unit_below(&seed, 1ULL << 31);

        random_event(&seed, &event, data);
        int status = missed < 0 ? pmev_dense_event(&dense, layout, &event)
                                : pmev_dense_missed(&dense, event.nsec, missed);
        if (status == PM_ERR_TOOBIG)
            refusals++;
        else if (missed < 0)
            ck_assert_int_eq(pmev_layout_pack(layout, &event, PM_EVENT_FLAG_POINT, &packer),
                             status);
        else
            ck_assert_int_eq(pmev_packer_missed(&packer, event.nsec, missed), status);
        records += status == 0;
    }
    expect_same_bytes(pmev_dense_finish(&dense), pmev_packer_finish(&packer), records);
    expect_same_results(buffers[0], buffers[1], records);
    for (size_t i = 0; i < nlayouts; i++)
        pmev_layout_free(layouts[i]);
    free(buffers[0]);
    free(buffers[1]);
}
END_TEST

/* pmcd leaves an aggregate's bytes alone, so these have to be the same on every host. */
START_TEST(the_bytes_are_those_of_version_1)
{
    /* clang-format off */
    static const unsigned char expected[] = {
        1,   0,  0, 0,  2,   0,  0, 0,                                   /* header */
        1,   38, 0, 0,  0,   1,  0, 0, 0,  1, 0, 0, 0,                   /* layout */
        11,  0,  0, 0,  12,  0,  0, 0, 13, 0, 0, 0, 14, 0, 0, 0,         /* common PMIDs */
        15,  0,  0, 0,  16,  0,  0, 0,                                   /* and the rest */
        'p', 4,  3, 2,  1,   0,                                          /* name, field */
        2,   13, 0, 0,  0,   1,  0, 0, 0,  2, 0, 0, 0,  3, 0, 0, 0,      /* task */
        'c', 0,  0, 0,  0,   0,  0, 0, 0,  0, 0, 0, 0,  0, 0, 0,         /* comm */
        52,  0xd8, 4, 3,                                                 /* event */
        0,   1,  7,                                                      /* gap */
    };
    /* clang-format on */
    struct pmev_field field = {
        .name = "f", .pmid = 0x01020304, .size = 4, .width = 4, .is_signed = true
    };
    struct pmev_event event = { 300, 1, 2, 3, 4, "c", &(int32_t){ -2 } };
    struct pmev_layout *layout;
    struct pmev_dense dense;
    struct pmev_cursor cursor;
    uint32_t buffer[64];

    ck_assert_int_eq(pmev_layout_new("p", commons, &field, 1, &layout), 0);
    pmev_dense_init(&dense, buffer, sizeof(buffer));
    ck_assert_int_eq(pmev_dense_event(&dense, layout, &event), 0);
    ck_assert_int_eq(pmev_dense_missed(&dense, 299, 7), 0);
    pmValueSet values = value_of(pmev_dense_finish(&dense));
    const pmEventParameter *carrier = ((pmEventArray *)buffer)->ea_record[0].er_param;
    ck_assert_int_eq(carrier->ep_type, PM_TYPE_AGGREGATE);
    ck_assert_uint_eq(carrier->ep_len, PM_VAL_HDR_SIZE + sizeof(expected));
    ck_assert_mem_eq(&buffer[8], expected, sizeof(expected));

    *(char *)&buffer[8] = 2;
    ck_assert_int_eq(pmev_cursor_init(&cursor, &values, 0), PM_ERR_FEATURE);
    pmev_layout_free(layout);
}
END_TEST

START_TEST(an_array_is_full_when_it_could_not_be_unpacked)
{
    struct pmev_event event = { .nsec = 1 };
    struct pmev_layout *layout;
    struct pmev_dense dense;
    void *buffer = malloc(ROOM);
    pmLowResResult **results;
    int records = 0;

    ck_assert_int_eq(pmev_layout_new("p", commons, NULL, 0, &layout), 0);
    pmev_dense_init(&dense, buffer, ROOM);
    while (pmev_dense_event(&dense, layout, &event) == 0)
        records++;
    pmValueSet values = value_of(pmev_dense_finish(&dense));
    ck_assert_int_lt(values.vlist[0].value.pval->vlen, ROOM / 2);
    ck_assert_int_eq(pmUnpackEventRecords(&values, 0, &results), records);
    pmFreeEventResult(results);
    pmev_layout_free(layout);
    free(buffer);
}
END_TEST

void unit_add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, dense_expands_to_the_ordinary_array, 0, 60);
    tcase_add_test(tests, the_bytes_are_those_of_version_1);
    tcase_add_test(tests, an_array_is_full_when_it_could_not_be_unpacked);
}
