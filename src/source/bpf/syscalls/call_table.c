#include "source/bpf/syscalls/call_table.h"

#include <bpf/bpf.h>
#include <limits.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

struct draft {
    const struct call_pieces *pieces;
    struct call_context *context;
    struct call_table *table;
};

enum syscall_abi call_table_abi(unsigned index)
{
    enum syscall_abi native = syscall_native_abi();
    const enum syscall_abi abis[CALL_ABIS] = { native, syscall_compat_abi(native),
                                               native == SYSCALL_ABI_X86_64 ? SYSCALL_ABI_X32
                                                                            : SYSCALL_ABIS };

    return abis[index];
}

static uint8_t operand_at(enum syscall_side side, unsigned operand)
{
    if (operand == SYSCALL_NONE)
        return 0;
    if (operand == SYSCALL_RESULT)
        return IMAGE_OPERANDS_AT;
    return (uint8_t)(IMAGE_OPERANDS_AT + (operand + (side == SYSCALL_EXIT)) * WORD);
}

static enum exec_part exec_part(const struct syscall *call, const struct syscall_capture *capture)
{
    if (strncmp(call->name, "execve", strlen("execve")) != 0)
        return EXEC_NOTHING;
    if (capture->method == SYSCALL_TAKE_STRINGS)
        return capture->secrecy == SYSCALL_SECRET ? EXEC_ENVIRONMENT : EXEC_ARGUMENTS;
    return capture->method == SYSCALL_TAKE_STRING ? EXEC_FILENAME : EXEC_NOTHING;
}

static struct take make_take(const struct syscall_binding *bound, enum syscall_side side,
                             size_t index)
{
    const struct syscall_capture *capture = &bound->call->captures[side][index];
    struct take take = {
        .method = capture->method,
        .abi = bound->abi,
        .pointer_size = (uint8_t)syscall_pointer_size(bound->abi),
        .exec_part = exec_part(bound->call, capture),
        .is_first = index == 0,
        .is_at_exit = side == SYSCALL_EXIT,
        .pointer_at = operand_at(side, capture->arg),
        .count_at = operand_at(side, capture->count),
        .command_at = capture->ncommands ? operand_at(side, 1) : 0,
        .location_at = (uint8_t)(RECORD_EVENT_AT + syscall_locations_at(bound->call, side) +
                                 index * sizeof(uint32_t)),
        .unit = capture->unit[bound->abi],
        .limit = MIN(capture->limit, SYSCALL_STRINGS_MAX),
        .command_mask = capture->command_mask,
    };

    for (size_t i = 0; capture->ncommands && i < SYSCALL_COMMANDS_MAX; i++)
        take.commands[i] = capture->commands[i % capture->ncommands];
    return take;
}

static void fill_side(const struct draft *draft, const struct syscall_binding *bound,
                      enum syscall_side which, struct call_binding *binding)
{
    const struct syscall *call = bound->call;
    struct call_side *side = &binding->sides[which];
    unsigned captures = 0;

    for (size_t slot = 0; slot < CALL_SLOTS; slot++) {
        const struct site *site =
            draft->pieces->of[slot][which == SYSCALL_ENTER ? SITE_ENTER : SITE_EXIT].site;

        if (site && (side->variants[slot] = site->probes[call->index].variant)) {
            side->is_wanted = true;
            captures |= site->probes[call->index].captures;
        }
    }
    side->locations_at = (uint8_t)(RECORD_EVENT_AT + syscall_locations_at(call, which));
    side->captures_at = (uint8_t)(side->locations_at + call->ncaptures[which] * sizeof(uint32_t));
    for (size_t i = 0; captures >> i; i++) {
        if (!(captures >> i & 1))
            continue;
        const struct take *take = &side->takes[side->ntakes];
        side->takes[side->ntakes++] = make_take(bound, which, i);
        draft->context->methods |= 1U << take->method;
        binding->may_be_postponed |= which == SYSCALL_ENTER && take->method != SYSCALL_TAKE_FILE &&
                                     take->method != SYSCALL_TAKE_DIRECTORY;
    }
    side->is_wanted |= binding->may_be_postponed;
}

/* Learns from syscall_arrange() how many bits of each argument count, by setting all that can. */
static void fill_arguments(const struct syscall_binding *bound, struct call_binding *binding)
{
    uint64_t registers[SYSCALL_ARGS], args[SYSCALL_ARGS];

    memcpy(binding->low, bound->low, sizeof(binding->low));
    memcpy(binding->high, bound->high, sizeof(binding->high));
    memset(binding->masks, UINT8_MAX, bound->call->nargs * sizeof(*binding->masks));
    for (unsigned bits = 32; bits >= CHAR_BIT; bits /= 2) {
        for (size_t i = 0; i < SYSCALL_ARGS; i++)
            registers[i] = 1ULL << bits;
        syscall_arrange(bound, registers, args);
        for (size_t i = 0; i < bound->call->nargs; i++) {
            if (args[i] == 0 && bound->high[i] == SYSCALL_NONE) {
                binding->masks[i] = (1ULL << bits) - 1;
                binding->signs[i] = (uint64_t)bound->call->args[i].is_signed << (bits - 1);
            }
        }
    }
}

/* Returns its index, or 0 if nobody wants the call. */
static uint16_t add_binding(const struct draft *draft, const struct syscall_binding *bound)
{
    struct call_binding *binding = &draft->table->bindings[draft->context->nbindings];

    *binding = (struct call_binding){ .number = bound->call->index,
                                      .has_no_result = bound->call->has_no_result };
    fill_side(draft, bound, SYSCALL_ENTER, binding);
    fill_side(draft, bound, SYSCALL_EXIT, binding);
    if (!binding->sides[SYSCALL_ENTER].is_wanted && !binding->sides[SYSCALL_EXIT].is_wanted &&
        !binding->has_no_result)
        return 0;
    fill_arguments(bound, binding);
    return (uint16_t)draft->context->nbindings++;
}

static void add_abi(const struct draft *draft, uint8_t index)
{
    enum syscall_abi abi = call_table_abi(index);
    struct call_number *numbers = draft->table->numbers[index];
    struct syscall_binding bound = { syscall_unknown(), abi, .low = { 0, 1, 2, 3, 4, 5 } };

    memset(bound.high, SYSCALL_NONE, sizeof(bound.high));
    uint16_t unknown = add_binding(draft, &bound);
    for (int nr = 0; nr <= SYSCALL_NUMBERS; nr++) {
        if (nr < SYSCALL_NUMBERS && syscall_by_number(abi, nr, &bound))
            numbers[nr] =
                (struct call_number){ bound.call->index, abi, index, add_binding(draft, &bound) };
        else
            numbers[nr] = (struct call_number){ SYSCALL_UNKNOWN, abi, index, unknown };
    }
}

static struct call_side bare_side(size_t event_bytes)
{
    uint8_t end = (uint8_t)(RECORD_EVENT_AT + event_bytes);

    return (struct call_side){ .locations_at = end, .captures_at = end };
}

static size_t table_bytes(size_t bindings)
{
    return sizeof(struct call_table) + bindings * sizeof(struct call_binding);
}

int call_table_make(const struct call_pieces *pieces, struct call_context *context, struct why *why)
{
    struct call_table *table = calloc(1, table_bytes(1 + CALL_ABIS * (SYSCALL_NUMBERS + 1)));
    struct draft draft = { pieces, context, table };

    if (!table)
        return why_no_memory(why);
    context->nbindings = 1;
    context->methods = 0;
    table->raw[SYSCALL_ENTER] = bare_side(sizeof(struct syscall_raw_enter));
    table->raw[SYSCALL_EXIT] = bare_side(sizeof(struct syscall_raw_exit));
    table->bindings->sides[SYSCALL_ENTER] = table->raw[SYSCALL_ENTER];
    for (unsigned i = 0; i < CALL_ABIS; i++)
        if (call_table_abi(i) != SYSCALL_ABIS)
            add_abi(&draft, (uint8_t)i);
    int fd =
        maps_new(BPF_MAP_TYPE_ARRAY, sizeof(uint32_t), table_bytes(context->nbindings), 1, why);
    int code = fd < 0 ? fd : bpf_map_update_elem(fd, &(uint32_t){ 0 }, table, BPF_ANY);
    if (fd >= 0 && code < 0) {
        why_set(why, code, "cannot fill a BPF map (%s)", strerror(-code));
        close(fd);
    }
    context->table = code < 0 ? -1 : fd;
    free(table);
    return code;
}

void call_table_write_lookup(struct code *code, const struct call_context *context)
{
    int listed = code_label(code);

    code_move(code, R4, R2);
    code_if(code, R4, BPF_JLT, SYSCALL_NUMBERS, listed);
    code_set(code, R4, SYSCALL_NUMBERS);
    code_place(code, listed);
    code_op(code, R1, BPF_MUL, SYSCALL_NUMBERS + 1);
    code_op_reg(code, R4, BPF_ADD, R1);
    code_op(code, R4, BPF_MUL, sizeof(struct call_number));
    code_map_value(code, R3, context->table, 0);
    code_op_reg(code, R4, BPF_ADD, R3);
}

void call_table_write_binding(struct code *code, const struct call_context *context)
{
    int bound = code_label(code);

    CODE_LOAD(code, R5, R4, struct call_number, binding);
    code_if(code, R5, BPF_JLT, (int64_t)context->nbindings, bound);
    code_set(code, R5, 0);
    code_place(code, bound);
    code_op(code, R5, BPF_MUL, sizeof(struct call_binding));
    code_map_value(code, R3, context->table, offsetof(struct call_table, bindings));
    code_op_reg(code, R3, BPF_ADD, R5);
}
