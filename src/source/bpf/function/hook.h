/* hook.h - a pair of BPF programs on the entry and the return of one function. */
#ifndef KTRACE_SOURCE_BPF_FUNCTION_HOOK_H
#define KTRACE_SOURCE_BPF_FUNCTION_HOOK_H

#include "source/perf/placement.h"
#include "source/perf/scope.h"

#include <bpf/libbpf.h>

enum hook_end { HOOK_ENTRY, HOOK_RETURN, HOOK_ENDS };

/* All are loaded.  Those for fentry and fexit are kprobe programs that read no register. */
struct hook_programs {
    const struct bpf_program *probe[HOOK_ENDS], *trampoline[HOOK_ENDS];
};

struct hook {
    int programs[HOOK_ENDS], links[DYNAMIC_ENDS];
    char events[HOOK_ENDS][MOUNT_NAME_SIZE];   /* of kprobes; empty if there is none */
    struct placement placements[DYNAMIC_ENDS]; /* of a user function */
};

/* Uses fentry and fexit if it can, else kprobes or uprobes.  serial and cookie together are unique
 * in this process.  On failure nothing is left to detach. */
int hook_attach(struct hook *hook, const struct hook_programs *programs,
                const struct dynamic_probe *probe, unsigned serial, unsigned cookie,
                struct why *why);
/* A user function has breakpoints only where a scope puts them. */
int hook_add_to_scope(const struct hook *hook, const struct dynamic_probe *probe,
                      struct perf_scope *scope, struct why *why);
void hook_detach(struct hook *hook);
/* The entries at which the kernel skipped the program, as BPF was running already. */
uint64_t hook_skipped(const struct hook *hook);

#endif
