/* reserved.h - the buffers in memory that was reserved at boot, which outlast a kernel crash.
 *
 * Reading a buffer empties it, so a persistent recorder's snapshots come from an ordinary one, and
 * the reserved one gets a second copy that nothing reads until the next boot. */
#ifndef KTRACE_SOURCE_TRACEFS_RESERVED_H
#define KTRACE_SOURCE_TRACEFS_RESERVED_H

#include "source/source.h"
#include "source/tasks/lifecycle.h"
#include "source/tracefs/instance.h"

struct reserved;

/* Fails, with the boot option, unless that recorder has a buffer.  NULL stands for any recorder. */
int reserved_check(const char *recorder, struct why *why);
/* Leaves what the buffer holds as it is.  On success the caller owns *out. */
int reserved_open(const char *recorder, struct instance **out, struct why *why);

/* Refuses a run that could not be made sense of after a reboot, or that has no buffer. */
int reserved_check_run(const struct source_run *run, struct why *why);
/* Starts the copy, or takes it over from an earlier run of that recorder.  Never overwrites the
 * events of another boot.  It borrows the run.  On success the caller owns *out. */
int reserved_start(const struct source_run *run, const struct lifecycle *lifecycle,
                   struct reserved **out, struct why *why);
/* Empties the buffer, unless it has been taken over, and gives it back to any earlier run.  Accepts
 * NULL. */
void reserved_stop(struct reserved *reserved);

#endif
