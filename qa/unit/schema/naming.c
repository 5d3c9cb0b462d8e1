#include "schema/format/naming.h"
#include "unit/unit.h"

#include <stdio.h>

#define STATE                                                                                      \
    "\"s=%s%s\", (REC->v & ((0x80 << 1) - 1)) ? __print_flags(REC->v & 0xff, \"|\", { 1, \"S\" }," \
    "{ 2, \"D\" }) : \"R\", REC->v & 0x100 ? \"+\" : \"\""
#define GFP                                                                                        \
    "\"%s a=%s\", __print_flags(REC->v, \"|\", {( unsigned long)((( gfp_t)((1UL) << (2)) | "       \
    "(( gfp_t)3u)) & ~(( gfp_t)1)), \"BOTH\"}, {2, \"ONE\"}, { -1, ((void *)0) }), "               \
    "REC->v & 1 ? \"y\" : \"n\""
#define VECTOR "\"%u [%s]\", REC->v, __print_symbolic(REC->v, { 0, \"HI\" }, { -2, \"A, (B\" })"

/* An empty result means decimal. */
static const struct {
    const char *probe, *type, *print;
    int64_t value;
    const char *expected;
} cases[] = {
    { "a:b", "int", STATE, 1, "S" },
    { "a:b", "int", STATE, 3, "S|D" },
    { "a:b", "int", STATE, 0x100, "R+" },
    { "a:b", "int", GFP, 6, "BOTH" },
    { "a:b", "int", GFP, 0x12, "ONE|0x10" },
    { "a:b", "int", GFP, 0, "" },
    { "a:b", "int", VECTOR, 0, "HI" },
    { "a:b", "int", VECTOR, -2, "A, (B" },
    { "a:b", "int", VECTOR, 17, "0x11" },
    { "a:b", "int", "\"%x\", REC->v", -1, "0xffffffff" },
    { "a:b", "int", "\"%% %*d %03o\", 1, f(1, 2), (unsigned long)(REC->v)", 0644, "0644" },
    { "a:b", "dev_t", "\"%d,%d\", (unsigned int) (REC->v >> 20), REC->v & ((1U << 20) - 1)",
      8 << 20 | 1, "8,1" },
    { "a:b", "int", "\"%s\", REC->v == 1 + 2 * 3 || !REC->v ? \"yes\" : \"no\"", 7, "yes" },
    { "a:b", "int", "\"%s\", (int)(REC->v << 31) < 0 ? \"odd\" : \"even\"", 3, "odd" },
    { "a:b", "int", "\"%s\", 1 / REC->v ? \"yes\" : \"no\"", 0, "no" },
    { "syscalls:b", "int", "\"0x%08lx\", ((unsigned long)(REC->v))", 3, "" },
    { "syscalls:b", "char *", "\"0x%08lx\", ((unsigned long)(REC->v))", 16, "0x10" },
    { "a:b", "int", "\"%s\", __print_symbolic(REC->v, { 2, \"A_\" \"B\" })", 2, "A_B" },
    { "a:b", "int", "\"%s\", __print_symbolic(REC->v, { TCP_CLOSE_WAIT, \"W\" })", 8, "W" },
    { "a:b", "int", "\"%s\", REC->v ? \" [cut]\" : \"\"", 1, "" },
    /* A name must not hide what the kernel shows. */
    { "a:b", "int", "\"%d is %s\", REC->v, REC->v < 0 ? \"bad\" : \"good\"", -5, "" },
    { "a:b", "int", "\"%s n=%d\", __print_symbolic(REC->v >> 4, {1, \"X\"}), REC->v & 15", 0x12,
      "X(0x12)" },
    { "a:b", "int", "\"%x\", REC->v << 12", 1, "" },
    /* What cannot be followed is left as a number. */
    { "a:b", "int", "\"%s\", __print_symbolic(REC->v, { UNKNOWN, \"X\" })", 0, "" },
    { "a:b", "int", "\"%s\", __print_symbolic(REC->v, { (UNKNOWN) - 1, \"X\" })", -1, "" },
    { "a:b", "int", "\"%s\", REC->v > REC->w ? \"a\" : \"b\"", 1, "" },
    { "a:b", "int", "\"%s\", __print_flags(REC->v, \"|\", { 1, \"X", 1, "" },
    { "a:b", "int", "\"%s %s %", 1, "" },
};

static void write_value(const char *probe, const char *type, const char *print, int64_t value,
                        char text[NAMING_TEXT_MAX + 1])
{
    struct pmev_field field = { "v",        "v",
                                type,       .kind = PMEV_INTEGER,
                                .width = 4, .is_signed = strcmp(type, "int") == 0 };
    struct format format = { .fields = &field, .count = 1, .print = print };
    struct naming *naming = naming_new(probe, &format);
    const struct naming_style *style = naming_find(naming, "v");

    text[style ? naming_write(style, (uint64_t)value, text) : 0] = '\0';
    if (text[0]) {
        uint64_t read = 0;

        ck_assert_msg(naming_read(style, text, &read), "%s cannot be read back", text);
        ck_assert_msg((uint32_t)read == (uint32_t)value || strstr(print, "\"yes\"") ||
                          strstr(print, "\"odd\""),
                      "%s reads as %llu", text, (unsigned long long)read);
    }
    naming_free(naming);
}

START_TEST(values_are_shown_as_the_kernel_shows_them)
{
    char text[NAMING_TEXT_MAX + 1];

    write_value(cases[_i].probe, cases[_i].type, cases[_i].print, cases[_i].value, text);
    ck_assert_str_eq(text, cases[_i].expected);
}
END_TEST

START_TEST(deep_nesting_falls_back_to_a_number)
{
    static char print[200000] = "\"%x\", ";
    char text[NAMING_TEXT_MAX + 1];

    memset(print + strlen(print), '(', sizeof(print) / 2);
    write_value("a:b", "int", print, 1, text);
    ck_assert_str_eq(text, "");
}
END_TEST

START_TEST(a_name_that_is_cut_short_keeps_its_value)
{
    char print[3 * NAMING_TEXT_MAX], text[NAMING_TEXT_MAX + 1];

    snprintf(print, sizeof(print), "\"%%s\", __print_symbolic(REC->v, {5, \"%0*d\"})",
             2 * NAMING_TEXT_MAX, 0);
    write_value("a:b", "int", print, 5, text);
    ck_assert_pstr_eq(strchr(text, '('), "(0x5)");
}
END_TEST

void unit_add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, values_are_shown_as_the_kernel_shows_them, 0,
                        sizeof(cases) / sizeof(cases[0]));
    tcase_add_test(tests, deep_nesting_falls_back_to_a_number);
    tcase_add_test(tests, a_name_that_is_cut_short_keeps_its_value);
}
