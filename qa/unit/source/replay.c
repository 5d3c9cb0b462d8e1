/* Replay, with and without the engine. */
#include "source/archive/replay.h"
#include "numbered.h"
#include "schema/names.h"

#include <fcntl.h>

#define ALL ((struct history_window){ 0, HISTORY_FOREVER })

static const char *const specs[] = { NULL, "qa:count", "n >= 0 && comm == counter && tid == 11" };

START_TEST(a_window_has_exactly_the_events_within_it)
{
    uint64_t seed = 5;

    write_numbers("a", 0, 15000, 700000);
    write_numbers("b", 15000, 20000, 0);
    for (int round = 0; round < 25; round++) {
        uint64_t first = unit_below(&seed, 20000), last = first + unit_below(&seed, 20000 - first);
        struct tally tally = replay_folder(
            specs[_i], (struct history_window){ EPOCH + first * STEP, EPOCH + last * STEP });

        ck_assert_msg(tally.code == 0, "%s", tally.why.text);
        ck_assert_uint_eq(tally.first, first);
        ck_assert_uint_eq(tally.count, last - first + 1);
        ck_assert_uint_eq(tally.skips, 0);
        ck_assert_uint_eq(tally.marks, first < 15000 && last >= 15000);
    }
}

START_TEST(gaps_and_marks_outlast_a_filter)
{
    struct recorder *recorder = start_recording("a");
    struct why why;

    ck_ok(record_numbers(recorder, 0, 10, &why), why);
    ck_ok(recorder_gap(recorder, EPOCH + 10 * STEP, 7, &why), why);
    ck_ok(recorder_finish(recorder, NULL, &why), why);
    write_numbers("b", 17, 30, 0);
    struct tally tally = replay_folder("n == 3", ALL);
    ck_assert(tally.code == 0 && tally.count == 1 && tally.missed == 7 && tally.marks == 1);
}

START_TEST(damage_costs_only_the_rest_of_its_volume)
{
    write_numbers("a", 0, 5000, 0);
    write_numbers("b", 5000, 6000, 0);
    ck_assert_int_eq(truncate(in_folder("a.0"), 300001), 0);
    struct tally tally = replay_folder(specs[_i], ALL);
    ck_assert(tally.code == PM_ERR_LOGREC && tally.marks == 1 && tally.skips == 1);
    ck_assert(tally.count > 2500 && tally.next == 6000);
}

/* Cuts a volume after each of its records in turn, from the last. */
START_TEST(a_volume_cut_between_records_is_damaged)
{
    static const char *const volumes[] = { "a.0", "a.1" };
    uint32_t length;

    write_numbers("a", 0, 6000, 500000);
    ck_assert_int_eq(replay_folder(NULL, ALL).code, 0);
    int fd = open(in_folder(volumes[_i]), O_RDWR);
    for (off_t size = lseek(fd, 0, SEEK_END); size > 2000;) {
        ck_assert_int_eq(pread(fd, &length, sizeof(length), size - 4), 4);
        ck_assert_int_eq(ftruncate(fd, size -= be32toh(length)), 0);
        struct tally tally = replay_folder(NULL, ALL);
        ck_assert(tally.code == PM_ERR_LOGREC && tally.count < 6000);
        ck_assert_ptr_nonnull(strstr(tally.why.text, "its index points past"));
    }
    close(fd);
}

START_TEST(a_last_volume_that_is_missing_is_damage)
{
    write_numbers("a", 0, 6000, 500000);
    ck_assert_int_eq(unlink(in_folder("a.1")), 0);
    ck_assert_ptr_nonnull(strstr(replay_folder(NULL, ALL).why.text, "a.1 is missing"));
}

START_TEST(each_of_ten_thousand_probes_keeps_its_own_format)
{
    struct recorder *recorder = start_recording("a");
    const struct recorder_probe *probe;
    struct pmev_reader *reader;
    struct replay *replay;
    struct why why;
    char name[32];

    for (int i = 0; i < 10000; i++) {
        snprintf(name, sizeof(name), "qa:p%d", i);
        ck_ok(recorder_probe(recorder, name, NULL, 0, name + 3, &probe, &why), why);
        ck_ok(recorder_event(recorder, probe, &(struct pmev_event){ EPOCH }, &why), why);
    }
    ck_ok(recorder_finish(recorder, NULL, &why), why);
    ck_ok(pmev_reader_open(folder, &reader, why.text), why);
    ck_ok(replay_new(reader, &(struct replay_request){ "qa:*", NULL, ALL }, &replay, &why), why);
    struct glossary glossary = replay_glossary(replay);
    for (int i = 0; i < 10000; i++) {
        snprintf(name, sizeof(name), "qa:p%d", i);
        char *text = glossary.format_text(glossary.context, name);
        ck_assert_pstr_eq(text, name + 3);
        free(text);
    }
    replay_free(replay);
    pmev_reader_close(reader);
}

START_TEST(a_span_and_an_event_with_the_same_fields_stay_apart)
{
    const struct pmev_field field = { .name = RECORD_DURATION, .size = 8, .width = 8 };
    struct recorder *recorder = start_recording("a");
    const struct recorder_probe *probes[2];
    struct why why;

    ck_ok(recorder_probe(recorder, "qa:both", &field, 1, NULL, &probes[0], &why), why);
    ck_ok(recorder_span_probe(recorder, "qa:both", &field, 1, NULL, &probes[1], &why), why);
    for (uint64_t n = 0; n < 5; n++) {
        struct pmev_event event = { EPOCH + n * STEP, .size = sizeof(n), .data = &n };
        ck_ok(recorder_event(recorder, probes[n % 2], &event, &why), why);
    }
    ck_ok(recorder_finish(recorder, NULL, &why), why);
    ck_assert_uint_eq(replay_folder("duration >= 0", ALL).count, 2 * 2); /* with their ENDs */
    ck_assert_uint_eq(replay_folder("duration_ns >= 0", ALL).count, 3 + 2 * 2);
}

START_TEST(nothing_far_after_a_window_is_read)
{
    write_numbers("a", 0, 20000, 0);
    ck_assert_int_eq(truncate(in_folder("a.0"), 1000001), 0);
    struct tally tally = replay_folder(specs[_i], (struct history_window){ 0, EPOCH + 99 * STEP });
    ck_assert(tally.code == 0 && tally.count == 100);
}

/* The second stream has the one event that the first lacks, and was logged long after. */
START_TEST(two_streams_are_merged_by_time)
{
    struct recorder *recorder = start_recording("a");
    struct pmev_metric other = { "trace.stream.other",
                                 { 77, PM_TYPE_EVENT, PM_INDOM_NULL, PM_SEM_INSTANT } };
    struct pmev_packer packer;
    uint64_t buffer[64];
    struct why why;

    ck_ok(record_numbers(recorder, 0, 500, &why), why);
    ck_ok(record_numbers(recorder, 501, 1000, &why), why);
    ck_ok(pmev_writer_metric(recorder_writer(recorder), &other, why.text), why);
    pmev_packer_init(&packer, buffer, sizeof(buffer));
    pmev_packer_record(&packer, EPOCH + 500 * STEP, PM_EVENT_FLAG_POINT);
    pmev_packer_param(&packer, &(struct pmev_param){ names_pmid(229, "trace.field.u64.n", 0),
                                                     PM_TYPE_U64, .atom.ull = 500 });
    pmValueSet set = { 77, 1, PM_VAL_SPTR, { { -1, { .pval = pmev_packer_finish(&packer) } } } };
    ck_ok(recorder_sample(recorder, &(struct pmev_result){ 2 * EPOCH, 1, (pmValueSet *[]){ &set } },
                          &why),
          why);
    ck_ok(recorder_finish(recorder, NULL, &why), why);
    struct tally tally = replay_folder(NULL, ALL);
    ck_assert(tally.code == 0 && tally.count == 1000 && tally.skips == 0);
}

void unit_add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, make_folder, remove_folder);
    tcase_add_loop_test(tests, a_window_has_exactly_the_events_within_it, 0, 3);
    tcase_add_test(tests, gaps_and_marks_outlast_a_filter);
    tcase_add_loop_test(tests, damage_costs_only_the_rest_of_its_volume, 0, 3);
    tcase_add_loop_test(tests, nothing_far_after_a_window_is_read, 0, 3);
    tcase_add_loop_test(tests, a_volume_cut_between_records_is_damaged, 0, 2);
    tcase_add_test(tests, a_last_volume_that_is_missing_is_damage);
    tcase_add_test(tests, each_of_ten_thousand_probes_keeps_its_own_format);
    tcase_add_test(tests, a_span_and_an_event_with_the_same_fields_stay_apart);
    tcase_add_test(tests, two_streams_are_merged_by_time);
}
