/* strip.h - the strip at the top of a lane, which shows its thread's states. */
#ifndef KTRACE_WEB_STRIP_H
#define KTRACE_WEB_STRIP_H

#include "web/picture.h"

/* The thread whose states a lane shows, or NULL if it has none in view.  A process that has one
 * thread shows that one's. */
const struct track *strip_thread(const struct timeline *timeline, const struct view *view,
                                 const struct track *track);
/* Writes the member "states", in cells of that many nanoseconds; see picture.h. */
void strip_write(const struct timeline *timeline, const struct view *view, uint64_t cell,
                 const struct track *thread, struct output *out);

#endif
