#include "symbols/confined/link.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>

union control {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(sizeof(int))];
};

/* Moves past what a call has moved, or waits until another is worth making. */
static int advance(struct link *link, struct msghdr *message, ssize_t moved, short events)
{
    if (moved < 0 && errno == EAGAIN && link->wait)
        return link->wait(link, events);
    if (moved < 0 && errno == EINTR)
        return 0;
    if (moved <= 0)
        return -ECHILD;
    for (; message->msg_iovlen && (size_t)moved >= message->msg_iov->iov_len; message->msg_iovlen--)
        moved -= (ssize_t)message->msg_iov++->iov_len;
    if (message->msg_iovlen) {
        message->msg_iov->iov_base = (char *)message->msg_iov->iov_base + moved;
        message->msg_iov->iov_len -= moved;
    }
    message->msg_control = NULL;
    message->msg_controllen = 0;
    return 0;
}

int link_send(struct link *link, struct iovec *parts, size_t count, int fd)
{
    union control control = { .bytes = { 0 } };
    struct msghdr message = { .msg_iov = parts, .msg_iovlen = count };
    int result = 0;

    if (fd >= 0) {
        control.header.cmsg_len = CMSG_LEN(sizeof(fd));
        control.header.cmsg_level = SOL_SOCKET;
        control.header.cmsg_type = SCM_RIGHTS;
        memcpy(CMSG_DATA(&control.header), &fd, sizeof(fd));
        message.msg_control = &control;
        message.msg_controllen = sizeof(control);
    }
    while (result >= 0 && message.msg_iovlen)
        result = advance(link, &message, sendmsg(link->socket, &message, MSG_NOSIGNAL), POLLOUT);
    return result;
}

int link_receive(struct link *link, void *bytes, size_t size, int *fd)
{
    union control control = { .bytes = { 0 } };
    struct iovec rest = { bytes, size };
    struct msghdr message = { .msg_iov = &rest, .msg_iovlen = size > 0 };
    int result = 0;

    if (fd) {
        *fd = -1;
        message.msg_control = &control;
        message.msg_controllen = sizeof(control);
    }
    while (result >= 0 && message.msg_iovlen)
        result = advance(link, &message, recvmsg(link->socket, &message, 0), POLLIN);
    if (fd && control.header.cmsg_type == SCM_RIGHTS)
        memcpy(fd, CMSG_DATA(&control.header), sizeof(*fd));
    return result;
}
