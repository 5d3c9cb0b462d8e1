/* Real format files: a collection from many kernels, and those of the running one. */
#include "schema/format/format.h"
#include "unit/unit.h"

#include <errno.h>
#include <glob.h>
#include <limits.h>
#include <sched.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/wait.h>
#include <unistd.h>

#define COLLECTION "../shared/data/ftrace-formats/formats.tar.gz"
#define COLLECTION_FILES 4771
#define TRACEFS "/sys/kernel/tracing"
#define EVENT_SIZE 65536

struct tally {
    size_t files, refused; /* an empty file is refused too, but not counted */
};

static void run(char *const argv[])
{
    pid_t child;
    int status;

    ck_assert_int_eq(posix_spawnp(&child, argv[0], NULL, NULL, argv, environ), 0);
    ck_assert(waitpid(child, &status, 0) == child && status == 0);
}

static bool packs_a_blank_event(const struct format *format)
{
    static const char zeros[EVENT_SIZE];
    static uint32_t buffer[EVENT_SIZE];
    static const pmID common[PMEV_COMMONS];
    struct pmev_event event = { .data = zeros, .size = sizeof(zeros) };
    struct pmev_layout *layout = NULL;
    struct pmev_packer packer;
    bool packed =
        pmev_layout_new(format->name, common, format->fields, format->count, &layout) == 0 &&
        pmev_packer_init(&packer, buffer, sizeof(buffer)) == 0 &&
        pmev_layout_pack(layout, &event, PM_EVENT_FLAG_POINT, &packer) == 0;

    pmev_layout_free(layout);
    return packed;
}

static size_t occurrences(const char *text, const char *word)
{
    size_t count = 0;

    for (; (text = strstr(text, word)); text++)
        count++;
    return count;
}

static void check_file(const char *path, struct tally *tally)
{
    static char text[1 << 20];
    FILE *file = fopen(path, "r");
    struct format *format;
    struct why why = { "" };

    if (!file && errno == ENOENT) /* another tracer's probe, which has just gone */
        return;
    ck_assert_msg(file, "cannot open %s", path);
    size_t length = fread(text, 1, sizeof(text) - 1, file);
    text[length] = '\0';
    fclose(file);
    tally->files++;
    if (format_parse(text, length, &format, &why) < 0) {
        ck_assert_msg(why.text[0], "%s is refused with no reason", path);
        if (length > 0) {
            printf("%s: %s\n", path, why.text);
            tally->refused++;
        }
        return;
    }
    ck_assert_msg(format->count == occurrences(text, "field:"), "%s lost a field", path);
    ck_assert_msg(packs_a_blank_event(format), "%s has no usable layout", path);
    format_free(format);
}

static struct tally check_files(const char *pattern)
{
    struct tally tally = { 0 };
    glob_t paths;

    ck_assert_int_eq(glob(pattern, GLOB_NOSORT | GLOB_BRACE, NULL, &paths), 0);
    for (size_t i = 0; i < paths.gl_pathc; i++)
        check_file(paths.gl_pathv[i], &tally);
    globfree(&paths);
    fflush(stdout);
    return tally;
}

START_TEST(every_collected_format_gives_a_layout)
{
    char directory[] = "/tmp/ktrace-formats.XXXXXX", pattern[PATH_MAX];

    ck_assert_ptr_nonnull(mkdtemp(directory));
    run((char *[]){ "tar", "-xzf", COLLECTION, "-C", directory, NULL });
    snprintf(pattern, sizeof(pattern), "%s/*/events/*/{*/,}format", directory);
    struct tally tally = check_files(pattern);
    run((char *[]){ "rm", "-rf", directory, NULL });
    ck_assert_uint_eq(tally.files, COLLECTION_FILES);
    ck_assert_uint_eq(tally.refused, 0);
}
END_TEST

START_TEST(every_format_of_this_kernel_gives_a_layout)
{
    struct tally tally = check_files(TRACEFS "/events/*/*/format");

    ck_assert_uint_gt(tally.files, 0);
    ck_assert_uint_eq(tally.refused, 0);
}
END_TEST

static bool reach_tracefs(void)
{
    return access(TRACEFS "/events", R_OK) == 0 ||
           (unshare(CLONE_NEWNS) == 0 && mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0 &&
            mount("tracefs", TRACEFS, "tracefs", 0, NULL) == 0);
}

void unit_add_tests(TCase *tests)
{
    if (access(COLLECTION, R_OK) == 0)
        tcase_add_test(tests, every_collected_format_gives_a_layout);
    else
        unit_skip("every_collected_format_gives_a_layout", COLLECTION " is absent");
    if (reach_tracefs())
        tcase_add_test(tests, every_format_of_this_kernel_gives_a_layout);
    else
        unit_skip("every_format_of_this_kernel_gives_a_layout", "tracefs cannot be mounted");
}
