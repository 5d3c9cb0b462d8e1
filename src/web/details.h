/* details.h - one of a timeline's events in full.  Values are as pmktrace watch shows them. */
#ifndef KTRACE_WEB_DETAILS_H
#define KTRACE_WEB_DETAILS_H

#include "web/timeline.h"

/* Writes a JSON object, whose time counts from origin. */
void details_write(struct timeline *timeline, uint64_t origin, uint32_t id, struct output *out);
/* Makes out a string of all that a search can find in it. */
void details_text(struct timeline *timeline, uint32_t id, struct output *out);
/* Returns whether the span has a parent that is held. */
bool details_find_parent(struct timeline *timeline, uint32_t id, uint32_t *parent);

#endif
