/* fence.h - learns, without waiting, a time before which no CPU is still writing an event.
 * Events are written with preemption off, so an RCU grace period outlasts them.  Thread-safe. */
#ifndef KTRACE_SOURCE_CAPTURE_FENCE_H
#define KTRACE_SOURCE_CAPTURE_FENCE_H

#include <stdint.h>

struct fence;

struct fence *fence_new(void);        /* NULL if there is no memory or thread for it */
void fence_free(struct fence *fence); /* accepts NULL */

/* Every event stamped before this boot time can now be read. */
uint64_t fence_passed(struct fence *fence);
/* Asks for that time to move up to now, which takes some tens of milliseconds. */
void fence_request(struct fence *fence);

/* Returns once every event stamped before the call can be read. */
void fence_wait(void);

#endif
