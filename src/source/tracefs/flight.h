/* flight.h - flight recorders: instances that overwrite themselves until someone asks. */
#ifndef KTRACE_SOURCE_TRACEFS_FLIGHT_H
#define KTRACE_SOURCE_TRACEFS_FLIGHT_H

#include "source/tracefs/pool.h"

/* Refuses a plan that a flight recorder cannot serve. */
int flight_check(const struct plan *plan, struct why *why);

/* Sets run->flight, once the kernel is serving the run. */
int flight_start(struct tracefs_run *run, struct why *why);
void flight_free(struct flight *flight); /* accepts NULL */

/* Notes a loss that the kernel's pages do not show.  Thread-safe. */
void flight_note_gap(struct flight *flight, uint64_t count);

/* As a source's snapshot operation.  It leaves the recorder as it was.  Thread-safe. */
int flight_read(const struct tracefs_run *run, struct source_snapshot *snapshot, struct why *why);

#endif
