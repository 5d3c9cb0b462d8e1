/* tail_calls.h - picks a function's own returns from those of the code that it ends by jumping to.
 * Not thread-safe. */
#ifndef KTRACE_SOURCE_PERF_TAIL_CALLS_H
#define KTRACE_SOURCE_PERF_TAIL_CALLS_H

#include "schema/user_frame.h"

struct tail_calls { /* of one probe */
    struct user_frame_fields fields;
    struct tail_call *in_progress; /* oldest first */
};

enum tail_verdict { TAIL_RETURNED, TAIL_NO_EVENT, TAIL_MISSED };

void tail_calls_clear(struct tail_calls *calls);
/* For an event whose probe has the field USER_FRAME_SITE. */
enum tail_verdict tail_calls_judge(struct tail_calls *calls, int pid,
                                   const struct pmev_event *event);

#endif
