/* captures.h - the functions that copy what a call's arguments stand for into its record. */
#ifndef KTRACE_SOURCE_BPF_SYSCALLS_CAPTURES_H
#define KTRACE_SOURCE_BPF_SYSCALLS_CAPTURES_H

#include "source/bpf/syscalls/call_frame.h"

/* The arguments of each function that takes some of a capture. */
#define CAPTURE_ARGUMENTS                                                                          \
    {                                                                                              \
        sizeof(struct call_frame), RECORD_ROOM, sizeof(struct take)                                \
    }

/* Such a function returns an enum syscall_state, or one of these. */
enum { CAPTURE_ABSENT = SYSCALL_UNREADABLE + 1, CAPTURE_GOES_ON };

/* Takes those three arguments and the image.  Adds one capture, and its location. */
extern const struct code_function captures_take;
/* From files.c: what the descriptor in the frame's pointer is. */
extern const struct code_function captures_file;

/* Calls a function with those three arguments until it is done, some dozens of times at most, and
 * leaves its last result in R0.  The verifier follows every turn of a loop, so a longer one is a
 * loop of such loops. */
void captures_write_loop(struct code *code, const struct code_function *function);
/* Returns R0 from a function whose loop has ended; one that would have gone on was cut. */
void captures_write_loop_result(struct code *code);
/* Points a register at the record's next byte.  Changes R0. */
void captures_write_next(struct code *code, enum reg to);
/* Moves past as many bytes as a register says.  Changes R0. */
void captures_write_advance(struct code *code, enum reg bytes);

#endif
