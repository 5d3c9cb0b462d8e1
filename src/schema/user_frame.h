/* user_frame.h - the hidden fields by which a user function's entry and return find each other.
 * Counting them would go wrong as soon as an exception or a coroutine skips a return. */
#ifndef KTRACE_SCHEMA_USER_FRAME_H
#define KTRACE_SCHEMA_USER_FRAME_H

#include <pcp/event.h>
#include <stdbool.h>

#define USER_FRAME_SP "__probe_sp" /* as at the entry */
/* The same, once the return address is off the stack. */
#define USER_FRAME_POPPED "__probe_popped"
#define USER_FRAME_GOROUTINE "__probe_g"
#define USER_FRAME_TOP "__probe_top" /* of a goroutine's stack, which moves as it grows */
/* A return probe has these if its function can end by jumping to another. */
#define USER_FRAME_SITE "__probe_site"
#define USER_FRAME_CALLER "__probe_caller"
#define USER_FRAME_PAD "__probe_pad" /* where the records of a return probe have one word more */

enum call_site {
    CALL_SITE_RETURN,
    CALL_SITE_SHARED_RETURN, /* counts only if the function's own entry came before it */
    CALL_SITE_UNSEEN_RETURN, /* the call goes on where its return cannot be probed */
    CALL_SITE_AFTER_JUMP,    /* as a shared one, but from the kernel's return probe on a jump */
    CALL_SITE_ENTRY,
};

/* Offsets in a probe's bytes, each 0 if it has no such field. */
struct user_frame_fields {
    uint32_t sp, popped, goroutine, top, site, caller;
    uint32_t size; /* that an event needs for all of them */
};

struct user_frame {
    uint64_t goroutine; /* or 0 */
    uint64_t depth;     /* a call that is made within another has a greater one */
};

/* False if the probe is not on a user function. */
bool user_frame_find(const struct pmev_layout *layout, struct user_frame_fields *out);
const struct pmev_field *user_frame_goroutine(const struct pmev_layout *layout); /* or NULL */
/* All zero if the event is too short. */
struct user_frame user_frame_read(const struct user_frame_fields *fields,
                                  const struct pmev_event *event);
/* Whether one probe is the entry of a function and the other its return. */
bool user_frame_is_pair(const struct pmev_layout *entry, const struct pmev_layout *exit);

#endif
