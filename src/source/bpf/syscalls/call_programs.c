#include "source/bpf/syscalls/call_programs.h"

#include "source/bpf/compile/compiler.h"
#include "source/bpf/hooks/program.h"
#include "source/bpf/syscalls/call_stacks.h"
#include "source/bpf/syscalls/send.h"

#include <errno.h>

enum { X86_COMPAT = 0x2, ARM64_COMPAT = 1 << 22, X32_BIT = 1 << 30 };
enum { NATIVE, COMPAT, X32 }; /* indexes of ABIs */

#define HEAD_AT(member) (FRAME_NOW(event) + (int32_t)offsetof(struct syscall_head, member))
#define OPERANDS_AT (FRAME_NOW(event) + (int32_t)sizeof(struct syscall_head))
#define REGISTER_AT(index) (int32_t) offsetof(struct call_frame, registers[index])
#define FRAME_PUT(code, member, constant) CODE_PUT(code, FRAME, struct call_frame, member, constant)
#define OPERAND_WORDS(count) IMAGE_WORDS(IMAGE_OPERANDS_AT, (count)*WORD)
#define RAW_VALUE_WORDS (OPERAND_WORDS(1 + SYSCALL_ARGS) & ~OPERAND_WORDS(1)) /* after the id */

struct writer {
    struct code *code;
    const struct call_context *context;
    const struct kernel *kernel;
    const struct call_pieces *pieces;
    enum syscall_side side;
    enum site_kind raw, typed;
    uint32_t needs[SITE_EXIT + 1];
    bool is_used[SITE_EXIT + 1], streams[SITE_EXIT + 1];
};

static bool is_x86(void)
{
    return syscall_native_abi() == SYSCALL_ABI_X86_64;
}

bool call_programs_are_possible(const struct kernel *kernel)
{
    return (is_x86() || syscall_native_abi() == SYSCALL_ABI_ARM64) &&
           kernel->tracepoints[KERNEL_SYS_ENTER].btf_id && kernel->members[KERNEL_TASK_ABI].size &&
           kernel->members[KERNEL_REGS_0].size;
}

bool call_programs_postpone(const struct call_context *context)
{
    return context->methods & ~(1U << SYSCALL_TAKE_FILE | 1U << SYSCALL_TAKE_DIRECTORY);
}

static void write_argument_of_hook(struct code *code, enum reg to, int index)
{
    code_load(code, WORD, to, FP, SLOT_CONTEXT);
    code_load(code, WORD, to, to, index * WORD);
}

static int sigreturn_number(unsigned index)
{
    struct syscall_binding bound = { .nr = -1 };

    syscall_bind(call_table_abi(index), syscall_by_name("rt_sigreturn"), &bound);
    return bound.nr;
}

/* By its return, sigreturn has replaced its own number by -1. */
static void write_mend_sigreturn(struct code *code)
{
    int done = code_label(code);

    code_if(code, R2, BPF_JNE, -1, done);
    write_argument_of_hook(code, R3, 1);
    code_if(code, R3, BPF_JEQ, -ENOSYS, done);
    code_set(code, R2, sigreturn_number(NATIVE));
    code_if(code, R1, BPF_JEQ, NATIVE, done);
    code_set(code, R2, sigreturn_number(COMPAT));
    code_place(code, done);
}

/* Takes the task in R0.  Leaves the index of its ABI in R1, and the call's number in R2. */
static void write_number(const struct writer *writer)
{
    struct code *code = writer->code;
    int known = code_label(code);

    if (writer->side == SYSCALL_ENTER) {
        write_argument_of_hook(code, R2, 1);
    } else {
        write_argument_of_hook(code, R2, 0);
        kernel_load(code, writer->kernel, R2, R2, KERNEL_REGS_NUMBER);
    }
    code_extend(code, R2, sizeof(int32_t), true);
    kernel_load(code, writer->kernel, R3, R0, KERNEL_TASK_ABI);
    code_set(code, R1, COMPAT);
    code_if(code, R3, BPF_JSET, is_x86() ? X86_COMPAT : ARM64_COMPAT, known);
    code_set(code, R1, NATIVE);
    if (is_x86()) {
        code_address(code, R3, R2, -X32_BIT);
        code_if(code, R3, BPF_JGE, X32_BIT, known);
        code_move(code, R2, R3);
        code_set(code, R1, X32);
    }
    code_place(code, known);
    if (writer->side == SYSCALL_EXIT)
        write_mend_sigreturn(code);
}

/* Takes the number in R7, and its struct call_number in R8. */
static void write_head(struct code *code)
{
    int known = code_label(code);

    code_store(code, sizeof(int32_t), FRAME, HEAD_AT(nr), R7);
    code_load(code, sizeof(uint32_t), R1, R8, offsetof(struct call_number, call));
    code_store(code, sizeof(uint32_t), FRAME, HEAD_AT(call), R1);
    CODE_LOAD(code, R1, R8, struct call_number, call);
    code_if(code, R1, BPF_JNE, SYSCALL_UNKNOWN, known);
    code_op(code, R7, BPF_AND, SYSCALL_UNKNOWN - 1);
    code_op_reg(code, R1, BPF_OR, R7);
    code_store(code, sizeof(uint16_t), FRAME, HEAD_AT(call), R1);
    code_place(code, known);
}

static int32_t register_offset(const struct kernel *kernel, bool is_compat, size_t index)
{
    static const enum kernel_member x86[2][SYSCALL_ARGS] = {
        { KERNEL_REGS_0, KERNEL_REGS_1, KERNEL_REGS_2, KERNEL_REGS_3, KERNEL_REGS_4,
          KERNEL_REGS_5 },
        { KERNEL_REGS_BX, KERNEL_REGS_CX, KERNEL_REGS_2, KERNEL_REGS_1, KERNEL_REGS_0,
          KERNEL_REGS_BP },
    };

    if (is_x86())
        return kernel->members[x86[is_compat][index]].offset;
    return index ? kernel->members[KERNEL_REGS_ALL].offset + (int32_t)index * WORD
                 : kernel->members[KERNEL_REGS_0].offset;
}

static void write_if_compat(struct code *code, int label)
{
    code_load(code, 1, R1, FRAME, HEAD_AT(abi_index));
    code_if(code, R1, BPF_JEQ, COMPAT, label);
}

/* Copies the six registers to an offset in the frame.  They are still there at the return. */
static void write_registers(const struct writer *writer, bool is_compat, int32_t offset)
{
    struct code *code = writer->code;

    write_argument_of_hook(code, R2, 0);
    for (size_t i = 0; i < SYSCALL_ARGS; i++) {
        code_load(code, WORD, R1, R2, register_offset(writer->kernel, is_compat, i));
        if (is_compat)
            code_extend(code, R1, sizeof(uint32_t), false);
        code_store(code, WORD, FRAME, offset + (int32_t)i * WORD, R1);
    }
}

/* Takes the binding in R3, and loads the register whose index is at an offset in it. */
static void write_chosen_register(struct code *code, enum reg to, size_t offset)
{
    code_load(code, 1, to, R3, (int32_t)offset);
    code_op(code, to, BPF_AND, SYSCALL_NONE);
    code_op(code, to, BPF_LSH, 3);
    code_op_reg(code, to, BPF_ADD, FRAME);
    code_load(code, WORD, to, to, REGISTER_AT(0));
}

/* Takes an argument in R1 and the binding in R3, and does the rest of syscall_arrange(). */
static void write_narrow(struct code *code, size_t index, int32_t offset)
{
    CODE_LOAD(code, R4, R3, struct call_binding, masks[index]);
    code_op_reg(code, R1, BPF_AND, R4);
    CODE_LOAD(code, R4, R3, struct call_binding, signs[index]);
    code_op_reg(code, R1, BPF_XOR, R4);
    code_op_reg(code, R1, BPF_SUB, R4);
    code_store(code, WORD, FRAME, offset + (int32_t)index * WORD, R1);
}

static void write_arguments(const struct writer *writer, int32_t offset)
{
    struct code *code = writer->code;
    int compat = code_label(code), done = code_label(code);

    code_load(code, WORD, R3, FP, SLOT_BINDING);
    write_if_compat(code, compat);
    write_argument_of_hook(code, R2, 0);
    for (size_t i = 0; i < SYSCALL_ARGS; i++) {
        code_load(code, WORD, R1, R2, register_offset(writer->kernel, false, i));
        write_narrow(code, i, offset);
    }
    code_goto(code, done);
    code_place(code, compat);
    write_registers(writer, true, REGISTER_AT(0));
    for (size_t i = 0; i < SYSCALL_ARGS; i++) {
        write_chosen_register(code, R1, offsetof(struct call_binding, low[i]));
        write_chosen_register(code, R2, offsetof(struct call_binding, high[i]));
        code_op(code, R2, BPF_LSH, 32);
        code_op_reg(code, R1, BPF_OR, R2);
        write_narrow(code, i, offset);
    }
    code_place(code, done);
}

/* The upper half of a 32-bit program's result is junk, but an address is not negative. */
static void write_result(const struct writer *writer, int32_t offset)
{
    struct code *code = writer->code;
    int compat = code_label(code), known = code_label(code), stored = code_label(code);

    write_argument_of_hook(code, R2, 1);
    write_if_compat(code, compat);
    code_goto(code, known);
    code_place(code, compat);
    code_extend(code, R2, sizeof(int32_t), true);
    code_if(code, R2, BPF_JGE, -4095, known);
    code_extend(code, R2, sizeof(int32_t), false);
    code_place(code, known);
    code_load(code, WORD, R3, FP, SLOT_BINDING);
    CODE_LOAD(code, R1, R3, struct call_binding, has_no_result);
    code_if(code, R1, BPF_JEQ, 0, stored);
    code_set(code, R2, 0);
    code_place(code, stored);
    code_store(code, WORD, FRAME, offset, R2);
}

static void write_side(const struct writer *writer, enum site_kind kind, enum reg to)
{
    if (kind == writer->raw) {
        code_map_value(writer->code, to, writer->context->table,
                       offsetof(struct call_table, raw[writer->side]));
        return;
    }
    code_load(writer->code, WORD, to, FP, SLOT_BINDING);
    code_op(writer->code, to, BPF_ADD, (int64_t)offsetof(struct call_binding, sides[writer->side]));
}

static void write_call(struct code *code, const struct code_function *function)
{
    code_move(code, R1, FRAME);
    code_call(code, function);
}

static void write_send_now(const struct writer *writer, enum site_kind kind, bool may_postpone)
{
    FRAME_PUT(writer->code, may_postpone, may_postpone);
    code_address(writer->code, R2, FRAME, FRAME_NOW(nsec));
    write_side(writer, kind, R3);
    write_call(writer->code, &send_image);
}

static void write_send_start(const struct writer *writer)
{
    struct code *code = writer->code;
    int done = code_label(code);

    CODE_LOAD(code, R1, FRAME, struct frame, start_audience);
    code_if(code, R1, BPF_JEQ, 0, done);
    CODE_STORE(code, FRAME, struct call_frame, sending, R1);
    CODE_PUT(code, FRAME, struct frame, start_audience, 0);
    call_stacks_write_take(code, writer->context);
    code_copy(code, FRAME, offsetof(struct call_frame, kept_file), FRAME,
              FRAME_HELD + (int32_t)offsetof(struct held, file), WORD);
    FRAME_PUT(code, may_postpone, 0);
    write_call(code, &send_held);
    code_place(code, done);
}

static void write_send(const struct writer *writer, enum site_kind kind)
{
    struct code *code = writer->code;
    int done = code_label(code), plain = code_label(code);

    CODE_LOAD(code, R1, FRAME, struct frame, audience);
    code_if(code, R1, BPF_JEQ, 0, done);
    fields_write_clock(code);
    call_stacks_write_take(code, writer->context);
    if (kind == SITE_EXIT && writer->context->methods) {
        write_side(writer, kind, R3);
        CODE_LOAD(code, R1, R3, struct call_side, ntakes);
        code_if(code, R1, BPF_JEQ, 0, plain);
        write_arguments(writer, OPERANDS_AT + WORD);
        code_place(code, plain);
    }
    code_copy(code, FRAME, offsetof(struct call_frame, sending), FRAME,
              offsetof(struct frame, audience), WORD);
    CODE_PUT(code, FRAME, struct frame, audience, 0);
    if (kind == SITE_ENTER && call_programs_postpone(writer->context)) {
        write_send_now(writer, kind, true);
        code_if(code, R0, BPF_JEQ, 0, done);
        write_call(code, &send_postpone);
        code_if(code, R0, BPF_JNE, 0, done);
    }
    write_send_now(writer, kind, false);
    code_place(code, done);
}

static void write_piece(const struct writer *writer, const struct piece *piece, size_t slot)
{
    const struct site *site = piece->site;
    struct code *code = writer->code;
    int done = code_label(code);

    if (site->streams) {
        code_set(code, R1, 1LL << slot);
        CODE_STORE(code, FRAME, struct frame, bit, R1);
    }
    if (site->kind == writer->typed) {
        code_load(code, WORD, R1, FP, SLOT_BINDING);
        CODE_LOAD(code, R1, R1, struct call_binding, sides[writer->side].variants[slot]);
    }
    for (size_t variant = 1; variant <= site->nvariants; variant++) {
        int other = code_label(code);

        if (site->kind == writer->typed)
            code_if(code, R1, BPF_JNE, (int64_t)variant, other);
        compile_link(code, piece, variant);
        if (variant < site->nvariants)
            code_goto(code, done);
        code_place(code, other);
    }
    code_place(code, done);
}

/* Takes a typed probe's number in R1.  Its id goes where tracefs has the type. */
static void write_site(const struct writer *writer, enum site_kind kind)
{
    struct code *code = writer->code;

    if (writer->streams[kind] && kind == writer->raw) {
        code_put(code, sizeof(uint16_t), FRAME, HEAD_AT(common_type), writer->side);
    } else if (writer->streams[kind]) {
        code_op(code, R1, BPF_MUL, SYSCALL_SIDES);
        code_op(code, R1, BPF_ADD, SYSCALL_SIDES + writer->side);
        code_store(code, sizeof(uint16_t), FRAME, HEAD_AT(common_type), R1);
    }
    for (size_t slot = 0; slot < CALL_SLOTS; slot++) {
        const struct piece *piece = &writer->pieces->of[slot][kind];

        if (piece->site)
            write_piece(writer, piece, slot);
        if (piece->site && piece->site->sends_starts)
            write_send_start(writer);
    }
    if (writer->streams[kind])
        write_send(writer, kind);
}

static void write_raw_site(const struct writer *writer)
{
    struct code *code = writer->code;
    bool has_more = writer->needs[writer->raw] & RAW_VALUE_WORDS;

    if (writer->needs[writer->raw] & OPERAND_WORDS(1)) {
        code_load(code, sizeof(int32_t), R1, FRAME, HEAD_AT(nr));
        code_extend(code, R1, sizeof(int32_t), true);
        code_store(code, WORD, FRAME, OPERANDS_AT, R1);
    }
    if (has_more && writer->side == SYSCALL_EXIT) {
        write_result(writer, OPERANDS_AT + WORD);
    } else if (has_more) {
        int compat = code_label(code), done = code_label(code);

        write_if_compat(code, compat);
        write_registers(writer, false, OPERANDS_AT + WORD);
        code_goto(code, done);
        code_place(code, compat);
        write_registers(writer, true, OPERANDS_AT + WORD);
        code_place(code, done);
    }
    write_site(writer, writer->raw);
}

static void write_typed_site(const struct writer *writer)
{
    struct code *code = writer->code;

    if (writer->needs[writer->typed] & OPERAND_WORDS(SYSCALL_ARGS)) {
        if (writer->side == SYSCALL_EXIT)
            write_result(writer, OPERANDS_AT);
        else
            write_arguments(writer, OPERANDS_AT);
    }
    code_load(code, WORD, R1, FP, SLOT_BINDING);
    CODE_LOAD(code, R1, R1, struct call_binding, number);
    CODE_STORE(code, FRAME, struct frame, number, R1);
    write_site(writer, writer->typed);
}

static bool has_last_try(const struct writer *writer)
{
    return writer->side == SYSCALL_EXIT && call_programs_postpone(writer->context);
}

static void write_last_try(struct code *code)
{
    int done = code_label(code);

    code_load(code, WORD, R1, FP, SLOT_BINDING);
    CODE_LOAD(code, R1, R1, struct call_binding, may_be_postponed);
    code_if(code, R1, BPF_JEQ, 0, done);
    FRAME_PUT(code, may_postpone, 0);
    write_call(code, &send_postponed);
    code_place(code, done);
}

static void write_binding(const struct writer *writer, int unwanted)
{
    struct code *code = writer->code;

    call_table_write_binding(code, writer->context);
    if (!writer->is_used[writer->raw]) {
        CODE_LOAD(code, R5, R3, struct call_binding, sides[writer->side].is_wanted);
        code_if(code, R5, BPF_JEQ, 0, unwanted);
    }
    code_store(code, WORD, FP, SLOT_BINDING, R3);
}

static void note_needs(struct writer *writer)
{
    for (size_t slot = 0; slot < CALL_SLOTS; slot++) {
        for (size_t kind = 0; kind <= SITE_EXIT; kind++) {
            const struct site *site = writer->pieces->of[slot][kind].site;

            writer->is_used[kind] |= site != NULL;
            writer->streams[kind] |= site && site->streams;
            writer->needs[kind] |= site ? site->needs : 0;
        }
    }
}

/* Finds the call, as far as any plan needs, and starts its image in one of the frames. */
static void write_beginning(const struct writer *writer, const struct kernel *kernel,
                            const struct shared_array *frames, int unwanted)
{
    struct code *code = writer->code;
    uint32_t needs = writer->needs[writer->raw] | writer->needs[writer->typed];
    bool is_bound = writer->is_used[writer->typed] || has_last_try(writer) ||
                    (writer->side == SYSCALL_EXIT && needs & RAW_VALUE_WORDS);
    bool has_head = is_bound || needs >= IMAGE_MEMBER(event[WORD]);

    program_write_entry(code);
    if (has_head) {
        write_number(writer);
        code_move(code, R7, R2);
        call_table_write_lookup(code, writer->context);
        code_move(code, R8, R4);
    }
    if (is_bound)
        write_binding(writer, unwanted);
    program_write_frame(code, kernel, frames, needs, unwanted);
    if (has_head)
        write_head(code);
}

/* The kernel never runs a hook twice at once on a CPU.  So a program that shares neither a frame
 * nor a ring with another can be preempted, which saves it two costly calls. */
void call_programs_write(struct code *code, const struct call_context *context,
                         const struct call_pieces *pieces, enum syscall_side side)
{
    struct writer writer = { code,
                             context,
                             context->kernel,
                             pieces,
                             side,
                             .raw = side == SYSCALL_ENTER ? SITE_RAW_ENTER : SITE_RAW_EXIT,
                             .typed = side == SYSCALL_ENTER ? SITE_ENTER : SITE_EXIT };
    struct kernel kernel = *context->kernel;
    int unwanted = code_label(code);

    note_needs(&writer);
    bool sends =
        writer.streams[writer.raw] || writer.streams[writer.typed] || has_last_try(&writer);
    if (!sends)
        kernel.preempt_disable = kernel.preempt_enable = 0;
    write_beginning(&writer, &kernel, sends ? context->frames : &context->lone_frames[side],
                    unwanted);
    if (has_last_try(&writer))
        write_last_try(code);
    if (writer.is_used[writer.raw])
        write_raw_site(&writer);
    if (writer.is_used[writer.typed])
        write_typed_site(&writer);
    program_write_exit(code, &kernel, unwanted, 0);
}

void call_programs_write_retry(struct code *code, const struct call_context *context)
{
    int done = code_label(code);

    program_write_entry(code);
    code_move(code, R2, R0);
    maps_write_task_lookup(code, context->postponed, false, done);
    CODE_LOAD(code, R1, R0, struct postponed, audience);
    code_if(code, R1, BPF_JEQ, 0, done);
    program_write_frame(code, context->kernel, context->frames, 0, done);
    FRAME_PUT(code, may_postpone, 1);
    write_call(code, &send_postponed);
    program_write_exit(code, context->kernel, done, 0);
}
