/* shelf.h - the directory of one flight recorder's saved snapshots, kept within a size by
 * removing the oldest.  Needs no lock. */
#ifndef KTRACE_SHELF_H
#define KTRACE_SHELF_H

#include "pmdas/trace/agent.h"

#include <limits.h>

struct shelf {
    struct pmids *pmids;
    uint64_t limit;
    uint64_t time; /* of the snapshot, which names it; set it before adding */
    char directory[PATH_MAX - 64], archive[PATH_MAX];
    struct recorder *recorder;
    uint64_t others; /* bytes of the older snapshots */
};

void shelf_init(struct shelf *shelf, const struct agent *agent, const char *name, uint64_t limit);
/* Adds a batch to the new snapshot.  If there is no room, marks it and the left events that
 * would follow as a gap, and fails. */
int shelf_add(struct shelf *shelf, pmValueBlock *batch, uint64_t left, struct why *why);
/* Closes the snapshot, which may be empty.  Returns code if that is an error already. */
int shelf_finish(struct shelf *shelf, int code, struct why *why);

#endif
