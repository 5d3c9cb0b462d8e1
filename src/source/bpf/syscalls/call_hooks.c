#include "source/bpf/syscalls/call_hooks.h"

#include "source/bpf/syscalls/call_programs.h"

#include <unistd.h>

static struct program_kind kind_of(const struct kernel *kernel, enum kernel_tracepoint tracepoint)
{
    return (struct program_kind){ BPF_PROG_TYPE_TRACING,
                                  .btf_id = kernel->tracepoints[tracepoint].btf_id };
}

int call_hooks_init(struct call_hooks *hooks, const struct kernel *kernel, int mailbox,
                    struct why *why)
{
    hooks->context = (struct call_context){ kernel, .postponed = -1, .mailbox = mailbox };
    hooks->sides[SYSCALL_ENTER].kind = kind_of(kernel, KERNEL_SYS_ENTER);
    hooks->sides[SYSCALL_EXIT].kind = kind_of(kernel, KERNEL_SYS_EXIT);
    hooks->retry.kind = kind_of(kernel, KERNEL_SCHED_SWITCH);
    hooks->context.frames = &hooks->frames;
    hooks->context.lone_frames = hooks->lone_frames;
    int code = shared_array_open_flat(&hooks->frames, sizeof(struct call_frame), kernel->cpus, why);
    for (size_t side = 0; side < SYSCALL_SIDES && code >= 0; side++)
        code = shared_array_open_flat(&hooks->lone_frames[side], sizeof(struct call_frame),
                                      kernel->cpus, why);
    return code;
}

void call_hooks_clear(struct call_hooks *hooks)
{
    hook_close(&hooks->sides[SYSCALL_ENTER]);
    hook_close(&hooks->sides[SYSCALL_EXIT]);
    hook_close(&hooks->retry);
    shared_array_close(&hooks->frames);
    for (size_t side = 0; side < SYSCALL_SIDES; side++)
        shared_array_close(&hooks->lone_frames[side]);
    shared_array_close(&hooks->rings);
    if (hooks->context.postponed >= 0)
        close(hooks->context.postponed);
}

size_t call_hooks_ring_bytes(struct ring_shape shape, unsigned cpus)
{
    return shared_array_bytes(shape.segment + RECORD_ROOM, shape.size / shape.segment * cpus);
}

int call_hooks_open_rings(struct call_hooks *hooks, struct ring_shape shape, unsigned cpus,
                          struct why *why)
{
    int code = shared_array_open(&hooks->rings, shape.segment + RECORD_ROOM,
                                 shape.size / shape.segment * cpus, why);

    hooks->context.shape = shape;
    hooks->context.rings = hooks->rings.fd;
    for (unsigned cpu = cpus; cpu < hooks->frames.count; cpu++)
        call_hooks_state(hooks, cpu)->tail = -shape.size; /* so that it is always full */
    return code;
}

static bool is_wanted(const struct call_hooks *hooks, enum syscall_side side)
{
    enum site_kind raw = side == SYSCALL_ENTER ? SITE_RAW_ENTER : SITE_RAW_EXIT;

    for (size_t slot = 0; slot < CALL_SLOTS; slot++)
        if (hooks->pieces.of[slot][raw].site || hooks->pieces.of[slot][raw + 1].site)
            return true;
    return side == SYSCALL_EXIT && call_programs_postpone(&hooks->context);
}

static int rebuild_side(struct call_hooks *hooks, enum syscall_side side, struct why *why)
{
    struct code code = { 0 };

    if (!is_wanted(hooks, side)) {
        hook_close(&hooks->sides[side]);
        return 0;
    }
    call_programs_write(&code, &hooks->context, &hooks->pieces, side);
    return hook_run(&hooks->sides[side], &code, &hooks->context, why);
}

static int rebuild_retry(struct call_hooks *hooks, struct why *why)
{
    struct call_context *context = &hooks->context;
    size_t kept_bytes =
        context->stacks ? sizeof(struct postponed) : offsetof(struct postponed, stacks);
    struct code code = { 0 };

    if (!call_programs_postpone(context)) {
        hook_close(&hooks->retry);
        return 0;
    }
    if (context->postponed < 0 && (context->postponed = maps_new_task_storage(kept_bytes, why)) < 0)
        return context->postponed;
    call_programs_write_retry(&code, context);
    return hook_run(&hooks->retry, &code, context, why);
}

/* The entry goes last, so that whatever it begins can be finished. */
int call_hooks_rebuild(struct call_hooks *hooks, struct why *why)
{
    int code = call_table_make(&hooks->pieces, &hooks->context, why);

    if (code < 0)
        return code;
    if ((code = rebuild_retry(hooks, why)) >= 0 &&
        (code = rebuild_side(hooks, SYSCALL_EXIT, why)) >= 0)
        code = rebuild_side(hooks, SYSCALL_ENTER, why);
    close(hooks->context.table);
    return code;
}
