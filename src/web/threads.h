/* threads.h - the states of a timeline's threads, from their waits, or failing those from the
 * scheduler's tracepoints.  A time of which the records do not tell is left unknown. */
#ifndef KTRACE_WEB_THREADS_H
#define KTRACE_WEB_THREADS_H

#include "web/timeline.h"

/* Takes the record that has just been added with that id, if it tells of any state. */
int threads_take(struct timeline *timeline, const struct kind *kind, const struct shaped *record,
                 unsigned host, uint32_t id);
/* The part of a period in which a track's states may be known.  It may be empty, or less. */
struct period threads_known(const struct timeline *timeline, const struct track *track,
                            struct period period);

#endif
