/* scans.h - serves a feed whose plan is of objects.  Each pass over a collection has a thread of
 * its own, and starts only when it is asked for.  A dump waits whenever the feed's ring is full,
 * so it loses nothing, and stops once the feed moves on.
 * Every call but the first two needs the capture's lock. */
#ifndef KTRACE_SOURCE_OBJECTS_SCANS_H
#define KTRACE_SOURCE_OBJECTS_SCANS_H

#include "service/feed.h"
#include "source/objects/census.h"

struct scans;

/* Borrows capture.  On success the caller owns *out. */
int scans_new(struct capture *capture, const pmID common[PMEV_COMMONS], struct scans **out,
              struct why *why);
void scans_free(struct scans *scans); /* accepts NULL; all feeds have gone */

/* As feed_switch(), but what is left of an earlier dump becomes a gap. */
int scans_admit(struct scans *scans, struct feed *feed, struct plan *plan, struct why *why);
/* Stops and frees the scans that no feed uses. */
void scans_collect(struct scans *scans);

/* Call this before each take.  It starts the dump or lets it go on, and may wait until a
 * monotonic deadline.  It fails once a dump that failed has been taken as far as it got.
 * A feed of events is left alone. */
int scans_advance(struct feed *feed, uint64_t deadline, struct why *why);
/* Starts a count unless one is running, and may wait as above.  Lends the last that finished,
 * or NULL. */
int scans_count(struct feed *feed, uint64_t deadline, const struct census **census,
                struct why *why);

#endif
