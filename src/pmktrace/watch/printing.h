/* printing.h - takes events to standard output, and says at the end how many there were. */
#ifndef KTRACE_PRINTING_H
#define KTRACE_PRINTING_H

#include "pmktrace/print/printer.h"
#include "pmktrace/watch/consumer.h"
#include "source/archive/replay.h"

/* As follow_into(). */
int printing_follow(struct agent *agent, const char *metric, const struct options *options,
                    const struct child *child, struct printer *printer, struct why *why);
/* Takes what that returned, and reports the error or the counts. */
void printing_report(const struct printer *printer, int end, const struct why *why,
                     const struct pipeline_counts *counts);

/* A consumer's consume. */
int printing_live(void *context, const struct options *options, struct agent *agent,
                  const struct request *request, const struct child *child);
/* Returns as that does. */
int printing_replay(struct replay *replay, const struct options *options);

#endif
