#include "source/tasks/uids.h"

#include "base/array.h"
#include "base/clock.h"
#include "source/tasks/namespaces.h"

#include <arpa/inet.h>
#include <errno.h>
#include <linux/cn_proc.h>
#include <linux/connector.h>
#include <linux/filter.h>
#include <linux/netlink.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#define PAYLOAD_AT (NLMSG_HDRLEN + sizeof(struct cn_msg))

struct uids {
    int fd;
    struct proc_event next;
    uint64_t next_time; /* 0 if there is no next */
};

static int announce(int fd, enum proc_cn_mcast_op operation)
{
    char message[PAYLOAD_AT + sizeof(operation)];
    struct nlmsghdr header = { .nlmsg_len = sizeof(message), .nlmsg_type = NLMSG_DONE };
    struct cn_msg address = { .id = { CN_IDX_PROC, CN_VAL_PROC }, .len = sizeof(operation) };

    memcpy(message, &header, sizeof(header));
    memcpy(message + NLMSG_HDRLEN, &address, sizeof(address));
    memcpy(message + PAYLOAD_AT, &operation, sizeof(operation));
    return send(fd, message, sizeof(message), 0) < 0 ? -1 : 0;
}

int uids_new(struct uids **out, struct why *why)
{
    struct sock_filter only_uids[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, PAYLOAD_AT + offsetof(struct proc_event, what)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, htonl(PROC_EVENT_UID), 0, 1),
        BPF_STMT(BPF_RET | BPF_K, UINT32_MAX),
        BPF_STMT(BPF_RET | BPF_K, 0),
    };
    struct sock_fprog program = { ARRAY_COUNT(only_uids), only_uids };
    struct sockaddr_nl group = { .nl_family = AF_NETLINK, .nl_groups = CN_IDX_PROC };

    if (!namespaces_have_host_pids()) /* the kernel would agree, and then send nothing */
        return why_set(why, -ENOTSUP,
                       "UID needs the agent in the host's PID namespace (--pid=host)");
    struct uids *uids = calloc(1, sizeof(*uids));
    if (!uids)
        return why_no_memory(why);
    uids->fd = socket(AF_NETLINK, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, NETLINK_CONNECTOR);
    if (uids->fd < 0 ||
        setsockopt(uids->fd, SOL_SOCKET, SO_ATTACH_FILTER, &program, sizeof(program)) < 0 ||
        bind(uids->fd, (struct sockaddr *)&group, sizeof(group)) < 0 ||
        announce(uids->fd, PROC_CN_MCAST_LISTEN) < 0) {
        int code = why_set(why, -ENOTSUP,
                           "UID needs a kernel with CONFIG_PROC_EVENTS, and the agent in the "
                           "host's network namespace (%s)",
                           strerror(errno));
        if (uids->fd >= 0)
            close(uids->fd);
        free(uids);
        return code;
    }
    *out = uids;
    return 0;
}

void uids_free(struct uids *uids)
{
    if (uids) {
        announce(uids->fd, PROC_CN_MCAST_IGNORE);
        close(uids->fd);
    }
    free(uids);
}

static bool receive(struct uids *uids, bool *lost)
{
    char message[PAYLOAD_AT + sizeof(uids->next)] = { 0 };

    while (recv(uids->fd, message, sizeof(message), 0) < 0) {
        if (errno != ENOBUFS)
            return false;
        *lost = true;
    }
    memcpy(&uids->next, message + PAYLOAD_AT, sizeof(uids->next));
    /* Its clock stops in a suspend, and ours does not. */
    uint64_t boot = clock_now(CLOCK_BOOTTIME);
    uint64_t awake = clock_now(CLOCK_MONOTONIC) - clock_monotonic_offset;
    uids->next_time = uids->next.timestamp_ns + (boot > awake ? boot - awake : 0);
    return true;
}

uint64_t uids_apply(struct uids *uids, struct tasks *tasks, uint64_t until, bool *lost)
{
    while (uids->next_time || receive(uids, lost)) {
        if (uids->next_time > until)
            return uids->next_time;
        tasks_changed_uid(tasks, uids->next.event_data.id.process_pid,
                          uids->next.event_data.id.r.ruid);
        uids->next_time = 0;
    }
    return UINT64_MAX;
}
