/* digests.h - what each block of a long row adds to a flame graph, and each eight such blocks, and
 * so on.  They are made once an archive has been read.  With them the work for any range follows
 * the number of different stacks, and without them the number of events. */
#ifndef KTRACE_WEB_DIGESTS_H
#define KTRACE_WEB_DIGESTS_H

#include "web/tally.h"
#include "web/tracks.h"

#define DIGEST_BLOCK 4096U

struct digest {
    uint64_t first, past; /* of the shares */
    uint64_t reach;       /* the latest end of its events */
};

struct digests { /* starts as all zeros */
    SPILL_ARRAY(struct digest, list);
    SPILL_ARRAY(struct share, shares);
    size_t count, nshares;

    struct row **rows; /* to be digested, in order */
    size_t nrows, next_row;
    size_t row_start; /* the first digest of that row */
    struct tally *tally;
};

/* Chooses the long rows of some tracks.  From now on those must not change. */
int digests_plan(struct digests *digests, struct tracks *tracks, const struct events *events,
                 const struct kinds *kinds);
/* Makes one, and that block's totals.  Returns 1 if there are more to make, and 0 if not. */
int digests_step(struct digests *digests, struct spill *spill);
void digests_clear(struct digests *digests, struct spill *spill);

/* Adds the events of a stretch to a tally. */
int digests_tally(const struct digests *digests, struct stretch stretch, struct tally *tally);
/* The first index of a stretch whose event may last beyond that time. */
uint32_t digests_skip_ended(const struct digests *digests, struct stretch stretch, uint64_t nsec);

#endif
