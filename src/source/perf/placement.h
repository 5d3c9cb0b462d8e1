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
    /* The kernel looks at an instruction only where it is mapped, so we map its file. */
    void *mapping;
    size_t mapped;
};

/* Fails if the kernel cannot probe one of those instructions, whether or not the file is in use. */
int placement_make(struct placement *placement, const struct dynamic_probe *probe,
                   struct dynamic_sites sites, struct why *why);

/* The first perf event on any thread waits for a grace period, which a scope of the whole machine
 * can do without.  For such a scope, placement_make() comes in three steps.  After the first, the
 * scope fails to start if an instruction cannot be probed.  Take the second once it has started,
 * and the third before it closes.  Those two are harmless on any other placement. */
int placement_begin(struct placement *placement, const struct dynamic_probe *probe,
                    struct dynamic_sites sites, struct why *why);
void placement_unmap(struct placement *placement);
void placement_keep(struct placement *placement);

/* Slow.  Harmless if it was never made. */
void placement_remove(struct placement *placement);

#endif
