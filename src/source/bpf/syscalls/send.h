/* send.h - the functions that write the records of system calls to their CPU's ring.
 * Each takes the frame first, and sends to the audience in its member sending. */
#ifndef KTRACE_SOURCE_BPF_SYSCALLS_SEND_H
#define KTRACE_SOURCE_BPF_SYSCALLS_SEND_H

#include "source/bpf/syscalls/call_frame.h"

/* Also takes an image and its struct call_side.  If the frame's may_postpone is set and something
 * is not in memory, it sends nothing and returns 1. */
extern const struct code_function send_image;
/* The same for the entry that the frame holds, at some later time. */
extern const struct code_function send_held;
/* Keeps the frame's event with the running task, and returns 1 if it could. */
extern const struct code_function send_postpone;
/* Tries again to send what the running task has kept. */
extern const struct code_function send_postponed;

#endif
