/* salvage.h - a thread that saves, as archives, what persistent recorders held when the last boot
 * ended.  None of them starts again until it has finished. */
#ifndef KTRACE_PMDA_DEFINITIONS_SALVAGE_H
#define KTRACE_PMDA_DEFINITIONS_SALVAGE_H

#include "pmdas/trace/agent.h"

#include <limits.h>

/* Gives the directory of a recorder's notes, and returns path. */
const char *salvage_notes(const struct agent *agent, const char *name, char path[PATH_MAX]);

/* Call it before any definition starts.  On success the caller owns *out. */
int salvage_new(struct agent *agent, const struct catalog_namer *namer, struct salvage **out,
                struct why *why);
void salvage_free(struct salvage *salvage); /* accepts NULL; lets it finish */
/* Lends the value of trace.agent.last_boot, or returns NULL until it has finished. */
const char *salvage_outcomes(const struct salvage *salvage);

#endif
