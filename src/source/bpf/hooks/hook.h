/* hook.h - a place in the kernel whose program can be replaced at one instant.
 *
 * What is attached only passes control to the current program.  So each event is seen by the old
 * one or by the new, and never by both or by neither. */
#ifndef KTRACE_SOURCE_BPF_HOOKS_HOOK_H
#define KTRACE_SOURCE_BPF_HOOKS_HOOK_H

#include "source/bpf/code/loader.h"

#include <pthread.h>

/* A program on a perf event that returned 0 would hide the event from every user of perf. */
#define HOOK_PERF_RESULT 1

struct hook { /* set the first two, and leave the rest zero */
    struct program_kind kind;
    uint32_t event; /* its id in tracefs, unless kind is BPF_PROG_TYPE_TRACING */
    bool is_attached;
    int programs, stub, link;
    pthread_mutex_t lock; /* for hook_skips(), which any thread may call */
    uint64_t skipped_before;
    _Atomic uint64_t missed; /* by a kprobe, before any program; the owner keeps it up to date */
};

/* Loads the code, as loader_load() does, and clears it.  On failure nothing changes. */
int hook_run(struct hook *hook, struct code *code, const void *context, struct why *why);
void hook_close(struct hook *hook); /* if it is attached */
/* All the events for which the kernel would not run it, as another program was running. */
uint64_t hook_skips(struct hook *hook);

/* These are for any program.  The first takes an id in tracefs, and returns a descriptor that keeps
 * the program there.  The second is as hook_skips(). */
int hook_attach_to_event(int program, uint64_t event);
uint64_t hook_recursions(int program);

#endif
