/* The sorter, with so little memory that it has many runs. */
#include "base/sorter.h"
#include "numbered.h"

START_TEST(items_come_back_whole_in_a_stable_order)
{
    static const size_t memories[] = { 64, 5000, 100000, SORTER_MEMORY };
    struct sorter *sorter = sorter_new(folder, memories[_i % 4]);
    uint64_t seed = _i, words[6000] = { 0 }, count = 3000, taken = 0, nsec = 0, serial = 0;
    struct sorter_item item;
    struct why why;

    for (uint64_t i = 1; i <= count; i++) {
        size_t length = unit_below(&seed, 200) ? 2 + unit_below(&seed, 9) : 6000;
        words[0] = words[length - 1] = i;
        item = (struct sorter_item){ _i < 4 ? unit_below(&seed, 100) : i / 7, words, length * 8 };
        ck_ok(sorter_add(sorter, &item, &why), why);
    }
    for (; sorter_take(sorter, &item, &why) > 0; taken++) {
        const uint64_t *back = item.bytes;
        ck_assert(item.nsec > nsec || (item.nsec == nsec && back[0] > serial));
        ck_assert_uint_eq(back[0], back[item.size / 8 - 1]);
        nsec = item.nsec;
        serial = back[0];
    }
    ck_assert_uint_eq(taken, count);
    ck_assert_int_eq(sorter_take(sorter, &item, &why), 0);
    sorter_free(sorter);
    ck_assert_msg(rmdir(folder) == 0, "a file was left behind");
}

START_TEST(a_folder_that_cannot_be_used_is_named)
{
    struct sorter *sorter = sorter_new(in_folder("absent"), 16);
    struct why why;

    ck_assert_int_eq(sorter_add(sorter, &(struct sorter_item){ 1, "a", 1 }, &why), -ENOENT);
    ck_assert_ptr_nonnull(strstr(why.text, "absent"));
    sorter_free(sorter);
}

void unit_add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, make_folder, remove_folder);
    tcase_add_loop_test(tests, items_come_back_whole_in_a_stable_order, 0, 8);
    tcase_add_test(tests, a_folder_that_cannot_be_used_is_named);
}
