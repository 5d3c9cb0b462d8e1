/* scratch.h - a file that has a path but is only in memory. */
#ifndef KTRACE_QA_SCRATCH_H
#define KTRACE_QA_SCRATCH_H

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

struct scratch {
    int fd;
    char path[32];
};

/* The caller closes fd. */
static inline struct scratch scratch_new(const void *bytes, size_t size)
{
    struct scratch scratch = { .fd = memfd_create("scratch", MFD_CLOEXEC) };

    if (write(scratch.fd, bytes, size) != (ssize_t)size)
        abort();
    snprintf(scratch.path, sizeof(scratch.path), "/proc/self/fd/%d", scratch.fd);
    return scratch;
}

#endif
