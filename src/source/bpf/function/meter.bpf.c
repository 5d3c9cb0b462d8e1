/* meter.bpf.c - counts and times calls.
 *
 * A call is known by its stack frame, so recursion, sleeping and interrupts need no care.  The
 * calls in progress are kept without locks, as what is probed may hold any of them. */
#include "source/bpf/function/timing.h"
#include "source/bpf/function/tree.bpf.h"

#include <asm/ptrace.h>
#include <bpf/bpf_tracing.h>

#define ROW_BITS 11
#define WAYS 8

#ifdef __TARGET_ARCH_powerpc /* libbpf 1.1 names a member that is not there */
#define STACK_POINTER(registers) ((registers)->gpr[1])
#else
#define STACK_POINTER(registers) PT_REGS_SP(registers)
#endif

#ifdef __TARGET_ARCH_x86
#define POPPED_BY_RETURN 8
#define RETURNED_TO(registers) PT_REGS_IP(registers)
#define GOROUTINE(registers) ((registers)->r14)
#define CALLER(registers) user_word(STACK_POINTER(registers))
#elif defined(__TARGET_ARCH_arm64)
#define POPPED_BY_RETURN 0
#define GOROUTINE(registers) (((struct user_pt_regs *)(registers))->regs[28])
#define CALLER(registers) (((struct user_pt_regs *)(registers))->regs[30] << 16) /* unsigned */
#else
#define POPPED_BY_RETURN 0
#define GOROUTINE(registers) 0
#define CALLER(registers) 0
#endif
#ifndef RETURNED_TO /* only x86-64 has return probes on jumps */
#define RETURNED_TO(registers) 0
#endif
#define GO_STACK_TOP_AT 8
#define MIX 0x9e3779b97f4a7c15ULL

char LICENSE[] SEC("license") = "GPL"; /* the kernel's name for any licence compatible with it */

const volatile int scoped; /* to the processes in tree */
int running;

struct call {
    __u64 key; /* 0 if the place is free */
    __u64 start;
};

struct row {
    struct call ways[WAYS];
};

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, 1 << ROW_BITS);
    __type(key, __u32);
    __type(value, struct row);
} in_progress SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct timing);
} timings SEC(".maps");

/* A tail call shares its caller's frame, and user stacks repeat from one process to the next. */
static __always_inline __u64 key_of(__u64 frame, __u32 function)
{
    __u64 process = (__s64)frame < 0 ? 0 : bpf_get_current_pid_tgid() >> 32;
    __u64 key = (process << 32 | function) * 0xff51afd7ed558ccdULL;

    return (key ^ key >> 32 ^ frame) * MIX | 1;
}

static __always_inline struct row *row_of(__u64 key)
{
    __u32 index = key >> (64 - ROW_BITS);

    return bpf_map_lookup_elem(&in_progress, &index);
}

static __always_inline struct call *find(struct row *row, __u64 key)
{
#pragma unroll
    for (int i = 0; i < WAYS; i++)
        if (row->ways[i].key == key)
            return &row->ways[i];
    return NULL;
}

/* Calls that never return would fill the table, so a full row gives one up.  If that one was
 * still running, it stays untimed. */
static __always_inline struct call *claim(struct row *row, __u64 key)
{
#pragma unroll
    for (int i = 0; i < WAYS; i++)
        if (!row->ways[i].key && !__sync_val_compare_and_swap(&row->ways[i].key, 0, key))
            return &row->ways[i];
    struct call *call = &row->ways[bpf_get_prandom_u32() % WAYS];
    __sync_lock_test_and_set(&call->key, key);
    return call;
}

static __always_inline __u32 bucket_of(__u64 nsec)
{
    __u64 rest = nsec >> (TIMING_FIRST_BITS - 1), bucket = 0;

    /* No branches, or the verifier would walk each combination for each function. */
#pragma unroll
    for (int bits = 32; bits > 0; bits /= 2) {
        __u64 high = -(rest >> bits);
        barrier_var(high);
        __u64 shift = (high >> 63) * bits;
        rest >>= shift;
        bucket += shift;
    }
    barrier_var(bucket);
    return bucket < TIMING_BUCKETS ? bucket : TIMING_BUCKETS - 1;
}

static __always_inline int enter(void *context, __u64 frame)
{
    if (!running || (scoped && !in_tree()))
        return 0;
    __u32 function = bpf_get_attach_cookie(context) & COOKIE_FUNCTION;
    __u64 key = key_of(frame, function);
    struct timing *timing = bpf_map_lookup_elem(&timings, &function);
    struct row *row = row_of(key);

    if (timing && row) {
        __sync_fetch_and_add(&timing->calls, 1);
        struct call *call = find(row, key) ?: claim(row, key);
        call->start = bpf_ktime_get_ns();
    }
    return 0;
}

static __always_inline int leave(void *context, __u64 frame)
{
    __u64 now = bpf_ktime_get_ns();
    __u32 function = bpf_get_attach_cookie(context) & COOKIE_FUNCTION;
    __u64 key = key_of(frame, function);
    struct row *row = row_of(key);
    struct call *call = row ? find(row, key) : NULL;

    if (!call)
        return 0;
    __u64 start = *(volatile __u64 *)&call->start;
    struct timing *timing = bpf_map_lookup_elem(&timings, &function);
    if (__sync_val_compare_and_swap(&call->key, key, 0) == key && timing) {
        __u64 nsec = now > start ? now - start : 0;
        __sync_fetch_and_add(&timing->nsec, nsec);
        __sync_fetch_and_add(&timing->buckets[bucket_of(nsec)], 1);
    }
    return 0;
}

static __always_inline __u64 user_word(__u64 address)
{
    __u64 word = 0;

    bpf_probe_read_user(&word, sizeof(word), (void *)address);
    return word;
}

/* A goroutine's stack moves, so its frames count from the top.  The caller tells a function's own
 * return from that of a call which was made straight to the code that it jumps to. */
static __always_inline __u64 frame_at(struct pt_regs *registers, __u64 cookie, int has_returned)
{
    __u64 sp = STACK_POINTER(registers) - (has_returned ? POPPED_BY_RETURN : 0);

    if (cookie & COOKIE_GO) {
        __u64 goroutine = GOROUTINE(registers);
        sp = goroutine * MIX >> 1 ^ (__u32)(user_word(goroutine + GO_STACK_TOP_AT) - sp);
    }
    if (cookie & COOKIE_JUMPS_OUT)
        sp ^= (has_returned ? RETURNED_TO(registers) : CALLER(registers)) * MIX >> 1;
    return sp;
}

/* For kprobes and uprobes alike. */
SEC("kprobe")
int ktrace_enter(struct pt_regs *registers)
{
    __u64 cookie = bpf_get_attach_cookie(registers);

    return enter(registers, frame_at(registers, cookie, 0));
}

SEC("kprobe")
int ktrace_leave(struct pt_regs *registers)
{
    __u64 cookie = bpf_get_attach_cookie(registers);

    return leave(registers, frame_at(registers, cookie, !(cookie & COOKIE_PROBES_EXITS)));
}

/* fentry and fexit get the same context, which is on the stack.  The verifier lets no pointer be
 * hashed, but the difference of two is a number.  The top bit marks it as the kernel's. */
static __always_inline __u64 frame_of(void *context)
{
    __u64 frame = (char *)context - (char *)&running;

    barrier_var(frame);
    return frame | 1ULL << 63;
}

/* Patterns, loaded again as fentry and fexit for each function. */
SEC("kprobe")
int ktrace_fentry(void *context)
{
    return enter(context, frame_of(context));
}

SEC("kprobe")
int ktrace_fexit(void *context)
{
    return leave(context, frame_of(context));
}
