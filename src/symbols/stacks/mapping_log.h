/* mapping_log.h - the births, programs, executable mappings and ends of all processes, as the
 * kernel reports them.  They outlast the process, which /proc does not.  Not thread-safe. */
#ifndef KTRACE_SYMBOLS_STACKS_MAPPING_LOG_H
#define KTRACE_SYMBOLS_STACKS_MAPPING_LOG_H

#include "symbols/view.h"

#include <stdbool.h>

#define MAPPING_LOG_CPU_BYTES ((size_t)128 * 1024)

struct mapping_change {
    enum { MAPPING_FORK, MAPPING_EXEC, MAPPING_MAP, MAPPING_EXIT, MAPPING_LOST } kind;
    uint64_t nsec; /* on CLOCK_BOOTTIME */
    pid_t pid, parent;
    struct view_mapping mapping;
};

struct mapping_log;

/* Starts logging.  NULL if the kernel refuses, or there is no memory. */
struct mapping_log *mapping_log_new(void);
void mapping_log_free(struct mapping_log *log); /* accepts NULL */

/* Gives each change up to a time that has passed, in order.  It reads only memory. */
void mapping_log_drain(struct mapping_log *log, uint64_t until,
                       void (*apply)(void *context, const struct mapping_change *change),
                       void *context);

#endif
