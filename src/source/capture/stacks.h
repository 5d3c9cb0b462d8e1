/* stacks.h - joins an event with the stack records that the kernel writes after it.
 * Frames are named at once, while the process is likely still there.  Not thread-safe. */
#ifndef KTRACE_SOURCE_CAPTURE_STACKS_H
#define KTRACE_SOURCE_CAPTURE_STACKS_H

#include "source/capture/merge.h"
#include "spec/spec.h"

#include <pcp/event.h>

struct stacks;

/* The field that reads one kind of stack from a joined event, a frame to a line. */
void stacks_field(enum spec_stack stack, struct pmev_field *field);

/* Loads the kernel's symbols, if kinds needs them.  On success the caller owns *out. */
int stacks_new(unsigned kinds, struct stacks **out, struct why *why);
void stacks_free(struct stacks *stacks); /* accepts NULL */

/* Takes the event that merge has just given, and its stacks from the same buffer.  Points the
 * event at a joined copy, which lasts until the next call.  Returns false, and leaves the buffer
 * alone, if the event is itself a stack, whose own event was lost or interrupted. */
bool stacks_join(struct stacks *stacks, struct merge *merge, struct pmev_event *event);
/* The process has a new program, or its id a new owner. */
void stacks_forget(struct stacks *stacks, int pid);

#endif
