#include "pmdas/trace/config.h"
#include "unit/pmda/scratch.h"
#include "unit/unit.h"

#include "base/array.h"

#include <string.h>

#define BYTES(text) text, sizeof(text) - 1
#define LONG_NAME "a_name_of_sixty_four_characters_which_is_the_most_that_is_taken_"
#define CLEAN "2097152 4096 [a=x:y; z:w\nset self=yes] [b=x:y]"

/* The outcome is the settings and streams, or a part of the refusal. */
static const struct {
    const char *text;
    size_t size;
    const char *outcome;
} files[] = {
    { BYTES(""), "1073741824 65536" },
    { BYTES("[agent]\nmemory = 2MiB\nbacklog = 4KiB\n[streams]\na = x:y; z:w\n  set self=yes\n"
            "b = x:y\n"),
      CLEAN },
    { BYTES("\xef\xbb\xbf[Agent]\r\nMEMORY=2 MiB # note\r\n\r\nbacklog=4096\r\n[STREAMS]\r\n"
            "a =\r\n\tx:y; z:w \r\n# note\r\n\r\n\tset self=yes\r\nb=x:y"),
      CLEAN },
    { BYTES("  [agent]\n    memory = 2MiB\n    backlog = 4KiB\n  [ streams ]\n    a = x:y; z:w\n"
            "      set self=yes\n    b = x:y\n"),
      CLEAN },
    { BYTES("[streams]\n" LONG_NAME " = x:y\n  z if n == 1\n"),
      "[" LONG_NAME "=x:y\nz if n == 1]" },
    { BYTES("# note\r[agent]\rmemory = 2MiB\r"), ":1: lines must end with LF or CRLF" },
    { BYTES("\xff\xfe[\0a\0]\0\n\0"), ":1: the file is not UTF-8" },
    { BYTES("[streams]\na = x:y\0 if n == 1"), ":2: the file is not UTF-8" },
    { BYTES("memory = 2MiB\n"), ":1: \"memory\" must come under" },
    { BYTES("[agent]\nmemroy = 2MiB\n"), ":2: [agent] has memory, user_memory" },
    { BYTES("[agent]\nmemory = 10\n"), ":2: memory must be at least" },
    { BYTES("[agent]\nmemory = 2 048MiB\n"), ":2: " },
    { BYTES("[agent]\nmemory = 2MiB\nmemory = 4MiB\n"), ":3: memory is set on line 2 too" },
    { BYTES("[agent\n"), ":1: expected [SECTION]" },
    { BYTES("[streams]\na = x:y\nx:z\n"), ":3: expected NAME = VALUE; indent" },
    { BYTES("[streams]\na = x:y\na = x:z\n"), ":3: a is defined on line 2 too" },
    { BYTES("[streams]\n\na-b = x:y\n"), ":3: write NAME = SPEC" },
    { BYTES("[streams]\na = x:y if (\nb = x:y\n"), ":2: the clause ends too soon" },
    { BYTES("[streams]\na =\n"), ":2: the definition of a names no probe" },
};

static void expect_outcome(const char *text, size_t size, const char *wanted)
{
    struct scratch file = scratch_new(text, size);
    struct config config;
    struct why outcome;

    if (config_read(file.path, false, &config, &outcome) == 0) {
        char *end = outcome.text + sprintf(outcome.text, "%lu %lu", config.memory, config.backlog);
        for (const struct config_stream *each = config.streams; each; each = each->next)
            end += sprintf(end, " [%s=%s]", each->name, each->spec);
    }
    config_clear(&config);
    ck_assert_msg(strstr(outcome.text, wanted), "got: %s", outcome.text);
}

START_TEST(a_file_is_understood_or_refused_with_its_line)
{
    expect_outcome(files[_i].text, files[_i].size, files[_i].outcome);
}
END_TEST

START_TEST(a_line_that_is_too_long_is_refused)
{
    static char text[100000] = "[streams]\na = x:y";

    memset(text + strlen(text), ' ', sizeof(text) - strlen(text));
    expect_outcome(text, sizeof(text), ":2: the line is too long");
}
END_TEST

START_TEST(only_the_default_file_may_be_absent)
{
    struct config config;
    struct why why;

    ck_assert_int_eq(config_read("/proc/absent", true, &config, &why), 0);
    ck_assert_int_lt(config_read("/proc/absent", false, &config, &why), 0);
    ck_assert_int_lt(config_read("/proc", true, &config, &why), 0);
    ck_assert_int_eq(config_read("src/pmdas/trace/ktrace.conf", false, &config, &why), 0);
    config_clear(&config);
}
END_TEST

void unit_add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_file_is_understood_or_refused_with_its_line, 0,
                        ARRAY_COUNT(files));
    tcase_add_test(tests, a_line_that_is_too_long_is_refused);
    tcase_add_test(tests, only_the_default_file_may_be_absent);
}
