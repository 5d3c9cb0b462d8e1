#include "source/perf/placement.h"

#include "base/perf/event.h"
#include "base/threads.h"
#include "source/dynamic/dynamic_probe.h"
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

/* The keeper belongs to a thread that then ends, which leaves this process out again. */
void placement_keep(struct placement *placement)
{
    pthread_t thread;

    if (!*placement->event || placement->keeper)
        return;
    placement->keeper = -EAGAIN;
    if (thread_start(&thread, open_on_this_thread, placement))
        pthread_join(thread, NULL);
}

static int map_file(struct placement *placement, int file)
{
    struct stat status;

    if (fstat(file, &status) < 0)
        return -errno;
    void *mapping = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, file, 0);
    placement->mapping = mapping == MAP_FAILED ? NULL : mapping;
    placement->mapped = (size_t)status.st_size;
    return 0;
}

void placement_unmap(struct placement *placement)
{
    if (placement->mapping)
        munmap(placement->mapping, placement->mapped);
    placement->mapping = NULL;
}

int placement_begin(struct placement *placement, const struct dynamic_probe *probe,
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
    code = map_file(placement, probe->file->fd);
    return code < 0 ? perf_explain(code, probe->name, why) : 0;
}

int placement_make(struct placement *placement, const struct dynamic_probe *probe,
                   struct dynamic_sites sites, struct why *why)
{
    int code = placement_begin(placement, probe, sites, why);

    if (code < 0)
        return code;
    placement_keep(placement);
    placement_unmap(placement);
    return placement->keeper < 0 ? perf_explain(placement->keeper, probe->name, why) : 0;
}

void placement_remove(struct placement *placement)
{
    char group[MOUNT_NAME_SIZE];

    mount_owned_name(GROUP_SUFFIX, group);
    placement_unmap(placement);
    if (placement->keeper > 0)
        close(placement->keeper);
    if (*placement->event)
        dynamic_event_remove(group, placement->event);
    *placement = (struct placement){ 0 };
}
