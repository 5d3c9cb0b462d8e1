/* mapping_log.c - a perf event on each CPU counts nothing, and reports what processes do.
 * The kernel ends it for good when its CPU goes offline, as all but one do in a suspend. */
#include "symbols/stacks/mapping_log.h"

#include "base/clock.h"
#include "base/procfs.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#define RING_BYTES (128 << 10)
#define RECORD_MAX (PATH_MAX + 256) /* a mapping's, and the news of a loss before it */
#define UEVENT_COUNT_PATH "/sys/kernel/uevent_seqnum"
#define SUSPEND_LEAST_NSEC (100 * CLOCK_MSEC)

struct mapping_log {
    struct changes changes;
    size_t memory;
    /* The rest belong to the thread that checks. */
    struct perf_ring *spares; /* by CPU: new ones until it is mended, and then the old */
    int uevent_count;         /* a descriptor, or -1 */
    uint64_t uevents, suspended, checked_at;
    bool is_partial; /* the kernel has refused a CPU that is online */
};

/* Each event has a ring of its own, since one that a task owned would add to every switch. */
static int open_ring(struct perf_ring *ring, size_t cpu)
{
    struct perf_event_attr attributes = changes_attributes(true, true);

    attributes.clockid = CLOCK_BOOTTIME;
    attributes.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED;
    int fd = perf_open(&attributes, PERF_EVERY, (int)cpu);
    int code = fd < 0 ? fd : perf_ring_map(ring, fd, RING_BYTES);
    ring->record_max = RECORD_MAX;
    return code;
}

static uint64_t time_enabled(const struct perf_ring *ring)
{
    uint64_t values[2];

    return read(ring->fd, values, sizeof(values)) == sizeof(values) ? values[1] : 0;
}

static bool is_running(const struct perf_ring *ring)
{
    if (!ring->page)
        return false;
    uint64_t before = time_enabled(ring);
    return time_enabled(ring) > before;
}

/* Asking an event interrupts its CPU, so that waits for a suspend, or for news of some device. */
static bool may_have_new_cpus(struct mapping_log *log)
{
    char text[32] = "";
    bool is_known = pread(log->uevent_count, text, sizeof(text) - 1, 0) > 0;
    uint64_t uevents = strtoull(text, NULL, 10);
    uint64_t suspended = clock_now(CLOCK_BOOTTIME) - perf_now();
    bool may = !is_known || uevents != log->uevents ||
               llabs((int64_t)(suspended - log->suspended)) > (int64_t)SUSPEND_LEAST_NSEC;

    log->uevents = uevents;
    log->suspended = suspended;
    return may;
}

/* Returns whether any CPU is online and is not being logged. */
static bool open_spares(struct mapping_log *log)
{
    bool found = false;

    log->is_partial = false;
    for (size_t cpu = 0; cpu < log->changes.ncpus; cpu++) {
        if (is_running(&log->changes.rings[cpu]))
            continue;
        int code = open_ring(&log->spares[cpu], cpu);
        if (code == -ENODEV) /* it is offline */
            continue;
        found = true;
        log->is_partial |= code < 0;
    }
    return found;
}

static void close_spares(struct mapping_log *log)
{
    for (size_t cpu = 0; cpu < log->changes.ncpus; cpu++)
        if (log->spares[cpu].page)
            perf_ring_close(&log->spares[cpu]);
}

uint64_t mapping_log_check(struct mapping_log *log)
{
    uint64_t since = log->checked_at;

    log->checked_at = clock_now(CLOCK_BOOTTIME);
    close_spares(log);
    return (may_have_new_cpus(log) || log->is_partial) && open_spares(log) ? since : 0;
}

void mapping_log_mend(struct mapping_log *log)
{
    log->memory = 0;
    for (size_t cpu = 0; cpu < log->changes.ncpus; cpu++) {
        if (log->spares[cpu].page)
            changes_swap_ring(&log->changes, cpu, &log->spares[cpu]);
        log->memory += log->changes.rings[cpu].size;
    }
}

struct mapping_log *mapping_log_new(void)
{
    size_t cpus = (size_t)MAX(libbpf_num_possible_cpus(), (int)procfs_cpus());
    struct mapping_log *log = calloc(1, sizeof(*log));

    if (!log)
        return NULL;
    log->uevent_count = open(UEVENT_COUNT_PATH, O_RDONLY | O_CLOEXEC);
    log->changes.rings = calloc(cpus, sizeof(struct perf_ring));
    log->spares = calloc(cpus, sizeof(struct perf_ring));
    if (log->changes.rings && log->spares) {
        log->changes.ncpus = cpus;
        log->is_partial = true;
        mapping_log_check(log);
        mapping_log_mend(log);
    }
    if (log->memory && !log->is_partial)
        return log;
    mapping_log_free(log);
    return NULL;
}

void mapping_log_free(struct mapping_log *log)
{
    if (!log)
        return;
    close_spares(log);
    changes_close(&log->changes);
    if (log->uevent_count >= 0)
        close(log->uevent_count);
    free(log->spares);
    free(log);
}

size_t mapping_log_memory(const struct mapping_log *log)
{
    return log->memory;
}

void mapping_log_drain(struct mapping_log *log, uint64_t until,
                       void (*apply)(void *context, const struct change *change), void *context)
{
    bool was_full = false;

    changes_take(&log->changes, until, apply, context);
    for (size_t cpu = 0; cpu < log->changes.ncpus; cpu++) {
        was_full |= log->changes.rings[cpu].was_full;
        log->changes.rings[cpu].was_full = false;
    }
    if (was_full)
        apply(context, &(struct change){ .kind = CHANGE_LOSS, .nsec = until });
}
