/* call_frame.h - the hidden fields by which a user function's entry and return find each other.
 * Counting them would go wrong as soon as an exception or a coroutine skips a return. */
#ifndef KTRACE_SCHEMA_CALL_FRAME_H
#define KTRACE_SCHEMA_CALL_FRAME_H

#include <pcp/event.h>
#include <stdbool.h>

#define CALL_FRAME_SP "__probe_sp" /* as at the entry */
#define CALL_FRAME_POPPED                                                                          \
    "__probe_popped" /* the same, once the return address is off the stack                         \
                      */
#define CALL_FRAME_GOROUTINE "__probe_g"
#define CALL_FRAME_TOP "__probe_top" /* of a goroutine's stack, which moves as it grows */
/* A return probe has these if its function can end by jumping to another. */
#define CALL_FRAME_SITE "__probe_site"
#define CALL_FRAME_CALLER "__probe_caller"

enum call_site {
    CALL_SITE_RETURN,
    CALL_SITE_SHARED_RETURN, /* counts only if the function's own entry came before it */
    CALL_SITE_UNSEEN_RETURN, /* the call goes on where its return cannot be probed */
    CALL_SITE_ENTRY,
};

/* Offsets in a probe's bytes, each 0 if it has no such field. */
struct call_frame_fields {
    uint32_t sp, popped, goroutine, top, site, caller;
    uint32_t size; /* that an event needs for all of them */
};

struct call_frame {
    uint64_t goroutine; /* or 0 */
    uint64_t depth;     /* a call that is made within another has a greater one */
};

/* False if the probe is not on a user function. */
bool call_frame_find(const struct pmev_layout *layout, struct call_frame_fields *out);
/* All zero if the event is too short. */
struct call_frame call_frame_read(const struct call_frame_fields *fields,
                                  const struct pmev_event *event);
/* Whether one probe is the entry of a function and the other its return. */
bool call_frame_is_pair(const struct pmev_layout *entry, const struct pmev_layout *exit);

#endif
