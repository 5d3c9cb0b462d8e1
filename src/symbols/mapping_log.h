/* mapping_log.h - the executable mappings that any process has made lately, as the kernel logs
 * them.  They outlast the process, which /proc does not.  Not thread-safe. */
#ifndef KTRACE_SYMBOLS_MAPPING_LOG_H
#define KTRACE_SYMBOLS_MAPPING_LOG_H

#include "symbols/view.h"

struct mapping_log;

/* Starts logging.  Where the kernel refuses, the log stays empty.  NULL if there is no memory. */
struct mapping_log *mapping_log_new(void);
void mapping_log_free(struct mapping_log *log); /* accepts NULL */

/* Changes whenever the log does. */
uint64_t mapping_log_stamp(const struct mapping_log *log);
/* As view_walk_mappings(), in no order.  They may overlap, as nothing says when one went. */
int mapping_log_walk(struct mapping_log *log, pid_t pid, view_mapping_fn *visit, void *context);

#endif
