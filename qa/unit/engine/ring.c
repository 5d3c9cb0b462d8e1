/* Events are numbered by their times, so the model of a ring is one counter: the next number. */
#include "engine/ring.h"
#include "unit/unit.h"

#include <string.h>

enum { KIB = 1024, LARGEST = 70 * KIB };

struct rig {
    struct ring_account *account;
    struct ring *ring;
    uint64_t sent, next, delivered;
};

static struct rig rig_new(struct ring_account *account, size_t limit, bool drop_new)
{
    struct rig rig = { account, ring_new(account) };

    ring_set_limit(rig.ring, limit, drop_new ? RING_DROP_NEW : RING_DROP_OLD);
    return rig;
}

static void push(struct rig *rig, uint32_t size)
{
    static char data[LARGEST];
    int32_t number = (int32_t)rig->sent++;
    struct pmev_event event = { number, number + 1, number + 2, number + 3, size, "comm", data };

    memset(data, number, size);
    ring_push(rig->ring, data, &event);
}

static void lose(struct rig *rig, uint64_t count)
{
    ring_lose(rig->ring, RING_LIMITED, rig->sent, count);
    rig->sent += count;
}

static bool is_intact(const struct pmev_event *event)
{
    const char *data = event->data;
    int32_t number = (int32_t)event->nsec;

    return event->cpu == number + 1 && event->pid == number + 2 && event->tid == number + 3 &&
           strcmp(event->comm, "comm") == 0 &&
           (!event->size || (*data == (char)number && !memcmp(data, data + 1, event->size - 1)));
}

static bool pop(struct rig *rig)
{
    struct ring_item item;

    if (!ring_peek(rig->ring, &item))
        return false;
    if (item.event.nsec != rig->next || (item.tag ? !is_intact(&item.event) : item.missed <= 0))
        ck_abort_msg("a bad item, numbered %lu, stands at %lu", item.event.nsec, rig->next);
    rig->next += item.tag ? 1 : (uint64_t)item.missed;
    rig->delivered += item.tag != NULL;
    ring_pop(rig->ring);
    return true;
}

static void finish(struct rig *rig)
{
    while (pop(rig))
        continue;
    ck_assert_uint_eq(rig->next, rig->sent);
    ring_free(rig->ring);
}

static void step(struct rig *rig, uint64_t *seed, size_t largest)
{
    uint64_t choice = unit_below(seed, 100);

    if (choice < 85)
        push(rig, (uint32_t)unit_below(seed, largest));
    else if (choice < 90)
        lose(rig, 1 + unit_below(seed, 3));
    else if (choice < 92)
        ring_drop(rig->ring, RING_IDLE);
    else if (choice < 93)
        ring_set_limit(rig->ring, 1 << unit_below(seed, 22), unit_below(seed, 2));
    else
        for (uint64_t left = unit_below(seed, 20); left && pop(rig); left--)
            continue;
    if (ring_pending(rig->ring) != rig->sent - rig->next)
        ck_abort_msg("%lu pending of %lu", ring_pending(rig->ring), rig->sent - rig->next);
}

START_TEST(every_event_comes_once_or_is_in_the_gap_at_its_place)
{
    static const size_t largest[] = { 8, 200, 4 * KIB, LARGEST };
    uint64_t seed = _i, accounted = 0;
    struct ring_account account = { .budget = unit_below(&seed, 1024 * KIB) };
    struct rig rigs[] = { rig_new(&account, 1 << unit_below(&seed, 22), false),
                          rig_new(&account, 1 << unit_below(&seed, 22), true) };

    for (int i = 0; i < 4000; i++) {
        step(&rigs[unit_below(&seed, 2)], &seed, largest[_i % 4]);
        if (account.memory > account.budget + 4 * 65 * KIB)
            ck_abort_msg("%zu bytes on a budget of %zu", account.memory, account.budget);
    }
    finish(&rigs[0]);
    finish(&rigs[1]);
    for (int cause = 0; cause < RING_LOSSES; cause++)
        accounted += account.lost[cause];
    ck_assert_uint_eq(accounted + rigs[0].delivered + rigs[1].delivered,
                      rigs[0].sent + rigs[1].sent);
    ck_assert_uint_eq(account.memory, 0);
}
END_TEST

START_TEST(a_full_ring_gives_up_the_end_that_was_chosen)
{
    struct ring_account account = { .budget = SIZE_MAX / 2 };
    struct rig rig = rig_new(&account, 4 * 1100, _i);
    struct ring_item item;

    for (int i = 0; i < 10; i++)
        push(&rig, 1000);
    ck_assert(ring_peek(rig.ring, &item) && (item.tag != NULL) == _i);
    finish(&rig);
    ck_assert_uint_eq(rig.delivered, 4);
    ck_assert_uint_eq(account.lost[_i ? RING_FULL : RING_OVERWRITTEN], 6);
}
END_TEST

START_TEST(a_ring_that_takes_the_whole_budget_starves_no_other)
{
    struct ring_account account = { .budget = 512 * KIB };
    struct rig hog = rig_new(&account, SIZE_MAX / 2, true);
    struct rig quiet = rig_new(&account, SIZE_MAX / 2, true);

    for (int i = 0; i < 2000; i++)
        push(&hog, 1000);
    for (int i = 0; i < 100; i++)
        push(&quiet, 1000);
    finish(&hog);
    finish(&quiet);
    ck_assert_uint_lt(hog.delivered, 512);
    ck_assert_uint_eq(quiet.delivered, 100);
}
END_TEST

START_TEST(a_gap_too_large_for_one_record_comes_in_parts)
{
    struct ring_account account = { 0 };
    struct ring *ring = ring_new(&account);
    uint64_t sum = 0;

    ring_lose(ring, RING_OVERRUN, 1, 5000000000);
    for (struct ring_item item; ring_peek(ring, &item); ring_pop(ring))
        sum += (uint64_t)item.missed;
    ck_assert_uint_eq(sum, 5000000000);
    ring_free(ring);
}
END_TEST

START_TEST(a_copy_has_the_inner_gaps_and_takes_nothing)
{
    struct ring_account account = { .budget = SIZE_MAX / 2 };
    struct rig from = rig_new(&account, SIZE_MAX / 2, false);
    struct rig to = rig_new(&account, SIZE_MAX / 2, false);

    for (int i = 0; i < 300; i++) {
        lose(&from, 2);
        push(&from, 1000);
    }
    lose(&from, 2);
    ring_copy(to.ring, from.ring, 0, 0);
    to.next = 2;
    to.sent = from.sent;
    finish(&to);
    finish(&from);
    ck_assert(to.delivered == 300 && from.delivered == 300);
}
END_TEST

void unit_add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, every_event_comes_once_or_is_in_the_gap_at_its_place, 0, 40);
    tcase_add_loop_test(tests, a_full_ring_gives_up_the_end_that_was_chosen, 0, 2);
    tcase_add_test(tests, a_ring_that_takes_the_whole_budget_starves_no_other);
    tcase_add_test(tests, a_gap_too_large_for_one_record_comes_in_parts);
    tcase_add_test(tests, a_copy_has_the_inner_gaps_and_takes_nothing);
}
