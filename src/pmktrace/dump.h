/* dump.h - watching a spec of objects: prints them once, and may go on to their events. */
#ifndef KTRACE_DUMP_H
#define KTRACE_DUMP_H

#include "pmktrace/request.h"
#include "pmktrace/watch.h"

/* As a watch_consumer's consume, with the request as its context. */
int dump_print(void *request, const struct options *options, struct agent *agent,
               const char *metric, const struct child *child);

#endif
