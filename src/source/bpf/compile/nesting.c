/* nesting.c - pairs the entry of a function with its return.
 *
 * A call is known by its stack frame, so recursion, exceptions, coroutines and interrupts need no
 * care.  The calls in progress are kept without locks, as what is probed may hold any of them. */
#include "source/bpf/code/maps.h"
#include "source/bpf/compile/compiler.h"

#include <string.h>

enum { ROWS_LEAST = 2, ROWS_BYTES = 4 * 1024 * 1024 };

#define KEY R6
#define ROW R7
#define HELD_IMAGE ((int32_t)offsetof(struct held, image))

/* Whether the probes are "uprobe:F" and "uretprobe:F", or the same in the kernel. */
static bool is_call(const struct rule *start, const struct join *join)
{
    const char *entry = pmev_layout_probe(start->probe->layout);
    const char *exit = pmev_layout_probe(join->end->layout);

    return entry[0] == exit[0] && strncmp(entry + 1, "probe:", strlen("probe:")) == 0 &&
           strncmp(exit + 1, "ret", strlen("ret")) == 0 &&
           strcmp(entry + 1, exit + 1 + strlen("ret")) == 0;
}

void nesting_check(struct compiler *compiler, const struct rule *rule)
{
    const struct half *half = rule->half;

    /* Globs also pair namesakes in different classes, which never meet in a frame. */
    for (const struct join *join = half->joins; join; join = join->next)
        if (!is_call(rule, join) && !compiler->plan->functions)
            compiler_decline(compiler, "its spans nest, and are not the calls of functions");
    if (half->role == HALF_START && half->late && filter_uses(half->late) & FILTER_USES_CGROUP)
        compiler_decline(compiler, "half of a span is chosen by its cgroup");
}

void nesting_choose_rows(struct compiled *compiled)
{
    size_t rows = ROWS_LEAST;

    while (rows * CALL_WAYS < compiled->plan->settings[SPEC_OPEN] &&
           2 * rows * call_row_bytes(compiled) <= ROWS_BYTES)
        rows *= 2;
    compiled->call_rows = rows;
}

/* Such a function shares returns with the code that it jumps to, and only the caller tells its own
 * from those of a call that was made straight to that code. */
static bool jumps_out(const struct rule *start)
{
    struct user_frame_fields fields;

    for (const struct join *join = start->half->joins; join; join = join->next)
        if (is_call(start, join) && user_frame_find(join->end->layout, &fields) && fields.site)
            return true;
    return false;
}

/* Fills in KEY and ROW for either half of the start's calls.  A tail call shares its caller's
 * frame, so the key also says which start it is. */
static void write_row(struct compiler *compiler, const struct half *half, const struct rule *start,
                      int missing)
{
    struct code *code = compiler->code;

    code_set(code, KEY, (int64_t)((uint64_t)(start - compiler->plan->rules) * 0xff51afd7ed558ccd));
    for (size_t i = 0; i < half->nkeys; i++) {
        if (!fields_load(compiler, (struct view){ 0 }, half->keys[i], R1))
            compiler_decline(compiler, "the spans' key %s is text", half->keys[i]->name);
        table_write_mix(code);
    }
    if (jumps_out(start)) {
        compiler->probe->needs_caller = true;
        CODE_LOAD(code, R1, FRAME, struct frame, caller);
        table_write_mix(code);
    }
    compiler->probe->needs_depth = true;
    CODE_LOAD(code, R1, FRAME, struct frame, depth);
    table_write_mix(code);
    code_op(code, KEY, BPF_OR, 1);
    code_move(code, R1, KEY);
    code_op(code, R1, BPF_RSH, 64 - __builtin_ctzll(compiler->compiled->call_rows));
    code_store(code, sizeof(uint32_t), FP, SLOT_INDEX, R1);
    maps_write_lookup(code, MAP_SPANS, SLOT_INDEX, missing);
    code_move(code, ROW, R0);
}

/* Takes a way in R2, and points R1 at its key and HELD at its start.  The way goes through memory,
 * or the verifier would follow each of them to the end of the program. */
static void write_way(struct compiler *compiler)
{
    struct code *code = compiler->code;

    CODE_STORE(code, FRAME, struct frame, key[0], R2);
    CODE_LOAD(code, R1, FRAME, struct frame, key[0]);
    code_op(code, R1, BPF_AND, CALL_WAYS - 1);
    code_move(code, HELD, R1);
    code_op(code, HELD, BPF_MUL, (int64_t)compiler->compiled->held_bytes);
    code_op(code, HELD, BPF_ADD, sizeof(struct call_row));
    code_op_reg(code, HELD, BPF_ADD, ROW);
    code_op(code, R1, BPF_MUL, WORD);
    code_op_reg(code, R1, BPF_ADD, ROW);
}

/* As write_way(), for the way that has the key. */
static void write_find(struct compiler *compiler, int missing)
{
    struct code *code = compiler->code;
    int found = code_label(code);

    for (int32_t way = 0; way < CALL_WAYS; way++) {
        code_set(code, R2, way);
        code_load(code, WORD, R1, ROW, way * WORD);
        code_if_reg(code, R1, BPF_JEQ, KEY, found);
    }
    code_goto(code, missing);
    code_place(code, found);
    write_way(compiler);
}

/* Calls that never return would fill the rows, so a full row gives one up. */
static void write_claim(struct compiler *compiler)
{
    struct code *code = compiler->code;
    int claimed = code_label(code);

    for (int32_t way = 0; way < CALL_WAYS; way++) {
        int next = code_label(code);

        code_load(code, WORD, R0, ROW, way * WORD);
        code_if(code, R0, BPF_JNE, 0, next);
        code_atomic(code, ROW, way * WORD, BPF_CMPXCHG, KEY);
        code_set(code, R2, way);
        code_if(code, R0, BPF_JEQ, 0, claimed);
        code_place(code, next);
    }
    outcome_write_counter(compiler, AREA_INCOMPLETE);
    code_helper(code, BPF_FUNC_get_prandom_u32);
    code_move(code, R2, R0);
    code_place(code, claimed);
    write_way(compiler);
    code_publish(code, R1, 0, KEY);
}

/* Frees the way whose key R1 points at, or goes to taken if another call has just been given it. */
static void write_release(struct code *code, int taken)
{
    code_move(code, R0, KEY);
    code_set(code, R2, 0);
    code_atomic(code, R1, 0, BPF_CMPXCHG, R2);
    code_if_reg(code, R0, BPF_JNE, KEY, taken);
}

/* An earlier call from the same frame was left without returning.  It goes even if this one is not
 * wanted, or it would be given this one's return. */
void nesting_write_start(struct compiler *compiler, const struct rule *rule, int done)
{
    struct code *code = compiler->code;
    int fresh = code_label(code);

    write_row(compiler, rule->half, rule, done);
    write_find(compiler, fresh);
    write_release(code, fresh);
    outcome_write_counter(compiler, AREA_INCOMPLETE);
    code_place(code, fresh);
    predicate_write(compiler, (struct view){ 0 }, rule->half->late, done);
    write_claim(compiler);
    pairing_write_keep(compiler, rule);
}

void nesting_write_end(struct compiler *compiler, const struct rule *rule, int done)
{
    const struct plan *plan = compiler->plan;
    struct code *code = compiler->code;
    bool expects_start = true;

    fields_write_clock(code);
    for (const struct rule *start = plan->rules; start < plan->rules + plan->nrules; start++) {
        const struct join *join = pairing_find_join(start, rule);

        if (!join || !is_call(start, join))
            continue;
        int other = code_label(code);
        write_row(compiler, rule->half, start, other);
        write_find(compiler, other);
        fields_write_start(compiler, FRAME, FRAME_HELD + HELD_IMAGE, HELD, HELD_IMAGE);
        write_release(code, other);
        code_address(code, HELD, FRAME, FRAME_HELD);
        pairing_write_finish(compiler,
                             (struct outcome){ .rule = rule, .start = start, .join = join }, done);
        code_place(code, other);
        expects_start &= !start->half->late && !jumps_out(start);
    }
    if (expects_start)
        outcome_write_counter(compiler, AREA_UNPAIRED);
}
