/* stacks.h - gives events the ids of their stacks, and reads those back as text.
 *
 * An event with stacks is its own bytes and then a struct stack_ids.  Nothing here reads a user's
 * file.  A call needs either the capture's lock, or a run that keeps the tools for its kinds of
 * stack, unless it says otherwise. */
#ifndef KTRACE_SOURCE_CAPTURE_STACKS_H
#define KTRACE_SOURCE_CAPTURE_STACKS_H

#include "engine/ring.h"
#include "spec/spec.h"
#include "symbols/stacks/sample.h"

struct stacks;

struct stack_ids {
    uint64_t kernel, user;
};

/* What naming each kind takes.  It is slow to start and to end, so that is done without the lock.
 */
struct stack_tools {
    struct kernel_names *kernel_symbols;
    struct namer *namer;
};

/* All that it holds is charged to the account.  named is called, on another thread, when tickets
 * have become ready.  NULL if there is no memory. */
struct stacks *stacks_new(struct ring_account *account, void (*named)(void *context),
                          void *context);
void stacks_free(struct stacks *stacks); /* accepts NULL */

/* The field that reads a stack from an event, a frame to a line.  Any thread may use it. */
void stacks_field(struct stacks *stacks, enum spec_stack stack, struct pmev_field *field);

/* To change what can be named, one thread at a time calls these three, with the lock for the second
 * only.  kinds is as in struct plan.  The first and the last handle tools that are not in use. */
int stacks_start_tools(struct stacks *stacks, unsigned kinds, struct stack_tools *out,
                       struct why *why);
void stacks_swap_tools(struct stacks *stacks, unsigned kinds, struct stack_tools *tools);
void stacks_end_tools(struct stack_tools *tools);
/* Notes now what a process, or with 0 every one, has mapped, in case it ends as its event comes.
 * The thread that changes the tools calls this, without the lock. */
void stacks_expect(struct stacks *stacks, int pid);
/* Whether events may be of processes that ended long ago. */
void stacks_keep_history(struct stacks *stacks, bool wanted);

/* Returns false if out->user is only a ticket so far. */
bool stacks_identify(struct stacks *stacks, const struct stack_sample *sample,
                     struct stack_ids *out);
/* Returns true once the ticket has become an id. */
bool stacks_redeem(struct stacks *stacks, struct stack_ids *ids);
/* Both of those in one, for a thread that can wait until a monotonic deadline. */
struct stack_ids stacks_await(struct stacks *stacks, const struct stack_sample *sample,
                              uint64_t deadline);
/* Call after each pass, and say whether a reader has asked for events since the last. */
void stacks_tend(struct stacks *stacks, bool is_awaited);

#endif
