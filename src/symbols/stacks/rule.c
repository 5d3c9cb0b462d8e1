#include "symbols/stacks/rule.h"

#include <dwarf.h>
#include <stdlib.h>
#include <string.h>

#define DEPTH_MAX 16 /* of an expression's stack */

struct evaluation {
    const struct machine *machine;
    uint64_t frame, stack[DEPTH_MAX];
    size_t depth;
    bool is_value; /* rather than where the value is */
};

void machine_init(struct machine *machine, const uint64_t *registers, const void *copy,
                  size_t copy_size)
{
#ifdef __x86_64__
    static const uint8_t from[RULE_REGISTERS] = { 0,  3,  2,  1,  4,  5,  6,  7, 9,
                                                  10, 11, 12, 13, 14, 15, 16, 8 };

    for (size_t i = 0; i < RULE_REGISTERS; i++)
        machine->registers[i] = registers[from[i]];
    machine->pc = machine->registers[RULE_RETURN];
#else
    memcpy(machine->registers, registers, sizeof(machine->registers));
    machine->pc = registers[RULE_REGISTERS];
#endif
    machine->copy = copy;
    machine->copy_start = machine->registers[RULE_SP];
    machine->copy_size = copy_size;
}

bool machine_read(const struct machine *machine, uint64_t address, uint64_t *out)
{
    uint64_t at = address - machine->copy_start;

    if (at >= machine->copy_size || machine->copy_size - at < sizeof(*out))
        return false;
    memcpy(out, machine->copy + at, sizeof(*out));
    return true;
}

/* Returns false unless it is unchanged, lost, or saved at a fixed distance. */
static bool simplify_register(Dwarf_Frame *frame, int number, struct rule *rule)
{
    Dwarf_Op room[3], *ops;
    size_t count;

    if (dwarf_frame_register(frame, number, room, &ops, &count) != 0)
        return false;
    if (count == 0) {
        rule->is_outermost |= number == RULE_RETURN && ops;
        return true;
    }
    if (number == RULE_SP && ops[count - 1].atom == DW_OP_stack_value && count == 2)
        return true; /* it is the frame's address, as usual */
    if (count != 2 || ops[0].atom != DW_OP_call_frame_cfa || ops[1].atom != DW_OP_plus_uconst)
        return false;
    rule->saved[number] = (int16_t)ops[1].number;
    return rule->saved[number] == (int64_t)ops[1].number;
}

static bool simplify(Dwarf_Frame *frame, struct rule *rule)
{
    Dwarf_Op *ops;
    size_t count;
    bool is_simple = dwarf_frame_cfa(frame, &ops, &count) == 0 && count == 1 &&
                     ops->atom == DW_OP_bregx && ops->number < RULE_REGISTERS;

    if (is_simple) {
        rule->base = (uint8_t)ops->number;
        rule->offset = (int32_t)ops->number2;
    }
    for (int number = 0; number < RULE_REGISTERS; number++)
        is_simple &= simplify_register(frame, number, rule);
    return is_simple;
}

void rule_find(Dwarf_CFI *cfi, uint64_t address, struct rule *out)
{
    Dwarf_Frame *frame;

    *out = (struct rule){ 0 };
    if (!cfi || dwarf_cfi_addrframe(cfi, address, &frame) != 0)
        return;
    out->is_known = dwarf_frame_info(frame, NULL, NULL, &out->is_signal) == RULE_RETURN;
    if (simplify(frame, out))
        free(frame);
    else
        out->intricate = frame;
}

/* Outside the file it is 0. */
static uint32_t instruction_at(const char *image, size_t size, uint64_t offset)
{
    uint32_t code = 0;

    if (image && offset < size && size - offset >= sizeof(code))
        memcpy(&code, image + offset, sizeof(code));
    return code;
}

bool rule_find_stub(const char *image, size_t size, uint64_t offset, struct rule *out)
{
    const uint32_t branch = 0xd61f0220, push = 0xa9bf7bf0; /* br x17; stp x16, x30, [sp, #-16]! */
    enum { STEP = 4, STUB_BYTES = 6 * STEP, PUSH_BEFORE = 4 * STEP };

    for (uint64_t at = offset; at < offset + STUB_BYTES; at += STEP) {
        if (instruction_at(image, size, at) != branch)
            continue;
        /* The first stub, which calls the dynamic linker, has two words on the stack. */
        bool has_pushed =
            instruction_at(image, size, at - PUSH_BEFORE) == push && offset > at - PUSH_BEFORE;
        *out = (struct rule){ .is_known = true, .base = RULE_SP, .offset = has_pushed ? 16 : 0 };
        return true;
    }
    return false;
}

bool rule_find_sigreturn(const char *image, size_t size, uint64_t offset, struct rule *out)
{
    enum { REGISTERS_AT = 312 }; /* in the kernel's struct rt_sigframe; the pc follows them */

    if (instruction_at(image, size, offset) != 0xd2801168 ||   /* mov x8, #139 */
        instruction_at(image, size, offset + 4) != 0xd4000001) /* svc #0 */
        return false;
    *out = (struct rule){ .is_known = true, .is_signal = true, .base = RULE_SP };
    for (int number = 0; number < RULE_REGISTERS; number++)
        out->saved[number] = (int16_t)(REGISTERS_AT + number * sizeof(uint64_t));
    out->saved_pc = REGISTERS_AT + RULE_REGISTERS * sizeof(uint64_t);
    return true;
}

void rule_clear(struct rule *rule)
{
    free(rule->intricate);
}

static bool push(struct evaluation *evaluation, uint64_t value)
{
    if (evaluation->depth == DEPTH_MAX)
        return false;
    evaluation->stack[evaluation->depth++] = value;
    return true;
}

static bool push_register(struct evaluation *evaluation, uint64_t number, uint64_t offset)
{
    const struct machine *machine = evaluation->machine;

    if (number >= RULE_REGISTERS)
        return false;
    return push(evaluation, machine->registers[number] + offset);
}

static bool combine(uint8_t atom, uint64_t *left, uint64_t right)
{
    switch (atom) {
    case DW_OP_plus:
        *left += right;
        return true;
    case DW_OP_minus:
        *left -= right;
        return true;
    case DW_OP_mul:
        *left *= right;
        return true;
    case DW_OP_and:
        *left &= right;
        return true;
    case DW_OP_shl:
        *left <<= right % 64;
        return true;
    case DW_OP_ge:
        *left = (int64_t)*left >= (int64_t)right;
        return true;
    default:
        return false;
    }
}

/* These are all that linkers, signal frames, realigned stacks and OpenSSL's assembler use. */
static bool run(struct evaluation *evaluation, const Dwarf_Op *op)
{
    uint8_t atom = op->atom;

    if (atom >= DW_OP_lit0 && atom <= DW_OP_lit31)
        return push(evaluation, atom - DW_OP_lit0);
    if (atom >= DW_OP_const1u && atom <= DW_OP_consts)
        return push(evaluation, op->number);
    if (atom >= DW_OP_breg0 && atom <= DW_OP_breg31)
        return push_register(evaluation, atom - DW_OP_breg0, op->number);
    if (atom == DW_OP_call_frame_cfa)
        return push(evaluation, evaluation->frame);
    evaluation->is_value |= atom == DW_OP_regx || atom == DW_OP_stack_value;
    if (atom == DW_OP_bregx || atom == DW_OP_regx)
        return push_register(evaluation, op->number, atom == DW_OP_bregx ? op->number2 : 0);
    if (!evaluation->depth)
        return false;
    uint64_t *top = &evaluation->stack[evaluation->depth - 1];
    if (atom == DW_OP_deref)
        return machine_read(evaluation->machine, *top, top);
    if (atom == DW_OP_plus_uconst || atom == DW_OP_stack_value)
        return atom == DW_OP_stack_value || combine(DW_OP_plus, top, op->number);
    return --evaluation->depth > 0 && combine(atom, top - 1, *top);
}

static bool evaluate(struct evaluation evaluation, const Dwarf_Op *ops, size_t count, uint64_t *out)
{
    for (size_t i = 0; i < count; i++)
        if (!run(&evaluation, &ops[i]))
            return false;
    if (!evaluation.depth)
        return false;
    *out = evaluation.stack[evaluation.depth - 1];
    return evaluation.is_value || machine_read(evaluation.machine, *out, out);
}

static bool apply_intricate(Dwarf_Frame *frame, const struct machine *machine, uint64_t *caller)
{
    struct evaluation evaluation = { .machine = machine, .is_value = true };
    Dwarf_Op room[3], *ops;
    uint64_t value;
    size_t count;

    if (dwarf_frame_cfa(frame, &ops, &count) != 0 ||
        !evaluate(evaluation, ops, count, &evaluation.frame))
        return false;
    evaluation.is_value = false;
    caller[RULE_SP] = evaluation.frame;
    for (int number = 0; number < RULE_REGISTERS; number++) {
        if (dwarf_frame_register(frame, number, room, &ops, &count) != 0)
            return false;
        if (count && evaluate(evaluation, ops, count, &value))
            caller[number] = value;
        else if (count && number == RULE_RETURN)
            return false;
    }
    return true;
}

/* An epilogue's rule can name a slot that has been popped, so the register has its value again. */
static bool apply_simple(const struct rule *rule, const struct machine *machine, uint64_t *caller)
{
    uint64_t frame = machine->registers[rule->base] + rule->offset;

    for (int number = 0; number < RULE_REGISTERS; number++)
        if (rule->saved[number] &&
            !machine_read(machine, frame + rule->saved[number], &caller[number]) &&
            number == RULE_RETURN)
            return false;
    if (!rule->saved_pc)
        caller[RULE_SP] = frame;
    return true;
}

bool rule_apply(const struct rule *rule, struct machine *machine)
{
    uint64_t caller[RULE_REGISTERS];

    memcpy(caller, machine->registers, sizeof(caller));
    if (rule->intricate ? !apply_intricate(rule->intricate, machine, caller)
                        : !apply_simple(rule, machine, caller))
        return false;
    uint64_t pc = caller[RULE_RETURN];
    if (rule->saved_pc && !machine_read(machine, machine->registers[RULE_SP] + rule->saved_pc, &pc))
        return false;
    memcpy(machine->registers, caller, sizeof(caller));
    machine->pc = pc;
    return true;
}
