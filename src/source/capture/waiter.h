/* waiter.h - what the capture thread sleeps on: buffers filling up, a step of the wall clock,
 * and time.  One thread waits, and one other at a time may make the other calls. */
#ifndef KTRACE_SOURCE_CAPTURE_WAITER_H
#define KTRACE_SOURCE_CAPTURE_WAITER_H

#include <stdbool.h>

struct waiter;

struct waiter *waiter_new(void);         /* NULL on failure */
void waiter_free(struct waiter *waiter); /* accepts NULL */

int waiter_add(struct waiter *waiter, int fd);
/* When this returns no wait has the file open, which would keep its instance from being removed. */
void waiter_remove(struct waiter *waiter, int fd);
/* The ring of process notes, or -1.  It wakes the waiter, but is no buffer that is ready. */
void waiter_set_notes(struct waiter *waiter, int fd);

void waiter_wait(struct waiter *waiter, int msec);
/* Whether some buffer is filling up.  It must not run beside an add or a remove. */
bool waiter_is_ready(struct waiter *waiter);
void waiter_wake(struct waiter *waiter);

#endif
