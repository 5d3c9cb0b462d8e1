/* placement.h - a user probe as a kernel event of its own, which puts no breakpoint anywhere until
 * a scope opens it.  The kernel lets an event serve tracefs or perf, but not both at once. */
#ifndef KTRACE_SOURCE_PERF_PLACEMENT_H
#define KTRACE_SOURCE_PERF_PLACEMENT_H

#include "source/dynamic/dynamic.h"
#include "source/tracefs/mount.h"

struct placement { /* all zero to start with */
    char event[MOUNT_NAME_SIZE];
    uint64_t id;
    /* A perf event that covers no process.  Closing an event's last descriptor takes tens of
     * milliseconds, so this one lets all the others go at once.  BPF programs attach to it. */
    int keeper;
};

/* Fails if the kernel cannot probe one of its instructions, whether or not the file is in use. */
int placement_make(struct placement *placement, const struct dynamic_probe *probe,
                   enum dynamic_end end, struct why *why);
/* The same for some of its sites. */
int placement_make_at(struct placement *placement, const struct dynamic_probe *probe,
                      struct dynamic_sites sites, struct why *why);
/* Slow.  Harmless if it was never made. */
void placement_remove(struct placement *placement);

#endif
