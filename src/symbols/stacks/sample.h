/* sample.h - a stack as the kernel gives it, before it has names. */
#ifndef KTRACE_SYMBOLS_STACKS_SAMPLE_H
#define KTRACE_SYMBOLS_STACKS_SAMPLE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The sample_regs_user of a perf event whose stacks are to be unwound. */
#if defined(__x86_64__)
#define STACK_REGISTERS 0xff01ffULL /* the general ones, and the instruction pointer */
#define STACK_REGISTER_COUNT 17
#elif defined(__aarch64__)
#define STACK_REGISTERS 0x1ffffffffULL
#define STACK_REGISTER_COUNT 33
#else
#define STACK_REGISTERS 0ULL
#define STACK_REGISTER_COUNT 1
#endif

#define STACK_FRAMES_MAX 256 /* of each kind */

/* Addresses run from the innermost frame outwards.  Any part may be empty. */
struct stack_sample {
    int pid;
    uint64_t nsec; /* on CLOCK_BOOTTIME */
    const uint64_t *kernel, *user;
    size_t nkernel, nuser;     /* user is the chain of frame pointers */
    const uint64_t *registers; /* of a 64-bit task, or NULL */
    const void *copy;          /* of the user stack, from its stack pointer up */
    size_t copy_size;
    bool lacks_user; /* it should have had a user stack, which could not be taken */
    bool is_sample;  /* of a profile: its frames have no offsets, so that like ones add up */
};

#endif
