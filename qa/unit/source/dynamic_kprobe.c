/* Real kprobes.  The functions and members are those of the guest's kernel, Linux 6.1. */
#include "unit/source/dynamic_rig.h"

#include "source/dynamic/kprobe_counts.h"

#include <errno.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

static size_t occurrences(const char *text, const char *part)
{
    size_t count = 0;

    for (; (text = strstr(text, part)); text++)
        count++;
    return count;
}

/* O_WRONLY with the kernel's O_LARGEFILE. */
#ifdef __aarch64__
#define LARGE_WRITE "131073"
#else
#define LARGE_WRITE "32769"
#endif

START_TEST(each_call_gives_one_event_with_named_and_typed_values)
{
    rig_enable("kprobe:do_sys_openat2(how->flags)");
    rig_enable("kretprobe:do_sys_openat2");
    rig_start();
    for (int i = 0; i < 100; i++)
        syscall(SYS_openat, AT_FDCWD, "/ktrace-qa/none", O_WRONLY);
    const char *events = rig_events();
    ck_assert_uint_eq(occurrences(events, ";"), 200);
    ck_assert_uint_eq(occurrences(events, "dfd=-100 filename=/ktrace-qa/none how="), 100);
    ck_assert_uint_eq(occurrences(events, " flags=" LARGE_WRITE ";retval=-2;"), 100);
}
END_TEST

START_TEST(members_are_followed_and_a_buffer_is_not_read)
{
    static char page[8192];
    int fd = memfd_create("probed", 0);

    memset(page, 'x', sizeof(page));
    ck_assert_int_eq(fchmod(fd, 0640), 0);
    rig_enable("kprobe:vfs_write(name=file->f_path.dentry->d_name.name, file->f_inode->i_mode,"
               " file->f_path.dentry->d_iname, first=buf[0]:u8, at=pos[0])");
    assert_contains(rig_describe(0), "u64 buf;");
    rig_start();
    ck_assert(write(fd, page, sizeof(page)) == sizeof(page));
    const char *events = rig_events();
    assert_contains(events, " count=8192 pos=");
    assert_contains(events, " name=memfd:probed i_mode=33184 d_iname=memfd:probed first=120 at=0;");
}
END_TEST

START_TEST(kernel_strings_bit_fields_arrays_and_enums_are_read)
{
    rig_enable("kprobe:__set_task_comm(to=buf:string, tsk->in_execve, tsk->comm[0]:u8,"
               " tsk->cred->cap_inheritable.cap, tsk->restart_block.nanosleep.type)");
    assert_contains(rig_describe(0), "u32 type;");
    prctl(PR_SET_NAME, "before");
    rig_start();
    prctl(PR_SET_NAME, "after");
    assert_contains(rig_events(), " exec=0 to=after in_execve=0 comm=98 cap=[0,0] type=");
    rig_start();
    if (fork() == 0)
        execl("/bin/true", "true", NULL);
    ck_assert_int_gt(syscall(SYS_wait4, -1, NULL, 0, NULL), 0);
    assert_contains(rig_events(), " exec=1 to=true in_execve=1 ");
}
END_TEST

START_TEST(an_argument_on_the_stack_is_read)
{
    int fd = memfd_create("probed", 0);

    rig_enable("kprobe:do_futex");
    rig_start();
    syscall(SYS_futex, &fd, 1000, 3, 0, 5, 77);
    assert_contains(rig_events(), " op=1000 val=3 timeout=0 uaddr2=5 val2=0 val3=77;");
}
END_TEST

START_TEST(a_module_has_types_of_its_own)
{
    struct stat status;

    ck_assert_uint_eq(rig_enable("kprobe:9p:v9fs_vfs_getattr_dotl(path->dentry->d_name.name)"), 1);
    ck_assert_str_eq(dynamic_probe_name(rig.probes[0]), "kprobe:9p:v9fs_vfs_getattr_dotl");
    rig_start();
    ck_assert_int_eq(stat("/usr/bin/true", &status), 0);
    assert_contains(rig_events(), " name=true;");
    rig_resolve("kprobe:p9_client_walk(oldfid->clnt->msize)");
    assert_contains(rig_describe(0), "u32 msize;");
}
END_TEST

#ifdef __aarch64__
#define BREAKPOINTS "kprobe:*_step*"
#define BREAKPOINT_HANDLER "kprobe:do_debug_exception"
#else
#define BREAKPOINTS "kprobe:*int3*"
#define BREAKPOINT_HANDLER "kprobe:do_int3"
#endif

START_TEST(every_member_of_a_glob_can_be_made)
{
    static const char *const globs[] = {
        BREAKPOINTS,           "kretprobe:vfs_*link", "kprobe:__*64_sys_getp?id",
        "kprobe:*ched_clock*", "kprobe:c_*",          "kprobe:console_show"
    };

    ck_assert_uint_ge(rig_enable(globs[_i]), 1);
}
END_TEST

START_TEST(functions_that_share_a_name_are_all_probed_without_types)
{
    char byte;
    int fd = open("/proc/cpuinfo", O_RDONLY);

    ck_assert_uint_eq(rig_enable("kprobe:c_start"), 1);
    assert_contains(rig_describe(0), "u64 arg6;");
    assert_contains(rig_describe(0), "note: the values have no types, as several functions");
    rig_enable("kretprobe:c_start");
    rig_start();
    ck_assert_int_eq(read(fd, &byte, 1), 1);
    const char *events = rig_events();
    size_t calls = occurrences(events, "arg1=");
    ck_assert_uint_ge(calls, 1);
    ck_assert_uint_eq(occurrences(events, "retval="), calls);
    ck_assert_uint_eq(occurrences(events, " namesake="), 2 * calls);
    rig_refused("kprobe:c_start(arg1->count)", "members are unknown");
}
END_TEST

START_TEST(mistakes_get_a_reason)
{
    rig_refused("kprobe:vfs_raed", "did you mean vfs_read");
    rig_refused("kprobe:9pnett:p9_client_walk",
                "no module \"9pnett\" is loaded; did you mean 9pnet");
    rig_refused("kprobe:vfs_read(fil)", "did you mean file");
    rig_refused("kprobe:vfs_read(file->f_pth)", "did you mean f_path");
    rig_refused(BREAKPOINT_HANDLER, "blacklist");
    rig_refused("kprobe:ftrace_ops_*", "nothing that matches");
    rig_refused("kprobe:start_kernel", "ran at boot");
    rig_refused("kprobe:s*", "the limit is 512");
    rig_resolve("kprobe:trace_clock_local");
    ck_assert_int_lt(dynamic_probe_create(rig.probes[0], rig.group, "e", &rig.why), 0);
    assert_contains(rig.why.text, "notrace");
}
END_TEST

#define SLEEPERS 2100
#define RETURN_SLOTS 2048

static void *sleep_on(void *fd)
{
    char byte;

    return (void *)read(*(int *)fd, &byte, 1);
}

/* Every reader misses or takes a slot before any leaves, as the pipe stays empty until then. */
START_TEST(callers_beyond_the_slots_are_counted_as_missed)
{
    pthread_attr_t small;
    pthread_t thread;
    _Atomic uint64_t missed = 0;
    struct kprobe_counts *counts = kprobe_counts_new(&missed);
    char event[MOUNT_NAME_SIZE];
    int ends[2];

    ck_assert_int_eq(pipe(ends), 0);
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 65536);
    rig_enable("kretprobe:pipe_read");
    for (int i = 0; i < SLEEPERS; i++)
        ck_assert_int_eq(pthread_create(&thread, &small, sleep_on, ends), 0);
    while (missed < SLEEPERS - RETURN_SLOTS) {
        sched_yield();
        kprobe_counts_update(counts);
    }
    kprobe_counts_update(counts);
    ck_assert_uint_eq(missed, SLEEPERS - RETURN_SLOTS);
    mount_owned_name("e0", event);
    ck_assert_uint_eq(kprobe_counts_of(counts, event).missed, missed);
    kprobe_counts_free(counts);
}
END_TEST

void unit_add_tests(TCase *tests)
{
    if (!getenv("KTRACE_GUEST")) {
        unit_skip("kprobes", "these need the kernel that qa/guest/boot starts");
        return;
    }
    if (!rig_attach(tests, "kprobe_events"))
        return;
    tcase_add_test(tests, each_call_gives_one_event_with_named_and_typed_values);
    tcase_add_test(tests, members_are_followed_and_a_buffer_is_not_read);
    tcase_add_test(tests, kernel_strings_bit_fields_arrays_and_enums_are_read);
    tcase_add_test(tests, an_argument_on_the_stack_is_read);
    tcase_add_test(tests, a_module_has_types_of_its_own);
    tcase_add_loop_test(tests, every_member_of_a_glob_can_be_made, 0, 6);
    tcase_add_test(tests, functions_that_share_a_name_are_all_probed_without_types);
    tcase_add_test(tests, mistakes_get_a_reason);
    tcase_add_test(tests, callers_beyond_the_slots_are_counted_as_missed);
}
