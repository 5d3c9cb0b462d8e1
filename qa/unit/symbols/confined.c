#include "symbols/confined.h"
#include "symbols/patient_open.h"
#include "unit/unit.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

static struct why why;
static struct confined_reply reply;

static int call(struct confined *child, struct confined_call what)
{
    what.subject = "a.out";
    free(reply.bytes);
    return confined_call(child, &what, &reply, &why);
}

static int file_holding(const char *text)
{
    int fd = memfd_create("text", MFD_CLOEXEC);

    ck_assert_int_eq(pwrite(fd, text, strlen(text), 0), strlen(text));
    return fd;
}

static int echo(const void *input, size_t size, int fd, FILE *out, struct why *reason)
{
    static int calls;

    fwrite(input, size, 1, out);
    return why_set(reason, ++calls, "a\nreason");
}

START_TEST(a_child_takes_and_gives_megabytes_and_remembers)
{
    struct confined *child = confined_new();
    size_t size = 9 << 20;
    char *input = malloc(size);
    uint64_t seed = 1;

    for (size_t i = 0; i < size; i++)
        input[i] = (char)unit_below(&seed, 256);
    ck_assert_int_eq(call(child, (struct confined_call){ echo, input, size }), 1);
    ck_assert_uint_eq(reply.size, size);
    ck_assert(memcmp(reply.bytes, input, size) == 0);
    ck_assert_str_eq(why.text, "a?reason");
    ck_assert_int_eq(call(child, (struct confined_call){ echo }), 2);
    ck_assert_int_eq(call(NULL, (struct confined_call){ echo }), 1);
    confined_free(child);
    free(input);
}
END_TEST

static int read_both(const void *input, size_t size, int fd, FILE *out, struct why *reason)
{
    char given[8] = "", asked[8] = "";

    confined_step(7);
    if (read(fd, given, 7) < 0 || read(confined_ask("two", 4), asked, 7) < 0)
        return -errno;
    fprintf(out, "%s %s", given, asked);
    return confined_ask("", 1);
}

static int answer(void *context, uint64_t step, const void *question, size_t size)
{
    ck_assert_uint_eq(step, 7);
    return size > 1 ? file_holding(question) : -ENOENT;
}

START_TEST(it_is_handed_descriptors)
{
    struct confined_call what = { read_both, .fd = file_holding("one"), .answer = answer };

    ck_assert_int_eq(call(NULL, what), -ENOENT);
    ck_assert_str_eq(reply.bytes, "one two");
    ck_assert(!reply.is_lost);
}
END_TEST

static int try_things(const void *input, size_t size, int fd, FILE *out, struct why *reason)
{
    const int *ours = input;
    char byte;

    fprintf(out, "%d ", open("/dev/null", O_RDONLY) < 0 ? errno : 0);
    fprintf(out, "%d ", socket(AF_UNIX, SOCK_STREAM, 0) < 0 ? errno : 0);
    fprintf(out, "%d ", kill(ours[0], 0) < 0 ? errno : 0);
    fprintf(out, "%d", read(ours[1], &byte, 1) < 0 ? errno : 0);
    return 0;
}

static pid_t only_child(void)
{
    char path[64];
    pid_t pid = 0;

    snprintf(path, sizeof(path), "/proc/self/task/%d/children", gettid());
    FILE *children = fopen(path, "re");
    if (children && fscanf(children, "%d", &pid) != 1)
        pid = -1;
    if (children)
        fclose(children);
    return pid;
}

START_TEST(it_has_no_privilege_and_none_of_our_files)
{
    struct confined *child = confined_new();
    int ours[] = { getpid(), dup2(file_holding("secret"), 100) };
    char text[4096] = "";

    ck_assert_int_eq(call(child, (struct confined_call){ try_things, ours, sizeof(ours) }), 0);
    snprintf(text, sizeof(text), "%d %d %d %d", EPERM, EPERM, EPERM, EBADF);
    ck_assert_str_eq(reply.bytes, text);
    if (only_child()) { /* which needs CONFIG_PROC_CHILDREN */
        snprintf(text, sizeof(text), "/proc/%d/status", only_child());
        ck_assert_int_gt(read(open(text, O_RDONLY), text, sizeof(text) - 1), 0);
        ck_assert_ptr_nonnull(strstr(text, "CapPrm:\t0000000000000000"));
        ck_assert_ptr_nonnull(strstr(text, "Seccomp:\t2"));
        ck_assert_ptr_null(strstr(text, "Uid:\t0"));
    }
    confined_free(child);
}
END_TEST

static int hang(const void *input, size_t size, int fd, FILE *out, struct why *reason)
{
    confined_step(3);
    for (;;)
        confined_step(3);
    return 0;
}

static int crash(const void *input, size_t size, int fd, FILE *out, struct why *reason)
{
    confined_step(4);
    __builtin_trap();
}

START_TEST(one_that_hangs_or_crashes_is_replaced_and_its_step_is_known)
{
    struct confined *child = confined_new();

    ck_assert_int_eq(call(child, (struct confined_call){ echo }), 1);
    ck_assert_int_eq(call(child, (struct confined_call){ hang, .patience = CLOCK_SEC / 2 }),
                     -ETIME);
    ck_assert(reply.is_lost && reply.step == 3);
    ck_assert_ptr_nonnull(strstr(why.text, "reading a.out took over 0.5 seconds"));
    ck_assert_int_eq(call(child, (struct confined_call){ crash }), -ECHILD);
    ck_assert(reply.is_lost && reply.step == 4);
    ck_assert_ptr_nonnull(strstr(why.text, "a.out is damaged"));
    ck_assert_int_eq(call(child, (struct confined_call){ echo }), 1);
    confined_free(child);
}
END_TEST

static int open_after_a_byte(const void *request)
{
    char byte;

    return read(*(const int *)request, &byte, 1) == 1 ? open("/dev/null", O_RDONLY) : -EIO;
}

START_TEST(an_open_that_hangs_is_left_behind)
{
    int ends[2];

    ck_assert_int_eq(pipe(ends), 0);
    ck_assert_int_eq(write(ends[1], "", 1), 1);
    ck_assert_int_ge(patient_open(open_after_a_byte, ends, sizeof(*ends)), 0);
    ck_assert_int_eq(patient_open(open_after_a_byte, ends, sizeof(*ends)), -ETIME);
}
END_TEST

void unit_add_tests(TCase *tests)
{
    tcase_add_test(tests, a_child_takes_and_gives_megabytes_and_remembers);
    tcase_add_test(tests, it_is_handed_descriptors);
    tcase_add_test(tests, it_has_no_privilege_and_none_of_our_files);
    tcase_add_test(tests, one_that_hangs_or_crashes_is_replaced_and_its_step_is_known);
    tcase_add_test(tests, an_open_that_hangs_is_left_behind);
}
