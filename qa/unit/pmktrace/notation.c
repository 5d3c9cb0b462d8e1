#include "pmktrace/calls/notation.h"
#include "base/array.h"
#include "unit/unit.h"

#include <stdlib.h>

#define FIELDS_MAX 10

/* A field is "name=number" or "name:text". */
static const struct {
    const char *probe, *fields[FIELDS_MAX], *expected;
} cases[] = {
    { "enter_openat",
      { "dfd=-100", "dfd_path:/x", "filename_ptr=16", "filename:a\"\n", "flags=0x80000", "mode=7",
        "ret=3", "ret_path:/x/a\"\n" },
      "openat(AT_FDCWD</x>, \"a\\\"\\n\", O_RDONLY|O_CLOEXEC) = 3</x/a\\\"\\n>" },
    { "enter_creat",
      { "pathname_ptr=0", "pathname:NULL", "mode=420", "ret=-14" },
      "creat(NULL, 0644) = -1 EFAULT (Bad address)" },
    { "enter_chdir", { "filename_ptr=16", "filename:0x10" }, "chdir(0x10 <unfinished ...>" },
    { "enter_chdir", { "filename_ptr=16", "filename:NULL", "ret=0" }, "chdir(\"NULL\") = 0" },
    { "enter_chdir", { "filename_ptr=16", "filename:", "ret=0" }, "chdir(\"\") = 0" },
    { "enter_chdir", { "filename=16", "ret=0" }, "chdir(0x10) = 0" }, /* as tracefs gives it */
    { "enter_execve",
      { "filename:/bin/sh", "argv_ptr=16", "argv:sh 'a b' '' 'it'\\''s' '...' ...", "envp=32",
        "ret=0" },
      "execve(\"/bin/sh\", [\"sh\", \"a b\", \"\", \"it's\", \"...\", ...], 0x20) = 0" },
    { "enter_read",
      { "fd=4294967295", "fd_path:", "buf_ptr=16", "buf:", "count=9", "ret=-512" },
      "read(-1, 0x10, 9) = ? ERESTARTSYS (To be restarted)" },
    { "enter_read",
      { "fd=0", "buf_ptr=16", "buf:a\n\\x00\"", "count=9", "ret=4" },
      "read(0, \"a\\n\\x00\\\"\", 9) = 4" },
    { "enter_poll",
      { "ufds=16", "ufds_val:[{in}]", "nfds=1", "timeout_msecs=-1", "ret=1",
        "end_ufds_val:[{out}]" },
      "poll([{in}], 1, -1) = 1 ([{out}])" },
    { "enter_connect",
      { "fd=3", "uservaddr_ptr=16", "uservaddr:[::1]:80", "ret=0" },
      "connect(3, {[::1]:80}, ?) = 0" },
    { "enter_fcntl", { "fd=3", "cmd=3", "arg=99", "ret=2" }, "fcntl(3, F_GETFL) = O_RDWR" },
    { "enter_exit_group", { "error_code=1" }, "exit_group(1) = ?" },
    { "exit_close", { "ret=0" }, "<... close resumed>) = 0" },
    { "enter_unknown",
      { "syscall:syscall_999", "arg1=1", "ret=-38" },
      "syscall_999(0x1, ?, ?, ?, ?, ?) = -1 ENOSYS (Function not implemented)" },
};

START_TEST(a_call_reads_as_it_does_in_strace)
{
    char name[SYSCALL_PROBE_SIZE];
    struct syscall_probe probe;
    struct call_record record;
    struct output output = { 0 };

    stpcpy(stpcpy(name, "syscalls:sys_"), cases[_i].probe);
    ck_assert(syscall_probe_find(name, &probe));
    notation_start(&record, probe, SYSCALL_ABI_X86_64);
    for (const char *const *field = cases[_i].fields; *field; field++) {
        const char *value = *field + strcspn(*field, "=:") + 1;
        struct pmev_param param = { .type = PM_TYPE_STRING, .data = value, .size = strlen(value) };

        if (value[-1] == '=')
            param = (struct pmev_param){ .type = PM_TYPE_64, .atom.ll = strtoll(value, NULL, 0) };
        *(char *)mempcpy(name, *field, (size_t)(value - 1 - *field)) = '\0';
        ck_assert_int_ne(notation_slot(probe.call, name), SLOT_NONE);
        notation_take(&record, notation_slot(probe.call, name), &param);
    }
    notation_write(&record, &output);
    output.text[output.length] = '\0';
    ck_assert_str_eq(output.text, cases[_i].expected);
    free(output.text);
}
END_TEST

static void take_at_random(struct call_record *record, int slot, const char *text, size_t size,
                           uint64_t *seed)
{
    struct pmev_param param = { .type = PM_TYPE_STRING, .size = unit_below(seed, size + 1) };

    param.data = text + size - param.size;
    if (unit_below(seed, 3) < 1U + (slot < SLOT_ENTER))
        param =
            (struct pmev_param){ .type = (int)unit_below(seed, PM_TYPE_STRING),
                                 .atom.ll = (int64_t)unit_random(seed) >> unit_below(seed, 64) };
    if (unit_below(seed, 8))
        notation_take(record, slot, &param);
}

/* Another host or an archive chooses these. */
START_TEST(any_fields_make_one_line_that_cannot_drive_a_terminal)
{
    static const char likely[] = "'' \\\".a\033\n\xff";
    size_t size = _i % 2 ? 12 : 5000;
    char *text = malloc(size);
    uint64_t seed = (uint64_t)_i;

    for (size_t i = 0; i < size; i++)
        text[i] = likely[unit_below(&seed, _i < 2 ? 3 : sizeof(likely))];
    for (size_t i = 0; i < syscall_count(); i++) {
        const struct syscall *call = syscall_at(i);
        struct call_record record;
        struct output output = { 0 };

        notation_start(&record, (struct syscall_probe){ call, SYSCALL_ENTER }, SYSCALL_ABIS);
        for (int k = 0; k < call->nargs; k++)
            take_at_random(&record, k, text, size, &seed);
        for (int side = 0; side < SYSCALL_SIDES; side++)
            for (int k = 0; k < call->ncaptures[side]; k++)
                take_at_random(&record, (side ? SLOT_EXIT : SLOT_ENTER) + k, text, size, &seed);
        take_at_random(&record, SLOT_RESULT, text, size, &seed);
        take_at_random(&record, SLOT_NAME, text, size, &seed);
        notation_write(&record, &output);
        for (size_t k = 0; k < output.length; k++)
            if ((signed char)output.text[k] < 32)
                ck_abort_msg("%s has the byte %d", call->name, output.text[k]);
        free(output.text);
    }
    free(text);
}
END_TEST

void unit_add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_call_reads_as_it_does_in_strace, 0, ARRAY_COUNT(cases));
    tcase_add_loop_test(tests, any_fields_make_one_line_that_cannot_drive_a_terminal, 0, 12);
}
