/* formula.c - works out computed numbers, as spec/computed.c does with twice the bits. */
#include "source/bpf/compile/compiler.h"
#include "spec/computed.h"

/* The divisor that the operation comes to, if that is a positive constant; or else 0. */
static uint64_t constant_divisor(const struct computed *computed)
{
    const struct computed *second =
        computed->operands[1] ? computed_of(computed->operands[1]) : NULL;

    if (!second || second->kind != FORMULA_NUMBER || second->number > INT64_MAX)
        return 0;
    if (computed->kind == FORMULA_SHIFT_RIGHT)
        return second->number < 63 ? 1ULL << second->number : 0;
    return second->number;
}

const struct pmev_field *formula_dividend(const struct pmev_field *field, uint64_t *divisor)
{
    const struct computed *computed = field ? computed_of(field) : NULL;

    if (!computed || (computed->kind != FORMULA_DIVIDE && computed->kind != FORMULA_BUCKET &&
                      computed->kind != FORMULA_SHIFT_RIGHT))
        return NULL;
    *divisor = constant_divisor(computed);
    return *divisor && !computed_of(computed->operands[0]) ? computed->operands[0] : NULL;
}

/* Takes the operands in R1 and R2.  One that is signed may be below all that the other can be. */
static void write_compare(struct code *code, const struct computed *computed)
{
    bool first = computed->operands[0]->is_signed, second = computed->operands[1]->is_signed;
    int done = code_label(code);

    code_move(code, R3, R1);
    code_set(code, R1, -1);
    if (first && !second)
        code_if(code, R3, BPF_JSLT, 0, done);
    code_set(code, R1, 1);
    if (second && !first)
        code_if(code, R2, BPF_JSLT, 0, done);
    code_if_reg(code, R3, first && second ? BPF_JSGT : BPF_JGT, R2, done);
    code_set(code, R1, 0);
    code_if_reg(code, R3, BPF_JEQ, R2, done);
    code_set(code, R1, -1);
    code_place(code, done);
}

/* Takes the dividend in R1.  BPF divides only numbers that have no sign. */
static bool write_division(struct code *code, const struct computed *computed)
{
    int64_t divisor = (int64_t)constant_divisor(computed);

    if (!divisor || computed->operands[0]->is_signed)
        return false;
    code_op(code, R1, computed->kind == FORMULA_REMAINDER ? BPF_MOD : BPF_DIV, divisor);
    if (computed->kind == FORMULA_BUCKET)
        code_op(code, R1, BPF_MUL, divisor);
    return true;
}

static bool write_operation(struct code *code, const struct computed *computed)
{
    static const int plain[FORMULA_KINDS] = { [FORMULA_ADD] = BPF_ADD,
                                              [FORMULA_SUBTRACT] = BPF_SUB,
                                              [FORMULA_MULTIPLY] = BPF_MUL,
                                              [FORMULA_AND] = BPF_AND };

    switch (computed->kind) {
    case FORMULA_ADD:
    case FORMULA_SUBTRACT:
    case FORMULA_MULTIPLY:
    case FORMULA_AND:
        code_op_reg(code, R1, plain[computed->kind], R2);
        return true;
    case FORMULA_DIVIDE:
    case FORMULA_REMAINDER:
    case FORMULA_SHIFT_RIGHT:
    case FORMULA_BUCKET:
        return write_division(code, computed);
    case FORMULA_COMPARE:
        write_compare(code, computed);
        return true;
    default:
        return false;
    }
}

bool formula_write(struct compiler *compiler, struct view view, const struct computed *computed,
                   enum reg to)
{
    struct code *code = compiler->code;
    int32_t kept = (int32_t)(offsetof(struct frame, operands) + compiler->depth * WORD);

    if (computed->kind == FORMULA_NUMBER) {
        code_set(code, to, (int64_t)computed->number);
        return true;
    }
    if (!computed->operands[1] || compiler->depth == OPERANDS_MAX ||
        !fields_load(compiler, view, computed->operands[1], R1))
        return false;
    code_store(code, WORD, FRAME, kept, R1);
    compiler->depth++;
    bool is_known = fields_load(compiler, view, computed->operands[0], R1);
    compiler->depth--;
    code_load(code, WORD, R2, FRAME, kept);
    if (!is_known || !write_operation(code, computed))
        return false;
    code_move(code, to, R1);
    return true;
}
