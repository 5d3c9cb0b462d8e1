/* Random predicates against the running kernel's own filter, on this process's own events.
 *
 * Each cause is first recorded with no filter.  It is then repeated under each filter, and the
 * kernel's answer is whether anything reaches the buffer. */
#include "schema/format/format.h"
#include "unit/spec/model.h"
#include "unit/spec/sample.h"

#include <errno.h>
#include <fcntl.h>
#include <kbuffer.h>
#include <sched.h>
#include <signal.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define TRACEFS "/sys/kernel/tracing"
#define CAUSES 48
/* Some kernels take tens of milliseconds to replace a filter, and get fewer rounds. */
#define ROUNDS_MIN 15
#define ROUNDS_MAX 500
#define SECONDS_MAX 2
#define PAGE_MAX 65536
#define RECORD_MAX 1024

#define X16 "/xxxxxxxxxxxxxxx"
#define X64 X16 X16 X16 X16
static const char *const texts[] = {
    "dash",
    "bash",
    "load",
    "7zip",
    "!bang",
    "a\"b",
    "it's",
    "a*b",
    "[x]",
    "a\\b",
    "",
    "fifteen-letters",
    "b",
    "/no/such/file",
    X64 X64 X64 X64 X16,
};

static const long numbers[] = { -100, 777, 778, -1, 0x7fffffff, (long)0xffffff9c, LONG_MIN + 777 };

static char instance[64];

static const char *text_for(size_t cause)
{
    return texts[cause % COUNT(texts)];
}

static long number_for(size_t cause)
{
    return numbers[cause % COUNT(numbers)];
}

static void seek(size_t cause)
{
    uint64_t seed = cause;

    syscall(SYS_lseek, number_for(cause), (long)model_edge(&seed), (long)(cause % 3));
}

static void open_directory(size_t cause)
{
    long fd = syscall(SYS_openat, number_for(cause), text_for(cause / 2),
                      O_PATH | O_DIRECTORY | (cause % 4 ? O_CLOEXEC : 0L), 0L);

    if (fd >= 0)
        close((int)fd);
}

static void send_signal(size_t cause)
{
    siginfo_t info = { .si_code = -1 - (int)(cause % 2), .si_errno = (int)number_for(cause) };

    syscall(SYS_rt_sigqueueinfo, getpid(), cause % 3 ? SIGURG : SIGWINCH, &info);
}

static void rename_self(size_t cause)
{
    prctl(PR_SET_NAME, text_for(cause / 2));
}

static const struct probe {
    const char *path;
    void (*cause)(size_t cause);
    const char *names[8];
} probes[] = {
    { "syscalls/sys_enter_lseek",
      seek,
      { "fd", "fd", "offset", "offset", "whence", "COMM", "CPU", "common_pid" } },
    { "syscalls/sys_enter_openat",
      open_directory,
      { "dfd", "dfd", "filename", "filename", "filename", "flags", "comm", "TGID" } },
    { "signal/signal_generate",
      send_signal,
      { "sig", "errno", "errno", "code", "comm", "comm", "pid", "common_type" } },
    { "task/task_rename",
      rename_self,
      { "oldcomm", "oldcomm", "newcomm", "newcomm", "oom_score_adj", "COMM", "cpu", "pid" } },
};

struct trial {
    const struct probe *probe;
    struct pmev_layout *layout;
    struct kbuffer *reader;
    int pipe;
    struct pmev_event events[CAUSES];
    char records[CAUSES][RECORD_MAX];
    struct model model;
};

static int open_in_instance(const char *event, const char *file, int flags)
{
    char path[256];

    snprintf(path, sizeof(path), "%s/%s%s/%s", instance, *event ? "events/" : "", event, file);
    int fd = open(path, flags | O_CLOEXEC);
    ck_assert_msg(fd >= 0, "%s: %s", path, strerror(errno));
    return fd;
}

static void write_setting(const char *event, const char *file, const char *text)
{
    int fd = open_in_instance(event, file, O_WRONLY | O_TRUNC);

    ck_assert_msg(write(fd, text, strlen(text)) == (ssize_t)strlen(text),
                  "the kernel refused this %s: %.900s", file, text);
    close(fd);
}

static struct pmev_layout *read_layout(const char *event)
{
    static char text[PAGE_MAX];
    int fd = open_in_instance(event, "format", O_RDONLY);
    size_t length = 0;
    struct format *format;
    struct why why;

    for (ssize_t got; (got = read(fd, text + length, sizeof(text) - length)) > 0;)
        length += (size_t)got;
    close(fd);
    ck_assert_msg(format_parse(text, length, &format, &why) == 0, "%s", why.text);
    struct pmev_layout *layout = layout_of(format->fields, format->count);
    format_free(format);
    return layout;
}

/* Empties the buffer, and returns the size of the last record in it, or 0. */
static size_t drain(struct trial *trial, char record[RECORD_MAX])
{
    static _Alignas(uint64_t) char page[PAGE_MAX];
    size_t size = 0;

    while (read(trial->pipe, page, (size_t)getpagesize()) > 0) {
        kbuffer_load_subbuffer(trial->reader, page);
        for (const void *data = kbuffer_read_event(trial->reader, NULL); data;
             data = kbuffer_next_event(trial->reader, NULL)) {
            size = (size_t)kbuffer_event_size(trial->reader);
            ck_assert_uint_le(size, RECORD_MAX);
            memcpy(record, data, size);
        }
    }
    return size;
}

static size_t provoke(struct trial *trial, size_t cause, char record[RECORD_MAX])
{
    prctl(PR_SET_NAME, text_for(cause));
    drain(trial, record);
    trial->probe->cause(cause);
    return drain(trial, record);
}

static uint64_t accepted_by_kernel(struct trial *trial, const char *filter)
{
    char record[RECORD_MAX];
    uint64_t accepted = 0;

    write_setting(trial->probe->path, "filter", *filter ? filter : "0");
    for (size_t i = 0; i < CAUSES; i++)
        accepted |= (uint64_t)(provoke(trial, i, record) > 0) << i;
    return accepted;
}

static void listen_to_this_process(struct trial *trial, int cpu)
{
    cpu_set_t *only = CPU_ALLOC(cpu + 1);
    char text[64];

    CPU_ZERO_S(CPU_ALLOC_SIZE(cpu + 1), only);
    CPU_SET_S(cpu, CPU_ALLOC_SIZE(cpu + 1), only);
    ck_assert_int_eq(sched_setaffinity(0, CPU_ALLOC_SIZE(cpu + 1), only), 0);
    CPU_FREE(only);
    snprintf(text, sizeof(text), "%d", getpid());
    write_setting("", "set_event_pid", text);
    write_setting(trial->probe->path, "enable", "1");
    snprintf(text, sizeof(text), "per_cpu/cpu%d/trace_pipe_raw", cpu);
    trial->pipe = open_in_instance("", text, O_RDONLY | O_NONBLOCK);
    trial->reader = kbuffer_alloc(KBUFFER_LSIZE_SAME_AS_HOST, KBUFFER_ENDIAN_SAME_AS_HOST);
}

static void begin_trial(struct trial *trial, const struct probe *probe)
{
    int cpu = sched_getcpu();

    trial->probe = probe;
    trial->layout = read_layout(probe->path);
    listen_to_this_process(trial, cpu);
    for (size_t i = 0; i < CAUSES; i++) {
        struct pmev_event *event = &trial->events[i];

        *event = (struct pmev_event){ .cpu = cpu, .pid = getpid(), .tid = getpid() };
        snprintf(event->comm, sizeof(event->comm), "%.15s", text_for(i));
        event->data = trial->records[i];
        event->size = provoke(trial, i, trial->records[i]);
        ck_assert_msg(event->size > 0, "%s: cause %zu gave no event", probe->path, i);
    }
    trial->model = (struct model){ .seed = (uint64_t)(probe - probes),
                                   .layout = trial->layout,
                                   .names = probe->names,
                                   .nnames = COUNT(probe->names),
                                   .events = trial->events,
                                   .nevents = CAUSES };
}

static void end_trial(struct trial *trial)
{
    close(trial->pipe);
    kbuffer_free(trial->reader);
    pmev_layout_free(trial->layout);
}

static void assert_answers_agree(struct trial *trial)
{
    char *text;

    trial->model.kernel_dialect = true;
    model_predicate(&trial->model, &text);
    struct filter *filter = filter_of(text, trial->layout);
    uint64_t ours = accepted_by(filter, trial->events, CAUSES);
    uint64_t kernel = accepted_by_kernel(trial, text);
    ck_assert_msg(ours == kernel, "%.900s: ours %" PRIx64 ", the kernel's %" PRIx64, text, ours,
                  kernel);
    filter_free(filter);
    free(text);
}

/* Returns whether the kernel was spared anything. */
static bool assert_nothing_is_lost(struct trial *trial, size_t count)
{
    struct filter *filters[2];
    char kernel[FILTER_KERNEL_MAX], *text;
    uint64_t wanted = 0;

    trial->model.kernel_dialect = false;
    for (size_t i = 0; i < count; i++) {
        model_predicate(&trial->model, &text);
        filters[i] = filter_of(text, trial->layout);
        wanted |= accepted_by(filters[i], trial->events, CAUSES);
        free(text);
    }
    filter_render((const struct filter *const *)filters, count, kernel);
    for (size_t i = 0; i < count; i++)
        filter_free(filters[i]);
    if (!*kernel)
        return false;

    uint64_t passed = accepted_by_kernel(trial, kernel);
    ck_assert_msg(!(wanted & ~passed), "%.900s loses events %" PRIx64, kernel, wanted & ~passed);
    return passed != (UINT64_C(1) << CAUSES) - 1;
}

START_TEST(the_kernel_agrees_and_push_down_loses_nothing)
{
    static struct trial trial;
    time_t deadline = time(NULL) + SECONDS_MAX;
    int round = 0, narrowed = 0;

    begin_trial(&trial, &probes[_i]);
    for (; round < ROUNDS_MIN || (round < ROUNDS_MAX && time(NULL) < deadline); round++) {
        assert_answers_agree(&trial);
        narrowed += assert_nothing_is_lost(&trial, 1) + assert_nothing_is_lost(&trial, 2);
    }
    ck_assert_int_gt(narrowed, round / 8);
    end_trial(&trial);
}
END_TEST

static void clear_events(void)
{
    write_setting("", "set_event", "");
}

/* This pair runs outside the tests' processes, so the instance goes even if they fail. */
static void make_instance(void)
{
    snprintf(instance, sizeof(instance), TRACEFS "/instances/ktrace_%d_pushdown", getpid());
    ck_assert_msg(mkdir(instance, 0700) == 0, "%s: %s", instance, strerror(errno));
}

static void remove_instance(void)
{
    ck_assert_msg(rmdir(instance) == 0, "%s: %s", instance, strerror(errno));
}

static const char *mount_tracefs(void)
{
    static const ino_t root_pid_namespace = 0xeffffffc;
    struct stat namespace;

    if (geteuid() != 0)
        return "it needs root";
    if (stat("/proc/self/ns/pid", &namespace) == 0 && namespace.st_ino != root_pid_namespace)
        return "it needs the root PID namespace";
    if (unshare(CLONE_NEWNS) < 0 || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0 ||
        (mount("tracefs", TRACEFS, "tracefs", 0, NULL) < 0 && errno != EBUSY))
        return "tracefs cannot be mounted";
    return access(TRACEFS "/events/syscalls", F_OK) < 0 ? "no system call events" : NULL;
}

void unit_add_tests(TCase *tests)
{
    const char *obstacle = mount_tracefs();

    if (obstacle) {
        unit_skip("the_kernel_agrees_and_push_down_loses_nothing", obstacle);
        return;
    }
    tcase_add_unchecked_fixture(tests, make_instance, remove_instance);
    tcase_add_checked_fixture(tests, clear_events, NULL);
    tcase_add_loop_test(tests, the_kernel_agrees_and_push_down_loses_nothing, 0, COUNT(probes));
}
