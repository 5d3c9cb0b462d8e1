/* scans.h - the objects source.  Each pass over a collection has a thread of its own, and starts
 * only when it is asked for.  A dump starts at the first poll.  It waits whenever the ring is full,
 * so it loses nothing, and stops once its pipeline is disconnected. */
#ifndef KTRACE_SOURCE_OBJECTS_SCANS_H
#define KTRACE_SOURCE_OBJECTS_SCANS_H

#include "source/objects/census.h"
#include "source/sources.h"

/* Starts a count unless one is running, and may wait for it until a monotonic deadline.  Returns 1
 * if it has copied the last one that finished, and 0 if there is none yet. */
int scans_count(struct source_run *run, uint64_t deadline, struct census *census, struct why *why);

#endif
