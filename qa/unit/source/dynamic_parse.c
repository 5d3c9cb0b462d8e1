/* What needs no kernel: probe texts, SDT operands, and prototypes on both processors. */
#include "source/dynamic/prototype.h"
#include "source/dynamic/sdt.h"
#include "unit/unit.h"

#include <stdio.h>
#include <stdlib.h>

#define COUNT(array) (int)(sizeof(array) / sizeof(*(array)))

static struct why why;

static const struct {
    const char *text, *path, *scope, *name;
    pid_t pid;
} places[] = {
    { "kprobe:vfs_read", NULL, "*", "vfs_read", 0 },
    { "KRETPROBE:9p:v9fs_* ( retval:S32 )\r\n", NULL, "9p", "v9fs_*", 0 },
    { "uprobe:libc@1234:memcpy@GLIBC_2.2.5", "libc", "*", "memcpy@GLIBC_2.2.5", 1234 },
    { "uprobe:/opt/a@b/c:f", "/opt/a@b/c", "*", "f", 0 },
    { "uprobe:'/a b:(c)@1'@2:\"main.(*T).f\"", "/a b:(c)@1", "*", "main.(*T).f", 2 },
    { "usdt:/bin/x", "/bin/x", "*", "*", 0 },
    { "usdt:x:name(arg1)", "x", "*", "name", 0 },
    { "usdt:x:provider:name", "x", "provider", "name", 0 },
};

START_TEST(a_place_is_split_into_its_words)
{
    struct probe_text *text;

    ck_assert_msg(probe_text_parse(places[_i].text, &text, &why) == 0, "%s", why.text);
    ck_assert_pstr_eq(text->path.pattern.text, places[_i].path);
    ck_assert_str_eq(text->scope.pattern.text, places[_i].scope);
    ck_assert_str_eq(text->name.pattern.text, places[_i].name);
    ck_assert_int_eq(text->pid, places[_i].pid);
    free(text);
}
END_TEST

static const struct {
    const char *text, *reason;
    int at;
} mistakes[] = {
    { "kprobe:", "[MODULE:]FUNCTION", 7 },
    { "kprobe:f\np:x", "[MODULE:]FUNCTION", 9 },
    { "uprobe:libc", "PATH:FUNCTION", 11 },
    { "uprobe:\"a:f", "not closed", 7 },
    { "uprobe:a@0:f", "process id", 9 },
    { "kprobe:f(a:s33)", "unknown type", 11 },
    { "kprobe:f(a, a)", "two values", 12 },
    { "kprobe:f(common_pid=a)", "reserved", 9 },
    { "kprobe:f(a23456789012345678901234567890123=a)", "32 characters", 9 },
    { "kprobe:f(a->)", "a member", 12 },
    { "kprobe:f(a", "\")\"", 10 },
};

START_TEST(a_mistake_has_a_reason_and_a_place)
{
    struct probe_text *text;

    ck_assert_int_lt(probe_text_parse(mistakes[_i].text, &text, &why), 0);
    ck_assert_msg(strstr(why.text, mistakes[_i].reason), "%s", why.text);
    ck_assert_int_eq(why.at, mistakes[_i].at);
}
END_TEST

static const struct {
    const struct arch *arch;
    const char *operand, *fetch; /* fetch is NULL if it is unsupported */
} operands[] = {
    { &arch_x86_64, "-4@112(%rsp)", "+112(%sp):s32" },
    { &arch_x86_64, "2@%r9w", "%r9:u16" },
    { &arch_x86_64, "%rdi", "%di:u64" },
    { &arch_x86_64, "1@%ah", NULL },
    { &arch_x86_64, "8f@%rax", NULL },
    { &arch_x86_64, "16@(%rax)", NULL },
    { &arch_x86_64, "8@%fs:40", NULL },
    { &arch_x86_64, "4@tab(%rax)", NULL },
    { &arch_x86_64, "4@x@tpoff(%rip)", NULL },
    { &arch_x86_64, "8@16(%rip)", NULL },
    { &arch_arm64, "8@[x8]", "+0(%x8):u64" },
    { &arch_arm64, "-4@[sp, 60]", "+60(%sp):s32" },
    { &arch_arm64, "-4@[x29, #-4]", "-4(%x29):s32" },
    { &arch_arm64, "4@w30", "%x30:u32" },
    { &arch_arm64, "-4@5", "\\0x5:s32" },
    { &arch_arm64, "8@[x0, x1]", NULL },
    { &arch_arm64, "8@x31", NULL },
};

START_TEST(an_operand_is_rendered_or_unsupported)
{
    const char *text = operands[_i].operand;
    char rendered[FETCH_TEXT_MAX + 1];
    struct sdt_operand operand;

    ck_assert(sdt_next_operand(operands[_i].arch, &text, &operand));
    ck_assert_str_eq(text, "");
    if (!operand.unsupported)
        ck_assert_int_eq(fetch_render(&operand.fetch, rendered, &why), 0);
    ck_assert_pstr_eq(operand.unsupported ? NULL : rendered, operands[_i].fetch);
}
END_TEST

/* long f(const char __user *path, struct pair pair, struct node big, const char *text,
 *        long length, struct node *node, long common_pid, long last) */
static struct kernel_prototype example(struct btf *btf)
{
    int character = btf__add_int(btf, "char", 1, BTF_INT_SIGNED);
    int word = btf__add_int(btf, "long", 8, BTF_INT_SIGNED);
    int constant = btf__add_const(btf, character);
    int user = btf__add_ptr(btf, btf__add_type_tag(btf, "user", constant));
    int text = btf__add_ptr(btf, constant);
    int words = btf__add_array(btf, word, word, 2);
    int pair = btf__add_struct(btf, "pair", 16);
    btf__add_field(btf, "low", word, 0, 0);
    btf__add_field(btf, "bits", word, 64 + 9, 3);
    int pointer = btf__add_ptr(btf, pair + 2);
    int node = btf__add_struct(btf, "node", 40);
    btf__add_field(btf, "next", pointer, 0, 0);
    btf__add_field(btf, NULL, pair, 64, 0);
    btf__add_field(btf, "words", words, 192, 0);
    int prototype = btf__add_func_proto(btf, word);
    const char *names[] = { "path", "pair", "big", "text", "length", "node", "common_pid", "last" };
    const int types[] = { user, pair, node, text, word, pointer, word, word };
    for (int i = 0; i < COUNT(names); i++)
        ck_assert_int_eq(btf__add_func_param(btf, names[i], types[i]), 0);
    return (struct kernel_prototype){ btf, btf__type_by_id(btf, prototype) };
}

static const struct {
    const struct arch *arch;
    const char *text, *expected; /* a part of the values, or of the reason */
} prototypes[] = {
    { &arch_x86_64, "kprobe:f",
      "path=+0(%di):ustring text=%cx:x64 length=%r8:s64 node=%r9:x64 arg7=$stack6:s64 "
      "last=$stack7:s64 " },
    { &arch_arm64, "kprobe:f(big.low)",
      "text=%x4:x64 length=%x5:s64 node=%x6:x64 arg7=%x7:s64 last=$stack0:s64 low=+8(%x3):s64 " },
    { &arch_x86_64, "kprobe:f(text:string)", " text=+0(%cx):string length=" },
    { &arch_x86_64, "kprobe:f(node->next->bits)", " bits=+16(+0(%r9)):b3@9/64 " },
    { &arch_x86_64, "kprobe:f(node->words, w=arg6[1].words[1])",
      " words=+24(%r9):s64[2] w=+72(%r9):s64 " },
    { &arch_x86_64, "kprobe:f(pair.low)", " low=%si:s64 " },
    { &arch_x86_64, "kretprobe:f", "retval=$retval:s64 " },
    { &arch_x86_64, "kprobe:f(pair.bits)", "only the first member" },
    { &arch_x86_64, "kprobe:f(node->words[2])", "only 2 elements" },
    { &arch_x86_64, "kprobe:f(node->bitz)", "did you mean bits?" },
    { &arch_x86_64, "kprobe:f(node[0])", "whole struct" },
    { &arch_x86_64, "kprobe:f(length->x)", "not a struct" },
    { &arch_x86_64,
      "kprobe:f(node.next.next.next.next.next.next.next.next.next.next.next.next.next.next.next)",
      "more pointers than the kernel can" },
};

START_TEST(a_prototype_gives_places_and_types)
{
    char outcome[1024] = "", rendered[FETCH_TEXT_MAX + 1], *end = outcome;
    struct btf *btf = btf__new_empty();
    struct kernel_prototype prototype = example(btf);
    struct probe_text *text;
    struct fetch_list values;
    struct why note;

    ck_assert_int_eq(probe_text_parse(prototypes[_i].text, &text, &why), 0);
    int result = prototype_values(prototypes[_i].arch, &prototype, "f", text, &values, &note, &why);
    for (size_t i = 0; result == 0 && i < values.count; i++) {
        ck_assert_int_eq(fetch_render(&values.items[i], rendered, &why), 0);
        end += sprintf(end, "%s=%s ", values.items[i].name, rendered);
    }
    const char *seen = result == 0 ? outcome : why.text;
    ck_assert_msg(strstr(seen, prototypes[_i].expected), "%s", seen);
    free(text);
    btf__free(btf);
}
END_TEST

void unit_add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_place_is_split_into_its_words, 0, COUNT(places));
    tcase_add_loop_test(tests, a_mistake_has_a_reason_and_a_place, 0, COUNT(mistakes));
    tcase_add_loop_test(tests, an_operand_is_rendered_or_unsupported, 0, COUNT(operands));
    tcase_add_loop_test(tests, a_prototype_gives_places_and_types, 0, COUNT(prototypes));
}
