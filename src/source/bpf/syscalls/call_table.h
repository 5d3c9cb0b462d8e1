/* call_table.h - makes the table that tells the programs what to do for each system call, so that
 * their length does not depend on how many calls are traced. */
#ifndef KTRACE_SOURCE_BPF_SYSCALLS_CALL_TABLE_H
#define KTRACE_SOURCE_BPF_SYSCALLS_CALL_TABLE_H

#include "source/bpf/compile/compile.h"
#include "source/bpf/syscalls/call_frame.h"

/* The pieces of the plans that share the hooks.  One that is not there has no site. */
struct call_pieces {
    struct piece of[CALL_SLOTS][SITE_EXIT + 1];
};

/* SYSCALL_ABIS if the machine has no such ABI. */
enum syscall_abi call_table_abi(unsigned index);
/* Sets the context's table, which the caller then owns, with nbindings and methods. */
int call_table_make(const struct call_pieces *pieces, struct call_context *context,
                    struct why *why);

/* Takes the index of an ABI in R1, and a number in R2, which it keeps.  Points R4 at the struct
 * call_number. */
void call_table_write_lookup(struct code *code, const struct call_context *context);
/* Takes that, and points R3 at the binding. */
void call_table_write_binding(struct code *code, const struct call_context *context);

#endif
