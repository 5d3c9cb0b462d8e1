/* waits.h - gives each wait of a thread its weight once, be it told of at its end, while it lasts,
 * or both, in either order. */
#ifndef KTRACE_EXPORT_PROFILE_WAITS_H
#define KTRACE_EXPORT_PROFILE_WAITS_H

#include "export/profile/call_tree.h"

#include <pcp/event.h>

struct waits {         /* starts as all zeros, but for what the caller sets */
    uint64_t from, to; /* only the time between these counts */
    bool lacks_ends;   /* so a wait may have ended at any time after it was told of */

    struct waiter *waiters;
    unsigned gaps;
};

struct wait_report {
    const struct pmev_param *host; /* NULL unless there are several */
    int32_t tid;
    uint64_t start, end;
    bool is_open; /* it was still going on at end */
};

/* Returns false if there is no memory. */
bool waits_take(struct waits *waits, struct wait_report wait, struct call_node *node);
/* There is a gap, which may hold the end of any wait that is open. */
void waits_break(struct waits *waits);
/* Weighs those that are still open, up to that time or as far as they are known to have lasted. */
void waits_finish(struct waits *waits, uint64_t until);
void waits_clear(struct waits *waits);

#endif
