/* namer.h - turns stacks into the ids of their texts.
 *
 * Each distinct user stack is named once, by a confined child, which a thread of the namer's own
 * talks to.  The calls after namer_free() read only memory, and any thread may make them. */
#ifndef KTRACE_SYMBOLS_STACKS_NAMER_H
#define KTRACE_SYMBOLS_STACKS_NAMER_H

#include "base/why.h"
#include "symbols/stacks/sample.h"
#include "symbols/stacks/table.h"

#include <sys/types.h>

struct namer;

struct namer_options {
    struct stack_table *table; /* borrowed, like memory */
    size_t budget;             /* for stacks that wait to be named */
    _Atomic size_t *memory;
    void (*named)(void *context); /* called on the namer's thread, when awaited tickets are ready */
    void *context;
};

/* What is mapped from now on can be named even once its process has gone.  On success the caller
 * owns *out. */
int namer_new(const struct namer_options *options, struct namer **out, struct why *why);
void namer_free(struct namer *namer); /* accepts NULL */

/* Has the mappings of a process, or with 0 of all, listed when there is nothing else to do. */
void namer_expect(struct namer *namer, pid_t pid);
/* Remembers processes that have ended for as long as there is room, and not just for seconds. */
void namer_keep_history(struct namer *namer, bool wanted);
/* Returns true with the id of the user stack, which is not empty, in *out, or false with a ticket
 * for it. */
bool namer_submit(struct namer *namer, const struct stack_sample *sample, uint64_t *out);
/* Starts on what has been submitted, and keeps up with processes.  Call it every few milliseconds.
 * Unless a reader awaits them, samples are saved up for a quarter of a second. */
void namer_tend(struct namer *namer, bool is_awaited);
/* Waits for a ticket, until a monotonic deadline. */
void namer_await(struct namer *namer, uint64_t ticket, uint64_t deadline);
/* Returns true once there is an id. */
bool namer_redeem(struct namer *namer, uint64_t ticket, uint64_t *id);

#endif
