/* record.h - what the BPF programs write for one wait, and what they are told.  They include this
 * too.  Times are on CLOCK_BOOTTIME. */
#ifndef KTRACE_SOURCE_OFFCPU_RECORD_H
#define KTRACE_SOURCE_OFFCPU_RECORD_H

#include <linux/types.h>

#define OFFCPU_CPUS 4096
#define OFFCPU_CALLS 512
#define OFFCPU_FILE_BYTES 2048
#define OFFCPU_QUOTA_BYTES 512
#define OFFCPU_FRAMES 64
#define OFFCPU_COPY_PAGES 4
#define OFFCPU_WAKER_SIZE 24
#define OFFCPU_SUMS 256     /* for each CPU */
#define OFFCPU_SUM_WORDS 64 /* in the longest record that can stand for a sum */
#define OFFCPU_LONG_NSEC 200000000
#define OFFCPU_REPEAT_NSEC 1000000000

/* The bits of a task's state. */
enum { OFFCPU_UNINTERRUPTIBLE = 2, OFFCPU_STOPPED = 4, OFFCPU_TRACED = 8 };
enum { OFFCPU_DEAD = 0x80, OFFCPU_NO_LOAD = 0x400 };

/* The kernel's struct pt_regs, as words. */
#if defined(__TARGET_ARCH_arm64) || defined(__aarch64__)
enum { REGS_SP = 31, REGS_MODE = 33, REGS_FIRST = 34, REGS_CALL = 35, REGS_WORDS };
enum { REGS_SECOND = 1, REGS_THIRD = 2, REGS_COMPAT_SECOND = REGS_SECOND };
enum { REGS_COMPAT_FIRST = REGS_FIRST, REGS_COMPAT_MASK = 0x10, REGS_COMPAT = 0x10 };
#else
enum { REGS_FIRST = 14, REGS_CALL = 15, REGS_MODE = 17, REGS_SP = 19, REGS_WORDS };
enum { REGS_SECOND = 13, REGS_THIRD = 12, REGS_COMPAT_SECOND = 11 };
enum { REGS_COMPAT_FIRST = 5, REGS_COMPAT_MASK = 0xffff, REGS_COMPAT = 0x23 };
#endif

/* What a call's first argument is. */
enum offcpu_call { OFFCPU_OTHER, OFFCPU_FILE, OFFCPU_FILE_LOCK, OFFCPU_FUTEX };

enum offcpu_waker {
    OFFCPU_NOBODY, /* it was preempted, or is still waiting */
    OFFCPU_TASK,
    OFFCPU_PARENT, /* it has just been born */
    OFFCPU_TIMER,
    OFFCPU_IRQ,     /* named, unless it has no handler of its own */
    OFFCPU_SOFTIRQ, /* waker_tid is its vector */
};

enum offcpu_flag {
    OFFCPU_STILL_WAITS = 1,
    OFFCPU_COMPAT = 2,
    OFFCPU_IN_KERNEL = 4, /* no call is known: it is the kernel's own thread, or was seen late */
    OFFCPU_RECLAIMS = 8,
    OFFCPU_LOCK = 16,
    OFFCPU_WANTS_COPY = 32, /* of its user stack, which it may still lack */
};

/* After it come the file, as schema/syscalls/event.h has it, and the cgroup's names, each ended by
 * a NUL and the innermost first.  From the next multiple of 8 come the kernel's frames, and then,
 * if there is more, the registers and the top of the user stack. */
struct offcpu_record {
    __u64 nsec; /* when it was written */
    __u64 left_at, ready_at, end_at, throttled, ran;
    __u64 address; /* of a futex */
    __s32 tid, pid, ppid, holder_tid;
    __u32 more;  /* how many other waits it stands for; see sums.h */
    __s32 call;  /* its number, or -1 */
    __u32 state; /* the kernel's */
    __u16 file_bytes, quota_bytes, frames;
    __u8 flags, waker_kind;
    char waker[OFFCPU_WAKER_SIZE];
    __s32 waker_tid;
    char comm[16], holder[16];
};

struct offcpu_times {
    __u64 blocked, throttled, runnable, ran;
};

static inline struct offcpu_times offcpu_times_of(const struct offcpu_record *record)
{
    __u64 ready_at = record->ready_at < record->left_at ? record->left_at : record->ready_at;
    __u64 ready = ready_at < record->end_at ? record->end_at - ready_at : 0;
    __u64 throttled = record->throttled < ready ? record->throttled : ready;

    return (struct offcpu_times){ record->end_at - record->left_at - ready, throttled,
                                  ready - throttled, record->ran };
}

/* Waits that are alike.  The record is that of the first. */
struct offcpu_sum {
    struct offcpu_times total, taken;
    __u64 period_end, size;
    union {
        struct offcpu_record record;
        __u64 words[OFFCPU_SUM_WORDS];
    };
};

/* One CPU's.  Counts and totals only grow.  The agent writes what it has taken of them, and the
 * kernel gives a place to other waits only once that is all. */
struct offcpu_sums {
    __u64 waits, counts[OFFCPU_SUMS];
    __u64 waits_seen, taken[OFFCPU_SUMS];
    struct offcpu_sum sums[OFFCPU_SUMS];
};

struct offcpu_settings {
    union {
        struct offcpu_record record;
        __u64 words[sizeof(struct offcpu_record) / sizeof(__u64)];
    } key;                        /* has ones where waits must agree to be added up */
    __u64 period;                 /* of the tables, or 0 */
    __u64 kernel_over, user_over; /* the least waits whose stacks are taken */
    __s32 tree;
    __u8 can_sleep, sums, names_files;
    __u8 repeats; /* tells again and again of a stuck thread, since a recorder forgets */
    __u8 calls[2][OFFCPU_CALLS]; /* an enum offcpu_call for each native call, and each 32-bit one */
};

#endif
