/* frames.h - what the kernel says about physical pages, by frame number. */
#ifndef KTRACE_SOURCE_OBJECTS_FRAMES_H
#define KTRACE_SOURCE_OBJECTS_FRAMES_H

#include "base/why.h"

#include <stdbool.h>
#include <stdint.h>

#define FRAMES_RUN 4096
#define FRAMES_FLAG(name) (UINT64_C(1) << KPF_##name)

struct frames {
    int flags_fd, counts_fd;
    uint64_t flags[FRAMES_RUN], map_counts[FRAMES_RUN]; /* of the run that was read last */
};

/* Without with_counts every map count reads as 0.  Close it whatever this returns. */
int frames_open(struct frames *frames, bool with_counts, struct why *why);
void frames_close(struct frames *frames);
/* Reads up to FRAMES_RUN.  Returns how many, which is fewer past the last frame, or an error. */
int frames_read(struct frames *frames, uint64_t first, size_t count, struct why *why);

/* The first address from start, in a process's pagemap, that may have a page; end if none has. */
uint64_t frames_skip_absent(int pagemap, uint64_t start, uint64_t end);

#endif
