/* scope.c - keeps the events of a process tree, and leaves out the calls that carry events. */
#include "source/bpf/compile/compiler.h"
#include "source/bpf/compile/scheduler.h"

/* Takes a thread's id in R1.  Points R2 at its word of the tree, and leaves its bit in R3. */
static void write_find_bit(struct code *code)
{
    code_set(code, R3, 1);
    code_move(code, R4, R1);
    code_op(code, R4, BPF_AND, 63);
    code_op_reg(code, R3, BPF_LSH, R4);
    code_op(code, R1, BPF_AND, TID_LIMIT - 64);
    code_op(code, R1, BPF_RSH, 3);
    code_map_value(code, R2, MAP_CONTROL, offsetof(struct control, tree));
    code_op_reg(code, R2, BPF_ADD, R1);
}

static void write_if_member(struct compiler *compiler, int32_t task, int member)
{
    struct code *code = compiler->code;

    code_load(code, WORD, R1, FP, task);
    kernel_load(code, compiler->kernel, R1, R1, KERNEL_TASK_TID);
    write_find_bit(code);
    code_load(code, WORD, R2, R2, 0);
    code_if_reg(code, R2, BPF_JSET, R3, member);
}

/* As in tracefs, a scheduler's event is in the tree if any task that it is about is. */
static void write_tree(struct compiler *compiler, int outside)
{
    const struct scheduler_event *event = scheduler_find(compiler->kernel, compiler->site->probe);
    int inside = code_label(compiler->code);

    write_if_member(compiler, SLOT_TASK, inside);
    if (event)
        write_if_member(compiler, event->tasks == 2 ? SLOT_SECOND_TASK : SLOT_FIRST_TASK, inside);
    code_goto(compiler->code, outside);
    code_place(compiler->code, inside);
}

static void write_echoes(struct compiler *compiler, enum probe_echo echo, int outside)
{
    static const int32_t carriers[] = { offsetof(struct control, agent),
                                        offsetof(struct control, pmcd),
                                        offsetof(struct control, reader) };
    struct code *code = compiler->code;

    compiler->site->needs |= IMAGE_MEMBER(pid);
    code_load(code, sizeof(int32_t), R1, FRAME, FRAME_NOW(pid));
    code_map_value(code, R2, MAP_CONTROL, 0);
    for (int i = 0; i < (echo == PROBE_ECHOES_ALL ? 3 : 2); i++) {
        code_load(code, sizeof(int32_t), R3, R2, carriers[i]);
        code_if_reg(code, R1, BPF_JEQ, R3, outside);
    }
}

void scope_write(struct compiler *compiler, const struct rule *rules, int outside)
{
    const struct plan *plan = compiler->plan;

    if (plan->given[SPEC_TREE])
        write_tree(compiler, outside);
    else if (rules->probe->echo && !plan->settings[SPEC_SELF])
        write_echoes(compiler, rules->probe->echo, outside);
}

void scope_write_subject(struct compiler *compiler, const struct half *half, int outside)
{
    if (!compiler->plan->given[SPEC_TREE] || !half->members_only)
        return;
    int32_t task = scheduler_task_slot(compiler->kernel, compiler->site->probe, half->subject);
    int inside = code_label(compiler->code);
    if (!task) {
        compiler_decline(compiler, "the kernel does not say which task %s is", half->subject->name);
        return;
    }
    write_if_member(compiler, task, inside);
    code_goto(compiler->code, outside);
    code_place(compiler->code, inside);
}

/* Every new task's bit is written, so an id that is used again carries nothing over. */
void scope_write_births(struct compiler *compiler)
{
    struct code *code = compiler->code;
    int member = code_label(code), done = code_label(code);

    code_load(code, WORD, R6, FP, SLOT_FIRST_TASK);
    write_if_member(compiler, SLOT_TASK, member);
    kernel_load(code, compiler->kernel, R1, R6, KERNEL_TASK_TID);
    write_find_bit(code);
    code_op(code, R3, BPF_XOR, -1);
    code_atomic(code, R2, 0, BPF_AND, R3);
    code_goto(code, done);
    code_place(code, member);
    kernel_load(code, compiler->kernel, R1, R6, KERNEL_TASK_TID);
    write_find_bit(code);
    code_atomic(code, R2, 0, BPF_OR, R3);
    code_place(code, done);
}
