/* request.h - the parent's side of a batch: it writes the input, and opens what the child asks for.
 * It remembers the files that have hung or crashed the child, which is then not given them. */
#ifndef KTRACE_SYMBOLS_STACKS_REQUEST_H
#define KTRACE_SYMBOLS_STACKS_REQUEST_H

#include "symbols/stacks/batch.h"
#include "symbols/stacks/spaces.h"

struct request;

struct request *request_new(void);          /* NULL if there is no memory */
void request_free(struct request *request); /* accepts NULL */

/* Makes a part of a batch, for the caller to free.  NULL if there is no memory. */
struct batch_stack *request_stack_new(const struct stack_sample *sample);

void request_begin(struct request *request);
/* Copies the stack, and what the space had mapped.  Returns false if there is no more room. */
bool request_add(struct request *request, const struct space *space, uint64_t nsec,
                 const struct batch_stack *stack);
/* Calls the child, as often as it is lost to one more file. */
int request_send(struct request *request, struct confined *child, struct confined_reply *reply);

#endif
