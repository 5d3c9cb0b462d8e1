/* dump.h - watching a spec of objects: prints them once, and may go on to their events. */
#ifndef KTRACE_DUMP_H
#define KTRACE_DUMP_H

#include "pmktrace/watch/consumer.h"

/* As a consumer's consume. */
int dump_print(void *context, const struct options *options, struct agent *agent,
               const struct request *request, const struct child *child);

#endif
