/* loader.h - joins code with the functions that it calls, and gives it to the kernel. */
#ifndef KTRACE_SOURCE_BPF_CODE_LOADER_H
#define KTRACE_SOURCE_BPF_CODE_LOADER_H

#include "base/why.h"
#include "source/bpf/code/code.h"

struct program_kind {
    enum bpf_prog_type type;
    uint32_t btf_id; /* of the tracepoint or the function, for BPF_PROG_TYPE_TRACING */
    enum bpf_attach_type trampoline; /* BPF_TRACE_FENTRY or BPF_TRACE_FEXIT; 0 for a tracepoint */
    int module_btf;                  /* a descriptor, if the function is a module's */
};

/* Appends the functions, which are written with context.  Returns a descriptor that the caller
 * owns.  If the verifier refuses the program, why has its last words. */
int loader_load(struct code *code, struct program_kind kind, const void *context, struct why *why);

#endif
