#include "base/perf/ring.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define RECORD_MAX 65536

int perf_ring_map(struct perf_ring *ring, int fd, size_t size)
{
    size_t page_size = (size_t)getpagesize();
    char *joined = malloc(RECORD_MAX), *pages = MAP_FAILED;

    if (joined)
        pages = mmap(NULL, page_size + size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (pages == MAP_FAILED) {
        int code = -errno;
        free(joined);
        close(fd);
        return code;
    }
    *ring = (struct perf_ring){ .fd = fd,
                                .page = (struct perf_event_mmap_page *)pages,
                                .data = pages + page_size,
                                .size = size,
                                .joined = joined,
                                .record_max = RECORD_MAX };
    return 0;
}

/* The owner records nothing, and no traced task's end closes it.  It is the CPU's where the ring's
 * other events are, which spares a grace period.  This process's can be on a CPU that is offline.
 */
static int open_owned(struct perf_ring *ring, int cpu, size_t size, unsigned traits)
{
    struct perf_event_attr owner = perf_attributes(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);

    owner.disabled = 1;
    owner.watermark = 1;
    owner.wakeup_watermark = traits & PERF_RING_EAGER ? 1 : (uint32_t)(size / 4);
    int fd = traits & PERF_RING_OF_MACHINE ? perf_open(&owner, PERF_EVERY, cpu) : -ENODEV;
    if (fd == -ENODEV)
        fd = perf_open(&owner, getpid(), cpu);
    return fd < 0 ? fd : perf_ring_map(ring, fd, size);
}

int perf_ring_open(struct perf_ring *ring, int cpu, size_t size, unsigned traits)
{
    int code;

    while (((code = open_owned(ring, cpu, size, traits)) == -EPERM || code == -ENOMEM) &&
           size > PERF_RING_LEAST)
        size /= 2;
    return code;
}

void perf_ring_close(struct perf_ring *ring)
{
    if (ring->page) {
        munmap(ring->page, (size_t)getpagesize() + ring->size);
        close(ring->fd);
    }
    free(ring->joined);
    *ring = (struct perf_ring){ 0 };
}

unsigned perf_ring_percent_full(const struct perf_ring *ring)
{
    uint64_t head = __atomic_load_n(&ring->page->data_head, __ATOMIC_RELAXED);

    return (unsigned)(100 * (head - ring->next) / ring->size);
}

/* Gives back the room of all that has been read, and then looks for more. */
static void exchange(struct perf_ring *ring)
{
    uint64_t tail = ring->page->data_tail;

    if (tail != ring->next)
        __atomic_store_n(&ring->page->data_tail, ring->next, __ATOMIC_SEQ_CST);
    ring->head = __atomic_load_n(&ring->page->data_head, __ATOMIC_SEQ_CST);
    ring->was_full |= ring->head - tail > ring->size - ring->record_max;
}

const struct perf_event_header *perf_ring_next(struct perf_ring *ring)
{
    if (ring->next == ring->head || ring->next - ring->page->data_tail > ring->size / 8)
        exchange(ring);
    if (ring->next == ring->head)
        return NULL;
    size_t at = ring->next & (ring->size - 1), room = ring->size - at;
    const struct perf_event_header *record = (const void *)(ring->data + at);

    ring->next += record->size;
    if (record->size <= room)
        return record;
    memcpy(mempcpy(ring->joined, record, room), ring->data, record->size - room);
    return (const void *)ring->joined;
}
