/* Real uprobes and USDT probes, mostly on this very program. */
#include "unit/source/dynamic_rig.h"

#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <sys/stat.h>
#include <sys/wait.h>

#define SELF "/proc/self/exe"
#define PYTHON "/usr/bin/python3.11"

/* A marker with exactly these operands, in a file that has been moved by shift since linking. */
#define MARKER(name, operands, shift)                                                              \
    "990: nop\n"                                                                                   \
    ".ifndef marker_base\n"                                                                        \
    ".pushsection .stapsdt.base,\"a\"\nmarker_base: .byte 0\n.popsection\n"                        \
    ".endif\n"                                                                                     \
    ".pushsection .note.stapsdt,\"\",\"note\"\n"                                                   \
    ".balign 4\n.4byte 8, 992f-991f, 3\n.asciz \"stapsdt\"\n"                                      \
    "991: .8byte 990b-" #shift ", marker_base-" #shift ", 0\n"                                     \
    ".asciz \"qa\", \"" name "\", \"" operands "\"\n"                                              \
    "992: .balign 4\n.popsection\n"

int tab[4] = { 10, 11, 12, 13 };

static const char *probed_wide(const char *text, long b, long c, long d, long e, long f, long g,
                               long h, int i)
{
    return text + 1;
}

const char *probed_wide_alias(const char *, long, long, long, long, long, long, long, int)
    __attribute__((alias("probed_wide")));
static __typeof__(probed_wide) *volatile wide = probed_wide;
static long (*volatile library_call)(const char *) = a64l; /* which nothing else is running */

static void run(const char *program, const char *first, const char *second)
{
    int status;

    pid_t child = fork();
    if (child == 0) {
        dup2(open("/dev/null", O_WRONLY), STDOUT_FILENO);
        execl(program, program, first, second, NULL);
        _exit(127);
    }
    ck_assert_int_eq(waitpid(child, &status, 0), child);
    ck_assert_int_eq(status, 0);
}

static const char *marked(void)
{
    static char path[PATH_MAX];
    char self[PATH_MAX];

    ck_assert_ptr_nonnull(realpath(SELF, self));
    snprintf(path, sizeof(path), "%s/../tools/marked", dirname(self));
    return path;
}

static const char *with_path(const char *kind, const char *path, const char *rest)
{
    static char text[PATH_MAX];

    ck_assert_int_lt(snprintf(text, sizeof(text), "%s:\"%s\"%s", kind, path, rest), sizeof(text));
    return text;
}

static size_t count_definitions(const char *group)
{
    char *list = tracefs_instance_file_read(NULL, "dynamic_events", NULL), name[128];
    size_t count = 0;

    snprintf(name, sizeof(name), ":%s/", group);
    for (const char *at = list; at && (at = strstr(at, name)); at++)
        count++;
    free(list);
    return count;
}

START_TEST(a_function_gives_its_arguments_and_its_result)
{
    rig_enable("uprobe:" SELF ":probed_wide");
    rig_enable("uretprobe:" SELF ":probed_wide");
    rig_start();
    wide((const char *)100, 2, 3, 4, 5, 6, 7, 8, -9);
    ck_assert_str_eq(rig_events(), "text= b=2 c=3 d=4 e=5 f=6 g=7 h=8 i=-9;retval=101;");
}
END_TEST

START_TEST(a_list_names_and_types_values_and_reaches_the_stack)
{
    rig_enable("uprobe:" SELF ":probed_wide(text=arg1:string, arg2:s8, low=arg3:u16, i=arg9:s32)");
    rig_enable("uretprobe:" SELF ":probed_wide(rest=retval:string)");
    rig_start();
    wide("hello", -2, 0x10003, 4, 5, 6, 7, 8, -9);
    ck_assert_str_eq(rig_events(), "text=hello arg2=-2 low=3 i=-9;rest=ello;");
}
END_TEST

START_TEST(a_library_is_found_by_name)
{
    ck_assert_uint_eq(rig_enable("uprobe:libc:a64l(text=arg1:string)"), 1);
    ck_assert_str_eq(dynamic_probe_name(rig.probes[0]), "uprobe:libc:a64l");
    rig_enable("uretprobe:c:a64l");
    rig_start();
    library_call("1");
    ck_assert_str_eq(rig_events(), "text=1;retval=3;");
}
END_TEST

START_TEST(a_glob_probes_aliases_once)
{
    ck_assert_uint_eq(rig_enable("uprobe:" SELF ":probed_wide*(arg2)"), 1);
    rig_start();
    wide("", 2, 3, 4, 5, 6, 7, 8, 9);
    ck_assert_str_eq(rig_events(), "arg2=2;");
}
END_TEST

START_TEST(every_site_of_a_marker_fires_and_semaphores_are_raised)
{
    ck_assert_uint_eq(rig_enable(with_path("usdt", marked(), ":marked:step(i=arg1, arg2:string)")),
                      1);
    ck_assert_uint_ge(count_definitions(rig.group), 2);
    rig_enable(with_path("usdt", marked(), ":guarded"));
    rig_start();
    run(marked(), "2", NULL);
    ck_assert_str_eq(rig_events(), "i=0 arg2=even;arg1=0;i=1 arg2=odd;arg1=-1;");
    ck_assert_uint_eq(rig_resolve(with_path("usdt", marked(), "")), 2);
}
END_TEST

START_TEST(a_program_that_is_not_position_independent_is_probed)
{
    rig_enable("usdt:" PYTHON ":python:audit(event=arg1:string)");
    rig_start();
    run(PYTHON, "-ISc", "import sys; sys.audit('ktrace.qa')");
    assert_contains(rig_events(), "event=ktrace.qa;");
}
END_TEST

#ifdef __x86_64__
START_TEST(each_operand_is_right_or_marked_unsupported)
{
    rig_enable("usdt:" SELF ":qa:forms");
    assert_contains(rig_describe(0), "note: arg2 (8@(%rax,%rdx,8)) is unsupported");
    assert_contains(rig_describe(0), "note: arg3 (8@%xmm0) is unsupported");
    assert_contains(rig_describe(0), "note: arg5 (8@[x8]) is unsupported");
    rig_start();
    __asm__ volatile(
        MARKER("forms",
               "4@tab+8(%%rip) 8@(%%rax,%%rdx,8) 8@%%xmm0 -4@$5 8@[x8] -4@4+tab(%%rip) "
               "-4@-4(%%rax) -2@%%dx 1@%%dl -8@$-7 4@gone(%%rip)",
               0)
        :
        : "a"(tab + 1), "d"(-2L));
    ck_assert_str_eq(rig_events(), "arg1=12 arg4=5 arg6=11 arg7=10 arg8=-2 arg9=254 arg10=-7;");
    rig_refused("usdt:" SELF ":forms(x=arg2)", "cannot add two registers");
    rig_refused("usdt:" SELF ":forms(arg12)", "it has arg1 to arg11");
    rig_refused("usdt:" SELF ":forms(arg4:string)", "not a pointer");
}
END_TEST

START_TEST(sites_of_different_types_each_give_the_right_value)
{
    ck_assert_uint_eq(rig_enable("usdt:" SELF ":mixed"), 2);
    ck_assert_str_eq(dynamic_probe_name(rig.probes[0]), dynamic_probe_name(rig.probes[1]));
    ck_assert_str_ne(dynamic_probe_key(rig.probes[0]), dynamic_probe_key(rig.probes[1]));
    rig_start();
    __asm__ volatile(MARKER("mixed", "-4@%%eax", 0) : : "a"(0xffffffffL));
    __asm__ volatile(MARKER("mixed", "8@%%rax", 0) : : "a"(1L << 40));
    __asm__ volatile(MARKER("mixed", "-4@$3", 0) : :);
    ck_assert_str_eq(rig_events(), "arg1=-1;arg1=1099511627776;arg1=3;");
}
END_TEST

START_TEST(a_prelinked_marker_is_found)
{
    rig_enable("usdt:" SELF ":moved");
    rig_start();
    __asm__ volatile(MARKER("moved", "4@tab(%%rip)", 256) : :);
    ck_assert_str_eq(rig_events(), "arg1=10;");
}
END_TEST
#endif

START_TEST(mistakes_get_a_reason_and_a_place)
{
    rig_refused("uprobe:libc:getenb", "did you mean getenv");
    ck_assert_int_eq(rig.why.at, strlen("uprobe:libc:"));
    rig_refused("uprobe:libc:stdout", "it is a variable");
    rig_refused("uprobe:libc:*", "the limit is 512");
    ck_assert_int_eq(rig_resolve_as("uprobe:libc:*", 0, true), 0);
    rig_refused("uprobe:bash:readline(arg1->x)", "members are unknown");
    rig_refused("uretprobe:libc:getenv(arg1)", "only retval");
    rig_refused("uretprobe:" SELF ":_start", "entry point");
    rig_refused("uprobe:/etc/passwd:main", "not an ELF file");
    ck_assert_int_eq(rig.why.at, strlen("uprobe:"));
    rig_refused("uprobe:/dev/null:main", "not a regular file");
    rig_refused("uprobe:libnosuchthing:main", "no program or library");
    rig_refused("uprobe:libc@2147483647:malloc", "no process 2147483647");
    rig_refused(with_path("usdt", marked(), ":stepp"), "did you mean step?");
    rig_refused(with_path("usdt", marked(), ":markd:step"), "did you mean marked?");
    rig_refused("usdt:true", "has no USDT markers");
    if (!tracefs_file_exists(NULL, "kprobe_events"))
        rig_refused("kprobe:vfs_read", "this kernel has no kprobes");
}
END_TEST

static bool is_ours_exactly(const char *group)
{
    return strcmp(group, rig.group) == 0;
}

START_TEST(a_sweep_leaves_other_groups_alone)
{
    char other[MOUNT_NAME_SIZE + 8];

    snprintf(other, sizeof(other), "%s_other", rig.group);
    rig_resolve(with_path("usdt", marked(), ":step"));
    ck_assert_int_eq(dynamic_probe_create(rig.probes[0], other, "a", &rig.why), 0);
    ck_assert_int_eq(dynamic_probe_create(rig.probes[0], rig.group, "a", &rig.why), 0);
    ck_assert_int_eq(dynamic_probe_create(rig.probes[0], rig.group, "b", &rig.why), 0);
    ck_assert_int_eq(dynamic_probe_create(rig.probes[0], other, "a", &rig.why), -EEXIST);
    size_t sites = count_definitions(other);
    ck_assert_uint_ge(sites, 2);
    ck_assert_uint_eq(count_definitions(rig.group), 2 * sites);
    dynamic_event_sweep(is_ours_exactly);
    ck_assert_uint_eq(count_definitions(rig.group), 0);
    ck_assert_uint_eq(count_definitions(other), sites);
    ck_assert_int_eq(dynamic_event_remove(other, "a"), 0);
    ck_assert_int_eq(dynamic_event_remove(other, "a"), -ENOENT);
}
END_TEST

START_TEST(a_path_or_a_name_with_a_line_end_adds_no_line)
{
    char directory[] = "/tmp/ktrace-qa.XXXXXX", path[PATH_MAX], extra[MOUNT_NAME_SIZE + 8];

    ck_assert_ptr_nonnull(mkdtemp(directory));
    snprintf(path, sizeof(path), "%s/a b:(#)\np:%s_extra x", directory, rig.group);
    ck_assert_int_eq(symlink(marked(), path), 0);
    int result = rig_resolve_as(with_path("uprobe", path, ":marked_add(arg2)"), 0, false);
    unlink(path);
    rmdir(directory);
    ck_assert_int_eq(result, 0);
    ck_assert_ptr_null(strchr(dynamic_probe_name(rig.probes[0]), '\n'));
    ck_assert_int_eq(dynamic_probe_create(rig.probes[0], rig.group, "a\nb", &rig.why), -EINVAL);
    rig_enable_resolved();
    snprintf(extra, sizeof(extra), "%s_extra", rig.group);
    ck_assert_uint_eq(count_definitions(rig.group), 1);
    ck_assert_uint_eq(count_definitions(extra), 0);
    rig_start();
    run(marked(), "1", NULL);
    ck_assert_str_eq(rig_events(), "arg2=1000;");
}
END_TEST

/* A probe's key holds a heading, then each line that would be written to tracefs. */
START_TEST(no_text_adds_a_line_or_a_stray_character)
{
    static const char *const pieces[] = { "\n", "\r\n",    " ",        "\t",  "#", ";",   "\"",
                                          "'",  ",",       "(",        ")",   ":", "=",   "\\",
                                          "x",  "\n-:a/b", "\np:a/b ", "%di", "@", "\x80" };
    uint64_t seed = 3;
    size_t accepted = 0;

    for (int round = 0; round < 600; round++) {
        char text[2 * PATH_MAX];
        snprintf(text, PATH_MAX, "%s",
                 with_path("uprobe", marked(), ":marked_add(a=arg1:s32, b=arg2:string)"));
        size_t tail = strrchr(text, '"') - text;
        for (uint64_t edits = 1 + unit_below(&seed, 2); edits > 0; edits--) {
            const char *piece = pieces[unit_below(&seed, sizeof(pieces) / sizeof(*pieces))];
            char *at = text + tail + unit_below(&seed, strlen(text + tail) + 1);
            memmove(at + strlen(piece), at, strlen(at) + 1);
            mempcpy(at, piece, strlen(piece));
        }
        if (rig_resolve_as(text, 0, false) < 0)
            continue;
        const char *site = strchr(dynamic_probe_key(rig.probes[0]), '\n') + 1;
        ck_assert_str_eq(site + strspn(site, "abcdefghijklmnopqrstuvwxyz0123456789_ :=%+()[]"),
                         "\n");
        accepted++;
    }
    ck_assert_uint_gt(accepted, 10);
}
END_TEST

void unit_add_tests(TCase *tests)
{
    if (!rig_attach(tests, "uprobe_events"))
        return;
    tcase_add_test(tests, a_function_gives_its_arguments_and_its_result);
    tcase_add_test(tests, a_list_names_and_types_values_and_reaches_the_stack);
    tcase_add_test(tests, a_library_is_found_by_name);
    tcase_add_test(tests, a_glob_probes_aliases_once);
    tcase_add_test(tests, every_site_of_a_marker_fires_and_semaphores_are_raised);
    if (access(PYTHON, X_OK) == 0)
        tcase_add_test(tests, a_program_that_is_not_position_independent_is_probed);
    else
        unit_skip("a_program_that_is_not_position_independent_is_probed", "no " PYTHON);
#ifdef __x86_64__
    tcase_add_test(tests, each_operand_is_right_or_marked_unsupported);
    tcase_add_test(tests, sites_of_different_types_each_give_the_right_value);
    tcase_add_test(tests, a_prelinked_marker_is_found);
#else
    unit_skip("operand forms", "they are written for x86-64");
#endif
    tcase_add_test(tests, mistakes_get_a_reason_and_a_place);
    tcase_add_test(tests, a_sweep_leaves_other_groups_alone);
    tcase_add_test(tests, a_path_or_a_name_with_a_line_end_adds_no_line);
    tcase_add_test(tests, no_text_adds_a_line_or_a_stray_character);
}
