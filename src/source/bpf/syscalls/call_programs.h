/* call_programs.h - writes the programs for the raw tracepoints of system calls. */
#ifndef KTRACE_SOURCE_BPF_SYSCALLS_CALL_PROGRAMS_H
#define KTRACE_SOURCE_BPF_SYSCALLS_CALL_PROGRAMS_H

#include "source/bpf/syscalls/call_table.h"

/* Whether this machine's registers can be read. */
bool call_programs_are_possible(const struct kernel *kernel);
/* Whether an entry may have to wait for its strings, so that both programs below are needed. */
bool call_programs_postpone(const struct call_context *context);

/* For sys_enter or sys_exit. */
void call_programs_write(struct code *code, const struct call_context *context,
                         const struct call_pieces *pieces, enum syscall_side side);
/* For sched_switch.  A call that goes to sleep has mostly read its strings by then. */
void call_programs_write_retry(struct code *code, const struct call_context *context);

#endif
