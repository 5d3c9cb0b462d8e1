/* A stack that goes once comes back whole: from a stream, and from any part of an archive. */
#include "unit/unit.h"

#include <pcp/event_archive.h>
#include <unistd.h>

enum { ROOM = 1 << 20, STACKS = 30, EVENTS_PMID = 5, STACK_PMID, PATH_PMID, TEXT_MAX = 12000 };

#define START_NSEC 1700000000000000000

static const pmID commons[PMEV_COMMONS] = { 11, 12, 13, 14, 15, 16 };
static char error[PMEV_ERROR_SIZE];

static pmValueSet value_of(pmValueBlock *array)
{
    return (pmValueSet){ EVENTS_PMID, 1, PM_VAL_SPTR, { { PM_IN_NULL, { .pval = array } } } };
}

/* Its number is in its first frame.  Some are too short to be worth a label. */
static uint32_t write_stack(char *text, unsigned number)
{
    uint32_t size = number % 10 == 9 ? 20 : 100 + number * 131 % (TEXT_MAX - 100);

    memset(text, 'a' + (int)(number % 26), size);
    text[sprintf(text, "frame%07u", number)] = '\n';
    return size;
}

static size_t count_stack(const void *bytes, size_t size, unsigned number)
{
    const char *at = bytes, *end = at + size;
    char first[32];
    size_t count = 0, length = (size_t)sprintf(first, "frame%07u\n", number);

    for (; (at = memmem(at, (size_t)(end - at), first, length)); at++)
        count++;
    return count;
}

static struct pmev_layout *layout_of(const char *name)
{
    struct pmev_field field = { name, .pmid = STACK_PMID, .place = PMEV_TAIL, .kind = PMEV_STRING };
    struct pmev_layout *layout;

    ck_assert_int_eq(pmev_layout_new("p", commons, &field, 1, &layout), 0);
    return layout;
}

struct stream {
    struct pmev_stacks *sent, *received;
    struct pmev_layout *layout;
    char *buffer, *whole;
};

static struct stream stream_new(const char *field)
{
    struct stream stream = { .layout = layout_of(field) };

    stream.buffer = malloc(ROOM);
    stream.whole = malloc(PMEV_ARRAY_MAX);
    ck_assert_int_eq(pmev_stacks_new(&stream.sent) | pmev_stacks_new(&stream.received), 0);
    return stream;
}

static void stream_free(struct stream *stream)
{
    pmev_stacks_free(stream->sent);
    pmev_stacks_free(stream->received);
    pmev_layout_free(stream->layout);
    free(stream->buffer);
    free(stream->whole);
}

static void expect_restored(struct stream *stream, pmValueBlock *sent, const pmValueBlock *whole)
{
    pmValueSet values = value_of(sent), restored;
    int code = pmev_stacks_restore(stream->received, &values, &restored);
    struct pmev_cursor cursor;

    ck_assert_int_ge(code, 0);
    pmev_cursor_init(&cursor, &values, 0);
    if (code == 0 && pmev_cursor_is_dense(&cursor))
        return;
    const pmValueBlock *array = code ? restored.vlist[0].value.pval : sent;
    ck_assert_int_eq(array->vlen, whole->vlen);
    ck_assert(memcmp(array, whole, whole->vlen) == 0);
}

/* Sends stacks until the array is full, so that the last is taken back.  Lends what was sent. */
static pmValueBlock *send_some(struct stream *stream, bool is_dense, size_t room,
                               const unsigned **numbers, const unsigned *end)
{
    struct pmev_packer packer, whole;
    struct pmev_dense dense;
    char text[TEXT_MAX];

    pmev_packer_init(&whole, stream->whole, PMEV_ARRAY_MAX);
    pmev_packer_init(&packer, stream->buffer, room);
    pmev_packer_stacks_once(&packer, stream->sent);
    pmev_dense_init(&dense, stream->buffer, room);
    pmev_dense_stacks_once(&dense, stream->sent);
    for (; *numbers < end; ++*numbers) {
        struct pmev_event event = { START_NSEC, .data = text };

        event.size = write_stack(text, **numbers);
        int code = is_dense
                       ? pmev_dense_event(&dense, stream->layout, &event)
                       : pmev_layout_pack(stream->layout, &event, PM_EVENT_FLAG_POINT, &packer);
        pmev_stacks_settle(stream->sent, code >= 0);
        if (code < 0)
            break;
        ck_assert_int_eq(pmev_layout_pack(stream->layout, &event, PM_EVENT_FLAG_POINT, &whole), 0);
    }
    pmValueBlock *sent = is_dense ? pmev_dense_finish(&dense) : pmev_packer_finish(&packer);
    expect_restored(stream, sent, pmev_packer_finish(&whole));
    return sent;
}

START_TEST(a_stream_has_each_stack_once)
{
    enum { EVENTS = 1000 };
    struct stream stream = stream_new(_i % 2 ? "stack" : "end_stack");
    size_t sent[STACKS] = { 0 }, events[STACKS] = { 0 };
    unsigned numbers[EVENTS];
    uint64_t seed = _i + 1;

    for (size_t i = 0; i < EVENTS; i++)
        events[numbers[i] = unit_below(&seed, STACKS)]++;
    for (const unsigned *next = numbers; next < numbers + EVENTS;) {
        const pmValueBlock *array = send_some(
            &stream, unit_below(&seed, 2), 256 + unit_below(&seed, 8000), &next, numbers + EVENTS);
        for (unsigned i = 0; i < STACKS; i++)
            sent[i] += count_stack(array, array->vlen, i);
    }
    for (unsigned i = 0; i < STACKS; i++)
        ck_assert_uint_eq(sent[i], i % 10 == 9 ? events[i] : 1);
    stream_free(&stream);
}
END_TEST

START_TEST(stacks_past_the_limit_go_again)
{
    enum { EVENTS = 16000 };
    static unsigned numbers[EVENTS];
    struct stream stream = stream_new("stack");
    size_t sent = 0;

    for (unsigned i = 0; i < EVENTS; i++)
        numbers[i] = i % 4 ? i : 0; /* the first keeps coming, among 70 MB of others */
    for (const unsigned *next = numbers; next < numbers + EVENTS;) {
        const pmValueBlock *array = send_some(&stream, false, ROOM, &next, numbers + EVENTS);
        sent += count_stack(array, array->vlen, 0);
    }
    ck_assert_uint_eq(sent, 3);
    stream_free(&stream);
}
END_TEST

START_TEST(no_other_text_is_shortened_or_taken_for_a_label)
{
    static const char path[] = "/a file whose name is long enough\n[stack 0123456789abcdef]";
    struct stream stream = stream_new("filename");
    struct pmev_event event = { START_NSEC, .data = path, .size = sizeof(path) };
    struct pmev_packer packer, whole;

    pmev_packer_init(&whole, stream.whole, ROOM);
    pmev_packer_init(&packer, stream.buffer, ROOM);
    pmev_packer_stacks_once(&packer, stream.sent);
    for (int i = 0; i < 2; i++) {
        pmev_layout_pack(stream.layout, &event, PM_EVENT_FLAG_POINT, &whole);
        pmev_layout_pack(stream.layout, &event, PM_EVENT_FLAG_POINT, &packer);
        ck_assert_uint_eq(pmev_stacks_settle(stream.sent, true), 0);
    }
    expect_restored(&stream, pmev_packer_finish(&packer), pmev_packer_finish(&whole));
    stream_free(&stream);
}
END_TEST

enum { RESULTS = 600, EACH = 40, VOLUMES = 3 };

/* The same for the same index. */
static pmValueSet array_at(unsigned index, void *buffer)
{
    struct pmev_packer packer;
    uint64_t seed = index + 1;
    char text[TEXT_MAX];

    pmev_packer_init(&packer, buffer, ROOM);
    for (int i = 0; i < EACH; i++) {
        pmev_packer_record(&packer, START_NSEC + index * 1000ULL, PM_EVENT_FLAG_POINT);
        struct pmev_param param = { STACK_PMID, PM_TYPE_STRING, .data = text };
        param.size = write_stack(text, unit_below(&seed, 9));
        pmev_packer_param(&packer, &param);
        param = (struct pmev_param){ PATH_PMID, PM_TYPE_STRING, .data = memset(text, '/', 200) };
        param.size = 200;
        pmev_packer_param(&packer, &param);
    }
    return value_of(pmev_packer_finish(&packer));
}

static void write_archive(const char *name, void *buffer)
{
    static const struct pmev_metric metrics[] = {
        { .name = "events", .desc = { EVENTS_PMID, PM_TYPE_EVENT, PM_INDOM_NULL } },
        { .name = "field.stack", .desc = { STACK_PMID, PM_TYPE_STRING, PM_INDOM_NULL } },
        { .name = "field.path", .desc = { PATH_PMID, PM_TYPE_STRING, PM_INDOM_NULL } },
    };
    struct pmev_writer *writer;

    ck_assert_int_eq(pmev_writer_create(name, NULL, &writer, error), 0);
    ck_assert_int_eq(pmev_writer_stacks_once(writer, EVENTS_PMID), 0);
    pmev_writer_rotate(writer, 0, RESULTS / VOLUMES * 1000ULL);
    for (size_t i = 0; i < sizeof(metrics) / sizeof(*metrics); i++)
        ck_assert_int_eq(pmev_writer_metric(writer, &metrics[i], error), 0);
    for (unsigned i = 0; i < RESULTS; i++) {
        pmValueSet set = array_at(i, buffer);
        struct pmev_result result = { START_NSEC + i * 1000ULL, 1, (pmValueSet *[]){ &set } };
        ck_assert_int_eq(pmev_writer_result(writer, &result, error), 0);
    }
    ck_assert_int_eq(pmev_writer_close(writer, error), 0);
}

static void expect_from(const char *name, unsigned sought, unsigned first, void *buffer)
{
    struct pmev_reader *reader;
    struct pmev_result result;

    ck_assert_int_eq(pmev_reader_open(name, &reader, error), 0);
    pmev_reader_seek(reader, START_NSEC + sought * 1000ULL);
    for (unsigned i = first; i < RESULTS; i++) {
        const pmValueBlock *whole = array_at(i, buffer).vlist[0].value.pval;

        ck_assert_int_eq(pmev_reader_next(reader, &result, error), 1);
        ck_assert_int_eq(result.sets[0]->vlist[0].value.pval->vlen, whole->vlen);
        ck_assert(memcmp(result.sets[0]->vlist[0].value.pval, whole, whole->vlen) == 0);
    }
    pmev_reader_close(reader);
}

static void expect_each_once(const char *path)
{
    char *bytes = malloc(PMEV_ARRAY_MAX);
    FILE *file = fopen(path, "r");
    size_t size = fread(bytes, 1, PMEV_ARRAY_MAX, file);

    ck_assert_uint_gt(size, (size_t)RESULTS / VOLUMES * EACH * 200); /* the paths are all there */
    for (unsigned i = 0; i < 9; i++)
        ck_assert_uint_eq(count_stack(bytes, size, i), 1);
    fclose(file);
    free(bytes);
}

START_TEST(each_volume_has_each_stack_once_and_any_part_has_them_whole)
{
    char folder[] = "/tmp/ktrace-stacks-XXXXXX", path[32];
    void *buffer = malloc(ROOM);

    ck_assert(mkdtemp(folder) && chdir(folder) == 0);
    write_archive("a", buffer);
    for (unsigned sought = 0; sought < RESULTS; sought += 190)
        expect_from("a", sought, sought, buffer);
    for (unsigned volume = 0; volume < VOLUMES; volume++) {
        expect_from("a", 0, volume * RESULTS / VOLUMES, buffer);
        sprintf(path, "a.%u", volume);
        expect_each_once(path);
        unlink(path);
    }
    ck_assert(unlink("a.meta") == 0 && unlink("a.index") == 0 && rmdir(folder) == 0);
    free(buffer);
}
END_TEST

void unit_add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_stream_has_each_stack_once, 0, 6);
    tcase_add_test(tests, stacks_past_the_limit_go_again);
    tcase_add_test(tests, no_other_text_is_shortened_or_taken_for_a_label);
    tcase_add_test(tests, each_volume_has_each_stack_once_and_any_part_has_them_whole);
}
