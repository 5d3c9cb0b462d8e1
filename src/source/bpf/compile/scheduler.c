#include "source/bpf/compile/scheduler.h"

#include "base/array.h"
#include "source/bpf/compile/frame.h"

#include <string.h>

/* From the kernel's sched.h. */
enum {
    STATES_REPORTED = 0x7f,
    STATE_UNINTERRUPTIBLE = 0x2,
    STATE_IDLE = 0x402,
    STATES_BLOCKED = 0x9000, /* on a real-time lock, or frozen */
    REPORT_IDLE = 0x80,
    REPORT_PREEMPTED = 0x100,
    STATE_ARGUMENT = 3,
};

static const struct scheduler_event events[] = {
    { "sched:sched_switch", KERNEL_SCHED_SWITCH, 1, 2 },
    { "sched:sched_wakeup", KERNEL_SCHED_WAKEUP, 0, 1 },
    { "sched:sched_wakeup_new", KERNEL_SCHED_WAKEUP_NEW, 0, 1 },
    { "sched:sched_waking", KERNEL_SCHED_WAKING, 0, 1 },
};

static const struct formula {
    const char *field;
    int32_t task;
    enum kernel_member member;
} formulas[] = {
    { "comm", SLOT_FIRST_TASK, KERNEL_TASK_COMM },
    { "pid", SLOT_FIRST_TASK, KERNEL_TASK_TID },
    { "prio", SLOT_FIRST_TASK, KERNEL_TASK_PRIO },
    { "target_cpu", SLOT_FIRST_TASK, KERNEL_TASK_CPU },
    { "prev_comm", SLOT_FIRST_TASK, KERNEL_TASK_COMM },
    { "prev_pid", SLOT_FIRST_TASK, KERNEL_TASK_TID },
    { "prev_prio", SLOT_FIRST_TASK, KERNEL_TASK_PRIO },
    { "prev_state", SLOT_FIRST_TASK, KERNEL_TASK_STATE },
    { "next_comm", SLOT_SECOND_TASK, KERNEL_TASK_COMM },
    { "next_pid", SLOT_SECOND_TASK, KERNEL_TASK_TID },
    { "next_prio", SLOT_SECOND_TASK, KERNEL_TASK_PRIO },
};

static const struct formula *find_formula(const struct kernel *kernel,
                                          const struct pmev_field *field)
{
    for (const struct formula *formula = formulas; formula < formulas + ARRAY_COUNT(formulas);
         formula++)
        if (strcmp(formula->field, field->name) == 0 && field->place == PMEV_INLINE &&
            field->offset + field->size <= IMAGE_EVENT_BYTES &&
            kernel->members[formula->member].size &&
            (field->kind == PMEV_INTEGER || field->size == PMEV_COMM_SIZE))
            return formula;
    return NULL;
}

const struct scheduler_event *scheduler_find(const struct kernel *kernel, const struct probe *probe)
{
    const struct scheduler_event *event = events;
    size_t count;

    while (probe && event < events + ARRAY_COUNT(events) &&
           strcmp(event->probe, pmev_layout_probe(probe->layout)) != 0)
        event++;
    if (!probe || event == events + ARRAY_COUNT(events) ||
        !kernel->tracepoints[event->tracepoint].btf_id)
        return NULL;
    for (const struct pmev_field *field = pmev_layout_fields(probe->layout, &count); count > 0;
         count--, field++)
        if (!field->hidden && !find_formula(kernel, field))
            return NULL;
    return event;
}

int32_t scheduler_task_slot(const struct kernel *kernel, const struct probe *probe,
                            const struct pmev_field *field)
{
    const struct formula *formula = scheduler_find(kernel, probe) ? find_formula(kernel, field) : 0;

    return formula && formula->member == KERNEL_TASK_TID ? formula->task : 0;
}

/* Takes the task in R6, and leaves in R1 the one bit that the tracepoint reports for its state. */
static void write_state(struct code *code, const struct kernel *kernel)
{
    int done = code_label(code);

    code_load(code, WORD, R3, FP, SLOT_CONTEXT);
    code_load(code, WORD, R2, R3, 0);
    code_set(code, R1, REPORT_PREEMPTED);
    code_if(code, R2, BPF_JSET, UINT8_MAX, done);
    if (kernel->tracepoints[KERNEL_SCHED_SWITCH].arguments > STATE_ARGUMENT)
        code_load(code, WORD, R2, R3, STATE_ARGUMENT * WORD);
    else
        kernel_load(code, kernel, R2, R6, KERNEL_TASK_STATE);
    code_set(code, R1, STATE_UNINTERRUPTIBLE);
    code_if(code, R2, BPF_JSET, STATES_BLOCKED, done);
    code_set(code, R1, REPORT_IDLE);
    code_move(code, R3, R2);
    code_op(code, R3, BPF_AND, STATE_IDLE);
    code_if(code, R3, BPF_JEQ, STATE_IDLE, done);
    kernel_load(code, kernel, R1, R6, KERNEL_TASK_EXIT_STATE);
    code_op_reg(code, R1, BPF_OR, R2);
    code_op(code, R1, BPF_AND, STATES_REPORTED);
    for (int shift = 1; shift <= 4; shift *= 2) {
        code_move(code, R2, R1);
        code_op(code, R2, BPF_RSH, shift);
        code_op_reg(code, R1, BPF_OR, R2);
    }
    code_op(code, R1, BPF_ADD, 1);
    code_op(code, R1, BPF_RSH, 1);
    code_place(code, done);
}

static void write_field(struct code *code, const struct kernel *kernel,
                        const struct pmev_field *field, const struct formula *formula)
{
    int32_t offset = FRAME_NOW(event) + (int32_t)field->offset;

    code_load(code, WORD, R6, FP, formula->task);
    if (field->kind != PMEV_INTEGER) {
        code_copy(code, FRAME, offset, R6, kernel->members[formula->member].offset, field->size);
        return;
    }
    if (formula->member == KERNEL_TASK_STATE)
        write_state(code, kernel);
    else
        kernel_load(code, kernel, R1, R6, formula->member);
    code_store(code, field->size, FRAME, offset, R1);
}

void scheduler_write_image(struct code *code, const struct kernel *kernel,
                           const struct probe *probe, uint32_t needs)
{
    const struct scheduler_event *event = scheduler_find(kernel, probe);
    size_t count;

    code_load(code, WORD, R1, FP, SLOT_CONTEXT);
    for (unsigned i = 0; i < event->tasks; i++) {
        code_load(code, WORD, R2, R1, (int32_t)(event->first_task + i) * WORD);
        code_store(code, WORD, FP, i ? SLOT_SECOND_TASK : SLOT_FIRST_TASK, R2);
    }
    for (const struct pmev_field *field = pmev_layout_fields(probe->layout, &count); count > 0;
         count--, field++) {
        const struct formula *formula = find_formula(kernel, field);

        if (formula &&
            needs & IMAGE_WORDS(offsetof(struct image, event) + field->offset, field->size))
            write_field(code, kernel, field, formula);
    }
}
