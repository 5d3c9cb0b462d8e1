/* call_group.h - runs that share the hooks on system calls, and the reading of their rings.
 * Each call is recorded once, whichever of them want it.  These calls need the source's lock. */
#ifndef KTRACE_SOURCE_BPF_RUN_CALL_GROUP_H
#define KTRACE_SOURCE_BPF_RUN_CALL_GROUP_H

#include "source/bpf/run/run.h"
#include "source/bpf/syscalls/probe_ids.h"
#include "source/flight_gaps.h"

#define FLIGHT_MARKS 16

/* Where a snapshot ended. */
struct flight_mark {
    uint64_t until;
    uint32_t *numbers; /* of each CPU's last record */
};

struct call_group {
    struct call_hooks hooks;
    struct bpf_source *source;
    struct bpf_run *runs[CALL_SLOTS]; /* changed under the capture's lock too */
    unsigned last_slot;
    size_t reserved; /* for the rings */
    unsigned stacks; /* of its plan, which may want none of calls */
    struct tap tap;  /* has a router if the rings are being read */
    struct tap_ring *rings;
    struct ring_reader *readers;
    /* A flight recorder has a group to itself.  The lock is held for a whole snapshot, and so
     * comes before those of the sources and the capture.  It guards the marks. */
    pthread_mutex_t snapshot_lock;
    struct flight_mark marks[FLIGHT_MARKS];
    size_t nmarks;
    struct flight_gaps gaps; /* the calls that the kernel has skipped */
    /* So has a run with stacks, whose events go by way of the tap's router. */
    uint64_t registers[STACK_REGISTER_COUNT];
    char cgroup[PROCFS_CGROUP_SIZE];
    struct call_group *next;
};

/* Does nothing for a run that has no system calls.  Call the second even if the first fails. */
int call_group_join(struct bpf_run *run, struct why *why);
void call_group_leave(struct bpf_run *run);

/* From call_rings.c: has the capture read the rings, or no longer. */
int call_rings_tap(struct call_group *group, struct why *why);
void call_rings_untap(struct call_group *group);

/* From call_flight.c, for a flight recorder.  These need no lock.  The first dates the calls that
 * the kernel has skipped since the last time, and the second is a source's snapshot operation. */
void call_flight_note_skips(struct bpf_run *run);
int call_flight_read(struct bpf_run *run, struct source_snapshot *snapshot, struct why *why);

#endif
