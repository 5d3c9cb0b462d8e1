/* shared_hook.h - one hook on a tracepoint or a kprobe, whose program runs the code of many plans
 * in turn. Not thread-safe. */
#ifndef KTRACE_SOURCE_BPF_HOOKS_SHARED_HOOK_H
#define KTRACE_SOURCE_BPF_HOOKS_SHARED_HOOK_H

#include "source/bpf/code/maps.h"
#include "source/bpf/compile/compile.h"
#include "source/bpf/hooks/hook.h"
#include "source/dynamic/kprobe_counts.h"

#define SHARED_HOOK_PIECES 32

struct shared_hook {
    struct hook hook;
    const struct kernel *kernel;
    struct shared_array frames;
    struct piece pieces[SHARED_HOOK_PIECES];
    size_t npieces;
    struct shared_hook *next;
};

/* Refuses a site that no hook can serve, or, unless it may_skip, one that could lose events
 * uncounted. */
int shared_hook_check(const struct kernel *kernel, const struct site *site, bool may_skip,
                      struct why *why);
bool shared_hook_has_kprobes(const struct shared_hook *list);
/* Learns how many hits the kernel has missed of the list's kprobes, as last read. */
void shared_hook_count_misses(struct shared_hook *list, struct kprobe_counts *counts);

/* Runs the piece on a hook of the list, or on a new one, which it lends until the piece leaves. */
int shared_hook_join(struct shared_hook **list, const struct kernel *kernel,
                     const struct piece *piece, struct shared_hook **out, struct why *why);
void shared_hook_leave(struct shared_hook **list, struct shared_hook *hook,
                       const struct site *site);

#endif
