#include "source/bpf/syscalls/call_stacks.h"

#include "source/bpf/syscalls/captures.h"
#include "spec/spec.h"

#include <string.h>
#include <sys/user.h>

enum { CHUNK = 4096, CHUNKS = 7 }; /* no page is smaller */

#define STACKS_AT(member) (int32_t) offsetof(struct call_frame, stacks.member)

/* The kernel's struct pt_regs starts as the struct user_regs_struct does. */
#if defined(__x86_64__)
#define AT(name) (offsetof(struct user_regs_struct, name) / WORD)
#define STACK_POINTER AT(rsp)
#define REGISTER_WORDS (AT(ss) + 1)
static const size_t order[STACK_REGISTER_COUNT] = {
    AT(rax), AT(rbx), AT(rcx), AT(rdx), AT(rsi), AT(rdi), AT(rbp), AT(rsp), AT(rip),
    AT(r8),  AT(r9),  AT(r10), AT(r11), AT(r12), AT(r13), AT(r14), AT(r15),
};
#define REGISTER_INDEX(i) order[i]
#else
#define STACK_POINTER 31
#define REGISTER_WORDS 33
#define REGISTER_INDEX(i) (i)
#endif

static void write_frames(struct code *code, int32_t size_at, int32_t frames_at, size_t room,
                         int flags)
{
    code_load(code, WORD, R1, FP, SLOT_CONTEXT);
    code_address(code, R2, FRAME, frames_at);
    code_set(code, R3, (int64_t)room);
    code_set(code, R4, flags);
    code_helper(code, BPF_FUNC_get_stack);
    code_store(code, WORD, FRAME, size_at, R0);
}

void call_stacks_write_take(struct code *code, const struct call_context *context)
{
    if (context->stacks & 1U << SPEC_KERNEL_STACK)
        write_frames(code, STACKS_AT(kernel_bytes), STACKS_AT(kernel),
                     CODE_MEMBER(struct call_stacks, kernel), 0);
    if (!(context->stacks & 1U << SPEC_USER_STACK))
        return;
    write_frames(code, STACKS_AT(user_bytes), STACKS_AT(user),
                 CODE_MEMBER(struct call_stacks, user), BPF_F_USER_STACK);
    code_load(code, WORD, R3, FP, SLOT_CONTEXT);
    code_load(code, WORD, R3, R3, 0);
    code_address(code, R1, FRAME, STACKS_AT(registers));
    code_set(code, R2, REGISTER_WORDS * WORD);
    code_helper(code, BPF_FUNC_probe_read_kernel);
}

/* A page at a time, since the stack ends or is not in memory somewhere. */
static void write_copy(struct code *code, size_t bytes)
{
    int done = code_label(code);

    code_load(code, WORD, R8, CALLS, STACKS_AT(registers[STACK_POINTER]));
    for (size_t i = 0; i < CHUNKS && i <= (bytes + CHUNK - 1) / CHUNK; i++) {
        CALLS_LOAD(code, R1, at);
        code_if(code, R1, BPF_JGE, RECORD_MAX - CHUNK - WORD, done);
        code_move(code, R9, R8);
        code_op(code, R9, BPF_XOR, -1);
        code_op(code, R9, BPF_AND, CHUNK - 1);
        code_op(code, R9, BPF_ADD, 1);
        captures_write_next(code, R1);
        code_move(code, R2, R9);
        code_move(code, R3, R8);
        code_helper(code, BPF_FUNC_probe_read_user);
        code_if(code, R0, BPF_JNE, 0, done);
        captures_write_advance(code, R9);
        code_op_reg(code, R8, BPF_ADD, R9);
    }
    code_place(code, done);
}

static void write_append(struct code *code, const void *opaque)
{
    const struct call_context *context = opaque;

    CALLS_LOAD(code, R1, at);
    code_op(code, R1, BPF_ADD, WORD - 1);
    code_op(code, R1, BPF_RSH, 3);
    CODE_STORE(code, RECORD, struct call_record, stacks_at, R1);
    code_op(code, R1, BPF_LSH, 3);
    CALLS_STORE(code, at, R1);
    captures_write_next(code, R1);
    code_set(code, R2, sizeof(struct call_stacks));
    code_address(code, R3, CALLS, STACKS_AT(kernel_bytes));
    code_helper(code, BPF_FUNC_probe_read_kernel);
    code_set(code, R1, sizeof(struct call_stacks));
    captures_write_advance(code, R1);
    if (context->stacks & 1U << SPEC_USER_STACK)
        write_copy(code, context->stack_copy);
    code_return(code, 0);
}

const struct code_function call_stacks_append = { "append_stacks",
                                                  { sizeof(struct call_frame), RECORD_ROOM },
                                                  write_append };

static size_t count_frames(int64_t bytes)
{
    return bytes > 0 ? (size_t)bytes / WORD : 0;
}

uint32_t call_stacks_read(const struct call_record *record,
                          uint64_t registers[STACK_REGISTER_COUNT], struct stack_sample *sample)
{
    const struct call_stacks *stacks = (const void *)((const uint64_t *)record + record->stacks_at);
    const struct syscall_head *head = (const void *)record->image.event;

    *sample = (struct stack_sample){
        .kernel = stacks->kernel,
        .nkernel = count_frames(stacks->kernel_bytes),
        .user = stacks->user,
        .nuser = count_frames(stacks->user_bytes),
        .copy = stacks + 1,
        .copy_size = (size_t)(record->words - record->stacks_at) * WORD - sizeof(*stacks),
    };
    for (size_t i = 0; i < STACK_REGISTER_COUNT; i++)
        registers[i] = stacks->registers[REGISTER_INDEX(i)];
    if (sample->copy_size && syscall_pointer_size(head->abi) == WORD)
        sample->registers = registers;
    return (uint32_t)((size_t)record->stacks_at * WORD - RECORD_EVENT_AT);
}
