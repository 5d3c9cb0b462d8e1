/* timing.h - what the BPF programs count for one function. */
#ifndef KTRACE_SOURCE_BPF_FUNCTION_TIMING_H
#define KTRACE_SOURCE_BPF_FUNCTION_TIMING_H

#include <linux/types.h>

/* Bucket 0 ends below 1 << TIMING_FIRST_BITS nanoseconds, each later one is twice as far, and
 * the last has no end. */
#define TIMING_BUCKETS 32
#define TIMING_FIRST_BITS 6

struct timing {
    __u64 calls;
    __u64 nsec;
    __u64 buckets[TIMING_BUCKETS];
};

#endif
