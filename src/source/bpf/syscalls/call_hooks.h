/* call_hooks.h - the hooks on system calls that some plans share, and their rings.
 * Not thread-safe. */
#ifndef KTRACE_SOURCE_BPF_SYSCALLS_CALL_HOOKS_H
#define KTRACE_SOURCE_BPF_SYSCALLS_CALL_HOOKS_H

#include "source/bpf/hooks/hook.h"
#include "source/bpf/syscalls/call_table.h"

struct call_hooks {
    struct call_context context;
    struct call_pieces pieces;
    struct hook sides[SYSCALL_SIDES], retry;
    struct shared_array frames, lone_frames[SYSCALL_SIDES], rings;
};

/* Takes zeroed hooks, which have to be cleared even if this fails. */
int call_hooks_init(struct call_hooks *hooks, const struct kernel *kernel, int mailbox,
                    struct why *why);
void call_hooks_clear(struct call_hooks *hooks);

/* A piece that streams needs these.  CPUs from cpus onwards get none, and count all as lost. */
int call_hooks_open_rings(struct call_hooks *hooks, struct ring_shape shape, unsigned cpus,
                          struct why *why);
size_t call_hooks_ring_bytes(struct ring_shape shape, unsigned cpus);

/* Makes the kernel's programs those of the pieces, as they now are. */
int call_hooks_rebuild(struct call_hooks *hooks, struct why *why);

static inline struct ring_state *call_hooks_state(const struct call_hooks *hooks, unsigned cpu)
{
    return &((struct call_frame *)shared_array_at(&hooks->frames, cpu))->ring;
}

static inline const struct call_record *call_hooks_record(const struct call_hooks *hooks,
                                                          unsigned cpu, size_t offset)
{
    const struct ring_shape *shape = &hooks->context.shape;
    int bits = __builtin_ctzl(shape->segment);
    const char *segment = shared_array_at(&hooks->rings, (cpu * shape->size + offset) >> bits);

    return (const struct call_record *)(segment + (offset & (shape->segment - 1)));
}

#endif
