#include "source/bpf/code/code.h"

#include "base/array.h"

#include <errno.h>
#include <limits.h>
#include <string.h>

#define WIDE (BPF_LD | BPF_DW | BPF_IMM) /* takes two instructions */

void code_clear(struct code *code)
{
    free(code->insns);
    free(code->jumps);
    free(code->calls);
    free(code->labels);
    *code = (struct code){ 0 };
}

static bool is_writing(const struct code *code)
{
    return !code->unreachable && !code->error;
}

static void add(struct code *code, struct bpf_insn insn)
{
    if (!is_writing(code))
        return;
    struct bpf_insn *insns = grow(code->insns, code->count, sizeof(*insns));
    if (!insns) {
        code->error = -ENOMEM;
        return;
    }
    code->insns = insns;
    insns[code->count++] = insn;
}

static void emit(struct code *code, int opcode, enum reg to, unsigned from, int32_t offset,
                 int32_t constant)
{
    if (offset != (int16_t)offset)
        code->error = -E2BIG;
    add(code, (struct bpf_insn){ (uint8_t)opcode, to, from, (int16_t)offset, constant });
}

static void add_link(struct code *code, struct code_link **links, size_t *count,
                     struct code_link link)
{
    if (!is_writing(code))
        return;
    struct code_link *grown = grow(*links, *count, sizeof(*grown));
    if (!grown) {
        code->error = -ENOMEM;
        return;
    }
    *links = grown;
    grown[(*count)++] = link;
}

int code_finish(struct code *code)
{
    for (size_t i = 0; i < code->njumps && !code->error; i++) {
        const struct code_link *jump = &code->jumps[i];
        const struct code_label *label = &code->labels[jump->label];
        long distance = (long)label->at - (long)jump->at - 1;

        if (!label->placed || distance != (int16_t)distance)
            code->error = -E2BIG;
        code->insns[jump->at].off = (int16_t)distance;
    }
    code->njumps = 0;
    return code->error;
}

void code_append(struct code *code, const struct code *more)
{
    for (size_t i = 0; i < more->ncalls; i++) {
        struct code_link call = more->calls[i];

        call.at += code->count;
        add_link(code, &code->calls, &code->ncalls, call);
    }
    for (size_t i = 0; i < more->count; i++)
        add(code, more->insns[i]);
    code->unreachable |= more->unreachable;
    code->error = code->error ?: more->error;
}

bool code_equals(const struct code *a, const struct code *b)
{
    if (a->count != b->count || a->ncalls != b->ncalls)
        return false;
    for (size_t i = 0; i < a->ncalls; i++)
        if (a->calls[i].function != b->calls[i].function)
            return false;
    return a->count == 0 || memcmp(a->insns, b->insns, a->count * sizeof(*a->insns)) == 0;
}

int code_label(struct code *code)
{
    struct code_label *labels = grow(code->labels, code->nlabels, sizeof(*labels));

    if (!labels) {
        code->error = -ENOMEM;
        return 0;
    }
    code->labels = labels;
    labels[code->nlabels] = (struct code_label){ 0 };
    return (int)code->nlabels++;
}

void code_place(struct code *code, int label)
{
    if (code->error)
        return;
    code->labels[label].at = code->count;
    code->labels[label].placed = true;
    code->unreachable &= !code->labels[label].used;
}

static void jump(struct code *code, int opcode, enum reg reg, enum reg other, int32_t constant,
                 int label)
{
    if (!is_writing(code))
        return;
    code->labels[label].used = true;
    add_link(code, &code->jumps, &code->njumps, (struct code_link){ code->count, label, NULL });
    emit(code, BPF_JMP | opcode, reg, other, 0, constant);
}

void code_goto(struct code *code, int label)
{
    jump(code, BPF_JA, 0, 0, 0, label);
    code->unreachable = true;
}

void code_if(struct code *code, enum reg reg, int test, int64_t constant, int label)
{
    if (constant == (int32_t)constant) {
        jump(code, test | BPF_K, reg, 0, (int32_t)constant, label);
        return;
    }
    code_set(code, R0, constant);
    code_if_reg(code, reg, test, R0, label);
}

void code_if_reg(struct code *code, enum reg reg, int test, enum reg other, int label)
{
    jump(code, test | BPF_X, reg, other, 0, label);
}

static void emit_wide(struct code *code, enum reg to, unsigned kind, uint32_t low, uint32_t high)
{
    emit(code, WIDE, to, kind, 0, (int32_t)low);
    emit(code, 0, 0, 0, 0, (int32_t)high);
}

void code_set(struct code *code, enum reg to, int64_t constant)
{
    if (constant == (int32_t)constant)
        emit(code, BPF_ALU64 | BPF_MOV | BPF_K, to, 0, 0, (int32_t)constant);
    else
        emit_wide(code, to, 0, (uint32_t)constant, (uint32_t)((uint64_t)constant >> 32));
}

void code_move(struct code *code, enum reg to, enum reg from)
{
    if (to != from)
        code_op_reg(code, to, BPF_MOV, from);
}

void code_address(struct code *code, enum reg to, enum reg base, int32_t offset)
{
    code_move(code, to, base);
    if (offset)
        code_op(code, to, BPF_ADD, offset);
}

void code_op(struct code *code, enum reg to, int operation, int64_t constant)
{
    if (constant == (int32_t)constant) {
        emit(code, BPF_ALU64 | operation | BPF_K, to, 0, 0, (int32_t)constant);
        return;
    }
    code_set(code, R0, constant);
    code_op_reg(code, to, operation, R0);
}

void code_op_reg(struct code *code, enum reg to, int operation, enum reg from)
{
    emit(code, BPF_ALU64 | operation | BPF_X, to, from, 0, 0);
}

void code_extend(struct code *code, enum reg reg, unsigned bytes, bool is_signed)
{
    if (bytes >= sizeof(uint64_t))
        return;
    code_op(code, reg, BPF_LSH, 64 - CHAR_BIT * bytes);
    code_op(code, reg, is_signed ? BPF_ARSH : BPF_RSH, 64 - CHAR_BIT * bytes);
}

void code_from_network(struct code *code, enum reg reg, unsigned bytes)
{
    emit(code, BPF_ALU | BPF_END | BPF_TO_BE, reg, 0, 0, (int32_t)(CHAR_BIT * bytes));
}

static int size_code(unsigned bytes)
{
    static const int codes[] = { [1] = BPF_B, [2] = BPF_H, [4] = BPF_W, [8] = BPF_DW };

    return codes[bytes];
}

void code_load(struct code *code, unsigned bytes, enum reg to, enum reg base, int32_t offset)
{
    emit(code, BPF_LDX | BPF_MEM | size_code(bytes), to, base, offset, 0);
}

void code_store(struct code *code, unsigned bytes, enum reg base, int32_t offset, enum reg from)
{
    emit(code, BPF_STX | BPF_MEM | size_code(bytes), base, from, offset, 0);
}

void code_put(struct code *code, unsigned bytes, enum reg base, int32_t offset, int32_t constant)
{
    emit(code, BPF_ST | BPF_MEM | size_code(bytes), base, 0, offset, constant);
}

void code_copy(struct code *code, enum reg to, int32_t to_offset, enum reg from,
               int32_t from_offset, size_t bytes)
{
    for (int32_t at = 0; (size_t)at < bytes; at += sizeof(uint64_t)) {
        code_load(code, sizeof(uint64_t), R0, from, from_offset + at);
        code_store(code, sizeof(uint64_t), to, to_offset + at, R0);
    }
}

void code_increment(struct code *code, enum reg base, int32_t offset)
{
    code_load(code, sizeof(uint64_t), R0, base, offset);
    code_op(code, R0, BPF_ADD, 1);
    code_store(code, sizeof(uint64_t), base, offset, R0);
}

void code_publish(struct code *code, enum reg base, int32_t offset, enum reg from)
{
#ifdef __x86_64__ /* which keeps stores in order */
    code_store(code, sizeof(uint64_t), base, offset, from);
#else
    code_move(code, R0, from);
    code_atomic(code, base, offset, BPF_XCHG, R0);
#endif
}

void code_atomic(struct code *code, enum reg base, int32_t offset, int operation, enum reg from)
{
    emit(code, BPF_STX | BPF_ATOMIC | BPF_DW, base, from, offset, operation);
}

void code_map(struct code *code, enum reg to, int fd)
{
    emit_wide(code, to, BPF_PSEUDO_MAP_FD, (uint32_t)fd, 0);
}

void code_map_value(struct code *code, enum reg to, int fd, uint32_t offset)
{
    emit_wide(code, to, BPF_PSEUDO_MAP_VALUE, (uint32_t)fd, offset);
}

void code_bind_maps(struct code *code, size_t from, const int *fds)
{
    for (size_t i = from; i < code->count; i++)
        if (code->insns[i].code == WIDE && code->insns[i].src_reg)
            code->insns[i].imm = fds[code->insns[i].imm];
}

void code_helper(struct code *code, enum bpf_func_id helper)
{
    emit(code, BPF_JMP | BPF_CALL, 0, 0, 0, (int32_t)helper);
}

void code_kernel_function(struct code *code, int btf_id)
{
    emit(code, BPF_JMP | BPF_CALL, 0, BPF_PSEUDO_KFUNC_CALL, 0, btf_id);
}

void code_call(struct code *code, const struct code_function *function)
{
    add_link(code, &code->calls, &code->ncalls, (struct code_link){ code->count, 0, function });
    emit(code, BPF_JMP | BPF_CALL, 0, BPF_PSEUDO_CALL, 0, 0);
}

void code_exit(struct code *code)
{
    emit(code, BPF_JMP | BPF_EXIT, 0, 0, 0, 0);
    code->unreachable = true;
}

void code_return(struct code *code, int32_t constant)
{
    code_set(code, R0, constant);
    code_exit(code);
}
