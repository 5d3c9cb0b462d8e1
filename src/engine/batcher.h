/* batcher.h - packs the oldest items of a ring, whose tags are rules, into bounded arrays.
 * What cannot be packed becomes a gap.  Not thread-safe. */
#ifndef KTRACE_BATCHER_H
#define KTRACE_BATCHER_H

#include "engine/ring.h"

struct batcher {
    struct ring *ring;          /* borrowed */
    uint64_t records, bytes;    /* the most in one batch */
    uint64_t dense;             /* not 0 if the reader can expand that form */
    struct pmev_stacks *stacks; /* those that the reader has had, if each goes once; borrowed */
    uint64_t delivered, missed;
    size_t spared; /* the bytes that this batch will gain when its stacks are restored */
};

/* Its batches are the smallest there can be, until the owner raises the bounds. */
struct batcher batcher_of(struct ring *ring);

/* As pipeline_take() and pipeline_take_lanes(). */
pmValueBlock *batcher_take(struct batcher *batcher);
int batcher_take_lanes(struct batcher *batcher, pmValueBlock **arrays, size_t lanes,
                       size_t gap_lane);

#endif
