/* Fields and layouts. */
#include "arrays.h"

#include <errno.h>

#define FIELDS_MAX 6
#define EVENT_MAX 64

static const pmID common[PMEV_COMMONS] = { 100, 101, 102, 103, 104, 105 };

#define BYTES(literal) literal, sizeof(literal) - 1

/* Integers of more than a byte are little-endian. */
static const struct {
    enum pmev_kind kind;
    uint8_t width;
    bool is_signed;
    const char *bytes;
    uint32_t size;
    const char *text;
} texts[] = {
    { PMEV_STRING, 1, false, BYTES("abcd"), "abcd" },
    { PMEV_STRING, 1, false, BYTES("ab\0d"), "ab" },
    { PMEV_BYTES, 1, false, BYTES("\0\xfe"), "00fe" },
    { PMEV_ARRAY, 2, true, BYTES("\1\0\xff\xff"), "[1,-1]" },
    { PMEV_ARRAY, 2, false, BYTES("\1\0\xff\xff"), "[1,65535]" },
    { PMEV_ARRAY, 8, true, BYTES("\0\0\0\0\0\0\0\x80"), "[-9223372036854775808]" },
    { PMEV_ARRAY, 4, false, BYTES(""), "[]" },
    { PMEV_ARRAY, 4, false, BYTES("\1\2\3"), "010203" },
    { PMEV_BITMAP, 4, false, BYTES("\x0f\1\0\x80\1\0\0\x80"), "0-3,8,31-32,63" },
    { PMEV_IPV4, 1, false, BYTES("\x0a\0\0\xff"), "10.0.0.255" },
    { PMEV_IPV4, 1, false, BYTES("\x0a"), "0a" },
    { PMEV_IPV6, 1, false, BYTES("\xfe\x80\0\0\0\0\0\0\0\0\0\0\0\0\0\1"), "fe80::1" },
    { PMEV_SOCKADDR, 1, false, BYTES("\2\0\0\x50\x0a\0\0\1"), "10.0.0.1:80" },
    { PMEV_SOCKADDR, 1, false, BYTES("\x0a\0\0\x50\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\1"),
      "[::1]:80" },
    { PMEV_SOCKADDR, 1, false, BYTES("\1\0/"), "01002f" },
    { PMEV_MAC, 1, false, BYTES("\0\x11\x22\xaa\xbb\xcc"), "00:11:22:aa:bb:cc" },
};

static void expect_text(const struct pmev_field *field, const struct pmev_event *event,
                        const char *expected)
{
    char scratch[PMEV_TEXT_MAX];
    const char *text;

    ck_assert_int_eq(pmev_field_text(field, event, scratch, &text), strlen(expected));
    ck_assert_mem_eq(text, expected, strlen(expected));
}

START_TEST(each_kind_has_its_text)
{
    struct pmev_field field = { .place = PMEV_TAIL,
                                .kind = texts[_i].kind,
                                .width = texts[_i].width,
                                .is_signed = texts[_i].is_signed };

    expect_text(&field, &(struct pmev_event){ .data = texts[_i].bytes, .size = texts[_i].size },
                texts[_i].text);
}
END_TEST

START_TEST(text_that_is_cut_short_says_so)
{
    static const char zeros[PMEV_TEXT_MAX];
    struct pmev_field field = { .place = PMEV_TAIL, .kind = PMEV_BYTES };
    struct pmev_event event = { .data = zeros, .size = sizeof(zeros) };
    char scratch[PMEV_TEXT_MAX];
    const char *text;

    ck_assert_int_eq(pmev_field_text(&field, &event, scratch, &text), PMEV_TEXT_MAX);
    ck_assert_mem_eq(text + PMEV_TEXT_MAX - 4, "0...", 4);
}
END_TEST

static size_t render_comm(void *context, const struct pmev_event *event, const void *bytes,
                          size_t length, char *text, size_t size)
{
    return (size_t)snprintf(text, size, "%s%s%.*s", event->comm, (char *)context, (int)length,
                            (const char *)bytes);
}

START_TEST(fields_can_come_from_the_header_or_a_function)
{
    struct pmev_event event = { .pid = -1, .comm = "cat", .cgroup = "/a", .data = "xy", .size = 2 };
    struct pmev_field pid = { .place = PMEV_HEADER,
                              .offset = offsetof(struct pmev_event, pid),
                              .size = 4,
                              .width = 4,
                              .is_signed = true };
    struct pmev_field cgroup = { .place = PMEV_HEADER,
                                 .kind = PMEV_STRING,
                                 .offset = offsetof(struct pmev_event, cgroup) };
    struct pmev_field custom = {
        .kind = PMEV_CUSTOM, .size = 2, .render = render_comm, .render_context = "+"
    };
    uint64_t value;

    ck_assert(pmev_field_integer(&pid, &event, &value) == 0 && (int64_t)value == -1);
    expect_text(&custom, &event, "cat+xy");
    expect_text(&cgroup, &event, "/a");
    event.cgroup = NULL;
    expect_text(&cgroup, &event, "");
}
END_TEST

START_TEST(a_field_that_cannot_be_read_is_refused_at_once)
{
    struct pmev_field bad[] = { { .name = "odd", .size = 3, .width = 3 },
                                { .name = "wide", .size = 4, .width = 8 },
                                { .name = "mute", .kind = PMEV_CUSTOM },
                                { .size = 4, .width = 4 } };
    struct pmev_layout *layout = NULL;

    for (size_t i = 0; i < sizeof(bad) / sizeof(bad[0]); i++)
        ck_assert_int_eq(pmev_layout_new("p", common, &bad[i], 1, &layout), -EINVAL);
    ck_assert_ptr_null(layout);
}
END_TEST

static struct pmev_field random_field(uint64_t *seed)
{
    struct pmev_field field = { .name = "field", .pmid = (pmID)unit_random(seed) };

    field.kind = unit_below(seed, 2) ? PMEV_INTEGER : unit_below(seed, PMEV_CUSTOM);
    field.place = unit_below(seed, 2) ? PMEV_INLINE : unit_below(seed, PMEV_HEADER);
    field.width = 1 << unit_below(seed, 4);
    field.size = field.width << unit_below(seed, 2);
    field.offset = unit_below(seed, EVENT_MAX / 2);
    field.is_signed = unit_below(seed, 2);
    field.hidden = unit_below(seed, 8) == 0;
    return field;
}

/* The slow way: through the calls that read one field and pack one parameter. */
static int pack_field_by_hand(const struct pmev_field *field, const struct pmev_event *event,
                              struct pmev_packer *packer)
{
    struct pmev_param param = { .pmid = field->pmid, .type = pmev_field_type(field), .data = "" };
    char scratch[PMEV_TEXT_MAX], raw[EVENT_MAX];
    uint64_t value = 0;
    int status = field->kind == PMEV_INTEGER ? pmev_field_integer(field, event, &value)
                                             : pmev_field_text(field, event, scratch, &param.data);

    if (status < 0)
        return status;
    param.size = (uint32_t)status;
    if (param.type <= PM_TYPE_U32)
        param.atom.ul = (uint32_t)value;
    else
        param.atom.ull = value;
    if (field->kind == PMEV_BYTES) {
        param.size /= 2;
        for (size_t i = 0; i < param.size; i++)
            sscanf((char[]){ param.data[2 * i], param.data[2 * i + 1], 0 }, "%hhx",
                   (unsigned char *)&raw[i]);
        param.data = raw;
    }
    return pmev_packer_param(packer, &param);
}

static int pack_by_hand(const struct pmev_field *fields, size_t count,
                        const struct pmev_event *event, struct pmev_packer *packer)
{
    const struct pmev_param leading[PMEV_COMMONS] = {
        { common[PMEV_PROBE], PM_TYPE_STRING, .data = "a:b", .size = 3 },
        { common[PMEV_TIME], PM_TYPE_U64, .atom.ull = event->nsec },
        { common[PMEV_CPU], PM_TYPE_32, .atom.l = event->cpu },
        { common[PMEV_PID], PM_TYPE_32, .atom.l = event->pid },
        { common[PMEV_TID], PM_TYPE_32, .atom.l = event->tid },
        { common[PMEV_COMM], PM_TYPE_STRING, .data = event->comm, .size = strlen(event->comm) },
    };
    int status = pmev_packer_record(packer, event->nsec, PM_EVENT_FLAG_POINT);

    for (size_t i = 0; i < PMEV_COMMONS; i++)
        status = pmev_packer_param(packer, &leading[i]);
    for (size_t i = 0; i < count && status == 0; i++)
        if (!fields[i].hidden)
            status = pack_field_by_hand(&fields[i], event, packer);
    return status;
}

static int pack_into(size_t room, const struct pmev_layout *layout, const struct pmev_event *event,
                     const void *expected, size_t expected_size)
{
    void *buffer = memset(malloc(room), 0xff, room);
    struct pmev_packer packer;

    pmev_packer_init(&packer, buffer, room);
    int status = pmev_layout_pack(layout, event, PM_EVENT_FLAG_POINT, &packer);
    ck_assert_uint_eq(pmev_packer_finish(&packer)->vlen, status == 0 ? expected_size : 8);
    ck_assert(status < 0 || memcmp(buffer, expected, expected_size) == 0);
    free(buffer);
    return status;
}

/* Returns whether the event could be packed. */
static bool compare_packings(const struct pmev_field *fields, size_t count,
                             const struct pmev_event *event)
{
    uint32_t expected[ARRAY_ROOM];
    struct pmev_packer packer;
    struct pmev_layout *layout;

    pmev_packer_init(&packer, expected, sizeof(expected));
    int status = pack_by_hand(fields, count, event, &packer);
    size_t size = pmev_packer_finish(&packer)->vlen;

    ck_assert_int_eq(pmev_layout_new("a:b", common, fields, count, &layout), 0);
    if (status < 0) {
        ck_assert_int_eq(pack_into(sizeof(expected), layout, event, expected, size), PM_ERR_CONV);
    } else {
        ck_assert_int_eq(pack_into(size, layout, event, expected, size), 0);
        ck_assert_int_eq(pack_into(size - 1, layout, event, expected, size), PM_ERR_TOOBIG);
    }
    pmev_layout_free(layout);
    return status == 0;
}

START_TEST(a_layout_packs_what_its_fields_read_or_nothing)
{
    int packed = 0, rounds = 4000;
    uint64_t seed = 5;

    for (int round = 0; round < rounds; round++) {
        struct pmev_field fields[FIELDS_MAX];
        size_t count = unit_below(&seed, FIELDS_MAX + 1);
        struct pmev_event event = { unit_random(&seed) >> 2, round, -round, round + 1,
                                    EVENT_MAX - unit_below(&seed, EVENT_MAX / 2) };
        char *data = malloc(event.size);

        for (size_t i = 0; i < event.size; i++) /* mostly zeros, to make locations that fit */
            data[i] = (char)(unit_below(&seed, 3) ? 0 : unit_below(&seed, 40) - 8);
        event.data = data;
        memset(event.comm, 'c', unit_below(&seed, PMEV_COMM_SIZE));
        for (size_t i = 0; i < count; i++)
            fields[i] = random_field(&seed);
        packed += compare_packings(fields, count, &event);
        free(data);
    }
    ck_assert(packed > rounds / 4 && packed < rounds);
}
END_TEST

void unit_add_tests(TCase *tests)
{
    if (__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__)
        tcase_add_loop_test(tests, each_kind_has_its_text, 0, sizeof(texts) / sizeof(texts[0]));
    else
        unit_skip("each_kind_has_its_text", "its samples are little-endian");
    tcase_add_test(tests, text_that_is_cut_short_says_so);
    tcase_add_test(tests, fields_can_come_from_the_header_or_a_function);
    tcase_add_test(tests, a_field_that_cannot_be_read_is_refused_at_once);
    tcase_add_test(tests, a_layout_packs_what_its_fields_read_or_nothing);
}
