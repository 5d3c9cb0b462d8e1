/* sums.bpf.h - adds a wait to those on this CPU that a plan cannot tell from it. */
#ifndef KTRACE_SOURCE_OFFCPU_SUMS_BPF_H
#define KTRACE_SOURCE_OFFCPU_SUMS_BPF_H

#include "source/offcpu/files.bpf.h"

enum { RECORD_WORDS = sizeof(struct offcpu_record) / sizeof(__u64), PLACES_TRIED = 2 };

#define ONCE(value) (*(volatile __typeof__(value) *)&(value))

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct offcpu_sums);
} sums SEC(".maps");

static __always_inline __u64 mix(__u64 hash, __u64 word)
{
    return (hash << 5 | hash >> 59) + word;
}

static __always_inline __u32 place_of(const __u64 *words, __u32 count, const volatile __u64 *mask,
                                      __u64 period_end)
{
    __u64 hash = period_end;

#pragma unroll
    for (__u32 i = 0; i < RECORD_WORDS; i++)
        if (mask[i])
            hash = mix(hash, words[i] & mask[i]);
    for (__u32 i = RECORD_WORDS; i < OFFCPU_SUM_WORDS && i < count; i++)
        hash = mix(hash, words[i]);
    return hash * 0x9e3779b97f4a7c15 >> 40;
}

static __always_inline int is_alike(const struct offcpu_sum *sum, const struct scratch *scratch,
                                    const volatile __u64 *mask)
{
    __u64 difference = sum->size ^ scratch->used;

#pragma unroll
    for (__u32 i = 0; i < RECORD_WORDS; i++)
        if (mask[i])
            difference |= (sum->words[i] ^ scratch->words[i]) & mask[i];
    for (__u32 i = RECORD_WORDS; i < OFFCPU_SUM_WORDS && i * sizeof(__u64) < scratch->used; i++)
        difference |= sum->words[i] ^ scratch->words[i];
    return !difference;
}

static __always_inline void add(struct offcpu_sums *all, __u32 place,
                                const struct offcpu_record *record)
{
    struct offcpu_times *total = &all->sums[place].total, times = offcpu_times_of(record);

    total->blocked += times.blocked;
    total->throttled += times.throttled;
    total->runnable += times.runnable;
    total->ran += times.ran;
#ifdef __TARGET_ARCH_x86
    ONCE(all->counts[place])++;
    ONCE(all->waits)++;
#else /* where stores are not seen in order */
    __atomic_exchange_n(&all->counts[place], all->counts[place] + 1, __ATOMIC_SEQ_CST);
    __atomic_exchange_n(&all->waits, all->waits + 1, __ATOMIC_SEQ_CST);
#endif
}

/* Returns 0 if there is no place for it, and it then has to be sent. */
static __always_inline int add_to_sum(const struct scratch *scratch, const volatile __u64 *mask,
                                      __u64 period_end)
{
    __u32 cpu = bpf_get_smp_processor_id(), size = scratch->used, spare = OFFCPU_SUMS;
    struct offcpu_sums *all = bpf_map_lookup_elem(&sums, &cpu);

    if (!all || size > sizeof(all->sums->words))
        return 0;
    __u32 first = place_of(scratch->words, size / sizeof(__u64), mask, period_end);
    for (__u32 i = 0; i < PLACES_TRIED; i++) {
        __u32 place = (first ^ i) % OFFCPU_SUMS;

        if (all->sums[place].period_end == period_end &&
            is_alike(&all->sums[place], scratch, mask)) {
            add(all, place, &scratch->record);
            return 1;
        }
        if (all->counts[place] == ONCE(all->taken[place]))
            spare = place;
    }
    if (spare == OFFCPU_SUMS)
        return 0;
    barrier_var(spare);
    struct offcpu_sum *sum = &all->sums[spare %= OFFCPU_SUMS];
    bpf_probe_read_kernel(sum->words, sizeof(sum->words), scratch->words);
    sum->size = size;
    sum->period_end = period_end;
    add(all, spare, &scratch->record);
    return 1;
}

#endif
