#include "source/perf/placement.h"

#include "base/threads.h"
#include "source/dynamic/dynamic_probe.h"
#include "source/perf/event.h"
#include "source/tracefs/tracepoints.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define GROUP_SUFFIX "u"

static void *open_on_this_thread(void *context)
{
    struct placement *placement = context;
    struct perf_event_attr attributes = perf_attributes(PERF_TYPE_TRACEPOINT, placement->id);

    attributes.disabled = 1;
    placement->keeper = perf_open(&attributes, 0, PERF_EVERY);
    return NULL;
}

/* The kernel looks at an instruction only where it is mapped, so we map it.  The keeper belongs to
 * a thread that then ends, which leaves this process out again. */
static int open_keeper(struct placement *placement, int file)
{
    struct stat status;
    pthread_t thread;

    if (fstat(file, &status) < 0)
        return -errno;
    void *mapping = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, file, 0);
    placement->keeper = -EAGAIN;
    if (thread_start(&thread, open_on_this_thread, placement))
        pthread_join(thread, NULL);
    if (mapping != MAP_FAILED)
        munmap(mapping, (size_t)status.st_size);
    return placement->keeper;
}

int placement_make(struct placement *placement, const struct dynamic_probe *probe,
                   enum dynamic_end end, struct why *why)
{
    return placement_make_at(placement, probe, dynamic_probe_sites(probe, end), why);
}

int placement_make_at(struct placement *placement, const struct dynamic_probe *probe,
                      struct dynamic_sites sites, struct why *why)
{
    static atomic_uint made;
    char group[MOUNT_NAME_SIZE], event[MOUNT_NAME_SIZE];

    mount_owned_name(GROUP_SUFFIX, group);
    snprintf(event, sizeof(event), "u%u", ++made);
    int code = dynamic_probe_create_sites(probe, sites, group, event, why);
    if (code < 0)
        return code;
    memcpy(placement->event, event, sizeof(event));
    placement->id = tracepoints_id(group, event);
    code = open_keeper(placement, probe->file->fd);
    return code < 0 ? perf_explain(code, probe->name, why) : 0;
}

void placement_remove(struct placement *placement)
{
    char group[MOUNT_NAME_SIZE];

    mount_owned_name(GROUP_SUFFIX, group);
    if (placement->keeper > 0)
        close(placement->keeper);
    if (*placement->event)
        dynamic_event_remove(group, placement->event);
    *placement = (struct placement){ 0 };
}
