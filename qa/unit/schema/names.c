#include "schema/names.h"
#include "unit/unit.h"

#define STRINGS NAMES_FIELD "string."

static bool spell(const char *text, char name[NAMES_SIZE])
{
    return names_of_field(&(struct pmev_field){ .name = text, .kind = PMEV_STRING }, name);
}

START_TEST(any_text_is_spelt_for_pmlogger_and_read_back)
{
    static const char alphabet[] = "__xx2d0aZ-. \n\xc3";
    char name[NAMES_SIZE], metric[2 * NAMES_SIZE], back[NAMES_SIZE];
    uint64_t seed = 1;

    for (int round = 0; round < 20000; round++) {
        char text[12] = "";
        for (uint64_t i = 1 + unit_below(&seed, 10); i-- > 0;)
            text[i] = alphabet[unit_below(&seed, strlen(alphabet))];
        const char *part = spell(text, name) ? names_after(name, STRINGS) : "?";
        snprintf(metric, sizeof(metric), NAMES_PROBE "s.%s", part);
        if (part[strspn(part, "_xZ0123456789abcdef")] || !names_to_tracepoint(metric, back) ||
            strcmp(back + strlen("s:"), text) != 0)
            ck_abort_msg("\"%s\" became %s", text, part);
    }
}
END_TEST

START_TEST(a_tracepoint_has_one_spelling)
{
    static const char *const wrong[] = { "a", "a.b.c", "a._x62", "a-b.c", "a_x3ab", "a.b_x00" };
    char name[NAMES_SIZE], text[NAMES_SIZE] = "";

    ck_assert(names_to_tracepoint(NAMES_PROBE "xhci_x2dhcd.xhci_dbg", name));
    ck_assert_str_eq(name, "xhci-hcd:xhci_dbg");
    for (size_t i = 0; i < sizeof(wrong) / sizeof(wrong[0]); i++) {
        snprintf(text, sizeof(text), NAMES_PROBE "%s", wrong[i]);
        ck_assert_msg(!names_to_tracepoint(text, name), "%s", text);
    }
    memset(text, '-', 200);
    ck_assert(!spell(text, name));
}
END_TEST

START_TEST(a_name_gives_the_type_and_units)
{
    pmDesc delay = { 0 }, text = { 0 }, status = { 0 };

    names_describe_field(NAMES_FIELD "u64.delay_us", &delay);
    names_describe_field(STRINGS "bytes", &text);
    names_describe_field(NAMES_FIELD "s32.status", &status);
    ck_assert(delay.type == PM_TYPE_U64 && delay.units.scaleTime == PM_TIME_USEC);
    ck_assert(text.type == PM_TYPE_STRING && !text.units.dimSpace);
    ck_assert(status.type == PM_TYPE_32 && !status.units.dimTime);
}
END_TEST

void unit_add_tests(TCase *tests)
{
    tcase_add_test(tests, any_text_is_spelt_for_pmlogger_and_read_back);
    tcase_add_test(tests, a_tracepoint_has_one_spelling);
    tcase_add_test(tests, a_name_gives_the_type_and_units);
}
