/* x86.c - x86-64 instructions, from Capstone.  Capstone 4 does not know some vector instructions
 * and gives others the wrong length, so those are measured here: their encoding is regular. */
#include "base/array.h"
#include "symbols/code/decoders.h"

#include <string.h>

#define INSTRUCTION_MAX 15

enum { VEX2 = 0xc5, VEX3 = 0xc4, EVEX = 0x62, XOP = 0x8f };
enum { MAP_0F = 1, MAP_0F38, MAP_0F3A, MAP_5 = 5, MAP_6, MAP_XOP8 = 8, MAP_XOP9 };
enum { AX, CX, DX, BX, SP, BP, SI, DI, R8, R9, R10, R11, R12, R13, R14, R15, GENERAL };

/* C's and Go's. */
#define ARGUMENTS (0xffffU & ~(1U << R12 | 1U << R13 | 1U << R15))

static const uint16_t general_registers[GENERAL][5] = {
    [AX] = { X86_REG_RAX, X86_REG_EAX, X86_REG_AX, X86_REG_AL, X86_REG_AH },
    [CX] = { X86_REG_RCX, X86_REG_ECX, X86_REG_CX, X86_REG_CL, X86_REG_CH },
    [DX] = { X86_REG_RDX, X86_REG_EDX, X86_REG_DX, X86_REG_DL, X86_REG_DH },
    [BX] = { X86_REG_RBX, X86_REG_EBX, X86_REG_BX, X86_REG_BL, X86_REG_BH },
    [SP] = { X86_REG_RSP, X86_REG_ESP, X86_REG_SP, X86_REG_SPL },
    [BP] = { X86_REG_RBP, X86_REG_EBP, X86_REG_BP, X86_REG_BPL },
    [SI] = { X86_REG_RSI, X86_REG_ESI, X86_REG_SI, X86_REG_SIL },
    [DI] = { X86_REG_RDI, X86_REG_EDI, X86_REG_DI, X86_REG_DIL },
    [R8] = { X86_REG_R8, X86_REG_R8D, X86_REG_R8W, X86_REG_R8B },
    [R9] = { X86_REG_R9, X86_REG_R9D, X86_REG_R9W, X86_REG_R9B },
    [R10] = { X86_REG_R10, X86_REG_R10D, X86_REG_R10W, X86_REG_R10B },
    [R11] = { X86_REG_R11, X86_REG_R11D, X86_REG_R11W, X86_REG_R11B },
    [R12] = { X86_REG_R12, X86_REG_R12D, X86_REG_R12W, X86_REG_R12B },
    [R13] = { X86_REG_R13, X86_REG_R13D, X86_REG_R13W, X86_REG_R13B },
    [R14] = { X86_REG_R14, X86_REG_R14D, X86_REG_R14W, X86_REG_R14B },
    [R15] = { X86_REG_R15, X86_REG_R15D, X86_REG_R15W, X86_REG_R15B },
};

/* 0 for any other register. */
static uint32_t bit_of(unsigned reg)
{
    for (unsigned i = 0; reg && i < GENERAL; i++)
        for (size_t width = 0; width < ARRAY_COUNT(*general_registers); width++)
            if (general_registers[i][width] == reg)
                return 1U << i;
    return 0;
}

static bool is_among(uint8_t byte, const char *set)
{
    return byte && strchr(set, byte);
}

/* Of a ModRM byte and what it brings with it. */
static size_t operand_size(const uint8_t *bytes)
{
    unsigned mode = bytes[0] >> 6, base = bytes[0] & 7;
    size_t size = 1;

    if (mode == 3)
        return size;
    if (base == 4)
        base = bytes[size++] & 7;
    if (mode == 1)
        return size + 1;
    return mode == 2 || base == 5 ? size + 4 : size;
}

static bool is_vector(const uint8_t *bytes)
{
    return bytes[0] == VEX2 || bytes[0] == VEX3 || bytes[0] == EVEX ||
           (bytes[0] == XOP && (bytes[1] & 0x1f) >= MAP_XOP8);
}

/* Older kernels take the last byte of such an opcode for a whole one, and some for a branch. */
static bool measure_vector(const uint8_t *bytes, struct instruction *out)
{
    size_t opcode_at = 2;
    unsigned map = MAP_0F;

    if (bytes[0] != VEX2) {
        opcode_at = bytes[0] == EVEX ? 4 : 3;
        map = bytes[1] & (bytes[0] == EVEX ? 0x07 : 0x1f);
    }
    uint8_t opcode = bytes[opcode_at];
    bool has_byte = map == MAP_0F3A || map == MAP_XOP8 ||
                    (map == MAP_0F && is_among(opcode, "\x70\x71\x72\x73\xc2\xc4\xc5\xc6"));

    out->size += opcode_at + 1;
    if (map != MAP_0F || opcode != 0x77) /* vzeroupper has no operand */
        out->size += operand_size(bytes + opcode_at + 1) + has_byte;
    out->is_unprobeable = true;
    /* Loads, broadcasts, logic and arithmetic, which write only a vector register. */
    out->keeps_arguments =
        (map == MAP_0F && is_among(opcode, "\x10\x14\x28\x2a\x2e\x2f\x51\x54\x55\x56\x57\x58\x59"
                                           "\x5a\x5c\x5e\x6e\x6f\x74\x76\x77\xdb\xeb\xef")) ||
        (map == MAP_0F38 && is_among(opcode, "\x18\x19\x58\x59\x78\x79\x7a\x7b\x7c"));
    return (map >= MAP_0F && map <= MAP_0F3A) || map == MAP_5 || map == MAP_6 || map == MAP_XOP8 ||
           map == MAP_XOP9;
}

static enum flow flow_of(const struct decoder *decoder)
{
    const cs_insn *decoded = decoder->decoded;
    bool is_direct = decoded->detail->x86.operands[0].type == X86_OP_IMM;

    switch (decoded->id) {
    case X86_INS_RET:
        return FLOW_RETURN;
    case X86_INS_JMP:
        return is_direct ? FLOW_JUMP : FLOW_INDIRECT_JUMP;
    case X86_INS_CALL:
        return is_direct ? FLOW_CALL : FLOW_INDIRECT_CALL;
    case X86_INS_NOP:
    case X86_INS_ENDBR64:
        return FLOW_PADDING;
    case X86_INS_INT3:
    case X86_INS_UD2:
    case X86_INS_HLT:
        return FLOW_TRAP;
    default:
        return is_direct &&
                       (decoder->calls->cs_insn_group(decoder->capstone, decoded, X86_GRP_JUMP) ||
                        decoder->calls->cs_insn_group(decoder->capstone, decoded,
                                                      X86_GRP_BRANCH_RELATIVE))
                   ? FLOW_BRANCH
                   : FLOW_ONWARD;
    }
}

static void find_target(const struct decoder *decoder, struct instruction *out)
{
    const cs_x86_op *operand = &decoder->decoded->detail->x86.operands[0];

    if (operand->type == X86_OP_IMM) {
        out->target = (uint64_t)operand->imm;
    } else if (operand->type == X86_OP_REG) {
        out->is_relative = decoder->sums & bit_of(operand->reg);
    } else {
        out->is_indexed = operand->mem.index != X86_REG_INVALID;
        if (operand->mem.base == X86_REG_RIP)
            out->target = out->address + out->size + (uint64_t)operand->mem.disp;
        else if (operand->mem.base == X86_REG_INVALID && !operand->mem.segment)
            out->target = (uint64_t)operand->mem.disp;
    }
}

static void find_stack_use(const cs_insn *decoded, struct instruction *out)
{
    const cs_x86 *x86 = &decoded->detail->x86;

    if (decoded->id == X86_INS_POP)
        out->stack_base = STACK_BASE_SP;
    for (const cs_x86_op *operand = x86->operands; operand < x86->operands + x86->op_count;
         operand++) {
        if (operand->type != X86_OP_MEM ||
            (operand->mem.base != X86_REG_RSP && operand->mem.base != X86_REG_RBP))
            continue;
        out->stack_base = operand->mem.base == X86_REG_RSP ? STACK_BASE_SP : STACK_BASE_FP;
        out->stack_offset = (int32_t)operand->mem.disp;
    }
}

/* Whether it gives the stack pointer a value that does not follow from this frame. */
static bool changes_stack(const cs_insn *decoded)
{
    const cs_x86_op *to = &decoded->detail->x86.operands[0], *from = to + 1;
    bool to_sp = to->type == X86_OP_REG && to->reg == X86_REG_RSP;

    switch (decoded->id) {
    case X86_INS_XCHG:
        return to_sp || (from->type == X86_OP_REG && from->reg == X86_REG_RSP);
    case X86_INS_MOV:
        return to_sp && !(from->type == X86_OP_REG && from->reg == X86_REG_RBP);
    case X86_INS_LEA:
        return to_sp && from->mem.base != X86_REG_RBP && from->mem.base != X86_REG_RSP;
    case X86_INS_POP:
        return to_sp;
    default:
        return false;
    }
}

static uint32_t written_registers(const struct decoder *decoder)
{
    cs_regs read, written;
    uint8_t nread, nwritten;
    uint32_t bits = 0;

    if (decoder->calls->cs_regs_access(decoder->capstone, decoder->decoded, read, &nread, written,
                                       &nwritten))
        return UINT32_MAX;
    while (nwritten)
        bits |= bit_of(written[--nwritten]);
    return bits;
}

static bool is_sum(const cs_insn *decoded)
{
    const cs_x86_op *from = &decoded->detail->x86.operands[1];

    if (decoded->id == X86_INS_LEA)
        return from->mem.index && bit_of(from->mem.base);
    return decoded->id == X86_INS_ADD && from->type == X86_OP_REG;
}

static void describe(struct decoder *decoder, struct instruction *out)
{
    const cs_insn *decoded = decoder->decoded;
    uint32_t written = written_registers(decoder);

    out->size = (uint8_t)decoded->size;
    out->flow = flow_of(decoder);
    if (out->flow > FLOW_RETURN)
        find_target(decoder, out);
    if (out->flow != FLOW_PADDING)
        find_stack_use(decoded, out);
    out->is_unprobeable |= out->flow == FLOW_TRAP;
    /* Capstone leaves out what an exchange writes. */
    out->keeps_arguments = out->flow <= FLOW_PADDING && !(written & ARGUMENTS) &&
                           decoded->id != X86_INS_CMPXCHG && decoded->id != X86_INS_XADD;
    out->is_unruly = changes_stack(decoded) ||
                     (out->flow != FLOW_TRAP && /* which ends the program */
                      decoder->calls->cs_insn_group(decoder->capstone, decoded, X86_GRP_INT));
    decoder->sums = is_sum(decoded) ? decoder->sums | written : decoder->sums & ~written;
    if (out->flow >= FLOW_RETURN && out->flow != FLOW_BRANCH)
        decoder->sums = 0;
}

/* The instructions of shadow stacks and protection keys are newer than Capstone 4. */
static size_t measure_newer(const uint8_t *bytes)
{
    if (bytes[0] == 0x0f && bytes[1] == 0x01 && bytes[2] >= 0xc0)
        return 3;
    if (bytes[0] != 0xf3)
        return 0;
    size_t at = (bytes[1] & 0xf0) == 0x40 ? 2 : 1;
    if (bytes[at] != 0x0f || !is_among(bytes[at + 1], "\x01\x1e\xae"))
        return 0;
    return at + 2 + operand_size(bytes + at + 2);
}

bool x86_decode(struct decoder *decoder, const uint8_t *bytes, size_t size, struct instruction *out)
{
    uint8_t padded[2 * INSTRUCTION_MAX] = { 0 };
    size_t available = size < INSTRUCTION_MAX ? size : INSTRUCTION_MAX, prefixes = 0;
    uint64_t address = out->address;

    memcpy(padded, bytes, available);
    for (; is_among(padded[prefixes], "\x26\x2e\x36\x3e\xf0\x64\x65\x66\x67\xf2\xf3"); prefixes++)
        out->is_unprobeable |= is_among(padded[prefixes], "\x26\x2e\x36\x3e\xf0");
    if (is_vector(padded + prefixes)) {
        out->size = (uint8_t)prefixes;
        return measure_vector(padded + prefixes, out) && out->size <= available;
    }
    if (decoder->calls->cs_disasm_iter(decoder->capstone, &bytes, &size, &address,
                                       decoder->decoded)) {
        describe(decoder, out);
        /* No program has these, so they mean that this is data. */
        return !decoder->calls->cs_insn_group(decoder->capstone, decoder->decoded, X86_GRP_IRET) &&
               !is_among(padded[prefixes], "\x6c\x6d\x6e\x6f\xca\xcb\xe4\xe5\xe6\xe7\xec\xed\xee"
                                           "\xef\xfa\xfb");
    }
    out->size = (uint8_t)measure_newer(padded);
    return out->size && out->size <= available;
}
