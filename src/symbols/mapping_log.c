/* mapping_log.c - a perf event on each CPU counts nothing, and reports mappings.  Its ring is
 * written backwards and overwrites itself, so it needs no draining and starts with the newest. */
#include "symbols/mapping_log.h"

#include "base/procfs.h"

#include <linux/perf_event.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

/* Only the newer half is read, which the kernel is far from overwriting: about 50 programs. */
#define RING_BYTES ((size_t)64 * 1024)
#define READ_BYTES (RING_BYTES / 2)

struct record {
    struct perf_event_header header;
    uint32_t pid, tid;
    uint64_t start, length, offset;
    uint32_t major, minor;
    uint64_t inode, generation;
    uint32_t protection, flags;
    char path[];
};

struct mapping_log {
    _Alignas(struct record) char copy[READ_BYTES];
    size_t count;
    struct perf_event_mmap_page *rings[];
};

static size_t mapped_bytes(void)
{
    return (size_t)getpagesize() + RING_BYTES;
}

/* The mapping alone keeps the event open. */
static void *open_ring(int cpu)
{
    struct perf_event_attr attributes = { .type = PERF_TYPE_SOFTWARE,
                                          .size = sizeof(attributes),
                                          .config = PERF_COUNT_SW_DUMMY,
                                          .mmap = 1,
                                          .mmap2 = 1,
                                          .write_backward = 1 };
    int fd = (int)syscall(SYS_perf_event_open, &attributes, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC);

    if (fd < 0)
        return MAP_FAILED;
    void *ring = mmap(NULL, mapped_bytes(), PROT_READ, MAP_SHARED, fd, 0);
    close(fd);
    return ring;
}

struct mapping_log *mapping_log_new(void)
{
    unsigned cpus = procfs_cpus();
    struct mapping_log *log = calloc(1, sizeof(*log) + cpus * sizeof(void *));

    for (unsigned cpu = 0; log && cpu < cpus; cpu++)
        if ((log->rings[log->count] = open_ring((int)cpu)) != MAP_FAILED)
            log->count++;
    return log;
}

void mapping_log_free(struct mapping_log *log)
{
    for (size_t i = 0; log && i < log->count; i++)
        munmap(log->rings[i], mapped_bytes());
    free(log);
}

/* The head counts down from 0. */
static uint64_t bytes_written(const struct perf_event_mmap_page *ring)
{
    return -__atomic_load_n(&ring->data_head, __ATOMIC_ACQUIRE);
}

uint64_t mapping_log_stamp(const struct mapping_log *log)
{
    uint64_t sum = 0;

    for (size_t i = 0; i < log->count; i++)
        sum += bytes_written(log->rings[i]);
    return sum;
}

/* Returns the size of the copy, or 0 if the kernel may have caught up with it meanwhile. */
static size_t copy_newest(const struct perf_event_mmap_page *ring, char copy[READ_BYTES])
{
    const char *data = (const char *)ring + ring->data_offset;
    uint64_t written = bytes_written(ring);
    size_t head = -written % RING_BYTES, size = MIN(written, READ_BYTES);
    size_t before_wrap = MIN(size, RING_BYTES - head);

    memcpy(mempcpy(copy, data + head, before_wrap), data, size - before_wrap);
    __atomic_thread_fence(__ATOMIC_ACQUIRE);
    return bytes_written(ring) - written < READ_BYTES / 2 ? size : 0;
}

static int walk_copy(const char *copy, size_t size, pid_t pid, view_mapping_fn *visit,
                     void *context)
{
    int result = 0;

    for (size_t at = 0; !result && at + sizeof(struct record) < size;) {
        const struct record *record = (const void *)(copy + at);

        if (record->header.size == 0 || (at += record->header.size) > size)
            break;
        if (record->header.type == PERF_RECORD_MMAP2 && record->pid == (uint32_t)pid &&
            record->inode)
            result =
                visit(context,
                      &(struct view_mapping){ record->start, record->start + record->length,
                                              record->offset, makedev(record->major, record->minor),
                                              record->inode, record->path });
    }
    return result;
}

int mapping_log_walk(struct mapping_log *log, pid_t pid, view_mapping_fn *visit, void *context)
{
    int result = 0;

    for (size_t i = 0; !result && i < log->count; i++)
        result = walk_copy(log->copy, copy_newest(log->rings[i], log->copy), pid, visit, context);
    return result;
}
