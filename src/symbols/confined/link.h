/* link.h - the messages between a confined child and its parent, on a stream socket. */
#ifndef KTRACE_SYMBOLS_CONFINED_LINK_H
#define KTRACE_SYMBOLS_CONFINED_LINK_H

#include "symbols/confined.h"

#include <sys/uio.h>

/* The child starts with these two open.  The second is a shared page that holds its step. */
enum { LINK_SOCKET = 3, LINK_STEP, LINK_FDS };

enum link_kind {
    LINK_CALL,     /* number is the function's distance from confined_call(); then the input */
    LINK_QUESTION, /* then the question */
    LINK_ANSWER,   /* number is an error, or else there is a descriptor */
    LINK_RESULT,   /* number is the result; then a struct why, then the reply */
};

struct link_head {
    uint64_t kind, size;
    int64_t number;
};

struct link {
    int socket;
    /* For a socket that does not block: waits for those poll events, or returns an error. */
    int (*wait)(struct link *link, short events);
};

/* Both move all of the bytes or fail.  With them may go a descriptor, which is otherwise -1.
 * A receiver that gives no place for one never gets one. */
int link_send(struct link *link, struct iovec *parts, size_t count, int fd); /* uses the parts up */
int link_receive(struct link *link, void *bytes, size_t size, int *fd);

#endif
