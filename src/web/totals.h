/* totals.h - exact sums over any part of a row, from running totals that are kept at intervals.
 * Those are brought up to date when they are asked for. */
#ifndef KTRACE_WEB_TOTALS_H
#define KTRACE_WEB_TOTALS_H

#include "web/tracks.h"

/* The time that its spans take. */
uint64_t totals_busy(struct stretch stretch, const struct events *events);
/* Adds its spans to the buckets of their durations. */
void totals_count(struct stretch stretch, const struct events *events,
                  uint64_t buckets[TOTALS_BUCKETS]);
/* These do now what the next question would have to: about a row's first events, or some tracks. */
void totals_extend(struct row *row, const struct events *events, uint32_t past);
void totals_prepare(struct tracks *tracks, const struct events *events);

#endif
