#include "base/perf/event.h"

#include "base/clock.h"

#include <errno.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

struct perf_event_attr perf_attributes(uint32_t type, uint64_t config)
{
    return (struct perf_event_attr){ .type = type,
                                     .size = sizeof(struct perf_event_attr),
                                     .config = config,
                                     .use_clockid = 1,
                                     .clockid = CLOCK_MONOTONIC };
}

uint64_t perf_now(void)
{
    return clock_now(CLOCK_MONOTONIC) - clock_monotonic_offset;
}

int perf_open(const struct perf_event_attr *attributes, int tid, int cpu)
{
    struct perf_event_attr copy = *attributes; /* the kernel may write to it */
    long fd = syscall(SYS_perf_event_open, &copy, tid, cpu, -1, PERF_FLAG_FD_CLOEXEC);

    return fd < 0 ? -errno : (int)fd;
}

int perf_explain(int code, const char *what, struct why *why)
{
    switch (-code) {
    case KERNEL_ENOTSUPP:
    case ENOEXEC:
        return why_set(why, -ENOTSUP,
                       "%s cannot be placed: the kernel cannot probe the instruction there", what);
    case EMFILE:
        return why_set(why, code,
                       "%s needs a descriptor for each probe, CPU and thread, and the agent has "
                       "too few; trace less, or raise its ulimit -n",
                       what);
    case ENOSYS:
        return why_set(why, -ENOTSUP, "%s needs perf events (CONFIG_PERF_EVENTS)", what);
    case EACCES:
    case EPERM:
        return why_set(why, code,
                       "the kernel refused a perf event for %s; the agent needs CAP_PERFMON, "
                       "CAP_SYS_ADMIN and CAP_IPC_LOCK",
                       what);
    default:
        return why_set(why, code, "the kernel refused %s: %s", what, strerror(-code));
    }
}
