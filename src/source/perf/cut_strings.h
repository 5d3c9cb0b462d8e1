/* cut_strings.h - marks the strings of a user probe that the kernel had no room for.
 *
 * The kernel gives a probe's strings one page in all, and allows nothing for one that is a page
 * long by itself.  It then cuts that one or those after it, and does not say so.  So each string
 * comes with a hidden copy of its first few bytes, which tells, and serves in its place. */
#ifndef KTRACE_SOURCE_PERF_CUT_STRINGS_H
#define KTRACE_SOURCE_PERF_CUT_STRINGS_H

#include "source/dynamic/fetch.h"

#include <pcp/event.h>

struct cut_strings {
    uint16_t heads[FETCH_ARGUMENTS_MAX + FETCH_REQUESTS_MAX]; /* each string's word is after it */
    size_t count;
    uint32_t size, page; /* the least that an event has; the most that the kernel gives it */
    char *mended;
};

/* Returns false if there is no memory. */
bool cut_strings_find(const struct pmev_layout *layout, struct cut_strings *out);
void cut_strings_clear(struct cut_strings *strings);
/* If any was cut, points the event at a copy that lasts until the next call. */
void cut_strings_mark(struct cut_strings *strings, struct pmev_event *event);

#endif
