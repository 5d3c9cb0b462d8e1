/* mapping_log.c - a perf event on each CPU counts nothing, and reports what processes do. */
#include "symbols/stacks/mapping_log.h"

#include "base/procfs.h"

#include <linux/perf_event.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <time.h>
#include <unistd.h>

#define RING_BYTES MAPPING_LOG_CPU_BYTES
#define RECORD_MAX (PATH_MAX + 128)

/* Each ends with its time. */
struct record {
    struct perf_event_header header;
    union {
        struct {
            uint32_t pid, tid;
            uint64_t start, length, offset;
            uint32_t major, minor;
            uint64_t inode, generation;
            uint32_t protection, flags;
            char path[RECORD_MAX];
        } map;
        struct {
            uint32_t pid, parent, tid;
        } task;
    };
};

struct ring {
    struct perf_event_mmap_page *page;
    uint64_t next_nsec; /* UINT64_MAX if it is empty */
};

struct mapping_log {
    size_t count;
    struct ring rings[];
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
                                          .sample_type = PERF_SAMPLE_TIME,
                                          .sample_id_all = 1,
                                          .use_clockid = 1,
                                          .clockid = CLOCK_BOOTTIME,
                                          .mmap = 1,
                                          .mmap2 = 1,
                                          .comm = 1,
                                          .comm_exec = 1,
                                          .task = 1 };
    int fd = (int)syscall(SYS_perf_event_open, &attributes, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC);

    if (fd < 0)
        return MAP_FAILED;
    void *page = mmap(NULL, mapped_bytes(), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    close(fd);
    return page;
}

struct mapping_log *mapping_log_new(void)
{
    unsigned cpus = procfs_cpus();
    struct mapping_log *log = calloc(1, sizeof(*log) + cpus * sizeof(struct ring));

    for (unsigned cpu = 0; log && cpu < cpus; cpu++)
        if ((log->rings[log->count].page = open_ring((int)cpu)) != MAP_FAILED)
            log->count++;
    if (log && log->count)
        return log;
    free(log);
    return NULL;
}

void mapping_log_free(struct mapping_log *log)
{
    for (size_t i = 0; log && i < log->count; i++)
        munmap(log->rings[i].page, mapped_bytes());
    free(log);
}

/* Reads from so many bytes into the oldest record. */
static void copy_out(const struct perf_event_mmap_page *page, size_t skip, void *to, size_t size)
{
    const char *data = (const char *)page + page->data_offset;
    size_t start = (page->data_tail + skip) % RING_BYTES;
    size_t before_wrap = MIN(size, RING_BYTES - start);

    memcpy(mempcpy(to, data + start, before_wrap), data, size - before_wrap);
}

static uint64_t bytes_waiting(const struct perf_event_mmap_page *page)
{
    return __atomic_load_n(&page->data_head, __ATOMIC_ACQUIRE) - page->data_tail;
}

static void peek(struct ring *ring)
{
    struct perf_event_header header;

    ring->next_nsec = UINT64_MAX;
    if (!bytes_waiting(ring->page))
        return;
    copy_out(ring->page, 0, &header, sizeof(header));
    copy_out(ring->page, header.size - sizeof(uint64_t), &ring->next_nsec, sizeof(uint64_t));
}

/* Returns false for what changes no process: a thread's birth or end, or a new name. */
static bool translate(const struct record *record, struct mapping_change *change)
{
    change->pid = (pid_t)record->task.pid;
    switch (record->header.type) {
    case PERF_RECORD_MMAP2:
        change->kind = MAPPING_MAP;
        change->mapping = (struct view_mapping){
            .start = record->map.start,
            .end = record->map.start + record->map.length,
            .offset = record->map.offset,
            .device = makedev(record->map.major, record->map.minor),
            .inode = record->map.inode,
            .path = record->map.path,
        };
        return true;
    case PERF_RECORD_COMM:
        change->kind = MAPPING_EXEC;
        return record->header.misc & PERF_RECORD_MISC_COMM_EXEC;
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        change->kind = record->header.type == PERF_RECORD_FORK ? MAPPING_FORK : MAPPING_EXIT;
        change->parent = (pid_t)record->task.parent;
        return record->task.pid == record->task.tid;
    default:
        change->kind = MAPPING_LOST;
        return record->header.type == PERF_RECORD_LOST;
    }
}

static struct ring *earliest(struct mapping_log *log)
{
    struct ring *first = log->rings;

    for (size_t i = 1; i < log->count; i++)
        if (log->rings[i].next_nsec < first->next_nsec)
            first = &log->rings[i];
    return first;
}

void mapping_log_drain(struct mapping_log *log, uint64_t until,
                       void (*apply)(void *context, const struct mapping_change *change),
                       void *context)
{
    struct record record;

    for (size_t i = 0; i < log->count; i++)
        peek(&log->rings[i]);
    for (struct ring *ring; (ring = earliest(log))->next_nsec <= until; peek(ring)) {
        struct perf_event_mmap_page *page = ring->page;
        struct mapping_change change = { .nsec = ring->next_nsec };

        copy_out(page, 0, &record.header, sizeof(record.header));
        copy_out(page, 0, &record, MIN(record.header.size, sizeof(record)));
        __atomic_store_n(&page->data_tail, page->data_tail + record.header.size, __ATOMIC_RELEASE);
        if (translate(&record, &change))
            apply(context, &change);
    }
}
