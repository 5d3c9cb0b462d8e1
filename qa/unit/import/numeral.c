/* Numbers and dates, against the C library's own reading of them. */
#include "import/numeral.h"
#include "import/dates.h"
#include "spec/number.h"
#include "unit/unit.h"

#include <inttypes.h>
#include <stdio.h>

#define ROUNDS 20000

START_TEST(a_printed_real_reads_as_the_c_library_reads_it)
{
    uint64_t seed = 1;
    struct numeral numeral;
    char text[64];

    for (int i = 0; i < ROUNDS; i++) {
        double value =
            (double)(int64_t)unit_random(&seed) / (double)(1 + (unit_random(&seed) >> i % 64));

        snprintf(text, sizeof(text), i % 2 ? "%.*g" : "%.*e", 1 + i % 17, value);
        ck_assert_msg(numeral_read(text_from(text), NUMERAL_PLAIN, &numeral) &&
                          numeral_real(&numeral) == strtod(text, NULL),
                      "%s", text);
    }
}

START_TEST(seconds_keep_every_nanosecond)
{
    uint64_t seed = 2, read;
    char text[64];

    for (int i = 0; i < ROUNDS; i++) {
        uint64_t nsec = unit_random(&seed) >> (2 + i % 60);
        snprintf(text, sizeof(text), "%" PRIu64 ".%09" PRIu64, nsec / NUMBER_SEC,
                 nsec % NUMBER_SEC);
        struct text rest = text_from(text);
        ck_assert_msg(numeral_take_time(&rest, NUMBER_SEC, &read) && read == nsec, "%s", text);
    }
}

START_TEST(groups_have_three_digits_and_an_address_is_no_number)
{
    static const struct {
        const char *text;
        enum numeral_style style;
        double value; /* 0 for none */
    } cases[] = {
        { "1,234,567.5", NUMERAL_POINT, 1234567.5 },
        { "-1.234,5", NUMERAL_COMMA, -1234.5 },
        { "1 234,5", NUMERAL_COMMA, 1234.5 },
        { "1'234", NUMERAL_POINT, 1234 },
        { "1,23", NUMERAL_POINT, 0 },
        { "1234,567", NUMERAL_POINT, 0 },
        { "0,123", NUMERAL_POINT, 0 },
        { "1,234", NUMERAL_PLAIN, 0 },
        { "192.168.100.200", NUMERAL_COMMA, 0 },
        { "1e", NUMERAL_PLAIN, 0 },
    };
    struct numeral numeral;

    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        bool is_read = numeral_read(text_from(cases[i].text), cases[i].style, &numeral);
        ck_assert_msg((is_read ? numeral_real(&numeral) : 0) == cases[i].value, "%s",
                      cases[i].text);
    }
}

START_TEST(each_spelling_of_a_time_is_that_time)
{
    static const struct {
        const char *form;
        enum date_order order;
    } spellings[] = {
        { "%FT%T%z" },           { "%Y%m%dT%H%M%S%z" },          { "%a, %d %b %Y %T %z" },
        { "%d/%b/%Y:%T %z" },    { "%B %e, %Y %I:%M:%S %p %z" }, { "%d.%m.%Y %T %z" },
        { "%a %b %e %T %z %Y" }, { "%m/%d/%Y %T %z", DATE_MDY }, { "%d-%m-%y %T %z", DATE_DMY },
    };
    uint64_t seed = 3, nsec;
    struct tm parts;
    char text[64];

    setenv("TZ", "XST-5:30XDT,M3.2.0,M11.1.0", 1);
    tzset();
    for (int i = 0; i < ROUNDS; i++) {
        time_t second = 86400 + (time_t)unit_below(&seed, 3000000000);
        struct dates dates = { .order = spellings[i % ARRAY_COUNT(spellings)].order };

        strftime(text, sizeof(text), spellings[i % ARRAY_COUNT(spellings)].form,
                 localtime_r(&second, &parts));
        ck_assert_msg(dates_read(&dates, text_from(text), &nsec) == DATE_READ &&
                          nsec == (uint64_t)second * NUMBER_SEC,
                      "%s", text);
    }
}

START_TEST(a_date_that_is_wrong_or_doubtful_is_not_guessed)
{
    static const char *const wrong[] = {
        "2026-02-30",          "2026-01-31 24:00",     "31/31/2026", "1/2",
        "2026-01-31 13:00 PM", "2026-01-31 14:05 EST", "12"
    };
    uint64_t nsec;

    for (size_t i = 0; i < ARRAY_COUNT(wrong); i++)
        ck_assert_msg(dates_read(&(struct dates){ 0 }, text_from(wrong[i]), &nsec) == DATE_WRONG,
                      "%s", wrong[i]);
    ck_assert_int_eq(dates_read(&(struct dates){ 0 }, TEXT("01/02/2026"), &nsec), DATE_AMBIGUOUS);
}

void unit_add_tests(TCase *tests)
{
    tcase_add_test(tests, a_printed_real_reads_as_the_c_library_reads_it);
    tcase_add_test(tests, seconds_keep_every_nanosecond);
    tcase_add_test(tests, groups_have_three_digits_and_an_address_is_no_number);
    tcase_add_test(tests, each_spelling_of_a_time_is_that_time);
    tcase_add_test(tests, a_date_that_is_wrong_or_doubtful_is_not_guessed);
}
