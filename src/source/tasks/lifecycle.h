/* lifecycle.h - the tracepoints that keep the task table true, and what each of them means. */
#ifndef KTRACE_SOURCE_TASKS_LIFECYCLE_H
#define KTRACE_SOURCE_TASKS_LIFECYCLE_H

#include "schema/probe.h"
#include "source/tasks/tasks.h"

#define LIFECYCLE_NAMING_PROBES 3 /* the first so many are enough to name every task */

struct lifecycle;

/* Holds those of the probes that this kernel has.  On success the caller owns *out. */
int lifecycle_new(const struct probe_source *source, struct lifecycle **out, struct why *why);
void lifecycle_free(struct lifecycle *lifecycle); /* accepts NULL */

/* The probes to keep on, the default stream's among them; NULL after the last. */
struct probe *lifecycle_probe(const struct lifecycle *lifecycle, size_t index);
void lifecycle_apply(const struct lifecycle *lifecycle, struct tasks *tasks, uint32_t probe,
                     const struct pmev_event *event);

#endif
