/* timing.h - what the BPF programs count for one function. */
#ifndef KTRACE_SOURCE_BPF_FUNCTION_TIMING_H
#define KTRACE_SOURCE_BPF_FUNCTION_TIMING_H

#include <linux/types.h>

/* Bucket 0 ends below 1 << TIMING_FIRST_BITS nanoseconds, each later one is twice as far, and
 * the last has no end. */
#define TIMING_BUCKETS 32
#define TIMING_FIRST_BITS 6

/* A program's cookie is the number of its function, with these flags. */
#define COOKIE_FUNCTION 0xffff
#define COOKIE_PROBES_EXITS 0x10000 /* it leaves at a return instruction, not after one */
#define COOKIE_JUMPS_OUT 0x20000    /* some of those are another function's too */
#define COOKIE_GO 0x40000

struct timing {
    __u64 calls;
    __u64 nsec;
    __u64 buckets[TIMING_BUCKETS];
};

#endif
