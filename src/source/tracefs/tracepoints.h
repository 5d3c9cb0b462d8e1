/* tracepoints.h - the names and formats of the running kernel's tracepoints.  Thread-safe. */
#ifndef KTRACE_SOURCE_TRACEFS_TRACEPOINTS_H
#define KTRACE_SOURCE_TRACEFS_TRACEPOINTS_H

#include "base/why.h"

#include <stdbool.h>
#include <stdint.h>

/* name is "system:event".  An error ends the walk. */
typedef int tracepoints_found_fn(void *context, const char *name, struct why *why);

/* Calls found for each match of "system:event" or "event", either part of which may be a glob.
 * Fails, with the nearest names, if there is none. */
int tracepoints_match(const char *pattern, tracepoints_found_fn *found, void *context,
                      struct why *why);
bool tracepoints_exists(const char *name);
/* Whether another tool made it, and may remove it again. */
bool tracepoints_is_dynamic(const char *name);
/* Reads one of its files, for the caller to free.  Returns NULL on failure. */
char *tracepoints_read(const char *name, const char *file);
/* The number by which perf knows it, or 0. */
uint64_t tracepoints_id(const char *system, const char *event);

#endif
