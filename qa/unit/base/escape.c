#include "base/escape.h"
#include "base/output.h"
#include "unit/unit.h"

#include <inttypes.h>
#include <locale.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <wchar.h>
#include <wctype.h>

#define TEXT_MAX 24

static const struct {
    const char *raw, *word, *json;
} cases[] = {
    { "/usr/bin/cat", "/usr/bin/cat", "\"/usr/bin/cat\"" },
    { "", "\"\"", "\"\"" },
    { "a b", "\"a b\"", "\"a b\"" },
    { "pid=1", "\"pid=1\"", "\"pid=1\"" },
    { "\"\\\n", "\"\\\"\\\\\\n\"", "\"\\\"\\\\\\n\"" },
    { "\033[2J\177", "\"\\x1b[2J\\x7f\"", "\"\\u001b[2J\\u007f\"" },
    { "é€😀", "\"é€😀\"", "\"é€😀\"" },
    { "\xc2\x9b", "\"\\xc2\\x9b\"", "\"\\u009b\"" },                        /* CSI */
    { "\xe2\x80\xa8", "\"\\xe2\\x80\\xa8\"", "\"\\u2028\"" },               /* line separator */
    { "\xc0\xaf", "\"\\xc0\\xaf\"", "\"\\ufffd\\ufffd\"" },                 /* overlong */
    { "\xed\xa0\x80", "\"\\xed\\xa0\\x80\"", "\"\\ufffd\\ufffd\\ufffd\"" }, /* surrogate */
    { "\xf4\x90\x80\x80", "\"\\xf4\\x90\\x80\\x80\"", "\"\\ufffd\\ufffd\\ufffd\\ufffd\"" },
    { "x\xe2\x82", "\"x\\xe2\\x82\"", "\"x\\ufffd\\ufffd\"" }, /* cut short */
    { "\xff", "\"\\xff\"", "\"\\ufffd\"" },
};

START_TEST(known_strings_are_escaped)
{
    char text[ESCAPE_ROOM(TEXT_MAX) + 1];

    *escape_word(text, cases[_i].raw, strlen(cases[_i].raw)) = '\0';
    ck_assert_str_eq(text, cases[_i].word);
    *escape_json(text, cases[_i].raw, strlen(cases[_i].raw)) = '\0';
    ck_assert_str_eq(text, cases[_i].json);
}
END_TEST

static size_t unescape(const char *text, char *to)
{
    size_t length = 0;

    while (*text) {
        if (*text != '\\') {
            to[length++] = *text++;
        } else if (text[1] == 'x') {
            to[length++] = (char)strtol((char[]){ text[2], text[3], '\0' }, NULL, 16);
            text += 4;
        } else {
            to[length++] = strchr("n\nr\rt\t\"\"\\\\", text[1])[1];
            text += 2;
        }
    }
    return length;
}

static bool is_utf8_without_controls(const char *text)
{
    wchar_t wide[ESCAPE_ROOM(TEXT_MAX) + 1];
    size_t count = mbstowcs(wide, text, ESCAPE_ROOM(TEXT_MAX) + 1);

    for (size_t i = 0; count != (size_t)-1 && i < count; i++)
        if (iswcntrl((wint_t)wide[i]) || wide[i] > 0x10ffff)
            return false;
    return count != (size_t)-1;
}

START_TEST(any_bytes_come_out_harmless_and_text_keeps_them)
{
    static const unsigned char likely[] = { 0xc2, 0xe2, 0xed, 0xf0, 0xf4, 0x80, 0x9b, 0xa8, '\\' };
    char raw[TEXT_MAX], text[ESCAPE_ROOM(TEXT_MAX) + 1], back[sizeof(text)];
    uint64_t seed = 1;

    ck_assert_ptr_nonnull(setlocale(LC_CTYPE, "C.UTF-8"));
    for (int round = 0; round < 20000; round++) {
        size_t size = unit_below(&seed, TEXT_MAX + 1);
        for (size_t i = 0; i < size; i++)
            raw[i] = (char)(unit_below(&seed, 2) ? likely[unit_below(&seed, sizeof(likely))]
                                                 : unit_random(&seed));
        *escape_line(text, raw, size) = '\0';
        if (!is_utf8_without_controls(text) || unescape(text, back) != size ||
            memcmp(raw, back, size) != 0)
            ck_abort_msg("round %d gave %s", round, text);
        *escape_json(text, raw, size) = '\0';
        if (!is_utf8_without_controls(text))
            ck_abort_msg("round %d gave %s", round, text);
    }
}
END_TEST

START_TEST(numbers_are_written_as_printf_would)
{
    char ours[4 * PUT_NUMBER_MAX], expected[sizeof(ours)];
    uint64_t seed = 2, power = 1;

    for (int round = 0; round < 2000; round++, power = round % 20 ? power * 10 : 1) {
        uint64_t values[] = { unit_random(&seed) >> round % 64, power, power - 1,
                              1ULL << round % 64, -power };
        uint64_t value = values[unit_below(&seed, 5)];
        *put_octal(put_hex(put_signed(put_unsigned(ours, value), (int64_t)value), value), value) =
            0;
        snprintf(expected, sizeof(expected), "%" PRIu64 "%" PRId64 "0x%" PRIx64 "%#" PRIo64, value,
                 (int64_t)value, value, value);
        ck_assert_str_eq(ours, expected);
    }
}
END_TEST

void unit_add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, known_strings_are_escaped, 0, sizeof(cases) / sizeof(cases[0]));
    tcase_add_test(tests, any_bytes_come_out_harmless_and_text_keeps_them);
    tcase_add_test(tests, numbers_are_written_as_printf_would);
}
