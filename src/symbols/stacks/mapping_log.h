/* mapping_log.h - the births, programs, executable mappings and ends of all tasks, as the kernel
 * reports them.  They outlast the process, which /proc does not.  Times are on CLOCK_BOOTTIME.
 * Not thread-safe, except as is said below. */
#ifndef KTRACE_SYMBOLS_STACKS_MAPPING_LOG_H
#define KTRACE_SYMBOLS_STACKS_MAPPING_LOG_H

#include "base/perf/changes.h"

struct mapping_log;

/* Starts logging.  NULL if the kernel refuses any CPU that is online, or there is no memory. */
struct mapping_log *mapping_log_new(void);
void mapping_log_free(struct mapping_log *log); /* accepts NULL */
size_t mapping_log_memory(const struct mapping_log *log);

/* Gives each change up to a time that has passed, in order, and then a loss if a ring may have had
 * no room.  It reads only memory. */
void mapping_log_drain(struct mapping_log *log, uint64_t until,
                       void (*apply)(void *context, const struct change *change), void *context);

/* A CPU that comes online is not logged until this finds it.  It returns the time from which
 * changes may be missing, or 0 if none are.  It can wait for the kernel, so another thread may
 * drain the log meanwhile.  After any other answer than 0, the same thread must mend the log. */
uint64_t mapping_log_check(struct mapping_log *log);
void mapping_log_mend(struct mapping_log *log);

#endif
