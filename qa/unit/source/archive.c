/* The archive writer and reader, through the recorder. */
#include "numbered.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>

#define EVENTS_PMID pmID_build(229, 0, 0)

static struct tally read_from(const char *names, uint64_t nsec)
{
    struct tally tally = { 0 };
    struct pmev_reader *reader;
    struct pmev_result result;

    if ((tally.code = pmev_reader_open(names, &reader, tally.why.text)) < 0)
        return tally;
    pmev_reader_seek(reader, nsec);
    while ((tally.code = pmev_reader_next(reader, &result, tally.why.text)) > 0) {
        tally.marks += result.count == 0;
        if (result.count > 0 && result.sets[0]->pmid == EVENTS_PMID)
            tally_batch(&tally, result.sets[0]);
    }
    pmev_reader_close(reader);
    return tally;
}

static struct tally read_with_libpcp(const char *name)
{
    struct tally tally = { 0 };
    pmID pmid = EVENTS_PMID;
    pmResult *result;
    int context = pmNewContext(PM_CONTEXT_ARCHIVE, name);

    ck_assert_msg(context >= 0, "%s", pmErrStr(context));
    while ((tally.code = pmFetch(1, &pmid, &result)) >= 0) {
        tally_batch(&tally, result->vset[0]);
        pmFreeResult(result);
    }
    pmDestroyContext(context);
    return tally;
}

static void expect_run(struct tally tally, uint64_t first, uint64_t count)
{
    ck_assert_msg(tally.code == 0 || tally.code == PM_ERR_EOL, "%s", tally.why.text);
    ck_assert_uint_eq(tally.first, first);
    ck_assert_uint_eq(tally.count, count);
    ck_assert_uint_eq(tally.skips, 0);
}

static off_t size_of(const char *name)
{
    struct stat status;

    ck_assert_int_eq(stat(in_folder(name), &status), 0);
    return status.st_size;
}

static void spoil(const char *name, off_t offset, uint32_t word)
{
    int fd = open(in_folder(name), O_WRONLY);

    ck_assert_int_eq(pwrite(fd, &word, sizeof(word), offset), sizeof(word));
    close(fd);
}

START_TEST(both_readers_see_every_event_across_volumes)
{
    struct stat status;

    write_numbers("a", 0, 20000, 300000);
    ck_assert_int_eq(stat(in_folder("a.5"), &status), 0);
    ck_assert_int_eq(status.st_mode & 0777, 0600);
    expect_run(read_from(in_folder("a"), 0), 0, 20000);
    expect_run(read_from(in_folder("a.meta"), 0), 0, 20000);
    expect_run(read_with_libpcp(in_folder("a")), 0, 20000);
}

START_TEST(an_archive_is_never_overwritten)
{
    static const char *const files[] = { "a.meta", "a.index", "a.0", "a.7", "a.0.xz", "a.meta.gz" };
    struct recorder *recorder;
    struct why why;

    for (size_t i = 0; i < sizeof(files) / sizeof(files[0]); i++) {
        close(creat(in_folder(files[i]), 0600));
        ck_assert_int_eq(recorder_new(in_folder("a"), NULL, &recorder, &why), -EEXIST);
        ck_assert_int_eq(unlink(in_folder(files[i])), 0);
    }
    ck_ok(recorder_finish(start_recording("a"), NULL, &why), why);
    ck_assert_msg(rmdir(folder) == 0, "an archive with nothing in it was left behind");
}

START_TEST(a_refused_result_leaves_no_trace)
{
    struct recorder *recorder = start_recording("a");
    struct pmev_writer *writer = recorder_writer(recorder);
    pmValueSet unknown = { .pmid = 12345 }, mistyped = { .pmid = EVENTS_PMID, .numval = 1 };
    struct why why;

    ck_ok(recorder_start(recorder, EPOCH, &why), why);
    struct pmev_result result = { EPOCH, 1, (pmValueSet *[]){ &unknown } };
    ck_assert_int_eq(pmev_writer_result(writer, &result, why.text), PM_ERR_PMID);
    result.sets = (pmValueSet *[]){ &mistyped };
    ck_assert_int_eq(pmev_writer_result(writer, &result, why.text), PM_ERR_TYPE);
    result = (struct pmev_result){ .nsec = EPOCH - 1 };
    ck_assert_int_eq(pmev_writer_result(writer, &result, why.text), -EINVAL);
    ck_ok(record_numbers(recorder, 0, 10, &why), why);
    ck_ok(recorder_finish(recorder, NULL, &why), why);
    expect_run(read_with_libpcp(in_folder("a")), 0, 10);
}

START_TEST(late_and_malformed_events_are_counted)
{
    const struct pmev_field field = { .name = "n", .size = 8, .width = 8 };
    struct recorder *recorder = start_recording("a");
    const struct recorder_probe *probe;
    struct recorder_counts counts;
    struct why why;

    ck_ok(record_numbers(recorder, 5, 10, &why), why);
    ck_ok(record_numbers(recorder, 0, 2, &why), why);
    ck_ok(recorder_probe(recorder, "qa:short", &field, 1, NULL, &probe, &why), why);
    ck_ok(recorder_event(recorder, probe, &(struct pmev_event){ .nsec = 2 * EPOCH }, &why), why);
    ck_ok(recorder_gap(recorder, 2 * EPOCH, 5000000000, &why), why);
    ck_ok(recorder_finish(recorder, &counts, &why), why);
    ck_assert(counts.events == 7 && counts.late == 2 && counts.missed == 5000000001);
    ck_assert_uint_eq(read_from(in_folder("a"), 0).missed, 5000000001);
}

START_TEST(a_failed_write_leaves_whole_batches)
{
    struct recorder *recorder = start_recording("a");
    struct rlimit old;
    struct why why;

    signal(SIGXFSZ, SIG_IGN);
    getrlimit(RLIMIT_FSIZE, &old);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){ 500000 + 77777 * _i, old.rlim_max });
    int code = record_numbers(recorder, 0, 100000, &why);
    int finished = recorder_finish(recorder, NULL, &why);
    setrlimit(RLIMIT_FSIZE, &old);
    ck_assert(code == -EFBIG && finished == -EFBIG);
    ck_assert_ptr_nonnull(strstr(why.text, "a.0"));
    struct tally tally = read_with_libpcp(in_folder("a"));
    ck_assert_uint_gt(tally.count, 2500);
    expect_run(tally, 0, tally.count);
}

START_TEST(a_seek_reads_nothing_far_before_its_time)
{
    write_numbers("a", 0, 40000, 0);
    spoil("a.0", 1000000, 0xffffffff);
    spoil("a.0", 1000004, 0xffffffff);
    struct tally tally = read_from(in_folder("a"), EPOCH + 30000 * STEP);
    ck_assert(tally.first <= 30000 && tally.first > 28000);
    expect_run(tally, tally.first, 40000 - tally.first);
}

START_TEST(a_wrong_index_is_done_without)
{
    write_numbers("a", 0, 40000, 0);
    for (off_t entry = 808; entry < size_of("a.index"); entry += 32)
        spoil("a.index", entry + 28, htobe32(5004));
    struct tally tally = read_from(in_folder("a"), EPOCH + 30000 * STEP);
    ck_assert(tally.first <= 30000 && tally.first > 28000);
    expect_run(tally, tally.first, 40000 - tally.first);
}

START_TEST(a_cut_gives_what_is_whole_and_then_the_place)
{
    uint64_t seed = 1, before = 5000;

    write_numbers("a", 0, 5000, 0);
    for (off_t size = size_of("a.0") - 1; size > 900; size -= 4 * unit_below(&seed, 20000) + 4) {
        ck_assert_int_eq(truncate(in_folder("a.0"), size), 0);
        struct tally tally = read_from(in_folder("a"), 0);
        ck_assert_int_eq(tally.code, PM_ERR_LOGREC);
        ck_assert_ptr_nonnull(strstr(tally.why.text, "a.0: the record at byte "));
        ck_assert(tally.count <= before && tally.skips == 0);
        ck_assert_int_ge((tally.count + 1200) * 124, size);
        before = tally.count;
    }
}

START_TEST(a_missing_volume_is_a_mark_and_then_an_error)
{
    write_numbers("a", 0, 20000, 300000);
    unlink(in_folder("a.0"));
    struct tally tally = read_from(in_folder("a"), 0);
    expect_run(tally, tally.first, 20000 - tally.first);
    unlink(in_folder("a.2"));
    unlink(in_folder("a.3"));
    tally = read_from(in_folder("a"), 0);
    ck_assert(tally.code == -ENOENT && tally.marks == 1 && tally.skips == 1 && tally.next == 20000);
    ck_assert_ptr_nonnull(strstr(tally.why.text, "a.2"));
}

START_TEST(a_backlog_is_read_once)
{
    static const uint64_t backlogs[] = { 0, 1, 2, 3, 50, 3000, 5000 };
    struct why why;

    write_numbers("z", 0, 5000, 0);
    struct recorder *recorder = start_recording("b");
    ck_ok(recorder_start(recorder, EPOCH + 6000 * STEP, &why), why);
    ck_ok(record_numbers(recorder, 5000 - backlogs[_i], 9000, &why), why);
    ck_ok(recorder_finish(recorder, NULL, &why), why);
    struct tally tally = read_from(folder, 0);
    expect_run(tally, 0, 9000);
    ck_assert_uint_eq(tally.marks, 1);
}

START_TEST(archives_that_overlap_are_refused)
{
    write_numbers("a", 0, 100, 0);
    write_numbers("b", 50, 200, 0);
    struct tally tally = read_from(folder, 0);
    ck_assert(tally.code == PM_ERR_LOGOVERLAP && tally.count == 100);
}

void unit_add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, make_folder, remove_folder);
    tcase_add_test(tests, both_readers_see_every_event_across_volumes);
    tcase_add_test(tests, an_archive_is_never_overwritten);
    tcase_add_test(tests, a_refused_result_leaves_no_trace);
    tcase_add_test(tests, late_and_malformed_events_are_counted);
    tcase_add_loop_test(tests, a_failed_write_leaves_whole_batches, 0, 4);
    tcase_add_test(tests, a_seek_reads_nothing_far_before_its_time);
    tcase_add_test(tests, a_wrong_index_is_done_without);
    tcase_add_test(tests, a_cut_gives_what_is_whole_and_then_the_place);
    tcase_add_test(tests, a_missing_volume_is_a_mark_and_then_an_error);
    tcase_add_loop_test(tests, a_backlog_is_read_once, 0, 7);
    tcase_add_test(tests, archives_that_overlap_are_refused);
}
