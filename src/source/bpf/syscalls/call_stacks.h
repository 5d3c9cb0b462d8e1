/* call_stacks.h - the stacks of a system call, which follow its captures in a record. */
#ifndef KTRACE_SOURCE_BPF_SYSCALLS_CALL_STACKS_H
#define KTRACE_SOURCE_BPF_SYSCALLS_CALL_STACKS_H

#include "source/bpf/syscalls/call_frame.h"
#include "symbols/stacks/sample.h"

/* For a program, with FRAME set: takes the running task's frames and registers into the frame. */
void call_stacks_write_take(struct code *code, const struct call_context *context);
/* Takes the frame and the record.  Adds those, and as much of the user's stack as can be read. */
extern const struct code_function call_stacks_append;

/* Points the sample into the record and at registers, and returns the size of the event. */
uint32_t call_stacks_read(const struct call_record *record,
                          uint64_t registers[STACK_REGISTER_COUNT], struct stack_sample *sample);

#endif
