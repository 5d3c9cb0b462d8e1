/* details.h - one of a timeline's events in full.  Values are as pmktrace watch shows them. */
#ifndef KTRACE_WEB_DETAILS_H
#define KTRACE_WEB_DETAILS_H

#include "web/timeline.h"

/* Writes a JSON object, whose time counts from origin. */
void details_write(struct timeline *timeline, uint64_t origin, uint32_t id, struct output *out);
/* The same for a span that is open, with its age as its duration. */
void details_write_open(struct timeline *timeline, uint64_t origin, const struct open_span *span,
                        struct output *out);
/* Makes out a string of all that a search can find in it. */
void details_text(struct timeline *timeline, uint32_t id, struct output *out);
/* Returns whether the span has a parent that is held. */
bool details_find_parent(struct timeline *timeline, uint32_t id, uint32_t *parent);

#endif
