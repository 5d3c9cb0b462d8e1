#include "source/bpf/syscalls/send.h"

#include "source/bpf/compile/compiler.h"
#include "source/bpf/syscalls/call_stacks.h"
#include "source/bpf/syscalls/call_table.h"
#include "source/bpf/syscalls/captures.h"

#include <sys/param.h>

enum {
    SLOT_MESSAGE = -16,
    FIXED_BYTES = offsetof(struct image, event) + sizeof(struct syscall_raw_enter),
    LOSS_BYTES = offsetof(struct call_record, lost) + CODE_MEMBER(struct call_record, lost),
    LOCATIONS_BYTES = 3 * WORD,
    USUAL_RECORD_BYTES = 128,
};

#define RING_LOAD(code, to, member) CALLS_LOAD(code, to, ring.member)
#define RING_STORE(code, member, from) CALLS_STORE(code, ring.member, from)
#define NOW(member) frame.message.now.member

/* Past this, each plan gets only a ration of the rest, so that one flood leaves room for others. */
static int64_t nearly_full(const struct ring_shape *shape)
{
    return (int64_t)(shape->size - MAX(shape->size / 8, RECORD_ROOM + LOSS_BYTES));
}

static void write_fill(struct code *code, enum reg to)
{
    RING_LOAD(code, to, head);
    RING_LOAD(code, R0, tail);
    code_op_reg(code, to, BPF_SUB, R0);
}

/* Points RECORD at the place for the next one. */
static void write_reserve(struct code *code, const struct call_context *context, int missing)
{
    const struct ring_shape *shape = &context->shape;
    bool is_power_of_two = (shape->size & (shape->size - 1)) == 0;

    RING_LOAD(code, RECORD, head);
    code_op(code, RECORD, is_power_of_two ? BPF_AND : BPF_MOD,
            (int64_t)shape->size - is_power_of_two);
    code_move(code, R1, RECORD);
    code_op(code, R1, BPF_RSH, __builtin_ctzl(shape->segment));
    CALLS_LOAD(code, R2, NOW(cpu));
    code_op(code, R2, BPF_MUL, (int64_t)(shape->size / shape->segment));
    code_op_reg(code, R1, BPF_ADD, R2);
    code_store(code, sizeof(uint32_t), FP, SLOT_INDEX, R1);
    maps_write_lookup(code, context->rings, SLOT_INDEX, missing);
    code_op(code, RECORD, BPF_AND, (int64_t)shape->segment - 1);
    code_op_reg(code, RECORD, BPF_ADD, R0);
}

/* Takes the record's size in R1.  Wakes the agent each time that an eighth has been filled. */
static void write_commit(struct code *code, const struct call_context *context)
{
    int done = code_label(code);

    code_op(code, R1, BPF_ADD, WORD - 1);
    code_op(code, R1, BPF_RSH, 3);
    CODE_STORE(code, RECORD, struct call_record, words, R1);
    if (context->shape.overwrites) {
        RING_LOAD(code, R2, previous_words);
        CODE_STORE(code, RECORD, struct call_record, previous_words, R2);
        code_increment(code, CALLS, offsetof(struct call_frame, ring.records));
        CODE_STORE(code, RECORD, struct call_record, audience, R0);
        RING_STORE(code, previous_words, R1);
    }
    code_op(code, R1, BPF_LSH, 3);
    RING_LOAD(code, R2, head);
    code_op_reg(code, R1, BPF_ADD, R2);
    code_publish(code, CALLS, offsetof(struct call_frame, ring.head), R1);
    if (context->shape.overwrites) {
        code_op(code, R2, BPF_ADD, 1);
        code_publish(code, CALLS, offsetof(struct call_frame, ring.last), R2);
        return;
    }
    code_op_reg(code, R1, BPF_XOR, R2);
    code_if(code, R1, BPF_JLT, (int64_t)context->shape.size / 8, done);
    code_put(code, WORD, FP, SLOT_MESSAGE, MESSAGE_WAKE_UP);
    code_map(code, R1, context->mailbox);
    code_address(code, R2, FP, SLOT_MESSAGE);
    code_set(code, R3, WORD);
    code_set(code, R4, BPF_RB_FORCE_WAKEUP);
    code_helper(code, BPF_FUNC_ringbuf_output);
    code_place(code, done);
}

/* Takes the ring's fill in R8, and drops from the audience each plan that can have no more. */
static void write_drop(struct code *code, const struct ring_shape *shape)
{
    int again = code_label(code), next = code_label(code), lose = code_label(code);

    code_set(code, R5, 0);
    code_place(code, again);
    code_set(code, R4, 1);
    code_op_reg(code, R4, BPF_LSH, R5);
    CALLS_LOAD(code, R3, sending);
    code_move(code, R1, R3);
    code_op_reg(code, R1, BPF_AND, R4);
    code_if(code, R1, BPF_JEQ, 0, next);
    code_move(code, R2, R5);
    code_op(code, R2, BPF_MUL, sizeof(uint32_t));
    code_op_reg(code, R2, BPF_ADD, CALLS);
    code_if(code, R8, BPF_JGT, (int64_t)(shape->size - RECORD_ROOM - LOSS_BYTES), lose);
    CODE_LOAD(code, R1, R2, struct call_frame, ring.rations[0]);
    code_if(code, R1, BPF_JGE, (int64_t)shape->size / 32 / USUAL_RECORD_BYTES, lose);
    code_op(code, R1, BPF_ADD, 1);
    CODE_STORE(code, R2, struct call_frame, ring.rations[0], R1);
    code_goto(code, next);
    code_place(code, lose);
    code_op_reg(code, R3, BPF_XOR, R4);
    CALLS_STORE(code, sending, R3);
    CALLS_LOAD(code, R1, NOW(nsec));
    RING_STORE(code, last_lost_at, R1);
    CALLS_PUT(code, ring.unreported, 1);
    CODE_LOAD(code, R1, R2, struct call_frame, ring.lost[0]);
    code_op(code, R1, BPF_ADD, 1);
    CODE_STORE(code, R2, struct call_frame, ring.lost[0], R1);
    code_place(code, next);
    code_op(code, R5, BPF_ADD, 1);
    code_if(code, R5, BPF_JLT, CALL_SLOTS, again);
}

/* For a ring that is nearly full or has been.  Returns the audience that is left. */
static void write_ration(struct code *code, const void *opaque)
{
    const struct call_context *context = opaque;
    int recovered = code_label(code), report = code_label(code), done = code_label(code);

    write_fill(code, R8);
    code_if(code, R8, BPF_JLE, nearly_full(&context->shape), recovered);
    CALLS_PUT(code, ring.troubled, 1);
    write_drop(code, &context->shape);
    code_goto(code, report);
    code_place(code, recovered);
    CALLS_PUT(code, ring.troubled, 0);
    for (size_t at = 0; at < CODE_MEMBER(struct ring_state, rations); at += WORD)
        code_put(code, WORD, CALLS, (int32_t)(offsetof(struct call_frame, ring.rations) + at), 0);
    code_place(code, report);
    CALLS_LOAD(code, R1, sending);
    code_if(code, R1, BPF_JEQ, 0, done);
    RING_LOAD(code, R1, unreported);
    code_if(code, R1, BPF_JEQ, 0, done);
    write_reserve(code, context, done);
    CALLS_PUT(code, ring.unreported, 0);
    CODE_PUT(code, RECORD, struct call_record, audience, 0);
    RING_LOAD(code, R1, last_lost_at);
    CODE_STORE(code, RECORD, struct call_record, nsec, R1);
    code_copy(code, RECORD, offsetof(struct call_record, lost), CALLS,
              offsetof(struct call_frame, ring.lost), CODE_MEMBER(struct call_record, lost));
    code_set(code, R1, LOSS_BYTES);
    write_commit(code, context);
    code_place(code, done);
    CALLS_LOAD(code, R0, sending);
    code_exit(code);
}

static const struct code_function ration = { "ration",
                                             { sizeof(struct call_frame) },
                                             write_ration };

static void write_admit(struct code *code, const struct call_context *context, int refused)
{
    int troubled = code_label(code), admitted = code_label(code);

    write_fill(code, R1);
    code_if(code, R1, BPF_JGT, nearly_full(&context->shape), troubled);
    RING_LOAD(code, R1, troubled);
    code_if(code, R1, BPF_JEQ, 0, admitted);
    code_place(code, troubled);
    code_move(code, R1, CALLS);
    code_call(code, &ration);
    code_if(code, R0, BPF_JEQ, 0, refused);
    code_place(code, admitted);
}

/* Takes the side in R8 and the image in R9. */
static void write_captures(struct code *code, int incomplete)
{
    int taken = code_label(code);

    CALLS_PUT(code, is_incomplete, 0);
    for (size_t i = 0; i < SYSCALL_CAPTURES_MAX; i++) {
        CODE_LOAD(code, R1, R8, struct call_side, ntakes);
        code_if(code, R1, BPF_JLE, (int64_t)i, taken);
        code_move(code, R1, CALLS);
        code_move(code, R2, RECORD);
        code_address(code, R3, R8, (int32_t)offsetof(struct call_side, takes[i]));
        code_move(code, R4, R9);
        code_call(code, &captures_take);
    }
    code_place(code, taken);
    CALLS_LOAD(code, R1, is_incomplete);
    CALLS_LOAD(code, R2, may_postpone);
    code_op_reg(code, R1, BPF_AND, R2);
    code_if(code, R1, BPF_JNE, 0, incomplete);
}

static void write_image(struct code *code, const void *opaque)
{
    const struct call_context *context = opaque;
    int done = code_label(code), incomplete = code_label(code);

    code_move(code, R9, R7);
    if (!context->shape.overwrites)
        write_admit(code, context, done);
    write_reserve(code, context, done);
    CALLS_LOAD(code, R1, sending);
    CODE_STORE(code, RECORD, struct call_record, audience, R1);
    CALLS_LOAD(code, R1, NOW(nsec));
    CODE_STORE(code, RECORD, struct call_record, nsec, R1);
    code_copy(code, RECORD, offsetof(struct call_record, image), R9, 0, FIXED_BYTES);
    CODE_LOAD(code, R1, R8, struct call_side, locations_at);
    code_op_reg(code, R1, BPF_ADD, RECORD);
    for (int32_t at = 0; at < LOCATIONS_BYTES; at += WORD)
        code_put(code, WORD, R1, at, 0);
    CODE_LOAD(code, R1, R8, struct call_side, captures_at);
    CALLS_STORE(code, at, R1);
    if (context->methods)
        write_captures(code, incomplete);
    if (context->stacks) {
        code_move(code, R1, CALLS);
        code_move(code, R2, RECORD);
        code_call(code, &call_stacks_append);
    }
    CALLS_LOAD(code, R1, at);
    write_commit(code, context);
    code_place(code, done);
    code_return(code, 0);
    code_place(code, incomplete);
    code_return(code, 1);
}

const struct code_function send_image = {
    "send_image",
    { sizeof(struct call_frame), sizeof(struct image), sizeof(struct call_side) },
    write_image,
};

/* Changes R7, and leaves the result in R0. */
static void write_send_held(struct code *code, const struct call_context *context)
{
    const int32_t image = FRAME_HELD + (int32_t)offsetof(struct held, image);
    int bounded = code_label(code);

    code_address(code, R7, CALLS, image + (int32_t)offsetof(struct image, event));
    CODE_LOAD(code, R1, R7, struct syscall_head, abi_index);
    CODE_LOAD(code, R2, R7, struct syscall_head, nr);
    code_if(code, R1, BPF_JLT, CALL_ABIS, bounded);
    code_set(code, R1, 0);
    code_place(code, bounded);
    call_table_write_lookup(code, context);
    call_table_write_binding(code, context);
    code_op(code, R3, BPF_ADD, offsetof(struct call_binding, sides[SYSCALL_ENTER]));
    code_move(code, R1, CALLS);
    code_address(code, R2, CALLS, image);
    code_call(code, &send_image);
    CALLS_PUT(code, kept_file, 0);
    CALLS_PUT(code, after_exec, 0);
}

static void write_held(struct code *code, const void *context)
{
    write_send_held(code, context);
    code_exit(code);
}

const struct code_function send_held = { "send_held", { sizeof(struct call_frame) }, write_held };

/* Leaves the running task's mm in the frame's word, and points R8 at what it has kept. */
static void write_find_postponed(struct code *code, const struct call_context *context, bool create,
                                 int missing)
{
    code_helper(code, BPF_FUNC_get_current_task_btf);
    code_move(code, R8, R0);
    kernel_open_task(code, context->kernel, R0);
    kernel_load(code, context->kernel, R1, R0, KERNEL_TASK_MM);
    CALLS_STORE(code, word, R1);
    code_move(code, R2, R8);
    maps_write_task_lookup(code, context->postponed, create, missing);
    code_move(code, R8, R0);
}

/* Takes what the task has kept in R8. */
static void write_move_stacks(struct code *code, const struct call_context *context, bool to_task)
{
    if (!context->stacks)
        return;
    code_address(code, to_task ? R1 : R3, R8, offsetof(struct postponed, stacks));
    code_address(code, to_task ? R3 : R1, CALLS, offsetof(struct call_frame, stacks));
    code_set(code, R2, sizeof(struct call_stacks));
    code_helper(code, BPF_FUNC_probe_read_kernel);
}

static void write_postpone(struct code *code, const void *context)
{
    int failed = code_label(code);

    write_find_postponed(code, context, true, failed);
    CALLS_LOAD(code, R1, word);
    CODE_STORE(code, R8, struct postponed, mm, R1);
    CALLS_LOAD(code, R1, sending);
    CODE_STORE(code, R8, struct postponed, audience, R1);
    code_copy(code, R8, offsetof(struct postponed, image), CALLS, FRAME_NOW(nsec), FIXED_BYTES);
    write_move_stacks(code, context, true);
    code_return(code, 1);
    code_place(code, failed);
    code_return(code, 0);
}

const struct code_function send_postpone = { "postpone",
                                             { sizeof(struct call_frame) },
                                             write_postpone };

/* In the middle of an exec, neither the old program's strings nor the new one's can be read. */
static void write_postponed(struct code *code, const void *context)
{
    int done = code_label(code), ready = code_label(code), sent = code_label(code);

    write_find_postponed(code, context, false, done);
    CODE_LOAD(code, R1, R8, struct postponed, audience);
    code_if(code, R1, BPF_JEQ, 0, done);
    CALLS_STORE(code, sending, R1);
    CALLS_LOAD(code, R1, word);
    CODE_LOAD(code, R2, R8, struct postponed, mm);
    code_if_reg(code, R1, BPF_JEQ, R2, ready);
    CALLS_LOAD(code, R1, may_postpone);
    code_if(code, R1, BPF_JNE, 0, done);
    CALLS_PUT(code, after_exec, 1);
    code_place(code, ready);
    code_move(code, FRAME, CALLS);
    fields_write_clock(code);
    code_copy(code, CALLS, FRAME_HELD + (int32_t)offsetof(struct held, image), R8,
              offsetof(struct postponed, image), FIXED_BYTES);
    write_move_stacks(code, context, false);
    write_send_held(code, context); /* a call would be the ninth frame, of the eight allowed */
    code_if(code, R0, BPF_JEQ, 0, sent);
    CALLS_LOAD(code, R1, sending); /* less any that have been counted as lost meanwhile */
    CODE_STORE(code, R8, struct postponed, audience, R1);
    code_goto(code, done);
    code_place(code, sent);
    CODE_PUT(code, R8, struct postponed, audience, 0);
    code_place(code, done);
    code_return(code, 0);
}

const struct code_function send_postponed = { "send_postponed",
                                              { sizeof(struct call_frame) },
                                              write_postponed };
