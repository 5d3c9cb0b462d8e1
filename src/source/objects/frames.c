#include "source/objects/frames.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/kernel-page-flags.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { WORTH_SKIPPING = 16 }; /* frames that cost as much to read as another system call */

static int open_table(const char *path, struct why *why)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);

    if (fd >= 0)
        return fd;
    return why_set(why, -errno, "cannot read %s, which needs CONFIG_PROC_PAGE_MONITOR: %s", path,
                   strerror(errno));
}

int frames_open(struct frames *frames, bool with_counts, struct why *why)
{
    frames->counts_fd = -1;
    frames->flags_fd = open_table("/proc/kpageflags", why);
    if (frames->flags_fd < 0 || !with_counts)
        return frames->flags_fd;
    return frames->counts_fd = open_table("/proc/kpagecount", why);
}

void frames_close(struct frames *frames)
{
    if (frames->flags_fd >= 0)
        close(frames->flags_fd);
    if (frames->counts_fd >= 0)
        close(frames->counts_fd);
}

static int read_table(int fd, uint64_t *to, uint64_t first, size_t count, struct why *why)
{
    ssize_t size = pread(fd, to, count * sizeof(*to), (off_t)(first * sizeof(*to)));

    if (size < 0)
        return why_set(why, -errno, "cannot read the kernel's table of pages: %s", strerror(errno));
    return (int)((size_t)size / sizeof(*to));
}

/* Most memory is not mapped, so counts are read only for the stretches that are. */
static int read_counts(struct frames *frames, uint64_t first, size_t count, struct why *why)
{
    int code = 0;

    for (size_t start = 0; start < count && code >= 0; start++) {
        if (!(frames->flags[start] & FRAMES_FLAG(MMAP)))
            continue;
        size_t last = start;
        for (size_t next = start + 1; next < count && next - last <= WORTH_SKIPPING; next++)
            if (frames->flags[next] & FRAMES_FLAG(MMAP))
                last = next;
        code = read_table(frames->counts_fd, frames->map_counts + start, first + start,
                          last + 1 - start, why);
        start = last;
    }
    return code;
}

int frames_read(struct frames *frames, uint64_t first, size_t count, struct why *why)
{
    int got = read_table(frames->flags_fd, frames->flags, first, count, why);

    if (got <= 0)
        return got;
    memset(frames->map_counts, 0, (size_t)got * sizeof(*frames->map_counts));
    int code = frames->counts_fd < 0 ? 0 : read_counts(frames, first, (size_t)got, why);
    return code < 0 ? code : got;
}

/* Address spaces can hold terabytes of nothing.  Since 6.7 the kernel will step over them, by a
 * call that older headers lack. */
uint64_t frames_skip_absent(int pagemap, uint64_t start, uint64_t end)
{
    enum { IS_PRESENT = 1 << 3 };
    struct {
        uint64_t start, end, categories;
    } found;
    struct pagemap_scan {
        uint64_t size, flags, start, end, walk_end, regions, nregions, max_pages;
        uint64_t inverted, all_of, any_of, reported;
    } query = { sizeof(query), .start = start, .end = end,           .regions = (uintptr_t)&found,
                .nregions = 1, .max_pages = 1, .all_of = IS_PRESENT, .reported = IS_PRESENT };

    found.start = end;
    if (end - start <= (uint64_t)FRAMES_RUN * (uint64_t)getpagesize() ||
        ioctl(pagemap, _IOWR('f', 16, struct pagemap_scan), &query) < 0)
        return start;
    return found.start;
}
