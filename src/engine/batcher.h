/* batcher.h - packs the oldest items of a ring, whose tags are rules, into bounded arrays.
 * What cannot be packed becomes a gap.  Not thread-safe. */
#ifndef KTRACE_BATCHER_H
#define KTRACE_BATCHER_H

#include "engine/ring.h"

struct batcher {
    struct ring *ring;       /* borrowed */
    uint64_t records, bytes; /* the most in one batch */
    uint64_t dense;          /* the latest version of that form that the reader knows, or 0 */
    uint64_t delivered, missed;
};

/* Its batches are the smallest there can be, until the owner raises the bounds. */
struct batcher batcher_of(struct ring *ring);

/* As pipeline_take() and pipeline_take_lanes(). */
pmValueBlock *batcher_take(struct batcher *batcher);
int batcher_take_lanes(struct batcher *batcher, pmValueBlock **arrays, size_t lanes,
                       size_t gap_lane);

#endif
