/* child.c - what a confined child does in place of main(). */
#include "base/array.h"
#include "symbols/code/capstone.h"
#include "symbols/confined/link.h"

#include <errno.h>
#include <grp.h>
#include <linux/capability.h>
#include <seccomp.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#define NOBODY 65534

/* Memory, the descriptors that it has, and the clock.  Any other call fails with EPERM. */
static const char *const allowed_calls[] = {
    "brk",     "mmap",         "munmap",  "mremap",     "mprotect",       "madvise",
    "read",    "lseek",        "pread64", "fstat",      "fcntl",          "newfstatat",
    "close",   "recvmsg",      "futex",   "sendmsg",    "clock_gettime",  "getrandom",
    "sysinfo", "rt_sigreturn", "exit",    "exit_group", "rt_sigprocmask", "restart_syscall"
};

static struct link parent = { LINK_SOCKET, NULL };
static volatile uint64_t *current_step; /* NULL in any other process */

bool confined_is_child(void)
{
    return current_step != NULL;
}

void confined_step(uint64_t step)
{
    if (current_step)
        *current_step = step;
}

int confined_ask(const void *question, size_t size)
{
    struct link_head head = { .kind = LINK_QUESTION, .size = size };
    struct iovec parts[] = { { &head, sizeof(head) }, { (void *)question, size } };
    int fd;

    if (link_send(&parent, parts, 2, -1) < 0 || link_receive(&parent, &head, sizeof(head), &fd) < 0)
        _exit(1);
    if (head.number < 0)
        return (int)head.number;
    return fd < 0 ? -EMFILE : fd;
}

/* A sanitizer has already reserved far more than the limit, so it counts from what is in use. */
static void limit_resources(void)
{
    FILE *usage = fopen("/proc/self/statm", "re"),
         *badness = fopen("/proc/self/oom_score_adj", "w");
    size_t pages = 0;

    if (usage && fscanf(usage, "%*u %*u %*u %*u %*u %zu", &pages) == 1) {
        rlim_t bytes = pages * getpagesize() + CONFINED_MEMORY_MAX;
        setrlimit(RLIMIT_DATA, &(struct rlimit){ bytes, bytes });
    }
    if (usage)
        fclose(usage);
    if (badness) {
        fputs("1000", badness);
        fclose(badness);
    }
    setrlimit(RLIMIT_CORE, &(struct rlimit){ 0, 0 });
}

static bool drop_privilege(void)
{
    struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3, 0 };
    struct __user_cap_data_struct held[2] = { 0 }, none[2] = { 0 };
    pid_t starter = getppid();

    /* Our parent has the same capabilities, and needs this one to kill another user's process. */
    if (syscall(SYS_capget, &header, held) == 0 && (held->effective & CAP_TO_MASK(CAP_KILL)) &&
        setgroups(0, NULL) == 0 && setresgid(NOBODY, NOBODY, NOBODY) == 0)
        (void)!setresuid(NOBODY, NOBODY, NOBODY);
    return syscall(SYS_capset, &header, none) == 0 && prctl(PR_SET_DUMPABLE, 0) == 0 &&
           prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == starter;
}

static bool filter_calls(void)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(EPERM));
    bool made = filter != NULL;

    for (size_t i = 0; made && i < ARRAY_COUNT(allowed_calls); i++) {
        int number = seccomp_syscall_resolve_name(allowed_calls[i]);
        made = number < 0 || seccomp_rule_add(filter, SCMP_ACT_ALLOW, number, 0) == 0;
    }
    made = made && seccomp_load(filter) == 0;
    seccomp_release(filter);
    return made;
}

static int run(const struct link_head *call, const void *input, int fd, char **reply, size_t *size,
               struct why *why)
{
    confined_fn *function = (confined_fn *)((intptr_t)confined_call + call->number);
    FILE *out = open_memstream(reply, size);

    if (!out)
        return why_no_memory(why);
    int result = function(input, call->size, fd, out, why);
    if (ferror(out) | fclose(out))
        result = why_no_memory(why);
    if (*size <= CONFINED_REPLY_MAX)
        return result;
    *size = 0;
    return why_set(why, -E2BIG, "the answer takes over %zu MiB; ask for less",
                   CONFINED_REPLY_MAX >> 20);
}

static bool serve_call(bool is_confined)
{
    struct link_head head;
    struct why why = { .at = WHY_NOWHERE };
    char *input, *reply = NULL;
    size_t size = 0;
    int fd;

    if (link_receive(&parent, &head, sizeof(head), &fd) < 0 || !(input = malloc(head.size + 1)))
        return false;
    bool served = link_receive(&parent, input, head.size, NULL) == 0;
    if (served && is_confined)
        head.number = run(&head, input, fd, &reply, &size, &why);
    else
        head.number = why_set(&why, -ENOTSUP,
                              "programs are read only by a confined process, and this kernel "
                              "cannot confine one (CONFIG_SECCOMP_FILTER)");
    head.kind = LINK_RESULT;
    head.size = size;
    struct iovec parts[] = { { &head, sizeof(head) }, { &why, sizeof(why) }, { reply, size } };
    served = served && link_send(&parent, parts, 3, -1) == 0;
    free(input);
    free(reply);
    return served;
}

/* As a constructor, this lets any program that links the layer be its own child.  glibc gives
 * constructors the arguments of main(). */
__attribute__((constructor)) static void take_over(int argc, char **argv)
{
    if (argc != 1 || strcmp(argv[0], CONFINED_NAME) != 0)
        return;
    void *page = mmap(NULL, sizeof(uint64_t), PROT_READ | PROT_WRITE, MAP_SHARED, LINK_STEP, 0);
    if (page == MAP_FAILED)
        _exit(1);
    current_step = page;
    closefrom(LINK_STEP);
    prctl(PR_SET_NAME, CONFINED_NAME);
    capstone_load(&(struct why){ 0 }); /* while it can still open files */
    limit_resources();
    bool is_confined = drop_privilege() && filter_calls();
    while (serve_call(is_confined))
        continue;
    _exit(0);
}
