/* files.c - what is behind a descriptor, and socket addresses, as text. */
#include "schema/syscalls/shapes.h"

#include "base/output.h"
#include "schema/value_names.h"

#include <arpa/inet.h>
#include <linux/netlink.h>
#include <sys/un.h>

static char *put_endpoint(char *to, int family, const void *address, uint16_t port)
{
    const uint8_t *bytes = address;

    if (family == AF_INET) {
        for (size_t i = 0; i < sizeof(struct in_addr); i++)
            to = put_unsigned(i ? PUT_LITERAL(to, ".") : to, bytes[i]);
    } else {
        *to++ = '[';
        inet_ntop(AF_INET6, address, to, INET6_ADDRSTRLEN);
        to = PUT_LITERAL(to + strlen(to), "]");
    }
    return put_unsigned(PUT_LITERAL(to, ":"), port);
}

/* In an abstract name, @ stands for each NUL, as it does in /proc/net/unix. */
static char *put_unix_path(char *to, const char *path, size_t size)
{
    if (size > 0 && path[0])
        return put_bytes(to, path, strnlen(path, size));
    while (size > 1 && !path[size - 1])
        size--;
    for (size_t i = 0; i < size; i++)
        *to++ = (char)(path[i] ? path[i] : '@');
    return to;
}

static char *put_family(char *to, uint16_t family, enum syscall_abi abi)
{
    char *end = value_set_put(to, value_set_find("family"), abi, family);

    return end > to ? end : put_unsigned(PUT_LITERAL(to, "AF_"), family);
}

char *shape_write_sockaddr(char *to, const struct taken *taken)
{
    const size_t path_at = offsetof(struct sockaddr_un, sun_path);
    union {
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
        struct sockaddr_nl netlink;
    } address = { .v6 = { 0 } };

    if (taken->size < sizeof(sa_family_t))
        return to;
    memcpy(&address, taken->bytes, taken->size < sizeof(address) ? taken->size : sizeof(address));
    sa_family_t family = address.v4.sin_family;
    if (family == AF_INET && taken->size >= offsetof(struct sockaddr_in, sin_zero))
        return put_endpoint(to, family, &address.v4.sin_addr, ntohs(address.v4.sin_port));
    if (family == AF_INET6 && taken->size >= offsetof(struct sockaddr_in6, sin6_scope_id))
        return put_endpoint(to, family, &address.v6.sin6_addr, ntohs(address.v6.sin6_port));
    if (family == AF_UNIX && taken->size > path_at)
        return put_unix_path(to, taken->bytes + path_at, taken->size - path_at);
    to = put_family(to, family, taken->abi);
    if (family == AF_NETLINK && taken->size >= sizeof(address.netlink))
        return put_unsigned(PUT_LITERAL(to, ":"), address.netlink.nl_pid);
    return to;
}

static char *put_inode(char *to, const char *kind, size_t length, uint64_t inode)
{
    return PUT_LITERAL(put_unsigned(PUT_LITERAL(put_bytes(to, kind, length), ":["), inode), "]");
}

static char *put_protocol(char *to, const struct syscall_socket *socket, enum syscall_abi abi)
{
    bool is_inet = socket->family == AF_INET || socket->family == AF_INET6;
    char family[VALUE_TEXT_MAX];

    if (is_inet && socket->type != SOCK_RAW && socket->protocol == IPPROTO_TCP)
        return PUT_LITERAL(to, "TCP");
    if (is_inet && socket->type != SOCK_RAW && socket->protocol == IPPROTO_UDP)
        return PUT_LITERAL(to, "UDP");
    const char *end = put_family(family, socket->family, abi), *name = family + strlen("AF_");
    return put_bytes(to, name, (size_t)(end - name));
}

static char *put_socket(char *to, const struct taken *rest, uint64_t inode)
{
    struct syscall_socket socket;

    if (rest->size < sizeof(socket))
        return put_inode(to, "socket", strlen("socket"), inode);
    memcpy(&socket, rest->bytes, sizeof(socket));
    to = PUT_LITERAL(put_protocol(to, &socket, rest->abi), " ");
    if (socket.family == AF_UNIX && rest->size > sizeof(socket))
        return put_unix_path(to, rest->bytes + sizeof(socket), rest->size - sizeof(socket));
    if ((socket.family != AF_INET && socket.family != AF_INET6) || !socket.local_port)
        return put_inode(to, "socket", strlen("socket"), inode);
    to = put_endpoint(to, socket.family, socket.local, socket.local_port);
    if (socket.peer_port)
        to = put_endpoint(PUT_LITERAL(to, "->"), socket.family, socket.peer, socket.peer_port);
    return to;
}

/* The names come with the file's own first. */
static char *put_path(char *to, const struct taken *names)
{
    size_t end = names->size;

    if (names->cut)
        to = PUT_LITERAL(to, SYSCALL_CUT_MARK);
    if (end == 0)
        return PUT_LITERAL(to, "/");
    for (end -= !names->bytes[end - 1];; end--) {
        const char *before = memrchr(names->bytes, '\0', end);
        size_t start = before ? (size_t)(before - names->bytes) + 1 : 0;

        to = put_bytes(PUT_LITERAL(to, "/"), names->bytes + start, end - start);
        if (!before)
            return to;
        end = start;
    }
}

static bool text_is(const char *text, size_t length, const char *word)
{
    return length == strlen(word) && memcmp(text, word, length) == 0;
}

/* As the link in /proc/PID/fd has it. */
static char *put_pseudo(char *to, const struct taken *rest, uint64_t inode)
{
    const char *system = rest->bytes;
    size_t length = strnlen(system, rest->size), skipped = length + (length < rest->size);
    const char *name = system + skipped;
    size_t name_length = strnlen(name, rest->size - skipped);

    if (text_is(system, length, "anon_inodefs"))
        return put_bytes(PUT_LITERAL(to, "anon_inode:"), name, name_length);
    if (text_is(system, length, "pidfs"))
        return PUT_LITERAL(to, "anon_inode:[pidfd]");
    if (name_length == 0 || text_is(name, name_length, "/"))
        return put_inode(to, system, length, inode);
    return PUT_LITERAL(put_bytes(PUT_LITERAL(to, "/"), name, name_length), " (deleted)");
}

char *shape_write_file(char *to, const struct taken *taken)
{
    struct syscall_file file;
    struct taken rest = *taken;

    if (taken->size < sizeof(file))
        return to;
    memcpy(&file, taken->bytes, sizeof(file));
    rest.bytes += sizeof(file);
    rest.size -= sizeof(file);
    switch (file.kind) {
    case SYSCALL_FILE_PATH:
        return put_path(to, &rest);
    case SYSCALL_FILE_DELETED:
        return PUT_LITERAL(put_path(to, &rest), " (deleted)");
    case SYSCALL_FILE_PIPE:
        return put_inode(to, "pipe", strlen("pipe"), file.inode);
    case SYSCALL_FILE_SOCKET:
        return put_socket(to, &rest, file.inode);
    default:
        return put_pseudo(to, &rest, file.inode);
    }
}
