/* profile.h - watching function statistics: a table and histograms when the watch ends. */
#ifndef KTRACE_PROFILE_H
#define KTRACE_PROFILE_H

#include "pmktrace/agent.h"
#include "pmktrace/options.h"

#include <sys/types.h>

/* Returns once the agent is counting.  tree is a process id, or 0. */
int profile_begin(const char *spec, pid_t tree, struct why *why);
/* The consumer of a watch; see watch.h. */
int profile_print(void *context, const struct options *options, struct agent *agent,
                  const struct request *request, const struct child *child);

#endif
