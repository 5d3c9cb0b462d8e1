/* Format files: each way of declaring a field, and files that are wrong. */
#include "schema/format/format.h"
#include "unit/unit.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define FIELD(declaration, offset, size, is_signed)                                                \
    "\tfield:" declaration ";\toffset:" #offset ";\tsize:" #size ";\tsigned:" #is_signed ";\n"
#define HEAD "name: probe\nID: 7\nformat:\n" FIELD("unsigned short common_type", 0, 2, 0)
#define FORMAT(fields, print) HEAD "\n" fields "\nprint fmt: " print "\n"
#define BYTES(literal) "\7\0\0\0\0\0\0\0" literal, 8 + sizeof(literal) - 1
#define ONES "\xff\xff\xff\xff"

/* The bytes start at offset 8, and are little-endian. */
static const struct {
    const char *text, *bytes;
    uint32_t size;
    const char *shown;
} cases[] = {
    { FORMAT(FIELD("__data_loc char[] name", 8, 4, 1), "\"\""), BYTES("\x10\0\5\0....eth0\0"),
      "name=eth0 " },
    { FORMAT(FIELD("__data_loc char[] name", 8, 4, 1), "\"\""), BYTES("\x11\0\5\0....eth0\0"),
      "name=(outside) " },
    { FORMAT(FIELD("__rel_loc char[] name", 8, 4, 1), "\"\""), BYTES("\4\0\5\0....eth0\0"),
      "name=eth0 " },
    { FORMAT(FIELD("__rel_loc char[] name", 8, 4, 1), "\"\""), BYTES("\4\0\6\0....eth0\0"),
      "name=(outside) " },
    { FORMAT(FIELD("char comm[TASK_COMM_LEN]", 8, 4, 1) FIELD("char a[sizeof(struct x)]", 12, 2, 1)
                 FIELD("char b[(2 > 1 ? 2 : 1)]", 14, 2, 1),
             "\"\""),
      BYTES("abcdefgh"), "comm=abcd a=ef b=gh " },
    { HEAD FIELD("unsigned char common_preempt_lazy_count", 8, 1,
                 0) "\n" FIELD("int n", 12, 4, 1) "\nprint fmt: \"\"\n",
      BYTES("....\5\0\0\0"), "n=5 " },
    { FORMAT(FIELD("int __syscall_nr", 8, 4, 1) FIELD("unsigned int fd", 12, 8, 0), "\"\""),
      BYTES("....\0\0\0\0\1\0\0\0"), "fd=4294967296 " },
    { FORMAT(FIELD("int dfd", 8, 8, 0) FIELD("const pid_t pid", 16, 8, 0), "\"\""),
      BYTES("\x9c\xff\xff\xff\0\0\0\0\x9c\xff\xff\xff" ONES), "dfd=-100 pid=-100 " },
    { FORMAT(FIELD("loff_t a", 8, 8, 0) FIELD("long b", 16, 4, 0) FIELD("size_t c", 16, 4, 0),
             "\"\""),
      BYTES(ONES ONES ONES), "a=-1 b=-1 c=4294967295 " },
    { FORMAT(FIELD("nid_t nid[3]", 8, 12, 0) FIELD("bool ok", 20, 1, 0), "\"\""),
      BYTES("\1\0\0\0\2\0\0\0\3\0\0\0\1"), "nid=[1,2,3] ok=1 " },
    { FORMAT(FIELD("__data_loc cpumask_t cpus", 8, 4, 0), "\"%s\", __get_cpumask(cpus)"),
      BYTES("\x0c\0\x08\0\x0f\1\0\0\0\0\0\0"), "cpus=0-3,8 " },
    { FORMAT(FIELD("__data_loc unsigned long[] cpus", 8, 4, 0), "\"%s\", __get_bitmask(cpus)"),
      BYTES("\x0c\0\x08\0\5\0\0\0\0\0\0\0"), "cpus=0,2 " },
    { FORMAT(FIELD("unsigned long ip", 8, 4, 0) FIELD("unsigned long caller[]", 12, 0, 0), "\"\""),
      BYTES("\1\0\0\0\2\0\0\0\3\0\0\0"), "ip=1 caller=[2,3] " },
    { FORMAT(FIELD("const char __attribute__((btf_type_tag(\"user\"))) * p", 8, 4, 0)
                 FIELD("char __attribute__((user)) * q", 8, 4, 0),
             "\"\""),
      BYTES("\1\0\0\0"), "p=1 q=1 " },
    { FORMAT(FIELD("char buf", 8, 0, 0), "\"%s\", REC->buf"), BYTES("mark\0\0"), "buf=mark " },
    { FORMAT(FIELD("u8 to[16]", 8, 16, 0) FIELD("__u8 from[4]", 8, 4, 0)
                 FIELD("u8 mac[6]", 8, 6, 0),
             "\"100%% %*d \\\"%pI6c\\\", %pI4 %pM\", f(1, ','), 2, REC->to, REC->from, (REC->mac)"),
      BYTES("\xfe\x80\0\0\0\0\0\0\0\0\0\0\0\0\0\1"),
      "to=fe80::1 from=254.128.0.0 mac=fe:80:00:00:00:00 " },
    { FORMAT(FIELD("__u8 peer[sizeof(struct sockaddr_in)]", 8, 8, 0) FIELD("__be32 ip", 12, 4, 0),
             "\"%pISpc %pI4\", REC->peer, &REC->ip"),
      BYTES("\2\0\0\x50\x0a\0\0\1"), "peer=10.0.0.1:80 ip=10.0.0.1 " },
    { FORMAT(FIELD("char key[2]", 8, 2, 0) FIELD("u8 ssid[2]", 8, 2, 0)
                 FIELD("struct x s", 8, 3, 0),
             "\"%s %s\", __print_hex(REC->key, 2), REC->ssid"),
      BYTES("abc"), "key=6162 ssid=ab s=616263 " },
    { FORMAT(FIELD("const char * path", 8, 4, 0) FIELD("__data_loc char[] __path_val", 12, 4, 0),
             "\"%lx %s\", REC->path, __get_str(__path_val)"),
      BYTES("\1\0\0\0\x10\0\2\0/\0"), "path_ptr=1 path=/ " },
    { FORMAT(FIELD("const char * buf", 8, 4, 0) FIELD("__data_loc char[] __buf_val", 12, 4, 0),
             "\"%lx (%s)\", REC->buf, __print_dynamic_array(__buf_val, 1)"),
      BYTES("\1\0\0\0\x10\0\3\0a\0b"), "buf_ptr=1 buf=610062 " },
    { FORMAT(FIELD("u8 a", 8, 1, 0) FIELD("u8 a", 9, 1, 0) FIELD("u8 a_2", 10, 1, 0), "\"\""),
      BYTES("\1\2\3"), "a=1 a_3=2 a_2=3 " },
    { FORMAT(FIELD("s16 n", 8, 2, 1), "\"%s %\", ({ int x = ]] \"unclosed"), BYTES(ONES), "n=-1 " },
    { "\xef\xbb\xbfname: probe\r\n\r\nID: 7\r\nformat:\r\n\tfield:u8 n;\toffset:8;\tsize:1;\r\n",
      BYTES("\1"), "n=1 " },
};

static struct format *parse(const char *text)
{
    struct format *format;
    struct why why = { "" };

    ck_assert_msg(format_parse(text, strlen(text), &format, &why) == 0, "%s", why.text);
    return format;
}

static void show(FILE *out, const struct pmev_field *field, const struct pmev_event *event)
{
    char scratch[PMEV_TEXT_MAX];
    const char *text;
    uint64_t value;
    int length = pmev_field_text(field, event, scratch, &text);

    if (length >= 0)
        fprintf(out, "%s=%.*s ", field->name, length, text);
    else if (pmev_field_integer(field, event, &value) == 0)
        fprintf(out, field->is_signed ? "%s=%" PRId64 " " : "%s=%" PRIu64 " ", field->name, value);
    else
        fprintf(out, "%s=%s ", field->name, length == PM_ERR_CONV ? "(outside)" : "(error)");
}

START_TEST(each_declaration_reads_as_a_person_expects)
{
    struct format *format = parse(cases[_i].text);
    struct pmev_event event = { .data = cases[_i].bytes, .size = cases[_i].size };
    char shown[256] = "";
    FILE *out = fmemopen(shown, sizeof(shown), "w");

    for (size_t i = 0; i < format->count; i++)
        if (!format->fields[i].hidden)
            show(out, &format->fields[i], &event);
    fclose(out);
    ck_assert_str_eq(shown, cases[_i].shown);
    format_free(format);
}
END_TEST

START_TEST(what_the_file_says_is_kept)
{
    struct format *format = parse(FORMAT(FIELD("int dfd", 8, 8, 0) FIELD("char * path", 16, 8, 0)
                                             FIELD("__data_loc char[] __path_val", 24, 4, 0)
                                                 FIELD("char comm[16]", 28, 16, 1),
                                         "\"x\", y"));

    ck_assert_str_eq(format->name, "probe");
    ck_assert_int_eq(format->id, 7);
    ck_assert_str_eq(format->print, "\"x\", y");
    ck_assert(format->fields[1].is_signed && !format->fields[1].source_signed);
    ck_assert_str_eq(format->fields[2].source_name, "path");
    ck_assert_str_eq(format->fields[3].source_name, "__path_val");
    ck_assert_str_eq(format->fields[4].declared, "char[16]");
    format_free(format);
}
END_TEST

START_TEST(only_an_address_shown_as_it_is_has_a_hint)
{
    struct format *format =
        parse(FORMAT(FIELD("const char * s", 8, 8, 0) FIELD("long f", 16, 8, 0)
                         FIELD("int a", 24, 4, 1) FIELD("int b", 28, 4, 1) FIELD("int c", 32, 4, 1),
                     "\"%-8s %ps %s %s %s\", REC->s, (void *)REC->f, name_of(REC->a), "
                     "__print_symbolic(REC->b, { 1, \"x,)\" }), REC->a ? \"\" : REC->c"));

    ck_assert_int_eq(format->hints[1], FORMAT_STRING_ADDRESS);
    ck_assert_int_eq(format->hints[2], FORMAT_SYMBOL_ADDRESS);
    for (size_t i = 3; i < format->count; i++)
        ck_assert_int_eq(format->hints[i], FORMAT_PLAIN);
    format_free(format);
}
END_TEST

static const struct {
    const char *text, *reason;
} refusals[] = {
    { "", "ends before \"name: NAME\"" },
    { "name: probe\nformat:\n", "line 2 of the format is not \"ID: NUMBER\"" },
    { FORMAT("\tfield:int n;\toffset:8;\n", "\"\""), "line 6" },
    { FORMAT("\tfield:int n[;\toffset:8;\tsize:4;\n", "\"\""), "line 6" },
    { FORMAT(FIELD("int n", 4294967295, 4, 1), "\"\""), "impossible offset" },
};

START_TEST(a_broken_file_is_refused_with_the_reason)
{
    struct format *format = NULL;
    struct why why;

    ck_assert_int_eq(format_parse(refusals[_i].text, strlen(refusals[_i].text), &format, &why),
                     -EINVAL);
    ck_assert_msg(strstr(why.text, refusals[_i].reason), "%s", why.text);
    ck_assert_ptr_null(format);
}
END_TEST

START_TEST(an_oversized_file_is_refused)
{
    static const char huge[1 << 20];
    struct format *format;
    struct why why;

    ck_assert_int_eq(format_parse(huge, sizeof(huge), &format, &why), -E2BIG);
}
END_TEST

void unit_add_tests(TCase *tests)
{
    if (__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__)
        tcase_add_loop_test(tests, each_declaration_reads_as_a_person_expects, 0, COUNT(cases));
    else
        unit_skip("each_declaration_reads_as_a_person_expects", "its samples are little-endian");
    tcase_add_test(tests, what_the_file_says_is_kept);
    tcase_add_test(tests, only_an_address_shown_as_it_is_has_a_hint);
    tcase_add_loop_test(tests, a_broken_file_is_refused_with_the_reason, 0, COUNT(refusals));
    tcase_add_test(tests, an_oversized_file_is_refused);
}
