/* Compact archives: what they give back, and what damage costs. */
#include "libpcp_event/dense.h"
#include "numbered.h"
#include "schema/names.h"
#include "source/archive/replay.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#define ALL ((struct history_window){ 0, HISTORY_FOREVER })
#define BLOCK 100 /* events, in the archives that are damaged */
#define BLOCKS 4

static const char *const specs[] = { NULL, "n >= 0" };

static struct recorder *start_compact(const char *name)
{
    struct recorder *recorder = start_recording(name);
    struct why why;

    ck_ok(recorder_compact(recorder, &why), why);
    return recorder;
}

static struct recorder *write_blocks(uint64_t volume)
{
    struct recorder *recorder = start_compact("a");
    struct why why;

    pmev_writer_rotate(recorder_writer(recorder), volume, 0);
    for (uint64_t n = 0; n < (uint64_t)BLOCK * BLOCKS; n += BLOCK) {
        ck_ok(record_numbers(recorder, n, n + BLOCK, &why), why);
        ck_ok(recorder_flush(recorder, &why), why);
    }
    return recorder;
}

static void finish(struct recorder *recorder)
{
    struct why why;

    ck_ok(recorder_finish(recorder, NULL, &why), why);
}

static int describe_any(void *context, pmID pmid, struct pmev_writer *writer, struct why *why)
{
    char name[32];

    snprintf(name, sizeof(name), "qa.p%u", pmid);
    return recorder_describe_field(writer, pmid, (int)(pmid % 10), name, why);
}

static char *no_format(void *context, const char *probe)
{
    return NULL;
}

static uint64_t any_number(uint64_t *seed)
{
    static const uint64_t edges[] = {
        0, 1, INT32_MAX, UINT32_MAX, INT64_MAX, 1ULL << 63, UINT64_MAX
    };

    return unit_below(seed, 3) ? unit_below(seed, 1000) : edges[unit_below(seed, 7)];
}

static void pack_any_field(uint64_t *seed, struct pmev_packer *packer)
{
    static char bytes[3000] = "some text\0and bytes after it";
    int type = (int)unit_below(seed, PM_TYPE_AGGREGATE + 1);
    struct pmev_param param = { 100 + (pmID)type, type, .atom.ull = any_number(seed) };

    param.data = bytes;
    param.size = (uint32_t)unit_below(seed, type == PM_TYPE_STRING ? 10
                                            : unit_below(seed, 50) ? 30
                                                                   : 3000);
    pmev_packer_param(packer, &param);
}

static void pack_common(uint64_t *seed, uint64_t nsec, struct pmev_packer *packer)
{
    for (int i = 0; i < PMEV_COMMONS; i++) {
        struct pmev_param param = { shapes_common(i)->desc.pmid, shapes_common(i)->desc.type,
                                    .data = "a:bc" };

        param.size = (uint32_t)unit_below(seed, 5);
        if (i == PMEV_TIME)
            param.atom.ull = nsec;
        else
            param.atom.l = (int32_t)unit_below(seed, 3) - 1;
        pmev_packer_param(packer, &param);
    }
}

/* A gap, an event, a record with no task, or a span whose END may not be the one implied. */
static void pack_any(uint64_t *seed, uint64_t nsec, struct pmev_packer *packer)
{
    struct pmev_param id = { 203, PM_TYPE_U64, .atom.ull = any_number(seed) };
    struct pmev_param duration = { 303, PM_TYPE_U64, .atom.ull = unit_below(seed, 5000) };
    uint64_t choice = unit_below(seed, 10);
    bool is_span = choice >= 7, has_id = choice == 9;

    if (choice == 0) {
        pmev_packer_missed(packer, nsec, (int32_t)(any_number(seed) & INT32_MAX));
        return;
    }
    pmev_packer_record(packer, nsec,
                       (is_span ? PM_EVENT_FLAG_START : PM_EVENT_FLAG_POINT) |
                           (has_id ? PM_EVENT_FLAG_ID : 0));
    if (has_id)
        pmev_packer_param(packer, &id);
    if (choice > 1)
        pack_common(seed, nsec, packer);
    if (is_span)
        pmev_packer_param(packer, &duration);
    for (uint64_t fields = unit_below(seed, 3); fields > 0; fields--)
        pack_any_field(seed, packer);
    struct shapes shapes = { .common[PMEV_TIME] = shapes_common(PMEV_TIME)->desc.pmid };
    if (is_span)
        shapes_pack_end(&shapes, has_id ? &id : NULL,
                        nsec + duration.atom.ull + (unit_below(seed, 8) == 0), packer);
}

/* Returns the bytes of all the records, for the caller to free. */
static char *read_records(const char *name, size_t *size)
{
    struct pmev_reader *reader;
    struct pmev_result result;
    struct why why;
    uint64_t before = 0;
    char *bytes;
    int code;
    FILE *out = open_memstream(&bytes, size);

    ck_ok(pmev_reader_open(in_folder(name), &reader, why.text), why);
    while ((code = pmev_reader_next(reader, &result, why.text)) > 0) {
        const pmValueBlock *array = result.sets[0]->vlist[0].value.pval;

        if (result.nsec < before)
            ck_abort_msg("a result is earlier than the last");
        before = result.nsec;
        fwrite((const char *)array + WIRE_ARRAY_HEAD, 1, array->vlen - WIRE_ARRAY_HEAD, out);
    }
    ck_ok(code, why);
    pmev_reader_close(reader);
    fclose(out);
    return bytes;
}

START_TEST(any_records_come_back_byte_for_byte)
{
    const struct recorder_source source = { NULL, describe_any, no_format };
    struct recorder *recorders[] = { start_recording("ordinary"), start_compact("compact") };
    struct recorder_counts counts[2];
    void *buffer = malloc(PMEV_ARRAY_MAX);
    uint64_t seed = 1 + (uint64_t)_i, nsec = EPOCH;
    struct pmev_packer packer;
    struct why why;
    size_t sizes[2];

    for (int batch = 0; batch < (_i ? 5 : 150); batch++) {
        pmev_packer_init(&packer, buffer, PMEV_ARRAY_MAX);
        for (uint64_t left = unit_below(&seed, 1000); left > 0; left--)
            pack_any(&seed, nsec += unit_below(&seed, 3000) - 500, &packer);
        pmValueSet set = arrays_set(pmev_packer_finish(&packer));
        for (int i = 0; i < 2; i++)
            ck_ok(recorder_batch(recorders[i], &set, &source, &why), why);
    }
    for (int i = 0; i < 2; i++)
        ck_ok(recorder_finish(recorders[i], &counts[i], &why), why);
    char *ordinary = read_records("ordinary", &sizes[0]),
         *compact = read_records("compact", &sizes[1]);
    ck_assert(sizes[0] > 0 && sizes[0] == sizes[1] && memcmp(ordinary, compact, sizes[0]) == 0);
    ck_assert_uint_eq(counts[0].missed, counts[1].missed);
    ck_assert_uint_eq(counts[0].events, counts[1].events);
    free(ordinary);
    free(compact);
    free(buffer);
}

START_TEST(a_window_has_exactly_the_events_within_it)
{
    uint64_t seed = 5, total = (uint64_t)BLOCK * BLOCKS;

    finish(write_blocks(1500));
    for (int round = 0; round < 30; round++) {
        uint64_t first = unit_below(&seed, total), last = first + unit_below(&seed, total - first);
        struct tally tally = replay_folder(
            specs[_i], (struct history_window){ EPOCH + first * STEP, EPOCH + last * STEP });

        ck_assert_msg(tally.code == 0, "%s", tally.why.text);
        ck_assert(tally.first == first && tally.count == last - first + 1);
        ck_assert(tally.skips == 0 && tally.marks == 0 && tally.missed == 0);
    }
}

static void flip(int fd, off_t offset, int bit)
{
    char byte;

    ck_assert_int_eq(pread(fd, &byte, 1, offset), 1);
    byte = (char)(byte ^ 1 << bit);
    ck_assert_int_eq(pwrite(fd, &byte, 1, offset), 1);
}

START_TEST(a_flipped_bit_costs_one_block_at_most_and_leaves_a_gap)
{
    uint64_t seed = 9, losses = 0;

    finish(write_blocks(0));
    int fd = open(in_folder("a.0"), O_RDWR);
    for (off_t offset = 0, size = lseek(fd, 0, SEEK_END); offset < size;
         offset += offset < 40 || offset > 790 ? 1 + (off_t)unit_below(&seed, 16) : 50) {
        int bit = (int)unit_below(&seed, 8);

        flip(fd, offset, bit);
        struct tally tally = replay_folder(specs[_i], ALL);
        uint64_t lost = (uint64_t)BLOCK * BLOCKS - tally.count;
        ck_assert_msg(lost == 0 ? tally.missed == 0 && tally.skips == 0
                                : lost == BLOCK && tally.missed == BLOCK && tally.code < 0,
                      "byte %ld, bit %d: %lu lost, %lu missed: %s", (long)offset, bit,
                      (unsigned long)lost, (unsigned long)tally.missed, tally.why.text);
        losses += lost > 0;
        flip(fd, offset, bit);
    }
    close(fd);
    ck_assert_uint_gt(losses, 50);
}

START_TEST(a_volume_cut_anywhere_ends_with_a_gap)
{
    struct stat status;

    finish(write_blocks(0));
    ck_assert_int_eq(stat(in_folder("a.0"), &status), 0);
    ck_assert_int_eq(unlink(in_folder("a.index")), 0);
    for (off_t size = status.st_size - 4; size > 1200; size -= 28) {
        ck_assert_int_eq(truncate(in_folder("a.0"), size), 0);
        struct tally tally = replay_folder(specs[_i], ALL);
        ck_assert_msg(tally.marks == 1 && tally.skips == 0 && tally.count % BLOCK == 0, "at %ld",
                      (long)size);
    }
}

START_TEST(only_a_writer_that_has_died_leaves_a_gap)
{
    int status;

    if (fork() == 0) {
        struct recorder *recorder = write_blocks(0);
        struct why why;

        record_numbers(recorder, 1000, 1050, &why);
        raise(SIGSTOP);
    }
    pid_t child = waitpid(-1, &status, WUNTRACED);
    struct tally growing = replay_folder(NULL, ALL);
    kill(child, SIGKILL);
    waitpid(child, &status, 0);
    struct tally killed = replay_folder(NULL, ALL);
    ck_assert(growing.code == 0 && growing.count == (uint64_t)BLOCK * BLOCKS && growing.marks == 0);
    ck_assert(killed.code == 0 && killed.count == growing.count && killed.marks == 1);
}

/* The frame's header claims 2^62 bytes. */
START_TEST(a_directory_of_an_absurd_size_is_refused)
{
    static const char header[] = "KTC\1\x28\xb5\x2f\xfd\xe4\0\0\0\0\0\0\0\x40";
    char bytes[8192];

    finish(write_blocks(0));
    int fd = open(in_folder("a.0"), O_RDWR);
    size_t size = (size_t)read(fd, bytes, sizeof(bytes));
    char *first = memmem(bytes, size, "KTC", 3),
         *second = memmem(first + 1, size - (size_t)(first + 1 - bytes), "KTC", 3);
    ck_assert_int_eq(pwrite(fd, header, sizeof(header) - 1, second - bytes), sizeof(header) - 1);
    close(fd);
    struct tally tally = replay_folder(NULL, ALL);
    ck_assert(tally.code == PM_ERR_LOGREC && tally.missed == BLOCK && tally.first == BLOCK);
    ck_assert_ptr_nonnull(strstr(tally.why.text, "a.0: the block at byte"));
}

void unit_add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, make_folder, remove_folder);
    tcase_add_loop_test(tests, any_records_come_back_byte_for_byte, 0, 6);
    tcase_add_loop_test(tests, a_window_has_exactly_the_events_within_it, 0, 2);
    tcase_add_loop_test(tests, a_flipped_bit_costs_one_block_at_most_and_leaves_a_gap, 0, 2);
    tcase_add_loop_test(tests, a_volume_cut_anywhere_ends_with_a_gap, 0, 2);
    tcase_add_test(tests, only_a_writer_that_has_died_leaves_a_gap);
    tcase_add_test(tests, a_directory_of_an_absurd_size_is_refused);
}
