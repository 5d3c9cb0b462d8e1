/* picture.h - what the pixels can show of a timeline, as JSON.  The work and the size depend on
 * the pixels, and only logarithmically on the events. */
#ifndef KTRACE_WEB_PICTURE_H
#define KTRACE_WEB_PICTURE_H

#include "web/timeline.h"

#define VIEW_UNITS 4 /* places are in this part of a pixel */

struct view {
    struct period period; /* not empty */
    uint32_t width;       /* in pixels; not 0 */
    enum grouping grouping;
    uint32_t top, rows; /* the lanes to pass over, and about how many rows there is room for */
    /* Unless this is NULL, top counts back from it, and it is shown even if it is empty. */
    const struct track *anchor;
};

/* Where a time lies.  What is outside the view is just outside it. */
int64_t view_place(const struct view *view, uint64_t nsec);

/* Writes the members "lanes", "laneCount", "top", "touching" (the events of all lanes),
 * "lacksWakings" (so what is called blocked may be runnable) and "gaps".
 *
 * A row's item is [left, right, events, id of one, colour, permille busy], to which a span that is
 * wide enough adds its label, its identifier and its parent's.  A lane's "open" has such items for
 * the oldest of its "opened" spans.  Each of its "states" is [left, right, nanoseconds], and then
 * those of them in each state of enum split_state.  A gap is [left, right, missed], and its host if
 * there are several; -1 are missed where an archive was not read. */
void picture_write(struct timeline *timeline, const struct view *view, struct output *out);

#endif
