/* event.h - opening perf events, and saying why one could not be opened. */
#ifndef KTRACE_BASE_PERF_EVENT_H
#define KTRACE_BASE_PERF_EVENT_H

#include "base/why.h"

#include <linux/perf_event.h>
#include <stdint.h>

#define PERF_EVERY (-1) /* task or CPU */

/* Stamps its records with the monotonic clock, as an event that can come in an NMI may not use the
 * boot clock. */
struct perf_event_attr perf_attributes(uint32_t type, uint64_t config);
/* The time on that clock, which is the host's even in a time namespace. */
uint64_t perf_now(void);
/* Returns a descriptor, or -errno. */
int perf_open(const struct perf_event_attr *attributes, int tid, int cpu);
/* what is the probe's name.  Returns an error. */
int perf_explain(int code, const char *what, struct why *why);

#endif
