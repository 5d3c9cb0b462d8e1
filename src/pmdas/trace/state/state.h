/* state.h - the definitions that outlive the agent: STATE/streams/NAME holds the spec. */
#ifndef KTRACE_PMDA_STATE_STATE_H
#define KTRACE_PMDA_STATE_STATE_H

#include "base/why.h"

#include <stdbool.h>

/* Replaces a file whole or not at all, and sets errno if not.  One that is durable outlasts a
 * power cut. */
bool state_replace(const char *path, const char *text, bool durable);
/* For the caller to free; NULL if it is empty or cannot be read. */
char *state_read(const char *path);

/* Makes the directories that are missing, closed to other users. */
int state_prepare(const char *directory, struct why *why);
/* Keeps other agents out until the descriptor that it returns is closed.  Waits a little for one
 * that is on its way out. */
int state_lock(const char *directory, struct why *why);
/* Replaces the file whole or not at all.  An empty spec removes it. */
int state_save(const char *directory, const char *name, const char *spec, struct why *why);
/* spec is NULL for a file that cannot be read. */
void state_load(const char *directory,
                void (*found)(void *context, const char *name, const char *spec), void *context);

#endif
