/* overload.h - decides when the capture sheds its costliest readers, so that the kernel's buffers
 * do not overrun for everybody.  Nobody is timed until the capture is losing ground, and nobody is
 * shed unless the readers are the cause.  No I/O. */
#ifndef KTRACE_SOURCE_CAPTURE_OVERLOAD_H
#define KTRACE_SOURCE_CAPTURE_OVERLOAD_H

#include "engine/producer.h"

#define OVERLOAD_WINDOW_NSEC CLOCK_MSEC

/* All in nanoseconds. */
struct overload_sample {
    uint64_t cpu; /* that the capture's thread has used */
    uint64_t lag; /* the age of the last event routed */
    bool filling; /* some buffer is a quarter full; it matters only past OVERLOAD_LEAST_LAG_NSEC */
    unsigned strikes; /* timed windows in a row for which the readers were to blame */
};

#define OVERLOAD_LEAST_LAG_NSEC (20 * CLOCK_MSEC)

/* Call it once a window while the capture is behind.  *last is all zero the first time. */
void overload_judge(struct overload_sample *last, const struct overload_sample *sample,
                    struct producer *producer);

#endif
