/* probe_ids.h - the ids of the system calls' probes that BPF serves, which are above all those of
 * tracefs.  Its probes of the same names have other fields, and keep its ids. */
#ifndef KTRACE_SOURCE_BPF_SYSCALLS_PROBE_IDS_H
#define KTRACE_SOURCE_BPF_SYSCALLS_PROBE_IDS_H

#include "schema/probe.h"
#include "schema/syscalls/probes.h"

#define PROBE_IDS_FIRST (1U << 16)
#define PROBE_IDS_END (PROBE_IDS_FIRST + 2 * SYSCALL_NUMBERS)

static inline uint32_t probe_ids_encode(struct syscall_probe probe)
{
    return PROBE_IDS_FIRST + SYSCALL_SIDES * (probe.call ? probe.call->index + 1U : 0) + probe.side;
}

/* Returns false for any other probe. */
static inline bool probe_ids_decode(const struct probe *probe, struct syscall_probe *out)
{
    uint32_t number = probe->id - PROBE_IDS_FIRST;

    *out = (struct syscall_probe){ 0 };
    if (probe->id < PROBE_IDS_FIRST || probe->id >= PROBE_IDS_END)
        return false;
    out->call = number < SYSCALL_SIDES ? NULL : syscall_at(number / SYSCALL_SIDES - 1);
    out->side = (enum syscall_side)(number % SYSCALL_SIDES);
    return true;
}

#endif
