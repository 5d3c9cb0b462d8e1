/* snapshot_dir.h - the directory of one flight recorder's saved snapshots, kept within a size by
 * removing the oldest.  Needs no lock. */
#ifndef KTRACE_PMDA_DEFINITIONS_SNAPSHOT_DIR_H
#define KTRACE_PMDA_DEFINITIONS_SNAPSHOT_DIR_H

#include "pmdas/trace/agent.h"

#include <limits.h>

/* An event takes about this many times as much room in an archive as in a ring. */
#define SNAPSHOT_DIR_GROWTH 3

struct snapshot_dir {
    struct pmids *pmids;
    uint64_t limit;
    uint64_t time;    /* of the snapshot, which names it; set it before adding */
    const char *spec; /* of the recorder, or NULL; borrowed, and set before adding too */
    char directory[PATH_MAX - 64], archive[PATH_MAX];
    struct recorder *recorder;
    uint64_t others; /* bytes of the older snapshots */
    /* Gives a probe's format file, to be freed; at first, the running kernel's. */
    char *(*read_format)(void *context, const char *probe);
    void *context;
};

void snapshot_dir_init(struct snapshot_dir *dir, const struct agent *agent, const char *name,
                       uint64_t limit);
int snapshot_dir_make(struct snapshot_dir *dir, struct why *why); /* adding does this too */
/* Adds a batch to the new snapshot.  If there is no room, marks it and the left events that
 * would follow as a gap, and fails. */
int snapshot_dir_add(struct snapshot_dir *dir, pmValueBlock *batch, uint64_t left, struct why *why);
/* Closes the snapshot, which may be empty.  Returns code if that is an error already. */
int snapshot_dir_finish(struct snapshot_dir *dir, int code, struct why *why);

#endif
