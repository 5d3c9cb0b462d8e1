/* unread_values.h - marks the values of a dynamic probe that the kernel could not read whole.
 *
 * The kernel does not say when it cuts a string or cannot follow a pointer.  The string is then
 * short or empty, and any other value keeps whatever an earlier event left in the buffer.  The
 * hidden fields of format_probe.h tell when that has happened. */
#ifndef KTRACE_SOURCE_DYNAMIC_UNREAD_VALUES_H
#define KTRACE_SOURCE_DYNAMIC_UNREAD_VALUES_H

#include <pcp/event.h>
#include <stdbool.h>

#define UNREAD_VALUES_ROOM UINT16_MAX

struct unread_values;

/* *out is NULL if the layout has no such fields, and otherwise for the caller to free().  Returns
 * false if there is no memory. */
bool unread_values_find(const struct pmev_layout *layout, struct unread_values **out);
size_t unread_values_strings(const struct unread_values *values); /* how many it has */
/* Takes an event just as the kernel wrote it.  If any value needs a mark, points the event at a
 * copy in room. */
void unread_values_mark(const struct unread_values *values, struct pmev_event *event,
                        char room[UNREAD_VALUES_ROOM]);

#endif
