/* replay_tree.h - "set tree" over an archive, by the births that it holds. */
#ifndef KTRACE_SOURCE_ARCHIVE_REPLAY_TREE_H
#define KTRACE_SOURCE_ARCHIVE_REPLAY_TREE_H

#include "source/archive/replay_probes.h"

struct replay_tree;

/* Borrows probes.  Refuses an archive with no births.  On success the caller owns *out. */
int replay_tree_new(const struct replay_probes *probes, int root, struct replay_tree **out,
                    struct why *why);
void replay_tree_free(struct replay_tree *tree); /* accepts NULL */
/* Takes every event in order, and returns whether its task is in the tree. */
bool replay_tree_follow(struct replay_tree *tree, const struct shaped *record);

#endif
