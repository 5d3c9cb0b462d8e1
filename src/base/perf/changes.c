#include "base/perf/changes.h"

#include "base/array.h"

#include <errno.h>
#include <string.h>
#include <sys/sysmacros.h>

struct mapping_record {
    struct perf_event_header header;
    int32_t pid, tid;
    uint64_t start, size, offset;
    uint32_t major, minor;
    uint64_t inode, generation;
    uint32_t protection, flags;
    char path[];
};

/* Every record ends with this. */
struct trailer {
    int32_t pid, tid;
    uint64_t nsec;
};

int changes_open(struct changes *changes, size_t ncpus, size_t bytes_each, bool of_machine)
{
    unsigned traits = PERF_RING_EAGER | (of_machine ? PERF_RING_OF_MACHINE : 0);
    int code = (changes->rings = calloc(ncpus, sizeof(struct perf_ring))) ? 0 : -ENOMEM;

    for (; code >= 0 && changes->ncpus < ncpus; changes->ncpus++)
        code = perf_ring_open(&changes->rings[changes->ncpus], (int)changes->ncpus, bytes_each,
                              traits);
    return code;
}

void changes_close(struct changes *changes)
{
    while (changes->ncpus)
        perf_ring_close(&changes->rings[--changes->ncpus]);
    while (changes->npending)
        free(changes->pending[--changes->npending].path);
    free(changes->rings);
    free(changes->pending);
    *changes = (struct changes){ 0 };
}

struct perf_event_attr changes_attributes(bool of_tasks, bool of_mappings)
{
    struct perf_event_attr attributes = perf_attributes(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);

    attributes.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
    attributes.sample_id_all = 1;
    attributes.task = of_tasks;
    attributes.comm = attributes.comm_exec = of_tasks && of_mappings;
    attributes.mmap = attributes.mmap2 = of_mappings;
    return attributes;
}

static bool parse(const struct perf_event_header *record, struct change *change)
{
    const struct trailer *trailer = (const void *)((const char *)record + record->size);
    const struct perf_task_record *task = (const void *)record;
    const struct mapping_record *mapping = (const void *)record;

    trailer--;
    *change = (struct change){ .nsec = trailer->nsec, .pid = trailer->pid, .tid = trailer->tid };
    switch (record->type) {
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        change->kind = record->type == PERF_RECORD_FORK ? CHANGE_FORK : CHANGE_EXIT;
        change->pid = task->pid;
        change->tid = task->tid;
        change->parent_pid = task->parent_pid;
        change->parent_tid = task->parent_tid;
        return true;
    case PERF_RECORD_COMM:
        change->kind = CHANGE_EXEC;
        return record->misc & PERF_RECORD_MISC_COMM_EXEC;
    case PERF_RECORD_MMAP2:
        change->path = strdup(mapping->path);
        change->kind = change->path ? CHANGE_MAP : CHANGE_LOSS;
        change->start = mapping->start;
        change->end = mapping->start + mapping->size;
        change->offset = mapping->offset;
        change->inode = mapping->inode;
        change->device = makedev(mapping->major, mapping->minor);
        return true;
    default:
        change->kind = CHANGE_LOSS;
        return record->type == PERF_RECORD_LOST;
    }
}

static void gather(struct changes *changes, struct perf_ring *ring)
{
    for (const struct perf_event_header *record; ring->page && (record = perf_ring_next(ring));) {
        struct change *pending = grow(changes->pending, changes->npending, sizeof(*pending));
        if (!pending)
            return;
        changes->pending = pending;
        if (parse(record, &pending[changes->npending]))
            pending[changes->npending++].order = changes->gathered++;
    }
}

void changes_swap_ring(struct changes *changes, size_t cpu, struct perf_ring *other)
{
    struct perf_ring next = *other;

    gather(changes, &changes->rings[cpu]);
    *other = changes->rings[cpu];
    changes->rings[cpu] = next;
}

static int by_time(const void *left, const void *right)
{
    const struct change *a = left, *b = right;

    if (a->nsec != b->nsec)
        return a->nsec > b->nsec ? 1 : -1;
    return (a->order > b->order) - (a->order < b->order);
}

/* What led to a later change may be in a ring that had been read by then. */
bool changes_take(struct changes *changes, uint64_t until,
                  void (*visit)(void *context, const struct change *), void *context)
{
    size_t taken = 0;

    for (size_t cpu = 0; cpu < changes->ncpus; cpu++)
        gather(changes, &changes->rings[cpu]);
    if (!changes->npending)
        return false;
    qsort(changes->pending, changes->npending, sizeof(struct change), by_time);
    for (; taken < changes->npending && changes->pending[taken].nsec <= until; taken++) {
        visit(context, &changes->pending[taken]);
        free(changes->pending[taken].path);
    }
    changes->npending -= taken;
    memmove(changes->pending, changes->pending + taken, changes->npending * sizeof(struct change));
    return changes->npending > 0;
}
