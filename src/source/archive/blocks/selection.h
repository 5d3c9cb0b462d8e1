/* selection.h - the rows of one block that a plan wants.  Choosing them is the costly part of a
 * query, and needs nothing that changes, so any thread may do it. */
#ifndef KTRACE_SOURCE_ARCHIVE_BLOCKS_SELECTION_H
#define KTRACE_SOURCE_ARCHIVE_BLOCKS_SELECTION_H

#include "source/archive/blocks/needs.h"
#include "source/archive/history.h"

struct selection;

/* Looks only at a block's contents, and may add to shapes.  Gives NULL in *out if no row can be
 * wanted; otherwise the caller owns that. */
int selection_new(const struct needs *needs, struct shapes *shapes, struct history_window window,
                  const struct pmev_contents *contents, struct selection **out);
void selection_free(struct selection *selection); /* accepts NULL */
/* Takes the block whose contents those were. */
void selection_attach(struct selection *selection, struct pmev_block *block);

/* If the block is damaged, it chooses a gap for all of it. */
void selection_choose(struct selection *selection);

/* Returns how many rows the next record stands for, or 0 at the end.  Fields that the plan does not
 * use are zero or empty. */
uint32_t selection_next(struct selection *selection, struct shaped *record);
/* The greatest time of the block's rows within the window, wanted or not. */
uint64_t selection_latest(const struct selection *selection);
int selection_damage(const struct selection *selection, struct why *why);

#endif
