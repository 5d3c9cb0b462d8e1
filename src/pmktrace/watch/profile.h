/* profile.h - watching function statistics: a table and histograms when the watch ends. */
#ifndef KTRACE_PROFILE_H
#define KTRACE_PROFILE_H

#include "pmktrace/watch/consumer.h"

/* Returns once the agent is counting.  tree is a process id, or 0. */
int profile_begin(void *context, const struct options *options, const struct agent *agent,
                  pid_t tree, struct why *why);
/* A consumer's consume. */
int profile_print(void *context, const struct options *options, struct agent *agent,
                  const struct request *request, const struct child *child);

#endif
