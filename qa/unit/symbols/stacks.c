/* The table of stacks, and naming the stacks of real processes. */
#include "base/clock.h"
#include "schema/frame.h"
#include "symbols/stacks/namer.h"
#include "symbols/stacks/perf_map.h"
#include "unit/unit.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/perf_event.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/fanotify.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/sendfile.h>
#include <sys/sysinfo.h>
#include <sys/wait.h>
#include <unistd.h>

#define assert_starts(text, start)                                                                 \
    ck_assert_msg(strncmp(text, start, strlen(start)) == 0, "\"%s\" is not \"%s...\"", text, start)

static _Atomic size_t memory;
static struct stack_table *table;
static struct namer *namer;
static sem_t named;
static char text[STACK_TEXT_MAX + 1];

static const char *text_of(uint64_t id, size_t size)
{
    text[stack_table_append(table, id, text, 0, size)] = '\0';
    return text;
}

static uint64_t add(const char *lines)
{
    return stack_table_add(table, lines, strlen(lines));
}

START_TEST(the_table_keeps_within_its_budget_and_never_gives_a_wrong_text)
{
    static uint64_t ids[20000];
    char lines[128];
    size_t kept = 0;

    table = stack_table_new(100000, &memory);
    uint64_t busy = add("leaf\nmain");
    ck_assert_uint_eq(add("leaf\nmain"), busy);
    for (size_t i = 0; i < 20000; i++) {
        snprintf(lines, sizeof(lines), "f%zu\ng%zu\nmain", i, i % 7);
        ids[i] = add(lines);
        ck_assert(stack_table_touch(table, busy) && memory <= 100000);
    }
    for (size_t i = 0; i < 20000; i++) {
        snprintf(lines, sizeof(lines), "f%zu\ng%zu\nmain", i, i % 7);
        kept += strcmp(text_of(ids[i], 100), lines) == 0;
        ck_assert_str_eq(text, kept ? lines : FRAME_FORGOTTEN);
    }
    ck_assert_uint_gt(kept, 300);
    ck_assert_str_eq(text_of(busy, 10), "leaf\n" FRAME_CUT);
    ck_assert_str_eq(text_of(STACK_UNNAMED, 100), FRAME_UNNAMED);
    stack_table_free(table);
    ck_assert_uint_eq(memory, 0);
}
END_TEST

static const struct {
    const char *line, *parts;
} frames[] = {
    { "vfs_read+0x1f", "kernel vfs_read||:0" },
    { "nfs_write [nfs]", "kernel nfs_write|nfs|:0" },
    { FRAME_UNKNOWN_KERNEL, "kernel [unknown]|kernel|:0" },
    { "main+0x4 (/my (old) app) a.c:12", "main|/my (old) app|a.c:12" },
    { "f::operator() [inlined] (/a) b.h:7", "f::operator()|/a|b.h:7" },
    { "JS:*f (/a.js:1)+0x10 ([jit])", "JS:*f (/a.js:1)|[jit]|:0" },
    { "0x1234 (/lib/x:1)", "0x1234|/lib/x:1|:0" },
    { "0x7f00", "0x7f00||:0" },
    { FRAME_UNKNOWN, "[unknown]||:0" },
    { FRAME_INCOMPLETE, "mark [incomplete]||:0" },
};

START_TEST(a_frame_is_read_back)
{
    const char *at = frames[_i].line, *end = strchr(at, '\0');
    struct frame frame;

    ck_assert(frame_next(&at, end, &frame));
    snprintf(text, sizeof(text), "%s%s%.*s|%.*s|%.*s:%u", frame.is_kernel ? "kernel " : "",
             frame.is_mark ? "mark " : "", (int)frame.function.length, frame.function.start,
             (int)frame.object.length, frame.object.start ?: "", (int)frame.file.length,
             frame.file.start ?: "", frame.line);
    ck_assert_str_eq(text, frames[_i].parts);
    ck_assert(!frame_next(&at, end, &frame));
}
END_TEST

START_TEST(the_last_line_of_a_perf_map_holds_once_it_is_whole)
{
    int fd = memfd_create("map", 0);
    uint64_t start;

    snprintf(text, sizeof(text), "/proc/self/fd/%d", fd);
    struct perf_map *map = perf_map_new(open(text, O_RDONLY));
    for (int i = 2000; i > 0; i--)
        dprintf(fd, "%x 10 old %d\r\n", 16 * i, i);
    dprintf(fd, "junk\n\n50 0 empty\n0x20 8 %02000d\n10 8 ne", 0);
    perf_map_update(map);
    ck_assert_str_eq(perf_map_name(map, 0x11, &start), "old 1");
    ck_assert_str_eq(perf_map_name(map, 0x50, &start), "old 5");
    assert_starts(perf_map_name(map, 0x20, &start), "000");
    dprintf(fd, "w\n");
    perf_map_update(map);
    ck_assert_str_eq(perf_map_name(map, 0x11, &start), "new");
    ck_assert_uint_eq(start, 0x10);
    ck_assert_ptr_null(perf_map_name(map, 0xf, &start));
    perf_map_free(map);
}
END_TEST

static void note_named(void *context)
{
    sem_post(&named);
}

static void start_namer(void)
{
    struct why why;

    table = stack_table_new(1 << 20, &memory);
    sem_init(&named, 0, 0);
    ck_assert_int_eq(
        namer_new(&(struct namer_options){ table, 1 << 20, &memory, note_named }, &namer, &why), 0);
}

static void end_namer(void)
{
    namer_free(namer);
    stack_table_free(table);
    ck_assert_uint_eq(memory, 0);
}

static bool was_known;

static const char *name(pid_t pid, uint64_t nsec, const void *address)
{
    uint64_t id, user = (uintptr_t)address;
    struct stack_sample sample = { pid, nsec, .user = &user, .nuser = 1 };

    if (!(was_known = namer_submit(namer, &sample, &id))) {
        namer_tend(namer, true);
        for (uint64_t ticket = id; !namer_redeem(namer, ticket, &id);)
            sem_wait(&named);
    }
    return text_of(id, STACK_TEXT_MAX);
}

static uint64_t now(void)
{
    return clock_now(CLOCK_BOOTTIME);
}

START_TEST(a_stack_is_named_once)
{
    start_namer();
    name(getpid(), now(), (char *)a64l + 2);
    assert_starts(text, "a64l+0x2 (/");
    ck_assert(!was_known);
    name(getpid(), now(), (char *)a64l + 2);
    assert_starts(text, "a64l+0x2 (/");
    ck_assert(was_known);
    ck_assert_ptr_nonnull(strstr(name(getpid(), now(), note_named), ") stacks.c:"));
    ck_assert_str_eq(name(getpid(), now(), (void *)0x10), "0x10\n" FRAME_INCOMPLETE);
    ck_assert_str_eq(name(INT32_MAX, now(), (void *)0x20), "0x20\n" FRAME_INCOMPLETE);
    end_namer();
}
END_TEST

static void wait_for(pid_t child)
{
    int status;

    ck_assert(waitpid(child, &status, 0) == child && status == 0);
}

START_TEST(a_process_that_has_ended_has_what_it_had_at_each_moment)
{
    static const char *const paths[] = { "/usr/bin/env", "/usr/bin/sleep" };
    void *place = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    uint64_t *times = mmap(NULL, 16, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

    start_namer();
    for (int round = 0; round < 300; round++) { /* more than once round the log */
        pid_t child = fork();
        for (int i = 0; child == 0 && i < 2; i++) {
            if (mmap(place, 1, PROT_EXEC, MAP_PRIVATE | MAP_FIXED, open(paths[i], O_RDONLY), 0) !=
                place)
                _exit(1);
            times[i] = now();
        }
        if (child == 0)
            _exit(execl("/bin/true", "true", NULL));
        wait_for(child);
        name(child, times[0], place);
        assert_starts(text, "0x0 (/usr/bin/env)");
        name(child, times[1], place);
        assert_starts(text, "0x0 (/usr/bin/sleep)");
        name(child, times[0], wait_for); /* which only its parent was seen to map */
        ck_assert_ptr_nonnull(strstr(text, "wait_for+0x0 (/"));
        ck_assert_ptr_null(strstr(name(child, now(), place), "(/usr/bin/sleep)"));
    }
    end_namer();
}
END_TEST

START_TEST(a_perf_map_is_taken_only_from_its_own_user_and_never_through_a_link)
{
    char path[64], target[80];
    const char *got[3];

    snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
    snprintf(target, sizeof(target), "%s.real", path);
    int fd = open(target, O_WRONLY | O_CREAT | O_EXCL, 0644);
    dprintf(fd, "1000 100 compiled\n");
    start_namer();
    ck_assert_int_eq(symlink(target, path), 0);
    got[0] = strdupa(name(getpid(), now(), (void *)0x1001));
    ck_assert(rename(target, path) == 0 && fchown(fd, 12345, 0) == 0);
    got[1] = strdupa(name(getpid(), now(), (void *)0x1002));
    ck_assert_int_eq(fchown(fd, 0, 0), 0);
    got[2] = name(getpid(), now(), (void *)0x1003);
    unlink(path);
    assert_starts(got[0], "0x1001\n");
    assert_starts(got[1], "0x1002\n");
    assert_starts(got[2], "compiled+0x3 ([jit])\n");
    end_namer();
}
END_TEST

/* Permission that is never given stands for a file system that hangs: first on open, then on read.
 */
START_TEST(a_file_that_hangs_costs_only_its_own_frames_their_names)
{
    char path[] = "/tmp/ktrace-qa.XXXXXX";
    int fd = mkstemp(path), guard = fanotify_init(FAN_CLASS_CONTENT | FAN_CLOEXEC, O_RDONLY);

    ck_assert_int_gt(sendfile(fd, open("/usr/bin/env", O_RDONLY), NULL, 1 << 20), 0);
    char *code = mmap(NULL, 1, PROT_EXEC, MAP_PRIVATE, fd, 0);
    start_namer();
    name(getpid(), now(), note_named); /* which may be on the same device */
    int marked = fanotify_mark(guard, FAN_MARK_ADD, _i ? FAN_ACCESS_PERM : FAN_OPEN_PERM, 0, path);
    unlink(path);
    ck_assert_int_eq(marked, 0);
    for (int round = 0; round < 2; round++) {
        uint64_t began = now(), id,
                 chain[] = { (uintptr_t)code, (uintptr_t)note_named + 1 + round };
        struct stack_sample sample = { getpid(), began, .user = chain, .nuser = 2 };

        ck_assert(!namer_submit(namer, &sample, &id));
        /* As the capture does, or a busy machine would overrun the log of mappings meanwhile. */
        for (uint64_t ticket = id; !namer_redeem(namer, ticket, &id);) {
            ck_assert_uint_lt(now() - began, 60 * CLOCK_SEC);
            namer_await(namer, ticket, clock_now(CLOCK_MONOTONIC) + 50 * CLOCK_MSEC);
            namer_tend(namer, true);
        }
        text_of(id, STACK_TEXT_MAX);
        assert_starts(text, "0x0 (/tmp/ktrace-qa.");
        ck_assert_ptr_nonnull(strstr(text, "note_named"));
        ck_assert_int_eq(now() - began > 2 * CLOCK_SEC, round == 0);
    }
    close(guard);
    end_namer();
}
END_TEST

static void set_online(int cpu, bool online)
{
    char path[64];

    snprintf(path, sizeof(path), "/sys/devices/system/cpu/cpu%d/online", cpu);
    int fd = open(path, O_WRONLY);
    ck_assert(write(fd, online ? "1" : "0", 1) == 1 && close(fd) == 0);
}

static bool map_on(int cpu, const char *path, void *place)
{
    cpu_set_t only = { 0 };

    CPU_SET(cpu, &only);
    return sched_setaffinity(0, sizeof(only), &only) == 0 &&
           mmap(place, 1, PROT_EXEC, MAP_PRIVATE | MAP_FIXED, open(path, O_RDONLY), 0) == place;
}

/* The CPU is offline at the start, or else it goes and comes back later. */
START_TEST(a_cpu_that_comes_online_is_logged)
{
    char *place = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    uint64_t *mapped_at = mmap(NULL, 8, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

    set_online(3, _i);
    start_namer();
    ck_assert(map_on(0, "/usr/bin/env", place));
    name(getpid(), now(), place);
    set_online(3, false);
    set_online(3, true);
    assert_starts(text, "0x0 (/usr/bin/env)");
    ck_assert(map_on(3, "/usr/bin/sleep", place));
    name(getpid(), now(), place + 1);
    assert_starts(text, "0x1 (/usr/bin/sleep)");

    pid_t child = fork();
    if (child == 0) {
        bool is_mapped = map_on(3, "/usr/bin/env", place);
        *mapped_at = now();
        _exit(!is_mapped);
    }
    wait_for(child);
    name(child, *mapped_at, place);
    assert_starts(text, "0x0 (/usr/bin/env)");
    end_namer();
}
END_TEST

/* Takes back the room in this process's rings.  A flood would fill those of other tests too. */
static void fill_rings(void)
{
    FILE *maps = fopen("/proc/self/maps", "r");
    char line[PATH_MAX];

    while (fgets(line, sizeof(line), maps)) {
        struct perf_event_mmap_page *page;

        if (strstr(line, "[perf_event]") && sscanf(line, "%p", (void **)&page) == 1)
            page->data_tail = page->data_head - page->data_size + 1;
    }
    fclose(maps);
}

/* The kernel would tell of the loss only with this CPU's next record. */
START_TEST(a_mapping_that_a_full_log_has_lost_is_not_misnamed)
{
    char *place = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    int cpu = sched_getcpu();

    start_namer();
    ck_assert(map_on(cpu, "/usr/bin/env", place));
    name(getpid(), now(), place);
    assert_starts(text, "0x0 (/usr/bin/env)");
    fill_rings();
    ck_assert(map_on(cpu, "/usr/bin/sleep", place));
    /* That news may come while the process is being listed, which leaves one stack unnamed. */
    for (int cpus = get_nprocs(); cpus >= 0; cpus--)
        if (!strstr(name(getpid(), now(), place), FRAME_INCOMPLETE))
            break;
    assert_starts(text, "0x0 (/usr/bin/sleep)");
    end_namer();
}
END_TEST

void unit_add_tests(TCase *tests)
{
    if (getenv("KTRACE_GUEST")) { /* it changes the machine, and the rest need no second run */
        tcase_add_loop_test(tests, a_cpu_that_comes_online_is_logged, 0, 2);
        return;
    }
    tcase_add_test(tests, the_table_keeps_within_its_budget_and_never_gives_a_wrong_text);
    tcase_add_loop_test(tests, a_frame_is_read_back, 0, sizeof(frames) / sizeof(*frames));
    tcase_add_test(tests, the_last_line_of_a_perf_map_holds_once_it_is_whole);
    tcase_add_test(tests, a_stack_is_named_once);
    if (geteuid() != 0) {
        unit_skip("ended processes and perf maps", "perf and chown need root");
        return;
    }
    tcase_add_test(tests, a_process_that_has_ended_has_what_it_had_at_each_moment);
    tcase_add_test(tests, a_mapping_that_a_full_log_has_lost_is_not_misnamed);
    tcase_add_test(tests, a_perf_map_is_taken_only_from_its_own_user_and_never_through_a_link);
    int guard = fanotify_init(FAN_CLASS_CONTENT | FAN_CLOEXEC, O_RDONLY);
    if (guard >= 0 && close(guard) == 0)
        tcase_add_loop_test(tests, a_file_that_hangs_costs_only_its_own_frames_their_names, 0, 2);
    else
        unit_skip("a file that hangs", "this kernel has no fanotify permission events");
}
