/* stacks.h - the sender's steps for stacks that go once; pmev_stacks(3) describes their bytes. */
#ifndef PCP_EVENT_STACKS_H
#define PCP_EVENT_STACKS_H

#include "field.h"

/* Whether a field has stacks, by its name or by that of its metric. */
bool stacks_are_in(const char *name);
/* Replaces a stack with what is to be sent for it, which lasts until the next call. */
void stacks_shorten(struct pmev_stacks *stacks, struct bytes *text);
/* Copies an ordinary array, and shortens the parameters that is_stack picks.  Returns NULL, having
 * forgotten all, if there is no room.  The copy lasts until the next call. */
pmValueBlock *stacks_shorten_array(struct pmev_stacks *stacks, const pmValueSet *values,
                                   bool (*is_stack)(void *context, pmID pmid), void *context);

/* Whether the set is one array that may have a stack's label.  It is quick. */
bool stacks_may_be_labelled(const pmValueSet *values);
/* Whether the bytes of a result, decoded or not, may have a stack that goes whole. */
bool stacks_may_be_whole(const char *bytes, size_t size);
/* Keeps the stacks that pmev_stacks_restore() would, but restores nothing. */
void stacks_learn(struct pmev_stacks *stacks, const pmValueSet *values);
/* How many labels the last pmev_stacks_restore() had no text for. */
size_t stacks_unknown(const struct pmev_stacks *stacks);

#endif
