#include "base/array.h"
#include "schema/format/naming_style.h"
#include "schema/key_names.h"
#include "schema/syscalls/probes.h"
#include "schema/value_sets.h"
#include "unit/unit.h"

#include <errno.h>
#include <string.h>

#define X86 SYSCALL_FORMAT_MARK "x86_64\""
#define ARM SYSCALL_FORMAT_MARK "aarch64\""
#define OPENAT "syscalls:sys_enter_openat"

/* An empty result means decimal. */
static const struct {
    const char *probe, *print, *field;
    int64_t value;
    const char *expected;
} cases[] = {
    { OPENAT, X86, "flags", 0, "O_RDONLY" },
    { OPENAT, X86, "flags", 02200101, "O_WRONLY|O_CREAT|O_DIRECTORY|O_CLOEXEC" },
    { OPENAT, X86, "flags", 020200002, "O_RDWR|O_TMPFILE" },
    { OPENAT, X86, "flags", INT32_MIN, "O_RDONLY|0x80000000" },
    { OPENAT, ARM, "flags", 040000, "O_RDONLY|O_DIRECTORY" },
    { OPENAT, "", "flags", 040100, "O_RDONLY|O_CREAT|0x4000" },
    { OPENAT, X86, "dfd", -100, "AT_FDCWD" },
    { OPENAT, X86, "dfd", 3, "" },
    { OPENAT, X86, "mode", 04755, "S_ISUID|0755" },
    { OPENAT, X86, "filename_ptr", 0, "NULL" },
    { OPENAT, X86, "ret", -2, "-ENOENT" },
    { OPENAT, X86, "end_ret", -512, "-ERESTARTSYS" },
    { OPENAT, X86, "ret", 3, "" },
    { OPENAT, X86, "ret", -4000, "" },
    { "syscalls:sys_exit_mmap", X86, "ret", 0x7f0000001000, "0x7f0000001000" },
    { "syscalls:sys_exit_mmap", X86, "ret", -12, "-ENOMEM" },
    { "syscalls:sys_enter_mmap", X86, "prot", 0, "PROT_NONE" },
    { "syscalls:sys_enter_munmap", "", "addr", 4096, "0x1000" },
    { "signal:signal_generate", "", "sig", 9, "SIGKILL" },
    { "syscalls:sys_enter_clone", "", "clone_flags", 0x4111, "CLONE_VM|CLONE_VFORK|SIGCHLD" },
    { "capability:cap_capable", "", "cap", 21, "CAP_SYS_ADMIN" },
};

START_TEST(a_field_is_named_and_read_back)
{
    struct format format = { .print = cases[_i].print };
    struct naming *naming = naming_new(cases[_i].probe, &format);
    const struct naming_style *style = naming_find(naming, cases[_i].field);
    char text[NAMING_TEXT_MAX + 1];
    uint64_t value;

    text[naming_write(style, (uint64_t)cases[_i].value, text)] = '\0';
    ck_assert_str_eq(text, cases[_i].expected);
    ck_assert_int_eq(naming_read(style, text, &value), text[0] != '\0');
    if (text[0])
        ck_assert_int_eq(value, cases[_i].value);
    ck_assert(!naming_read(style, "NO_SUCH_NAME", &value));
    ck_assert(!naming_read(style, "1|", &value));
    naming_free(naming);
}
END_TEST

static void check_round_trip(void *context, const char *name, uint64_t value)
{
    const struct naming_style *style = context;
    char text[NAMING_TEXT_MAX + 1];
    uint64_t read;
    size_t length = naming_write(style, value, text);

    text[length] = '\0';
    ck_assert_uint_lt(length, VALUE_TEXT_MAX);
    ck_assert_msg(length > 0 || !name, "%s is not written", name);
    ck_assert_msg(length == 0 || (naming_read(style, text, &read) && read == value), "%s", text);
}

START_TEST(whatever_is_written_reads_back_as_its_value)
{
    uint64_t seed = (uint64_t)_i;

    for (size_t i = 0; i < value_row_count; i++) {
        struct naming_style style = { .set = value_set_find(value_rows[i].set),
                                      .abi = (enum syscall_abi)_i,
                                      .mask = UINT64_MAX };

        naming_visit(&style, check_round_trip, &style);
        check_round_trip(&style, NULL, UINT64_MAX);
        for (int k = 0; k < 20; k++)
            check_round_trip(&style, NULL, unit_random(&seed) >> unit_below(&seed, 64));
    }
}
END_TEST

START_TEST(the_key_error_names_what_a_program_sees)
{
    const struct key_namer *namer = key_names;
    char text[KEY_NAME_SIZE];
    uint64_t result;

    while (strcmp(namer->key, "error") != 0)
        namer++;
    for (int error = 1; error <= EHWPOISON; error++)
        ck_assert_int_eq(value_is_error(-error), true);
    ck_assert(namer->read("ENOENT", &result));
    ck_assert_int_eq(result, -ENOENT);
    ck_assert(!namer->read("ERESTARTSYS", &result));
    for (int error = 0; error < 600; error++) {
        const char *expected = error ? strerrorname_np(error) : NULL;
        char *end = value_set_put(text, value_set_find("error"), SYSCALL_ABIS, (uint64_t)error);

        *end = '\0';
        if (error <= EHWPOISON)
            ck_assert_pstr_eq(text[0] ? text : NULL, expected);
        ck_assert_int_eq(value_is_restart(-error),
                         strncmp(text, "ERESTART", 8) == 0 && error > 511);
    }
}
END_TEST

void unit_add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_field_is_named_and_read_back, 0, ARRAY_COUNT(cases));
    tcase_add_loop_test(tests, whatever_is_written_reads_back_as_its_value, 0, SYSCALL_ABIS + 1);
    tcase_add_test(tests, the_key_error_names_what_a_program_sees);
}
