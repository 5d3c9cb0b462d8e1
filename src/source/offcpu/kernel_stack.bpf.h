/* kernel_stack.bpf.h - the kernel stack of a thread that is about to run again.
 *
 * Walking it costs more than all else, and threads wait in few places.  So each CPU remembers some
 * stacks, with where their return addresses lay, and a look at those places tells one again. */
#ifndef KTRACE_SOURCE_OFFCPU_KERNEL_STACK_BPF_H
#define KTRACE_SOURCE_OFFCPU_KERNEL_STACK_BPF_H

#include "source/offcpu/files.bpf.h"

enum { KNOWN_SETS = 64, KNOWN_WAYS = 4, KNOWN_FRAMES = 24, KNOWN_CHECKS = 32 };
enum { SEARCHED_WORDS = 512, WALKS_FOR_A_SEARCH = 16 };

/* The last frame lies just below the saved registers.  The others go by the stack pointer, as a
 * system call may leave a random gap between the two. */
struct known_stack {
    volatile __u32 count, nchecks; /* count is 0 while it is not whole */
    __u64 room;                    /* that was left below it */
    __u64 frames[KNOWN_FRAMES];
    struct {
        __u16 word, frame;
    } checks[KNOWN_CHECKS];
};

/* Those of one system call. */
struct known_set {
    __u32 walks;
    volatile __u32 found; /* of the frames, during a search */
    struct known_stack ways[KNOWN_WAYS];
};

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, KNOWN_SETS);
    __type(key, __u32);
    __type(value, struct known_set);
} known_stacks SEC(".maps");

static __always_inline __u64 word_at(const __u64 *address)
{
    __u64 word;

    bpf_probe_read_kernel(&word, sizeof(word), address);
    return word;
}

static __always_inline __u64 room_left(struct task_struct *task)
{
    return task->thread.sp - (__u64)BPF_CORE_READ(task, stack);
}

static __always_inline int ends_alike(const struct known_stack *known, __u32 count,
                                      struct task_struct *task)
{
    __u32 last = count - 1;

    return last < KNOWN_FRAMES &&
           word_at((__u64 *)bpf_task_pt_regs(task) - 1) == known->frames[last];
}

static __always_inline int is_on_stack(const struct known_stack *known, struct task_struct *task)
{
    const __u64 *top = (const __u64 *)task->thread.sp;

    if (!known->count)
        return 0;
    for (__u32 i = 0; i < KNOWN_CHECKS && i < known->nchecks; i++) {
        __u32 frame = known->checks[i].frame;

        if (frame >= KNOWN_FRAMES || word_at(top + known->checks[i].word) != known->frames[frame])
            return 0;
    }
    /* A fault within a fault has the same frames at both ends, and more between. */
    int is_in_call = (int)word_at((__u64 *)bpf_task_pt_regs(task) + REGS_CALL) >= 0;
    return (is_in_call || room_left(task) == known->room) && ends_alike(known, known->count, task);
}

/* An earlier call may have left an address lower down, so each copy of it has to be checked.
 * Returns whether to go on. */
static __always_inline int note_word(struct known_set *set, struct known_stack *known, __u16 at,
                                     __u64 word)
{
    __u32 frame = set->found, check = known->nchecks;

    if (frame >= KNOWN_FRAMES || check >= KNOWN_CHECKS)
        return 0;
    if (word == known->frames[frame])
        set->found = frame + 1;
    else if (--frame >= KNOWN_FRAMES || word != known->frames[frame])
        return 1;
    known->checks[check].word = at;
    known->checks[check].frame = frame;
    known->nchecks = check + 1;
    return 1;
}

static __always_inline void search(struct known_set *set, const __u64 *frames, __u32 count,
                                   struct task_struct *task)
{
    struct known_stack *known = &set->ways[set->walks / WALKS_FOR_A_SEARCH % KNOWN_WAYS];
    const __u64 *top = (const __u64 *)task->thread.sp;

    known->count = known->nchecks = set->found = 0;
    known->room = room_left(task);
    bpf_probe_read_kernel(known->frames, sizeof(known->frames), frames);
    for (__u16 at = 0; at < SEARCHED_WORDS && set->found != count - 1; at++)
        if (!note_word(set, known, at, word_at(top + at)))
            return;
    if (set->found == count - 1 && ends_alike(known, count, task))
        known->count = count;
}

static __always_inline __u32 walk(struct task_struct *task, __u64 *frames)
{
    long size = bpf_get_task_stack(task, frames, OFFCPU_FRAMES * sizeof(__u64), 0);

    return size > 0 ? size / sizeof(__u64) : 0;
}

/* Returns how many frames it wrote.  Only the scheduler's hook may call this, as nothing else is
 * sure of its CPU.  Where return addresses are signed, as on arm64, none would be found. */
static __always_inline __u32 recall_or_walk(struct task_struct *task, __u32 call, __u64 *frames)
{
    __u32 index = call % KNOWN_SETS;
    struct known_set *set =
        bpf_core_field_exists(task->thread.sp) ? bpf_map_lookup_elem(&known_stacks, &index) : NULL;

    for (int way = 0; set && way < KNOWN_WAYS; way++) {
        const struct known_stack *known = &set->ways[way];

        if (is_on_stack(known, task)) {
            __builtin_memcpy(frames, known->frames, sizeof(known->frames));
            return known->count;
        }
    }
    __u32 count = walk(task, frames);
    if (set && count > 1 && count <= KNOWN_FRAMES && set->walks++ % WALKS_FOR_A_SEARCH == 0)
        search(set, frames, count, task);
    return count;
}

#endif
