/* state.h - the directory of what outlives the agent: STATE/streams/NAME holds a definition's spec.
 * Once the agent serves, all that is written there goes through one worker. */
#ifndef KTRACE_PMDA_STATE_STATE_H
#define KTRACE_PMDA_STATE_STATE_H

#include "base/why.h"
#include "pmdas/trace/state/worker.h"

/* Replaces a file whole or not at all, and sets errno if not. */
bool state_replace(const char *path, const char *text);
/* For the caller to free; NULL if it is empty or cannot be read. */
char *state_read(const char *path);

/* Makes the directories that are missing, closed to other users. */
int state_prepare(const char *directory, struct why *why);
/* Has the worker make those, and the files now in them, outlast a power cut. */
void state_anchor(struct worker *disk, const char *directory);
/* Keeps other agents out until the descriptor that it returns is closed.  Waits a little for one
 * that is on its way out. */
int state_lock(const char *directory, struct why *why);
/* On success the change outlasts a power cut.  After a failure, even one of not being done by the
 * monotonic deadline, the file is as it was.  An empty spec removes it. */
int state_save(struct worker *disk, const char *directory, const char *name, const char *spec,
               uint64_t deadline, struct why *why);
/* spec is NULL for a file that cannot be read. */
void state_load(const char *directory,
                void (*found)(void *context, const char *name, const char *spec), void *context);

#endif
