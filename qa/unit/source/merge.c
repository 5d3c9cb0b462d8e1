/* Pages made here stand in for the kernel's.  A record holds the time that it was given. */
#include "source/capture/merge.h"
#include "unit/unit.h"

#include <stdlib.h>
#include <string.h>

enum { CPUS = 1024, RECORDS = 64, PAGE = 4096, DELTA_BITS = 27, TIME_EXTEND = 30, PADDING = 29 };

#define MSEC 1000000ULL
#define MISSED_EVENTS (1UL << 31)
#define MISSED_STORED (1UL << 30)

enum opening { PLAIN, EXTENDED, DISCARDED, OPENINGS };

struct buffer {
    uint64_t times[RECORDS];
    size_t written, read;
    uint64_t missed, overruns; /* before the next page; in all */
    bool unstated, uncounted;
    enum opening opening;
};

struct rig {
    struct buffer buffers[CPUS];
    struct merge *merge;
    uint64_t seed, last;
};

struct page {
    uint64_t time;
    unsigned long commit;
    uint32_t words[];
};

static uint32_t *put_head(uint32_t *word, uint32_t type, uint64_t delta)
{
    *word = __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? (uint32_t)delta << 5 | type
                                                      : type << DELTA_BITS | (uint32_t)delta;
    return word + 1;
}

static uint32_t *put_record(uint32_t *word, uint64_t time, uint64_t delta, bool extended)
{
    if (extended || delta >> DELTA_BITS) {
        word = put_head(word, TIME_EXTEND, delta % (1 << DELTA_BITS));
        *word++ = (uint32_t)(delta >> DELTA_BITS);
        delta = 0;
    }
    return (uint32_t *)mempcpy(put_head(word, 2, delta), &time, sizeof(time));
}

static bool read_page(void *context, int cpu, void *bytes)
{
    struct rig *rig = context;
    struct buffer *buffer = &rig->buffers[cpu];
    struct page *page = bytes;
    uint32_t *word = page->words;

    if (buffer->read == buffer->written)
        return false;
    uint64_t last = page->time = buffer->times[buffer->read];
    if (buffer->opening == DISCARDED) {
        word = put_head(word, PADDING, 1);
        *word++ = 4;
        page->time--;
    }
    do {
        uint64_t time = buffer->times[buffer->read++];
        word = put_record(word, time, time - last, buffer->opening == EXTENDED);
        last = time;
    } while (buffer->read < buffer->written && unit_below(&rig->seed, 8));
    page->commit = (unsigned long)((char *)word - (char *)page->words);
    if (buffer->missed)
        page->commit |= MISSED_EVENTS | (buffer->unstated ? 0 : MISSED_STORED);
    memcpy(word, &(long){ (long)buffer->missed }, sizeof(long));
    buffer->overruns += buffer->missed;
    buffer->missed = 0;
    return true;
}

static uint64_t read_overruns(void *context, int cpu)
{
    return ((struct rig *)context)->buffers[cpu].overruns;
}

static struct rig *rig_new(int cpu_buffers, int spacing)
{
    struct rig *rig = calloc(1, sizeof(*rig));
    struct merge_source source = { rig, read_page, read_overruns, PAGE };

    rig->merge = merge_new();
    for (int i = 0; i < cpu_buffers; i++)
        ck_assert_int_eq(merge_add(rig->merge, &source, i * spacing, &rig->buffers[i % 2]), 0);
    return rig;
}

static void rig_free(struct rig *rig)
{
    merge_free(rig->merge);
    free(rig);
}

static void write_record(struct rig *rig, int cpu, uint64_t time)
{
    rig->buffers[cpu].times[rig->buffers[cpu].written++] = time;
}

/* Returns how many records came, each with its own time and in order. */
static size_t run_pass(struct rig *rig, uint64_t now, uint64_t fence, size_t most)
{
    const struct merge_record *record;
    size_t count = 0;

    merge_begin(rig->merge, now, fence);
    for (; count < most && (record = merge_next(rig->merge)); count++) {
        if (record->size != 8 || memcmp(record->data, &record->nsec, 8) != 0 || record->missed ||
            record->nsec < rig->last || record->nsec > now)
            ck_abort_msg("a bad record at %lu, after %lu", record->nsec, rig->last);
        rig->last = record->nsec;
    }
    return count;
}

START_TEST(many_sparse_cpu_buffers_come_whole_and_in_order)
{
    struct rig *rig = rig_new(256, 4);
    uint64_t now = 1000 * MSEC;
    size_t written = 0, taken = 0;

    rig->seed = _i;
    for (int round = 0; round < 200; round++) {
        for (int i = 0; i < 50; i++) {
            int cpu = 4 * (int)unit_below(&rig->seed, _i % 2 ? 256 : 3);
            now += unit_below(&rig->seed, unit_below(&rig->seed, 100) ? 30000 : 300 * MSEC);
            if (rig->buffers[cpu].written < RECORDS) {
                write_record(rig, cpu, now);
                written++;
            }
        }
        taken += run_pass(rig, now, now, unit_below(&rig->seed, 150));
    }
    now += 10 * MSEC;
    ck_assert_uint_eq(taken + run_pass(rig, now, now, SIZE_MAX), written);
    ck_assert_uint_eq(merge_horizon(rig->merge), now - MERGE_SLACK_NSEC);
    rig_free(rig);
}
END_TEST

START_TEST(a_record_that_is_readable_late_still_comes_first)
{
    struct rig *rig = rig_new(2, 1);

    write_record(rig, 1, 10 * MSEC + 102);
    ck_assert_uint_eq(run_pass(rig, 10 * MSEC + 103, 0, SIZE_MAX), 0);
    write_record(rig, 0, 10 * MSEC + 101);
    ck_assert_uint_eq(run_pass(rig, 20 * MSEC, 0, SIZE_MAX), 2);
    ck_assert_uint_eq(merge_late(rig->merge), 0);
    rig_free(rig);
}
END_TEST

START_TEST(a_record_later_than_the_slack_is_kept_and_counted)
{
    struct rig *rig = rig_new(2, 1);

    write_record(rig, 1, 11 * MSEC);
    ck_assert_uint_eq(run_pass(rig, 20 * MSEC, 0, SIZE_MAX), 1);
    write_record(rig, 0, 10 * MSEC);
    merge_begin(rig->merge, 30 * MSEC, 0);
    ck_assert_uint_eq(merge_next(rig->merge)->nsec, 11 * MSEC);
    ck_assert_uint_eq(merge_late(rig->merge), 1);
    rig_free(rig);
}
END_TEST

START_TEST(a_busy_cpu_buffer_that_stalls_holds_the_rest_until_a_fence)
{
    struct rig *rig = rig_new(2, 1);

    for (int i = 0; i < 30; i++)
        write_record(rig, 0, 10 * MSEC + i);
    write_record(rig, 1, 15 * MSEC);
    ck_assert_uint_eq(run_pass(rig, 20 * MSEC, 0, SIZE_MAX), 30);
    ck_assert(merge_wants_fence(rig->merge));
    ck_assert_uint_lt(merge_horizon(rig->merge), 10 * MSEC + 30);
    write_record(rig, 0, 10 * MSEC + 30);
    ck_assert_uint_eq(run_pass(rig, 30 * MSEC, 0, SIZE_MAX), 1);
    ck_assert_uint_eq(run_pass(rig, 40 * MSEC, 30 * MSEC, SIZE_MAX), 1);
    ck_assert(!merge_wants_fence(rig->merge));
    rig_free(rig);
}
END_TEST

START_TEST(an_overrun_is_reported_however_its_page_opens)
{
    struct rig *rig = rig_new(1, 1);

    rig->buffers->opening = _i;
    for (uint64_t round = 1; round <= 4; round++) {
        rig->buffers->missed = 100 * round;
        rig->buffers->unstated = round % 2 == 0;
        write_record(rig, 0, round * 10 * MSEC);
        write_record(rig, 0, round * 10 * MSEC + 1);
        merge_begin(rig->merge, (round * 10 + 5) * MSEC, 0);
        ck_assert_uint_eq(merge_next(rig->merge)->missed, 100 * round);
        ck_assert_uint_eq(merge_next(rig->merge)->missed, 0);
        ck_assert_ptr_null(merge_next(rig->merge));
    }
    rig_free(rig);
}
END_TEST

START_TEST(removing_an_owner_leaves_the_records_of_others)
{
    struct rig *rig = rig_new(2, 1);

    for (int i = 0; i < 10; i++)
        write_record(rig, i % 2, 10 * MSEC + i);
    ck_assert_uint_eq(run_pass(rig, 20 * MSEC, 0, 3), 3);
    merge_remove(rig->merge, &rig->buffers[0]);
    ck_assert_uint_eq(run_pass(rig, 20 * MSEC, 0, SIZE_MAX), 4);
    rig_free(rig);
}
END_TEST

static bool next_in_ring(void *context, struct merge_record *record)
{
    struct buffer *buffer = context;

    record->owes_count = buffer->uncounted;
    if (buffer->read == buffer->written)
        return false;
    record->data = &buffer->times[buffer->read];
    record->size = sizeof(uint64_t);
    record->nsec = buffer->times[buffer->read++];
    record->missed = buffer->missed;
    buffer->missed = 0;
    return true;
}

static void count_warning(void *context, const struct merge_record *record)
{
    *(uint64_t *)context += record->missed;
}

START_TEST(rings_take_turns_with_pages_and_warn_of_their_losses)
{
    struct rig *rig = rig_new(1, 1);
    struct merge_ring ring = { &rig->buffers[1], next_in_ring, NULL };
    uint64_t warned = 0;

    ck_assert_int_eq(merge_add_ring(rig->merge, &ring, 1, NULL), 0);
    merge_warn_of_loss(rig->merge, count_warning, &warned);
    for (int i = 0; i < 10; i++)
        write_record(rig, i % 2, 10 * MSEC + i);
    ck_assert_uint_eq(run_pass(rig, 20 * MSEC, 0, SIZE_MAX), 10);
    write_record(rig, 0, 21 * MSEC);
    write_record(rig, 1, 22 * MSEC);
    rig->buffers[1].missed = 7;
    merge_begin(rig->merge, 30 * MSEC, 0);
    ck_assert_uint_eq(warned, 7);
    ck_assert_uint_eq(merge_next(rig->merge)->missed, 0);
    ck_assert_uint_eq(merge_next(rig->merge)->missed, 7);
    rig_free(rig);
}
END_TEST

static unsigned percent_full(void *context)
{
    const struct buffer *buffer = context;

    return (unsigned)(100 * (buffer->written - buffer->read) / RECORDS);
}

START_TEST(a_ring_that_is_filling_ends_the_wait_for_a_fence)
{
    struct rig *rig = rig_new(1, 1);
    struct merge_ring ring = { &rig->buffers[1], next_in_ring, percent_full };

    ck_assert_int_eq(merge_add_ring(rig->merge, &ring, 1, NULL), 0);
    for (int i = 0; i < 30; i++)
        write_record(rig, 0, 10 * MSEC + i);
    for (int i = 0; i < RECORDS / 4; i++)
        write_record(rig, 1, (15 + i) * MSEC);
    ck_assert_uint_eq(run_pass(rig, 40 * MSEC, 0, SIZE_MAX), 30);
    ck_assert_uint_eq(run_pass(rig, 41 * MSEC, 0, SIZE_MAX), 0);
    for (int i = 0; i < RECORDS / 4; i++)
        write_record(rig, 1, (45 + i) * MSEC);
    ck_assert_uint_eq(run_pass(rig, 70 * MSEC, 0, SIZE_MAX), RECORDS / 2);
    rig_free(rig);
}
END_TEST

START_TEST(no_time_is_accounted_for_until_its_loss_is_taken)
{
    struct rig *rig = rig_new(1, 1);
    struct merge_ring ring = { &rig->buffers[1], next_in_ring, NULL };

    ck_assert_int_eq(merge_add_ring(rig->merge, &ring, 1, NULL), 0);
    write_record(rig, 1, 10 * MSEC);
    write_record(rig, 0, 15 * MSEC);
    rig->buffers[1].uncounted = true;
    ck_assert_uint_eq(run_pass(rig, 20 * MSEC, 0, SIZE_MAX), 2);
    ck_assert_uint_eq(run_pass(rig, 30 * MSEC, 0, SIZE_MAX), 0);
    ck_assert_uint_le(merge_accounted_to(rig->merge), 10 * MSEC);

    rig->buffers[1].uncounted = false;
    rig->buffers[1].missed = 7;
    write_record(rig, 1, 40 * MSEC);
    ck_assert_uint_eq(run_pass(rig, 40 * MSEC, 0, SIZE_MAX), 0);
    ck_assert_uint_le(merge_accounted_to(rig->merge), 10 * MSEC);
    merge_begin(rig->merge, 50 * MSEC, 0);
    ck_assert_uint_eq(merge_next(rig->merge)->missed, 7);
    ck_assert_ptr_null(merge_next(rig->merge));
    ck_assert_uint_eq(merge_accounted_to(rig->merge), 49 * MSEC);
    rig_free(rig);
}
END_TEST

void unit_add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, many_sparse_cpu_buffers_come_whole_and_in_order, 0, 10);
    tcase_add_test(tests, a_record_that_is_readable_late_still_comes_first);
    tcase_add_test(tests, a_record_later_than_the_slack_is_kept_and_counted);
    tcase_add_test(tests, a_busy_cpu_buffer_that_stalls_holds_the_rest_until_a_fence);
    tcase_add_loop_test(tests, an_overrun_is_reported_however_its_page_opens, 0, OPENINGS);
    tcase_add_test(tests, a_ring_that_is_filling_ends_the_wait_for_a_fence);
    tcase_add_test(tests, no_time_is_accounted_for_until_its_loss_is_taken);
    tcase_add_test(tests, rings_take_turns_with_pages_and_warn_of_their_losses);
    tcase_add_test(tests, removing_an_owner_leaves_the_records_of_others);
}
