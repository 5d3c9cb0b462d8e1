#include "source/perf/roots.h"

#include "base/array.h"

#include <errno.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

static uint64_t read_lost(const struct descriptor *descriptor)
{
    uint64_t values[2];

    if (descriptor->event == CHANGES ||
        read(descriptor->fd, values, sizeof(values)) != sizeof(values))
        return 0;
    return values[1];
}

void roots_close(struct perf_scope *scope, struct root *root)
{
    while (root->count)
        close(root->descriptors[--root->count].fd);
    HASH_DEL(scope->roots, root);
    free(root->descriptors);
    free(root);
}

/* A filter only saves work, so one that the kernel refuses is left out. */
static int open_event(struct perf_scope *scope, struct root *root, size_t index, int cpu)
{
    const struct perf_scope_event *event = &scope->events[index];
    struct perf_event_attr attributes = event->attributes;
    struct descriptor *descriptors = grow(root->descriptors, root->count, sizeof(*descriptors));

    if (!descriptors)
        return -ENOMEM;
    root->descriptors = descriptors;
    attributes.inherit = root->tid != PERF_EVERY;
    attributes.disabled = !event->rings;
    attributes.read_format = scope->counts_lost ? FORMAT_LOST : 0;
    int fd = perf_open(&attributes, root->tid, cpu);
    if (fd < 0)
        return fd == -ENODEV && root->tid == PERF_EVERY ? 0 : fd; /* the CPU is offline */
    descriptors[root->count++] = (struct descriptor){ fd, cpu, index };
    if (fd > scope->most_fds)
        return -EMFILE;
    if (event->filter)
        ioctl(fd, PERF_EVENT_IOC_SET_FILTER, event->filter);
    if (event->rings && ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, event->rings[cpu].fd) < 0)
        return -errno;
    return 0;
}

static int open_on_cpus(struct perf_scope *scope, struct root *root, size_t index)
{
    size_t before = root->count;
    int code = 0;

    if (!scope->events[index].rings && root->tid != PERF_EVERY)
        return open_event(scope, root, index, PERF_EVERY);
    for (int cpu = 0; code >= 0 && cpu < scope->ncpus; cpu++)
        if (scope->events[index].rings || root->count == before)
            code = open_event(scope, root, index, cpu);
    return code;
}

struct root *roots_find(const struct perf_scope *scope, int tid)
{
    struct root *root;

    HASH_FIND_INT(scope->roots, &tid, root); // NOLINT(clang-analyzer-*): it cannot follow uthash
    return root;
}

struct root *roots_add(struct perf_scope *scope, int tid)
{
    struct root *root = calloc(1, sizeof(*root));

    if (root) {
        root->tid = tid;
        HASH_ADD_INT(scope->roots, tid, root);
    }
    return root;
}

/* The changes come last, so a thread whose birth they tell of has inherited all the rest. */
int roots_open(struct perf_scope *scope, int tid)
{
    struct root *root = roots_add(scope, tid);
    int code = root ? 0 : -ENOMEM;

    for (size_t i = CHANGES + 1; code >= 0 && i < scope->nevents; i++) {
        scope->failed_event = i;
        code = scope->cancelled && *scope->cancelled ? -ECANCELED : open_on_cpus(scope, root, i);
    }
    return code < 0 || !scope->changes.rings ? code : open_on_cpus(scope, root, CHANGES);
}

void roots_close_ended(struct perf_scope *scope)
{
    struct root *root, *next;

    HASH_ITER (hh, scope->roots, root, next) {
        if (root->count &&
            poll(&(struct pollfd){ .fd = root->descriptors[root->count - 1].fd }, 1, 0) <= 0)
            continue;
        for (const struct descriptor *each = root->descriptors;
             each < root->descriptors + root->count; each++)
            if (each->cpu != PERF_EVERY)
                scope->lost[each->cpu] += read_lost(each);
        roots_close(scope, root); // NOLINT(clang-analyzer-*): it cannot follow uthash
    }
}

uint64_t roots_lost(const struct perf_scope *scope, int cpu)
{
    uint64_t lost = scope->lost[cpu];
    for (const struct root *root = scope->roots; root; root = root->hh.next)
        for (size_t i = 0; i < root->count; i++)
            if (root->descriptors[i].cpu == cpu)
                lost += read_lost(&root->descriptors[i]);
    return lost;
}
