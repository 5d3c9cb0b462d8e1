/* function_hooks.h - the programs of one run's SITE_FUNCTIONS, on their probes.
 *
 * A user probe has breakpoints only in the run's tree.  A kernel function has fentry and fexit if
 * it can, and otherwise kprobes.  The hooks outlive their run, as taking them down can take a
 * minute.  One thread may read them while another counts misses. */
#ifndef KTRACE_SOURCE_BPF_FUNCTIONS_FUNCTION_HOOKS_H
#define KTRACE_SOURCE_BPF_FUNCTIONS_FUNCTION_HOOKS_H

#include "source/bpf/compile/compile.h"
#include "source/source.h"

struct function_hooks;

/* Refuses a site that they cannot serve, or could serve only by losing events uncounted. */
int function_hooks_check(const struct kernel *kernel, const struct plan *plan,
                         const struct site *site, struct why *why);
/* It may give up once *cancelled is set.  Take *out down whatever this returns, unless it is NULL.
 */
int function_hooks_open(const struct source_run *run, const struct kernel *kernel,
                        const struct piece *piece, const atomic_bool *cancelled,
                        struct function_hooks **out, struct why *why);
/* Takes tens of milliseconds at most.  Returns false once it has freed them. */
bool function_hooks_close_some(struct function_hooks *hooks);

/* Visits the number of each probe whose hits the kernel has skipped since the last call. */
typedef void function_skips_fn(void *context, size_t number, uint64_t count);
void function_hooks_take_skips(struct function_hooks *hooks, function_skips_fn *visit,
                               void *context);
bool function_hooks_have_kprobes(const struct function_hooks *hooks);
/* Learns how many hits the kernel has missed of its kprobes, as last read. */
void function_hooks_count_misses(struct function_hooks *hooks, struct kprobe_counts *counts);
/* As perf_scope_lapses() and perf_scope_report(). */
uint64_t function_hooks_lapses(const struct function_hooks *hooks);
void function_hooks_notes(struct function_hooks *hooks, uint64_t deadline, FILE *out);

#endif
