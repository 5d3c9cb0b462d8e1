#include "pmdas/trace/reply.h"

#include "base/procfs.h"
#include "pmdas/trace/client.h"

#include <sys/param.h>
#include <sys/socket.h>
#include <sys/syscall.h>

enum {
    UNIX_ROOM = 176 << 10, /* what a socket holds as it comes, less a record and others' metrics */
    TCP_ROOM = 120 << 10,
    LEAST_ROOM = 16 << 10, /* a batch leaves less than a record of its room unused */
    METRIC_BYTES = 40,     /* for one with an empty array */
    FEW_ITEMS = 256,
};

/* This is a bound, and takes no memory until it is used.  The kernel doubles it. */
#define ENLARGED_BYTES (16 << 20)

static int socket_option(int fd, int name)
{
    int value = 0;

    getsockopt(fd, SOL_SOCKET, name, &value, &(socklen_t){ sizeof(value) });
    return value;
}

/* pmcd does not say which socket is a context's, so this takes all that may be.  Those of TCP have
 * the pid 0, as a remote client has. */
static bool may_be_of(int fd, int pid)
{
    struct ucred peer;

    return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof(peer) }) == 0 &&
           peer.pid == pid && !socket_option(fd, SO_ACCEPTCONN) &&
           socket_option(fd, SO_TYPE) == SOCK_STREAM;
}

static size_t enlarge(int fd)
{
    int size = ENLARGED_BYTES;

    /* Without the privilege to force it, it is cut to net.core.wmem_max. */
    if (setsockopt(fd, SOL_SOCKET, SO_SNDBUFFORCE, &size, sizeof(size)) < 0 &&
        socket_option(fd, SO_DOMAIN) == AF_UNIX)
        setsockopt(fd, SOL_SOCKET, SO_SNDBUF, &size, sizeof(size));
    return (size_t)socket_option(fd, SO_SNDBUF) / 2; /* the rest is for the kernel's overhead */
}

static bool is_socket(DIR *descriptors, const char *number)
{
    char target[8] = "";

    return readlinkat(dirfd(descriptors), number, target, sizeof(target) - 1) > 0 &&
           strcmp(target, "socket:") == 0;
}

/* Returns what the least of them holds, or 0.  Closing a copy of a file might flush it, so only
 * sockets are copied. */
static size_t enlarge_sockets_of(int pid)
{
    int pmcd = procfs_find_ancestor("pmcd");
    int process = (int)syscall(SYS_pidfd_open, pmcd, 0);
    DIR *descriptors = process < 0 ? NULL : procfs_open_directory(pmcd, "fd");
    size_t least = SIZE_MAX;

    for (const struct dirent *each; least && descriptors && (each = readdir(descriptors));) {
        if (!is_socket(descriptors, each->d_name))
            continue;
        int fd = (int)syscall(SYS_pidfd_getfd, process, strtol(each->d_name, NULL, 10), 0);
        size_t holds = fd < 0 ? 0 : SIZE_MAX;

        if (fd >= 0 && may_be_of(fd, pid))
            holds = enlarge(fd);
        least = MIN(least, holds);
        if (fd >= 0)
            close(fd);
    }
    if (descriptors)
        closedir(descriptors);
    if (process >= 0)
        close(process);
    return least == SIZE_MAX ? 0 : least;
}

static size_t socket_room(const struct client *client)
{
    if (client->socket_room)
        return client->socket_room;
    return client->identity.pid ? UNIX_ROOM : TCP_ROOM;
}

void reply_expect(const struct request *request, uint64_t items)
{
    const struct client *client = request->client;

    if (items < FEW_ITEMS || client->socket_room || access_role(&client->identity) == ACCESS_ANYONE)
        return;
    size_t enlarged = enlarge_sockets_of(client->identity.pid);
    size_t room = MAX(enlarged, socket_room(client));
    for (struct client *each = request->agent->clients; each; each = each->hh.next)
        if (each->identity.pid == client->identity.pid)
            each->socket_room = room;
}

void reply_begin(const struct request *request, int metrics)
{
    request->client->reply_bytes = (size_t)metrics * METRIC_BYTES;
}

size_t reply_room(const struct request *request)
{
    size_t room = socket_room(request->client), used = request->client->reply_bytes;

    return used + LEAST_ROOM > room ? 0 : room - used;
}

void reply_add(const struct request *request, const pmValueSet *set)
{
    struct client *client = request->client;

    for (int i = 0; i < set->numval; i++)
        client->reply_bytes +=
            sizeof(pmValue) + (set->valfmt == PM_VAL_INSITU ? 0 : set->vlist[i].value.pval->vlen);
    if (client->reply_bytes > socket_room(client) / 2)
        reply_expect(request, UINT64_MAX);
}
