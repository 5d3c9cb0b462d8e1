#include "pmktrace/calls/habits.h"

#include "base/array.h"

#include <linux/futex.h>
#include <netinet/in.h>

/* The host may be another architecture, and these are the same on all. */
enum { OPEN_CREATES = 020000100, REMAP_FIXED = 2, LEVEL_SOCKET = 1 };
enum { DUPFD, GETFD, SETFD, GETFL, SETFL, DUPFD_CLOEXEC = 1030, SETPIPE_SZ, GETPIPE_SZ };

typedef void habit_fn(const struct call_record *record, struct habit *habit);

static void of_open(const struct call_record *record, struct habit *habit)
{
    habit->nargs -= !(notation_number(record, habit->nargs - 2) & OPEN_CREATES);
}

static void of_fcntl(const struct call_record *record, struct habit *habit)
{
    uint64_t command = notation_number(record, 1);

    if (command == GETFD || command == GETFL || command == GETPIPE_SZ)
        habit->nargs = 2;
    if (command == DUPFD || command == DUPFD_CLOEXEC || command == SETPIPE_SZ)
        habit->names[2] = "";
    if (command == GETFD || command == SETFD)
        habit->names[2] = "descriptor";
    if (command == GETFL || command == SETFL)
        habit->names[2] = "open";
    if (command == GETFD || command == GETFL)
        habit->result_names = habit->names[2];
}

static void of_futex(const struct call_record *record, struct habit *habit)
{
    uint64_t command = notation_number(record, 1) & (uint32_t)FUTEX_CMD_MASK;

    if (command == FUTEX_WAKE)
        habit->nargs = 3;
    if (command == FUTEX_WAIT)
        habit->nargs = 4;
    if (command == FUTEX_WAIT_BITSET)
        habit->unused = 4;
}

static void of_mremap(const struct call_record *record, struct habit *habit)
{
    habit->nargs -= !(notation_number(record, 3) & REMAP_FIXED);
}

static void of_socket(const struct call_record *record, struct habit *habit)
{
    uint64_t family = notation_number(record, 0);

    if (family == AF_INET || family == AF_INET6)
        habit->names[2] = "protocol";
    if (family == AF_NETLINK)
        habit->names[2] = "netlink";
}

static void of_option(const struct call_record *record, struct habit *habit)
{
    static const char *const names[] = { [IPPROTO_IP] = "option_ip",
                                         [LEVEL_SOCKET] = "option_socket",
                                         [IPPROTO_TCP] = "option_tcp",
                                         [IPPROTO_IPV6] = "option_ipv6" };
    uint64_t level = notation_number(record, 1);

    if (level < ARRAY_COUNT(names))
        habit->names[2] = names[level];
}

static void of_umask(const struct call_record *record, struct habit *habit)
{
    (void)record;
    habit->result_names = "mode";
}

struct habit habit_of(const struct call_record *record)
{
    static const struct {
        const char *call;
        habit_fn *apply;
    } habits[] = {
        { "openat", of_open },       { "open", of_open },     { "fcntl", of_fcntl },
        { "fcntl64", of_fcntl },     { "futex", of_futex },   { "futex_time64", of_futex },
        { "mremap", of_mremap },     { "socket", of_socket }, { "getsockopt", of_option },
        { "setsockopt", of_option }, { "umask", of_umask },
    };
    const struct syscall *call = record->probe.call;
    struct habit habit = { .nargs = call->nargs };

    for (size_t i = 0; i < ARRAY_COUNT(habits); i++)
        if (habits[i].call[0] == call->name[0] && strcmp(habits[i].call, call->name) == 0)
            habits[i].apply(record, &habit);
    return habit;
}
